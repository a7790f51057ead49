"""Calling async code from sync code, even inside a running event loop, with no global patch."""

import asyncio
import atexit
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

_THREAD_NAME = "judgekit-loop"
_SECONDS_TO_WIND_DOWN = 10
_starting = threading.Lock()


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on judgekit's own loop and wait. Ctrl-C cancels it, and lets it tidy up first."""
    if threading.current_thread().name == _THREAD_NAME:
        # The user's judge is calling judgekit in turn. Waiting on our own loop would never end.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    with _starting:
        loop = _loop(os.getpid())
    outcome: Future[T] = Future()

    async def deliver() -> None:
        try:
            outcome.set_result(await work)
        except BaseException as error:  # Even SystemExit must reach the caller, not end the loop.
            outcome.set_exception(error)

    running = asyncio.run_coroutine_threadsafe(deliver(), loop)
    try:
        while not outcome.done():
            with suppress(TimeoutError):
                outcome.exception(0.2)  # In slices: Windows cannot interrupt an endless wait.
    except BaseException:
        running.cancel()
        with suppress(TimeoutError):
            outcome.exception(_SECONDS_TO_WIND_DOWN)
        raise
    return outcome.result()


@cache
def _loop(process_id: int) -> asyncio.AbstractEventLoop:
    """One loop for each process: litellm leaks a descriptor for every loop that it meets."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD_NAME, daemon=True).start()
    atexit.register(loop.call_soon_threadsafe, loop.stop)
    return loop
