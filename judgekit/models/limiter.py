"""How many requests one model is sent at once."""

import asyncio
import math
import time
from collections import deque

_FIRST_ROUND = 32
_SECONDS_TO_DOUBLE = 0.05
_CLEAN_RUN = 12
_LONGEST_GUESS = 16.0


class Limiter:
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
        if not self._waiting and self._has_room():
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

    def _has_room(self) -> bool:
        return self._in_flight < self._limit and time.monotonic() >= self._resume_at

    def _wake(self) -> None:
        now = time.monotonic()
        if now >= self._doubles_at:
            # A late timer means that the CPU is the limit, and refusals may be waiting unread.
            if now - self._doubles_at < _SECONDS_TO_DOUBLE / 4:
                self._set_limit(self._limit * 2)
            full = self._limit == self._ceiling
            self._doubles_at = math.inf if full else now + _SECONDS_TO_DOUBLE
        while self._waiting and self._has_room():
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        due = self._resume_at if now < self._resume_at else self._doubles_at
        if due < math.inf:
            self._timer = asyncio.get_running_loop().call_later(due - now, self._wake)
