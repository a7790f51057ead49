"""What every call of a run shares: the rate limits, the spending cap and the decision to stop."""

import asyncio
import copy
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Protocol

from judgekit.errors import RunStopped
from judgekit.models.limiter import Limiter
from judgekit.models.settings import Settings
from judgekit.types import Usage


@dataclass(frozen=True, slots=True)
class Outcome:
    """How one request ended."""

    usage: Usage | None = None
    """Set if a reply came."""
    limited: bool = False
    wait: float | None = None
    stop: RunStopped | None = None
    lost: bool = False
    """Its worker died, so it may have been billed."""


class Gate(Protocol):
    """Admits requests. Workers on other machines reach one `Traffic` through this."""

    async def admit(self, model: str, estimate: float) -> float:
        """Wait for a turn, and return the dollars reserved. Raises once the run has stopped."""

    async def settle(self, model: str, reserved: float, outcome: Outcome) -> None:
        """End a request that was admitted."""

    async def check(self) -> None:
        """Raise if the run has stopped. For work that may cost money and needs no turn."""

    async def stop(self, error: RunStopped) -> None:
        """Admit nothing more. The first reason given is kept."""


class Traffic:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._limiters: dict[str, Limiter] = defaultdict(lambda: Limiter(settings.concurrency))
        self._dearest: dict[str, float] = defaultdict(float)
        self._spent = self._reserved = 0.0
        self._in_flight = 0
        self._settled = asyncio.Event()
        self.paid = Usage()
        self.stopped: RunStopped | None = None

    async def admit(self, model: str, estimate: float) -> float:
        await self.check()
        limiter = self._limiters[model]
        await limiter.acquire()
        try:
            reserved = await self._reserve(model, estimate)
        except BaseException:
            limiter.release()
            raise
        self._reserved += reserved
        self._in_flight += 1
        return reserved

    async def settle(self, model: str, reserved: float, outcome: Outcome) -> None:
        limiter = self._limiters[model]
        self._reserved -= reserved
        self._in_flight -= 1
        if outcome.usage is not None:
            self.paid += outcome.usage
            # A reply that reports no usage is charged against the cap at its estimate.
            self._spent += reserved if outcome.usage.cost is None else outcome.usage.cost
            self._dearest[model] = max(self._dearest[model], outcome.usage.cost or 0)
            limiter.succeeded()
        if outcome.lost:
            self._spent += reserved
        if outcome.limited and not self.stopped:
            waited = limiter.limited(outcome.wait)
            if waited > self._settings.patience:
                await self.stop(
                    RunStopped(
                        f"{model} is rate limited (HTTP 429): nothing would get through for over "
                        f"{self._settings.patience:g} s. Run again later, or raise --patience."
                    )
                )
        if outcome.stop is not None:
            await self.stop(outcome.stop)
        limiter.release()
        self._settled.set()

    async def stop(self, error: RunStopped) -> None:
        self.stopped = self.stopped or error
        self._settled.set()
        for limiter in self._limiters.values():
            limiter.open()

    def at_least(self, reported: Usage) -> Usage:
        """The usage that results report, topped up with that of work cut off halfway by a stop."""
        if self.stopped and self.paid.calls > reported.calls:
            return replace(self.paid, cached=reported.cached, saved=reported.saved)
        return reported

    async def _reserve(self, model: str, estimate: float) -> float:
        cap = self._settings.max_cost
        while cap is not None and not self.stopped:
            spent, needed = self._spent, max(estimate, self._dearest[model])
            if spent + self._reserved + needed <= cap + 1e-12:
                return needed
            if self._in_flight:  # What they really cost may leave room for this one.
                self._settled.clear()
                await self._settled.wait()
            else:
                await self.stop(
                    RunStopped(
                        f"The next call could pass the cost limit of ${cap:g} (${spent:.4g} is "
                        "spent). Run again, or raise --max-cost, to carry on from here."
                    )
                )
        await self.check()
        return 0.0

    async def check(self) -> None:
        if self.stopped is not None:
            # One instance raised for every remaining row would grow one endless traceback.
            raise copy.copy(self.stopped)
