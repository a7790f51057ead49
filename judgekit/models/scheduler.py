"""What every call of a run shares: the rate limits, the spending cap and the decision to stop."""

import asyncio
import copy
import math
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from judgekit.core.errors import RunStopped
from judgekit.core.options import CallOptions
from judgekit.core.types import Usage

_FIRST_ROUND = 32
_SECONDS_TO_DOUBLE = 0.05
_BUSY_SHARE = 0.75
_MOST_BUSY_TICKS = 10
_CLEAN_RUN = 12
_MANY_REFUSALS = 8
_OWN_FAULT_AFTER = 3
_LONGEST_GUESS = 16.0
_MOST_OVERSPEND = 0.1
ASK_ABOVE = 20
"""The dollars that a run may spend without anyone's consent."""


class RepliesAwaited(RunStopped):
    """A request was written to the batch folder, and its row cannot go on without the reply."""


class CostRange(NamedTuple):
    """The dollars that a request should cost, and the most that its token limit lets it."""

    likely: float = 0
    most: float = 0


class RateLimited(NamedTuple):
    status: int | None
    retry_after: float | None
    call: int
    """Tells one call from another."""
    earlier: int
    """How often the same call has been rate limited before."""

    @property
    def wait(self) -> float:
        return _wait(self.retry_after, self.earlier)


def _wait(retry_after: float | None, earlier: int) -> float:
    guess = min(2.0 ** min(earlier, 8), _LONGEST_GUESS)
    # A provider that keeps saying "try again now" is still given a growing rest.
    return guess if retry_after is None else max(retry_after, guess / 32)


@dataclass(slots=True)
class RequestResult:
    """How one request ended."""

    usage: Usage | None = None
    """Set if a reply came."""
    slow: bool = False
    """The reply took over half of the time allowed."""
    threaded: bool = False
    """Its transport works in threads, so a request may be sent well after its turn."""
    timed_out: bool = False
    rate_limited: RateLimited | None = None
    stop: RunStopped | None = None
    lost: bool = False
    """Its worker died, so it may have been billed."""
    presumed: float = 0
    """The dollars to count against the cap, if it may have been billed and no cost is known."""
    prepaid: bool = False
    """An earlier command bought it, in a batch."""


class Scheduler(Protocol):
    """Lets requests start. Workers on other machines reach the driver's through this."""

    async def acquire(self, model: str, estimate: CostRange, rest: float) -> CostRange:
        """Wait `rest` seconds and then for a turn. Returns what is reserved, or raises a stop."""

    async def release(self, model: str, reserved: CostRange, result: RequestResult) -> None:
        """End a request that was let through."""

    async def trust(self, model: str, threaded: bool) -> None:
        """Let its first request go beside others, since an earlier run has proven its key."""

    async def check(self) -> None:
        """Raise if the run has stopped. For work that may cost money and needs no turn."""

    async def stop(self, error: RunStopped) -> None:
        """Let nothing more start. The first reason given is kept."""


class LocalScheduler:
    def __init__(self, options: CallOptions) -> None:
        self._patience = options.patience
        self._timeout = options.timeout
        self._limiters: dict[str, RateLimiter] = defaultdict(
            lambda: RateLimiter(options.concurrency)
        )
        self._budget: Budget | DefaultBudget = DefaultBudget()
        if options.max_cost is not None:
            self._budget = Budget(options.max_cost)
        self._released = asyncio.Event()
        self._ended = asyncio.Event()
        self.resting = 0
        self.listeners: list[Callable[[], None]] = []
        self.paid = Usage()
        self.stopped: RunStopped | None = None
        self._awaited: RepliesAwaited | None = None
        self.short_of_money = 0
        """How many calls wait for others to end, because the spending cap has no room for them."""

    async def acquire(self, model: str, estimate: CostRange, rest: float) -> CostRange:
        if rest:
            await self._rest(rest)
        await self.check()
        limiter = self._limiters[model]
        await limiter.acquire()
        try:
            return await self.reserve(model, estimate)
        except BaseException:
            limiter.release()
            raise

    async def reserve(self, model: str, estimate: CostRange) -> CostRange:
        """Set money aside, for a request that needs no turn. `settle` ends it."""
        while True:
            await self.check()
            if (reserved := self._budget.reserve(model, estimate)) is not None:
                return reserved
            if self._budget.in_flight:  # What they really cost may leave enough for this one.
                self._released.clear()
                self.short_of_money += 1
                try:
                    await self._released.wait()
                finally:
                    self.short_of_money -= 1
            else:
                await self.stop(self._budget.exhausted())

    def expect(self, dollars: float) -> None:
        """Takes the estimate for the work ahead, on which the default limit rests."""
        if isinstance(self._budget, DefaultBudget):
            self._budget.expect(dollars)

    def admit(self) -> CostRange:
        """As `reserve`, for a request that is paid for already, which no cap holds back."""
        self._budget.in_flight += 1
        return CostRange()

    def settle(self, model: str, reserved: CostRange, result: RequestResult) -> None:
        self._budget.settle(model, reserved, result)
        if result.usage is not None:
            self.paid += result.usage
        self._released.set()

    async def _rest(self, seconds: float) -> None:
        self.resting += 1
        try:
            for listener in self.listeners:
                listener()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ended.wait(), seconds)
        finally:
            self.resting -= 1

    async def release(self, model: str, reserved: CostRange, result: RequestResult) -> None:
        limiter = self._limiters[model]
        self.settle(model, reserved, result)
        if result.usage is not None:
            limiter.succeeded(slow=result.slow, threaded=result.threaded)
        if result.timed_out and not self.stopped:
            limiter.timed_out(self._timeout)
        refusal = result.rate_limited
        if refusal and not self.stopped and limiter.limited(refusal) > self._patience:
            state = "rate limited" if refusal.status == 429 else "overloaded"
            await self.stop(
                RunStopped(
                    f"{model} is {state} (HTTP {refusal.status}): nothing would get through for "
                    f"over {self._patience:g} s. Run again later, or raise --patience."
                )
            )
        if result.stop is not None:
            await self.stop(result.stop)
        limiter.release()

    async def trust(self, model: str, threaded: bool) -> None:
        self._limiters[model].trust(threaded=threaded)

    async def check(self) -> None:
        if self.stopped is not None:
            # One instance raised for every remaining row would grow one endless traceback.
            raise copy.copy(self.stopped)

    async def stop(self, error: RunStopped) -> None:
        """Awaited replies stop the run only at `end_round`, so that every row gets its turn."""
        if isinstance(error, RepliesAwaited):
            self._awaited = error
        else:
            self._stop_now(error)

    def end_round(self) -> None:
        if self._awaited:
            self._stop_now(self._awaited)

    def _stop_now(self, error: RunStopped) -> None:
        self.stopped = self.stopped or error
        self._released.set()
        self._ended.set()
        for limiter in self._limiters.values():
            limiter.open()


