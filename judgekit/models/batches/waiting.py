"""Which units of work have nothing to do but wait for a batch."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MOST_UNITS = 100_000
_MOST_BYTES = 1_000_000_000
_unit: ContextVar[object] = ContextVar("unit", default=None)


class WaitingUnits:
    """Counts waiting units. Each gives its place to another, while their prompts fit in memory."""

    def __init__(self, listeners: list[Callable[[], None]]) -> None:
        self._listeners = listeners
        self._calls: Counter[object] = Counter()
        self._open = self._bytes = 0
        self.places = 0
        """The units that may be open beyond the usual number."""
        self.submitting = asyncio.Lock()

    @property
    def all_waiting(self) -> bool:
        return len(self._calls) >= self._open

    @contextmanager
    def unit(self) -> Iterator[None]:
        token = _unit.set(object())
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            _unit.reset(token)

    @contextmanager
    def call(self, size: int) -> Iterator[None]:
        """Held by each call that waits. `size` is its prompt's, in bytes."""
        unit = _unit.get()
        self._calls[unit] += 1
        self._bytes += size
        if self._bytes < _MOST_BYTES:
            self.places = min(len(self._calls), MOST_UNITS)
        for listener in self._listeners:
            listener()
        try:
            yield
        finally:
            self._calls[unit] -= 1
            self._bytes -= size
            if not self._calls[unit]:
                del self._calls[unit]
            self.places = min(self.places, len(self._calls))
