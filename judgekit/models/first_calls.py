"""Starting with care at an endpoint, and not starting over at one that this process has proven.

A trainer calls `score` thousands of times. Each call is a run, and would otherwise send its first
request alone, and learn the same things again from the same refusals.
"""

import asyncio
import os
from dataclasses import dataclass, field

from judgekit.core.types import digest
from judgekit.models.request_format import RequestFormat
from judgekit.models.requests import TokenLimit
from judgekit.models.spec import ModelSpec
from judgekit.models.transport_litellm import set_in_code

FIRST_CALLS = 12


class FirstCalls:
    """Until a usable reply has come, only enough calls start to show that none will."""

    def __init__(self) -> None:
        self.passed = False
        """Whether one has come, in this run or through the cache."""
        self.passed_before = False
        """Whether one came in an earlier run. Calls then start freely, but failures still count."""
        self.failures = self._running = 0
        self._ended = asyncio.Event()

    async def __aenter__(self) -> None:
        while not self._has_room():
            self._ended.clear()
            await self._ended.wait()
        self._running += 1

    async def __aexit__(self, *_: object) -> None:
        self._running -= 1
        self._ended.set()

    def _has_room(self) -> bool:
        if self.passed or self.passed_before:
            return True
        return self._running < max(1, FIRST_CALLS - self.failures)


@dataclass
class Proof:
    """What runs have learnt at one endpoint, with one key. It is empty until a reply is usable."""

    format: RequestFormat | None = None
    limits: dict[bool, TokenLimit] = field(default_factory=dict)
    """By whether the reply is free text, for each kind of reply that has come."""

    def forget(self) -> None:
        self.format = None
        self.limits.clear()


_proofs: dict[str, Proof] = {}


def proof_for(spec: ModelSpec, transport: str) -> Proof:
    """This process's proof of an endpoint. Any change to the environment needs a new one.

    That is because a provider may take its key or its address from any of several variables.
    """
    key = digest(repr(spec), spec.headers, transport, ascii(dict(os.environ)), set_in_code())
    return _proofs.setdefault(key, Proof())
