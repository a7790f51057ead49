"""The driver's side: it keeps workers alive, answers them, and moves a dead one's units."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from judgekit.errors import RunStopped, UsageError
from judgekit.models import Runtime
from judgekit.models.traffic import Outcome
from judgekit.runs.cluster.channel import Channel, WorkerLost
from judgekit.runs.cluster.connection import connected
from judgekit.runs.cluster.shipping import keys_in_use, package_archive, pickled_job
from judgekit.runs.cluster.worker import actor_class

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
        self._actors = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(actor_class())
        self._links: list[_Link] = []
        self._changed = asyncio.Event()
        self._broken: Exception | None = None

    async def run(self, unit: object) -> Any:
        for _ in range(_TRIES):
            link = await self._least_busy()
            with suppress(WorkerLost):
                return await link.channel.call("run", unit)
        raise RunStopped(f"{_TRIES} Ray workers in a row died. They may be short of memory.")

    async def keep_a_worker(self) -> None:
        while self._broken is None:
            link = _Link(self._actors.remote(), self._runtime)
            try:
                await link.actor.start.remote(*self._parcel)
                self._links.append(link)
                self._changed.set()
                await link.serve()
            except Exception as error:
                # A worker that died is replaced. Any other fault would only happen again.
                if not isinstance(error, self._ray.exceptions.RayActorError):
                    self._broken = UsageError(
                        f"A Ray worker cannot run the job: {getattr(error, 'cause', error)!r}. "
                        "Every node needs this version of Python and judgekit's dependencies."
                    )
                    self._changed.set()
            finally:
                if link in self._links:
                    self._links.remove(link)
                await link.give_back()
                with suppress(self._ray.exceptions.RayError, TimeoutError):
                    await asyncio.wait_for(link.actor.close.remote(), 2)
                self._ray.kill(link.actor)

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
        return min(self._links, key=lambda link: len(link.channel.waiting))


class _Link:
    """One worker, and what it holds of the run's turns and cache keys."""

    def __init__(self, actor: Any, runtime: Runtime) -> None:
        self.actor, self._runtime = actor, runtime
        self.channel = Channel(self._handle)
        self._turns: list[tuple[str, float]] = []
        self._keys: list[str] = []

    async def serve(self) -> None:
        """Carry messages both ways until the worker dies."""

        async def send() -> None:
            while True:
                await self.actor.receive.remote(await self.channel.outgoing())

        async def fetch() -> None:
            while True:
                await self.channel.receive(await self.actor.outgoing.remote())

        carriers = [asyncio.create_task(send()), asyncio.create_task(fetch())]
        try:
            await asyncio.gather(*carriers)
        finally:
            for carrier in carriers:
                carrier.cancel()

    async def give_back(self) -> None:
        self.channel.close()
        while self._turns:
            await self._runtime.gate.settle(*self._turns.pop(), Outcome(lost=True))
        while self._keys:
            await self._runtime.claims.release(self._keys.pop(), "", None)

    async def _handle(self, method: str, arguments: tuple[Any, ...]) -> object:
        owner = self._runtime.claims if method in ("claim", "release") else self._runtime.gate
        value = await getattr(owner, method)(*arguments)
        match method:
            case "admit":
                self._turns.append((arguments[0], value))
            case "settle":
                self._turns.remove(arguments[:2])
            case "claim":
                self._keys.append(arguments[0])
            case "release":
                self._keys.remove(arguments[0])
        return value
