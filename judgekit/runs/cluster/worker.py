"""A worker's side: it runs units, and asks the driver for turns and for cached replies."""

import asyncio
import itertools
import pickle
from collections.abc import Awaitable, Callable
from typing import Any

Question = tuple[int, str, tuple[Any, ...]]


def actor_class() -> type:
    """A class that is pickled whole, since it has to start before judgekit can be imported."""

    class Actor:
        async def start(self, archive: bytes, job: bytes, variables: dict[str, str]) -> None:
            import io
            import os
            import sys
            import tempfile
            import zipfile

            self._folder = tempfile.TemporaryDirectory(prefix="judgekit-worker-")
            zipfile.ZipFile(io.BytesIO(archive)).extractall(self._folder.name)
            sys.path.insert(0, self._folder.name)
            os.environ.update(variables)
            if home := os.environ.get("JUDGEKIT_REAL_HOME"):
                os.environ.update(HOME=home, USERPROFILE=home)
            from judgekit.runs.cluster.worker import Worker

            self._worker = Worker(job)

        async def call(self, method: str, *arguments: object) -> object:
            return await getattr(self._worker, method)(*arguments)

        async def close(self) -> None:
            self._folder.cleanup()

    return Actor


async def attempt(work: Awaitable[object]) -> tuple[object, Exception | None]:
    """A result or an error as a value, so that Ray neither wraps nor logs the error."""
    try:
        return await work, None
    except Exception as error:
        return None, error


class Worker:
    def __init__(self, job: bytes) -> None:
        self._job = pickle.loads(job)
        self._job.runtime.gate = self._job.runtime.claims = _Driver(self._ask)
        self._numbers = itertools.count()
        self._questions: asyncio.Queue[Question] = asyncio.Queue()
        self._waiting: dict[int, asyncio.Future[Any]] = {}

    async def run(self, unit: object) -> tuple[object, Exception | None]:
        return await attempt(self._job.run(unit))

    async def questions(self) -> list[Question]:
        """Wait for questions. The driver polls, so workers need no route back to it."""
        found = [await self._questions.get()]
        while not self._questions.empty():
            found.append(self._questions.get_nowait())
        return found

    async def answer(self, number: int, value: object, error: Exception | None) -> None:
        if not (waiting := self._waiting.pop(number)).done():
            waiting.set_exception(error) if error else waiting.set_result(value)

    async def _ask(self, method: str, arguments: tuple[Any, ...]) -> Any:
        number = next(self._numbers)
        self._waiting[number] = answer = asyncio.get_running_loop().create_future()
        self._questions.put_nowait((number, method, arguments))
        return await answer


class _Driver:
    """Stands in for the driver's `Gate` and `Claims`."""

    def __init__(self, ask: Callable[[str, tuple[Any, ...]], Awaitable[Any]]) -> None:
        self._ask = ask

    def __getattr__(self, method: str) -> Callable[..., Awaitable[Any]]:
        return lambda *arguments: self._ask(method, arguments)