class Budget:
    """The spending cap. Each request reserves what it may cost before it is sent.

    A request starts if the likely costs keep within the cap. To start beside others, the highest
    possible costs must keep within a tenth over it too, since one reply says little of the next.
    """

    def __init__(self, cap: float) -> None:
        self._cap = cap
        self._highest_cost: dict[str, float] = defaultdict(float)
        self._spent = self._likely = self._most = 0.0
        self.in_flight = 0

    def reserve(self, model: str, estimate: CostRange) -> CostRange | None:
        """The dollars set aside for one request; None if it could pass the cap."""
        likely, most = (max(dollars, self._highest_cost[model]) for dollars in estimate)
        left = self._cap - self._spent + 1e-12
        if self._likely + likely > left:
            return None
        if self.in_flight and self._most + most > left + self._cap * _MOST_OVERSPEND:
            return None
        self._likely += likely
        self._most += most
        self.in_flight += 1
        return CostRange(likely, most)

    def settle(self, model: str, reserved: CostRange, result: RequestResult) -> None:
        self._likely -= reserved.likely
        self._most -= reserved.most
        self.in_flight -= 1
        if result.usage is not None and result.usage.cost is not None:
            self._spent += result.usage.cost
            self._highest_cost[model] = max(self._highest_cost[model], result.usage.cost)
        elif result.usage is not None or result.lost or result.presumed:
            self._spent += max(reserved.likely, result.presumed)

    def exhausted(self) -> RunStopped:
        return RunStopped(
            f"The next call could pass the cost limit of ${self._cap:g} (${self._spent:.4g} is "
            "spent). Run again, or raise --max-cost, to carry on from here."
        )


