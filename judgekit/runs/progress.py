"""A progress bar on standard error, for a terminal or a notebook."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.7
_LOG_SECONDS = 30.0
_REDRAW_SECONDS = 0.2
_WIDTH = 24


@contextmanager
def progress(label: str, total: int, *, enabled: bool = True) -> Iterator[Callable[[], None]]:
    """Yields the function to call for each finished unit. A short run shows nothing.

    A terminal or a notebook gets one line, redrawn; a log gets a line now and then.
    """
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    started = time.monotonic()
    due = started + (_QUIET_SECONDS if live else _LOG_SECONDS)
    done = drawn = 0

    def advance() -> None:
        nonlocal done, drawn, due
        done += 1
        if not enabled or (now := time.monotonic()) < due:
            return
        due = now + (_REDRAW_SECONDS if live else _LOG_SECONDS)
        minutes, seconds = divmod(round((now - started) / done * (total - done)), 60)
        filled = _WIDTH * done // max(total, done)
        line = (
            f"{label} [{'#' * filled:-<{_WIDTH}}] {done:,}/{total:,}, {minutes}:{seconds:02} left"
        )
        print(f"\r{line:<{drawn}}" if live else f"{line}\n", end="", file=sys.stderr, flush=True)
        drawn = len(line) if live else 0

    try:
        yield advance
    finally:
        if drawn:
            print(f"\r{'':<{drawn}}\r", end="", file=sys.stderr, flush=True)
