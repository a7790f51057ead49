"""Running a job's units, here or on a Ray cluster."""

import asyncio
import gc
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Generic, Protocol, TypeVar

from judgekit.errors import RunStopped
from judgekit.models import Runtime
from judgekit.runs.progress import progress

Unit = TypeVar("Unit")
Result = TypeVar("Result")
_Unit_contra = TypeVar("_Unit_contra", contravariant=True)
_Result_co = TypeVar("_Result_co", covariant=True)

# How far the run may get ahead of one slow unit while results are kept in order.
_LOOKAHEAD = 20_000
_MANY_WORKERS, _OBJECTS_PER_WORKER = 64, 200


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
    settings = job.runtime.settings
    queue = enumerate(units)
    delivery = _Delivery(deliver, ordered)
    failures: list[Exception] = []

    async def work(run: Callable[[Unit], Awaitable[Result]], advance: Callable[[], None]) -> None:
        try:
            while not failures and (item := next(queue, None)) is not None:
                await delivery.room_for(item[0])
                result: Result | RunStopped
                try:
                    result = await run(item[1])
                except RunStopped as stop:
                    await job.runtime.gate.stop(stop)
                    result = stop.with_traceback(None)
                delivery.add(*item, result)
                advance()
                if item[0] % 64 == 0:
                    await asyncio.sleep(0)  # Cached units never wait, and Ctrl-C has to get in.
        except Exception as error:
            # The other workers finish the calls that are already paid for, and start no more.
            failures.append(error)
            delivery.abandon_order()
            await job.runtime.gate.stop(RunStopped("The run ended early."))

    try:
        async with job.runtime, _executor(job, total) as run:
            workers = min(settings.concurrency, total)
            with (
                progress(label, total, enabled=settings.progress) as advance,
                _fewer_collections(workers),
            ):
                async with asyncio.TaskGroup() as group:
                    for _ in range(workers):
                        group.create_task(work(run, advance))
    finally:
        delivery.flush()
    if failures:
        raise failures[0]


@asynccontextmanager
async def _executor(
    job: Job[Unit, Result], total: int
) -> AsyncIterator[Callable[[Unit], Awaitable[Result]]]:
    """The function that runs one unit."""
    settings = job.runtime.settings
    if settings.executor == "local" or settings.dry_run or not total:
        yield job.run
        return
    from judgekit.runs.cluster import on_cluster

    async with on_cluster(job, job.runtime, min(total, settings.concurrency)) as run:
        yield run


@contextmanager
def _fewer_collections(workers: int) -> Iterator[None]:
    """Many calls in flight keep setting off the collector, which finds nothing and stalls them."""
    before, needed = gc.get_threshold(), workers * _OBJECTS_PER_WORKER
    if workers < _MANY_WORKERS or not 0 < before[0] <= 2000:  # Tuned already, here or by the user.
        yield
        return
    gc.set_threshold(needed, *before[1:])
    try:
        yield
    finally:
        gc.set_threshold(*before)


class _Delivery(Generic[Unit, Result]):
    def __init__(self, deliver: Callable[[Unit, Result], None], ordered: bool) -> None:
        self._deliver, self._ordered = deliver, ordered
        self._early: dict[int, tuple[Unit, Result]] = {}
        self._next = 0
        self._limit = float(_LOOKAHEAD if ordered else "inf")
        self._moved = asyncio.Event()

    async def room_for(self, index: int) -> None:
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
