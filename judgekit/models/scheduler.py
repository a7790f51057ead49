"""What every call of a run shares: the rate limits, the spending cap and the decision to stop."""

import asyncio
import copy
import math
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import Protocol

from judgekit.errors import RunStopped
from judgekit.options import CallOptions
from judgekit.types import Usage

_FIRST_ROUND = 32
_SECONDS_TO_DOUBLE = 0.05
_CLEAN_RUN = 12
_LONGEST_GUESS = 16.0


@dataclass(frozen=True, slots=True)
class RequestResult:
    """How one request ended."""

    usage: Usage | None = None
    """Set if a reply came."""
    rate_limited: bool = False
    retry_after: float | None = None
    stop: RunStopped | None = None
    lost: bool = False
    """Its worker died, so it may have been billed."""


class Scheduler(Protocol):
    """Lets requests start. Workers on other machines reach the driver's through this."""

    async def acquire(self, model: str, estimate: float) -> float:
        """Wait for a turn, and return the dollars reserved. Raises once the run has stopped."""

    async def release(self, model: str, reserved: float, result: RequestResult) -> None:
        """End a request that was let through."""

    async def check(self) -> None:
        """Raise if the run has stopped. For work that may cost money and needs no turn."""

    async def stop(self, error: RunStopped) -> None:
        """Let nothing more start. The first reason given is kept."""


class LocalScheduler:
    def __init__(self, options: CallOptions) -> None:
        self._patience = options.patience
        self._limiters: dict[str, RateLimiter] = defaultdict(
            lambda: RateLimiter(options.concurrency)
        )
        self._budget = Budget(options.max_cost)
        self._released = asyncio.Event()
        self.paid = Usage()
        self.stopped: RunStopped | None = None

    async def acquire(self, model: str, estimate: float) -> float:
        await self.check()
        limiter = self._limiters[model]
        await limiter.acquire()
        try:
            while True:
                await self.check()
                if (reserved := self._budget.reserve(model, estimate)) is not None:
                    return reserved
                if self._budget.in_flight:  # What they really cost may leave enough for this one.
                    self._released.clear()
                    await self._released.wait()
                else:
                    await self.stop(self._budget.exhausted())
        except BaseException:
            limiter.release()
            raise

    async def release(self, model: str, reserved: float, result: RequestResult) -> None:
        limiter = self._limiters[model]
        self._budget.settle(model, reserved, result)
        if result.usage is not None:
            self.paid += result.usage
            limiter.succeeded()
        limited = result.rate_limited and not self.stopped
        if limited and limiter.limited(result.retry_after) > self._patience:
            await self.stop(
                RunStopped(
                    f"{model} is rate limited (HTTP 429): nothing would get through for over "
                    f"{self._patience:g} s. Run again later, or raise --patience."
                )
            )
        if result.stop is not None:
            await self.stop(result.stop)
        limiter.release()
        self._released.set()

    async def check(self) -> None:
        if self.stopped is not None:
            # One instance raised for every remaining row would grow one endless traceback.
            raise copy.copy(self.stopped)

    async def stop(self, error: RunStopped) -> None:
        self.stopped = self.stopped or error
        self._released.set()
        for limiter in self._limiters.values():
            limiter.open()


class Budget:
    """The spending cap. Each request reserves what it may cost before it is sent."""

    def __init__(self, cap: float | None) -> None:
        self._cap = cap
        self._highest_cost: dict[str, float] = defaultdict(float)
        self._spent = self._reserved = 0.0
        self.in_flight = 0

    def reserve(self, model: str, estimate: float) -> float | None:
        """The dollars set aside for one request; None if it could pass the cap."""
        needed = 0.0 if self._cap is None else max(estimate, self._highest_cost[model])
        if self._cap is not None and self._spent + self._reserved + needed > self._cap + 1e-12:
            return None
        self._reserved += needed
        self.in_flight += 1
        return needed

    def settle(self, model: str, reserved: float, result: RequestResult) -> None:
        self._reserved -= reserved
        self.in_flight -= 1
        if result.usage is not None or result.lost:
            # A request that reports no cost is charged at its estimate.
            cost = result.usage.cost if result.usage else None
            self._spent += reserved if cost is None else cost
            self._highest_cost[model] = max(self._highest_cost[model], cost or 0)

    def exhausted(self) -> RunStopped:
        return RunStopped(
            f"The next call could pass the cost limit of ${self._cap:g} (${self._spent:.4g} is "
            "spent). Run again, or raise --max-cost, to carry on from here."
        )


class RateLimiter:
    """One request until the key is proved, then a fan-out that backs off when told to."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = 1
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._proved = self._was_limited = False
        self._successes = self._since_pause = 0
        self._doubles_at = math.inf
        self._resume_at = 0.0
        self._limited_since: float | None = None
        self._guess = 1.0
        self._timer: asyncio.TimerHandle | None = None

    async def acquire(self) -> None:
        if not self._waiting and self._can_start():
            self._in_flight += 1
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release()
            raise

    def release(self) -> None:
        self._in_flight -= 1
        self._wake()

    def succeeded(self) -> None:
        self._limited_since, self._guess = None, 1.0
        self._successes += 1
        self._since_pause += 1
        if not (self._proved or self._was_limited):
            # Refusals come back quickly, so a short stagger keeps a first burst of them small.
            self._set_limit(_FIRST_ROUND)
            self._doubles_at = time.monotonic() + _SECONDS_TO_DOUBLE
        elif self._was_limited and self._successes >= max(self._limit, _CLEAN_RUN):
            self._set_limit(self._limit + max(1, self._limit // 4))
        self._proved = True

    def limited(self, wait: float | None) -> float:
        """Pause every caller. Returns how long it will then have been since the first refusal."""
        now, pause = time.monotonic(), wait or 0
        if now >= self._resume_at:  # Refusals that arrive during a pause belong to one burst.
            self._set_limit(min(self._limit // 2, max(self._since_pause, 4)))
            self._was_limited, self._doubles_at, self._since_pause = True, math.inf, 0
            # A provider that keeps saying "try again now" is still given a growing rest.
            pause = self._guess if wait is None else max(wait, self._guess / 32)
            self._guess = min(self._guess * 2, _LONGEST_GUESS)
        self._resume_at = max(self._resume_at, now + pause)
        self._limited_since = self._limited_since or now
        self._wake()
        return self._resume_at - self._limited_since

    def open(self) -> None:
        """Let every waiting caller through, to find that the run has stopped."""
        self._resume_at = 0.0
        self._limit = self._ceiling = self._in_flight + len(self._waiting) + 1
        self._wake()

    def _set_limit(self, limit: int) -> None:
        self._limit, self._successes = max(1, min(limit, self._ceiling)), 0

    def _can_start(self) -> bool:
        return self._in_flight < self._limit and time.monotonic() >= self._resume_at

    def _wake(self) -> None:
        now = time.monotonic()
        if now >= self._doubles_at:
            # A late timer means that the CPU is the limit, and refusals may be waiting unread.
            if now - self._doubles_at < _SECONDS_TO_DOUBLE / 4:
                self._set_limit(self._limit * 2)
            full = self._limit == self._ceiling
            self._doubles_at = math.inf if full else now + _SECONDS_TO_DOUBLE
        while self._waiting and self._can_start():
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        due = self._resume_at if now < self._resume_at else self._doubles_at
        if due < math.inf:
            self._timer = asyncio.get_running_loop().call_later(due - now, self._wake)
