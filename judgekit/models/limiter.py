"""How many requests one model is sent at once."""

import asyncio
import time
from collections import deque

_FIRST_ROUND = 32
_LONGEST_GUESS = 16.0


class Limiter:
    """One request until the key is proved, then a fan-out that backs off when told to."""

    def __init__(self, ceiling: int) -> None:
        self._ceiling = ceiling
        self._limit = 1
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._proved = self._was_limited = False
        self._successes = 0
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
        if not self._proved:
            self._proved = True
            self._set_limit(2 if self._was_limited else _FIRST_ROUND)
        elif self._successes >= max(self._limit, 8):
            # Each clean round earns a bigger one: by far, until a limit has been met.
            grown = self._limit + max(1, self._limit // 4)
            self._set_limit(grown if self._was_limited else self._limit * 8)

    def limited(self, wait: float | None) -> float:
        """Pause every caller. Returns how long it will then have been since the first refusal."""
        now = time.monotonic()
        if now >= self._resume_at:  # Refusals that arrive during a pause belong to one burst.
            self._was_limited = True
            self._set_limit(self._limit // 2)
            if wait is None:
                wait, self._guess = self._guess, min(self._guess * 2, _LONGEST_GUESS)
        self._resume_at = max(self._resume_at, now + max(wait or 0, 0.05))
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
        while self._waiting and self._has_room():
            if not (turn := self._waiting.popleft()).done():
                self._in_flight += 1
                turn.set_result(None)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None
        if (pause := self._resume_at - time.monotonic()) > 0:
            self._timer = asyncio.get_running_loop().call_later(pause, self._wake)
        elif self._waiting and self._has_room():  # The pause ended between the two readings.
            self._wake()