class DefaultBudget:
    """The limit of a run that was given none: twice its estimate, and at least `ASK_ABOVE`.

    Requests start until the limit is passed. Those in flight count at their estimates, scaled by
    how much dearer the replies so far have been, so that one wide batch cannot leap over it.
    """

    def __init__(self) -> None:
        self._estimate = self._spent = self._likely = 0.0
        self._answered_cost = self._answered_estimate = 0.0
        self.in_flight = 0

    def expect(self, dollars: float) -> None:
        """Takes an estimate. A command with several stages makes one before each."""
        self._estimate = max(self._estimate, self._spent + dollars)

    @property
    def _limit(self) -> float:
        return max(ASK_ABOVE, 2 * self._estimate)

    def reserve(self, model: str, estimate: CostRange) -> CostRange | None:
        """The dollars set aside for one request; None if the limit is passed, or is about to be."""
        committed = self._spent
        if self.in_flight:
            overrun = 1.0
            if self._answered_estimate:
                overrun = max(overrun, self._answered_cost / self._answered_estimate)
            committed += self._likely * overrun
        if committed > self._limit:
            return None
        self._likely += estimate.likely
        self.in_flight += 1
        return estimate

    def settle(self, model: str, reserved: CostRange, result: RequestResult) -> None:
        self._likely -= reserved.likely
        self.in_flight -= 1
        if result.prepaid:  # The estimate leaves it out too.
            return
        if result.usage is not None and result.usage.cost is not None:
            self._spent += result.usage.cost
            if reserved.likely:
                self._answered_cost += result.usage.cost
                self._answered_estimate += reserved.likely
        elif result.usage is not None or result.lost or result.presumed:
            self._spent += max(reserved.likely, result.presumed)

    def exhausted(self) -> RunStopped:
        why = "the most that it may spend without consent"
        if self._limit > ASK_ABOVE:
            why = f"twice its estimate of ${self._estimate:,.2f}"
        return RunStopped(
            f"It has spent ${self._spent:,.2f}. With no --max-cost it stops past "
            f"${self._limit:,.2f}, which is {why}. To carry on from here, run it again, or say how "
            "much more it may spend with --max-cost (max_cost= in Python)."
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
        self._cpu_at_tick = 0.0
        self._busy_ticks_left = 0
        self._resume_at = 0.0
        self._limited_since: float | None = None
        self._pauses = self._refusals = 0
        """Since the last success."""
        self._since_refusal = math.inf
        """Successes since the last refusal that could have been any call's."""
        self._last_refused: int | None = None
        self._answered_at: deque[float] = deque(maxlen=2 * ceiling)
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

    def succeeded(self, *, slow: bool, threaded: bool = False) -> None:
        self._limited_since = None
        self._pauses = 0
        self._refusals = 0
        self._answered_at.append(time.monotonic())
        self._successes += not slow  # With more in flight, the next might time out.
        self._since_pause += 1
        self._since_refusal += 1
        if not (self._proved or self._was_limited):
            self._fan_out(threaded=threaded)
        elif self._was_limited and self._successes >= max(self._limit, _CLEAN_RUN):
            self._set_limit(self._limit + max(1, self._limit // 4))
        self._proved = True

    def trust(self, *, threaded: bool) -> None:
        """Fan out with no first success."""
        if not (self._proved or self._was_limited):
            self._fan_out(threaded=threaded)
            self._proved = True
            self._wake()

    def _fan_out(self, *, threaded: bool) -> None:
        # Refusals come back quickly, so a short stagger keeps a first burst of them small.
        self._set_limit(_FIRST_ROUND)
        self._doubles_at = time.monotonic() + _SECONDS_TO_DOUBLE
        self._cpu_at_tick = time.process_time()
        self._busy_ticks_left = _MOST_BUSY_TICKS if threaded else 0

    def timed_out(self, seconds: float) -> None:
        """Lower the limit to half of what was served in that time: the server may be queueing."""
        since = time.monotonic() - seconds
        served = sum(at >= since for at in self._answered_at)
        if self._proved and served // 2 < self._limit:
            self._lower(served // 2)

    def limited(self, refusal: RateLimited) -> float:
        """Returns how long it will have been since the first refusal, by the next attempt.

        A refusal may be about its own call alone, which then waits by itself. Every caller pauses
        once a second call is refused, or if no other request is under way to show which it is.
        A call that has been refused several times says no more about the others.
        """
        now = time.monotonic()
        self._refusals += 1
        again = refusal.earlier and refusal.call == self._last_refused
        if again or refusal.earlier >= _OWN_FAULT_AFTER:
            spreading = False
            for_all = self._refusals > _MANY_REFUSALS
        else:
            self._last_refused = refusal.call
            spreading = self._since_refusal < max(self._limit, _CLEAN_RUN)
            for_all = spreading or self._in_flight == 1
            self._since_refusal = 0
        if for_all:
            pause = refusal.retry_after or 0
            if now >= self._resume_at:  # Refusals that arrive during a pause belong to one burst.
                if spreading:
                    self._lower(min(self._limit // 2, max(self._since_pause, 4)))
                pause = _wait(refusal.retry_after, self._pauses)
                self._pauses += 1
            self._resume_at = max(self._resume_at, now + pause)
        self._limited_since = self._limited_since or now
        self._wake()
        return max(self._resume_at, now + refusal.wait) - self._limited_since

    def open(self) -> None:
        """Let every waiting caller through, to find that the run has stopped."""
        self._resume_at = 0.0
        self._limit = self._ceiling = self._in_flight + len(self._waiting) + 1
        self._wake()

    def _lower(self, limit: int) -> None:
        self._set_limit(limit)
        self._was_limited = True
        self._doubles_at = math.inf
        self._since_pause = 0

    def _set_limit(self, limit: int) -> None:
        self._limit, self._successes = max(1, min(limit, self._ceiling)), 0

    def _can_start(self) -> bool:
        return self._in_flight < self._limit and time.monotonic() >= self._resume_at

    def _is_busy(self, late: float) -> bool:
        """Whether the CPU is the limit, so that refusals may be unread or their requests unsent.

        A late timer shows work on the event loop, but only CPU time shows work in threads. That
        may be a local judge's, for a whole run, so it is heeded only for a while.
        """
        before, self._cpu_at_tick = self._cpu_at_tick, time.process_time()
        working = self._cpu_at_tick - before > _BUSY_SHARE * _SECONDS_TO_DOUBLE
        self._busy_ticks_left -= working
        return late >= _SECONDS_TO_DOUBLE / 4 or (working and self._busy_ticks_left >= 0)

    def _wake(self) -> None:
        now = time.monotonic()
        if now >= self._doubles_at:
            if not self._is_busy(late=now - self._doubles_at):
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
