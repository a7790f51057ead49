"""Running a verdict's parts side by side."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

from judgekit.types import Verdict

T = TypeVar("T")


async def together(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but an error waits for the other calls: they are paid for already."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    finished = []
    for result in results:
        if isinstance(result, BaseException):
            raise result
        finished.append(result)
    return finished


def all_warnings(verdicts: Iterable[Verdict]) -> tuple[str, ...]:
    return tuple(sorted({warning for verdict in verdicts for warning in verdict.warnings}))
