"""The driver's side: it keeps workers alive, answers them, and moves a dead one's units."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from judgekit.errors import RunStopped, UsageError
from judgekit.models import Runtime
from judgekit.models.traffic import Outcome
from judgekit.runs.cluster.connection import connected
from judgekit.runs.cluster.shipping import keys_in_use, package_archive, pickled_job
from judgekit.runs.cluster.worker import actor_class, attempt

_TRIES = 4
_SECONDS_WITHOUT_WORKERS = 300


@asynccontextmanager
async def on_cluster(
    job: object, runtime: Runtime, most: int
) -> AsyncIterator[Callable[[Any], Awaitable[Any]]]:
    """Yields the function that runs one unit, on one of at most `most` workers, a CPU each."""
    with connected(runtime.settings.ray_address) as ray:
        parcel = (package_archive(), pickled_job(job, ray.cloudpickle), keys_in_use(runtime))
        pool = _Pool(ray, runtime, [ray.put(part) for part in parcel])
        size = max(1, min(most, int(ray.cluster_resources().get("CPU", 1))))
        keepers = [asyncio.create_task(pool.keep_a_worker()) for _ in range(size)]
        try:
            yield pool.run
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.gather(*keepers, return_exceptions=True)


class _Pool:
    def __init__(self, ray: Any, runtime: Runtime, parcel: list[Any]) -> None:
        self._ray, self._runtime, self._parcel = ray, runtime, parcel
        # Polling and answering need a free slot while every unit is waiting.
        self._actors = ray.remote(
            num_cpus=1, max_concurrency=100_000, scheduling_strategy="SPREAD"
        )(actor_class())
        self._links: list[_Link] = []
        self._changed = asyncio.Event()
        self._broken: Exception | None = None

    async def run(self, unit: object) -> Any:
        for _ in range(_TRIES):
            link = await self._least_busy()
            link.load += 1
            try:
                result, error = await link.call("run", unit)
            except self._ray.exceptions.RayError:
                self._retire(link)
                continue
            finally:
                link.load -= 1
            if error is not None:
                raise error
            return result
        raise RunStopped(f"{_TRIES} Ray workers in a row died. They may be short of memory.")

    async def keep_a_worker(self) -> None:
        while self._broken is None:
            link = _Link(self._actors.remote(), self._runtime)
            try:
                await link.actor.start.remote(*self._parcel)
                self._links.append(link)
                self._changed.set()
                await link.serve()
            except self._ray.exceptions.RayError as error:
                if isinstance(error, self._ray.exceptions.RayTaskError):
                    self._broken = UsageError(
                        f"A Ray worker could not start: {error.cause!r}. Every node needs this "
                        "version of Python and judgekit's dependencies."
                    )
                    self._changed.set()
            finally:
                self._retire(link)
                await link.give_back()
                with suppress(self._ray.exceptions.RayError, TimeoutError):
                    await asyncio.wait_for(link.actor.close.remote(), 2)
                self._ray.kill(link.actor)

    def _retire(self, link: "_Link") -> None:
        if link in self._links:
            self._links.remove(link)

    async def _least_busy(self) -> "_Link":
        while not self._links:
            if self._broken is not None:
                raise self._broken
            await self._runtime.gate.check()
            self._changed.clear()
            try:
                await asyncio.wait_for(self._changed.wait(), _SECONDS_WITHOUT_WORKERS)
            except TimeoutError:
                raise RunStopped("No Ray worker could be started: no CPU is free.") from None
        return min(self._links, key=lambda link: link.load)


class _Link:
    """One worker, and what it holds of the run's turns and cache keys."""

    def __init__(self, actor: Any, runtime: Runtime) -> None:
        self.actor, self._runtime = actor, runtime
        self.load = 0
        self._turns: list[tuple[str, float]] = []
        self._keys: list[str] = []

    async def call(self, method: str, *arguments: object) -> Any:
        return await self.actor.call.remote(method, *arguments)

    async def serve(self) -> None:
        """Answer the worker's questions until it dies."""
        answering: set[asyncio.Task[None]] = set()
        try:
            while True:
                for question in await self.call("questions"):
                    answering.add(task := asyncio.create_task(self._answer(*question)))
                    task.add_done_callback(answering.discard)
                await asyncio.sleep(0)  # Paid replies reach the cache before anything else.
        finally:
            for task in answering:
                task.cancel()

    async def give_back(self) -> None:
        while self._turns:
            await self._runtime.gate.settle(*self._turns.pop(), Outcome(lost=True))
        while self._keys:
            await self._runtime.claims.release(self._keys.pop(), "", None)

    async def _answer(self, number: int, method: str, arguments: tuple[Any, ...]) -> None:
        owner = self._runtime.claims if method in ("claim", "release") else self._runtime.gate
        value: Any
        value, error = await attempt(getattr(owner, method)(*arguments))
        match method:
            case "admit" if error is None:
                self._turns.append((arguments[0], value))
            case "settle":
                self._turns.remove(arguments[:2])
            case "claim":
                self._keys.append(arguments[0])
            case "release":
                self._keys.remove(arguments[0])
        self.actor.call.remote("answer", number, value, error)
