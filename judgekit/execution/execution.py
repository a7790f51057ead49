"""Running a job's units, here or on a Ray cluster, from async or from sync code."""

import asyncio
import atexit
import gc
import logging
import os
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from typing import Any, Generic, Protocol, TypeVar

from judgekit.core.errors import RunStopped
from judgekit.models import Runtime
from judgekit.models.batches.waiting import MOST_UNITS

Unit = TypeVar("Unit")
Result = TypeVar("Result")
_Unit_contra = TypeVar("_Unit_contra", contravariant=True)
_Result_co = TypeVar("_Result_co", covariant=True)

# How far the run may get ahead of one slow unit while results are kept in order.
_LOOKAHEAD = 20_000
_MANY_WORKERS = 64
_OBJECTS_PER_WORKER = 200
_MOST_STAND_INS = 16
_THREAD_NAME = "judgekit-loop"
_SECONDS_TO_WIND_DOWN = 10
_starting = threading.Lock()
_log = logging.getLogger("judgekit")


class Job(Protocol[_Unit_contra, _Result_co]):
    """Work in units that share no state. A job, its units and its results can all be pickled.

    A unit that was cut short starts again and replays from the cache, so none needs checkpoints.
    """

    @property
    def runtime(self) -> Runtime: ...

    async def run(self, unit: _Unit_contra, /) -> _Result_co:
        """Trouble with this unit alone goes in the result. `RunStopped` is left to propagate."""


async def execute(
    job: Job[Unit, Result],
    units: Iterable[Unit],
    deliver: Callable[[Unit, Result | RunStopped], None],
    *,
    total: int,
    label: str,
    ordered: bool = False,
) -> None:
    """Run every unit, and hand each result to `deliver` exactly once, in this process.

    Once the run has stopped, units still run as far as the cache takes them, and the rest are
    delivered with the reason. However the run ends, whatever finished is delivered.
    """
    runtime = job.runtime
    queue = enumerate(units)
    lookahead = _LOOKAHEAD + MOST_UNITS if runtime.options.batch else _LOOKAHEAD
    delivery = _OrderedDelivery(deliver, ordered, lookahead)
    failures: list[Exception] = []
    workers = min(runtime.options.concurrency, total)
    working = 0
    exhausted = False

    def wanted() -> int:
        """How many workers to run. A unit that waits on a limit or a batch gives up its place."""
        return workers + min(runtime.resting, _MOST_STAND_INS) + runtime.waiting.places

    def start_workers() -> None:
        nonlocal working
        while working < wanted() and not exhausted:
            group.create_task(work())
            working += 1

    async def work() -> None:
        nonlocal working, exhausted
        try:
            while not failures and working <= wanted():
                if (item := next(queue, None)) is None:
                    exhausted = True
                    break
                await delivery.wait_for_turn(item[0])
                result: Result | RunStopped
                try:
                    result = await run(item[1])
                except RunStopped as stop:
                    await runtime.scheduler.stop(stop)
                    result = stop.with_traceback(None)
                delivery.add(*item, result)
                advance()
                if item[0] % 64 == 0:
                    await asyncio.sleep(0)  # Cached units never wait, and Ctrl-C has to get in.
        except Exception as error:
            # The other workers finish the calls that are already paid for, and start no more.
            failures.append(error)
            delivery.abandon_order()
            await runtime.scheduler.stop(RunStopped("The run ended early."))
        finally:
            working -= 1

    try:
        async with runtime, _executor(job, total) as run:
            with (
                _progress(label, total, runtime) as advance,
                _fewer_collections(workers),
                runtime.on_rest(start_workers),
            ):
                async with asyncio.TaskGroup() as group:
                    start_workers()
    finally:
        delivery.flush()
    if failures:
        raise failures[0]


@asynccontextmanager
async def _executor(
    job: Job[Unit, Result], total: int
) -> AsyncIterator[Callable[[Unit], Awaitable[Result]]]:
    """The function that runs one unit."""
    runtime = job.runtime
    if runtime.options.batch:

        async def counted(unit: Unit) -> Result:
            with runtime.waiting.unit():
                return await job.run(unit)

        yield counted
        return
    if runtime.options.executor == "local" or runtime.dry_run or not total:
        yield job.run
        return
    if runtime.pending_batches():  # Ray's workers cannot collect one, and would pay again.
        _log.warning("A batch is pending, so this run does not use Ray. See: judgekit batches")
        yield job.run
        return
    from judgekit.execution.cluster import on_cluster

    async with on_cluster(job, runtime, min(total, runtime.options.concurrency)) as run:
        yield run


@contextmanager
def _progress(label: str, total: int, runtime: Runtime) -> Iterator[Callable[[], object]]:
    """Yields the function to call for each finished unit. A short run shows no bar."""
    from tqdm import tqdm

    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    delay, interval = (0.7, 0.2) if live else (30, 30)  # A log gets a line now and then.
    with tqdm(
        desc=label,
        total=total,
        disable=runtime.dry_run or not runtime.options.progress,
        delay=delay,
        mininterval=interval,
        maxinterval=2 * interval,
        leave=not live,
    ) as bar:
        yield bar.update


@contextmanager
def _fewer_collections(workers: int) -> Iterator[None]:
    """Collect garbage less often: many calls in flight keep setting it off, and it stalls them."""
    before = gc.get_threshold()
    needed = workers * _OBJECTS_PER_WORKER
    if workers < _MANY_WORKERS or not 0 < before[0] <= 2000:  # Tuned already, here or by the user.
        yield
        return
    gc.set_threshold(needed, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


class _OrderedDelivery(Generic[Unit, Result]):
    def __init__(self, deliver: Callable[[Unit, Result], None], ordered: bool, ahead: int) -> None:
        self._deliver = deliver
        self._ordered = ordered
        self._early: dict[int, tuple[Unit, Result]] = {}
        self._next = 0
        self._limit = float(ahead if ordered else "inf")
        self._moved = asyncio.Event()

    async def wait_for_turn(self, index: int) -> None:
        while index - self._next > self._limit:
            self._moved.clear()
            await self._moved.wait()

    def add(self, index: int, unit: Unit, result: Result) -> None:
        if not self._ordered:
            self._deliver(unit, result)
            return
        self._early[index] = (unit, result)
        while self._next in self._early:
            self._deliver(*self._early.pop(self._next))
            self._next += 1
            self._moved.set()

    def abandon_order(self) -> None:
        self._limit = float("inf")
        self._moved.set()

    def flush(self) -> None:
        """Deliver what finished behind a unit that never did."""
        for index in sorted(self._early):
            self._deliver(*self._early.pop(index))


def run_sync(work: Coroutine[Any, Any, Result]) -> Result:
    """Run `work` on judgekit's own loop and wait. Ctrl-C cancels it, and lets it tidy up first."""
    if threading.current_thread().name == _THREAD_NAME:
        # The user's judge is calling judgekit in turn. Waiting on our own loop would never end.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, work).result()
    with _starting:
        loop = _loop(os.getpid())
    outcome: Future[Result] = Future()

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
    threading.Thread(target=_keep_running, args=[loop], name=_THREAD_NAME, daemon=True).start()
    atexit.register(loop.call_soon_threadsafe, loop.stop)
    return loop


def _keep_running(loop: asyncio.AbstractEventLoop) -> None:
    """A judge that calls `sys.exit` ends its own run. If it ended the loop, that run would hang."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
            return
