"""The driver's side: it starts workers, answers them, and moves a dead one's units."""

import asyncio
import io
import os
import site
import sys
import sysconfig
import zipfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from judgekit.core.errors import RunStopped, UsageError
from judgekit.core.resources import bundled
from judgekit.execution.cluster.connection import connected
from judgekit.execution.cluster.keys import WorkerKeys
from judgekit.execution.cluster.worker import Channel, WorkerLost
from judgekit.models import Runtime
from judgekit.models.scheduler import CostRange, RequestResult

_PACKAGE = Path(__file__).parents[2]
_TRIES = 4
_SECONDS_WITHOUT_WORKERS = 300


@asynccontextmanager
async def on_cluster(
    job: object, runtime: Runtime, most: int
) -> AsyncIterator[Callable[[Any], Awaitable[Any]]]:
    """Yields the function that runs one unit, on one of at most `most` workers, a CPU each."""
    keys = WorkerKeys(runtime.specs)
    with connected(runtime.options.ray_address, keys.check_route) as ray:
        pickled_job = _pickled_job(job, ray.cloudpickle)
        keys.look_in(pickled_job)
        for node in ray.nodes():  # A head on this machine may have nodes on others.
            if node["Alive"]:
                keys.check_route(node["NodeManagerAddress"])
        payload = (_package_archive(), pickled_job, keys.variables)
        pool = _Pool(ray, runtime, keys, [ray.put(part) for part in payload])
        size = max(1, min(most, int(ray.cluster_resources().get("CPU", 1))))
        keepers = [asyncio.create_task(pool.keep_a_worker()) for _ in range(size)]
        try:
            yield pool.run
        finally:
            for keeper in keepers:
                keeper.cancel()
            await asyncio.gather(*keepers, return_exceptions=True)


class _Pool:
    def __init__(self, ray: Any, runtime: Runtime, keys: WorkerKeys, payload: list[Any]) -> None:
        self._ray = ray
        self._runtime = runtime
        self._payload = payload
        self._keys = keys
        self._actors = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_actor_class())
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
                # Its node may have joined since the run began.
                self._keys.check_route(await link.actor.address.remote())
                await link.actor.start.remote(*self._payload)
                self._links.append(link)
                self._changed.set()
                await link.serve()
            except UsageError as error:
                self._broken = error
                self._changed.set()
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
                await link.release_all()
                with suppress(self._ray.exceptions.RayError, TimeoutError):
                    await asyncio.wait_for(link.actor.close.remote(), 2)
                self._ray.kill(link.actor)

    async def _least_busy(self) -> "_Link":
        while not self._links:
            if self._broken is not None:
                raise self._broken
            await self._runtime.scheduler.check()
            self._changed.clear()
            try:
                await asyncio.wait_for(self._changed.wait(), _SECONDS_WITHOUT_WORKERS)
            except TimeoutError:
                raise RunStopped("No Ray worker could be started: no CPU is free.") from None
        return min(self._links, key=lambda link: len(link.channel.waiting))


class _Link:
    """One worker, and what it holds of the run's turns and cache keys."""

    def __init__(self, actor: Any, runtime: Runtime) -> None:
        self.actor = actor
        self._runtime = runtime
        self.channel = Channel(self._handle)
        self._turns: list[tuple[str, CostRange]] = []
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

    async def release_all(self) -> None:
        self.channel.close()
        while self._turns:
            await self._runtime.scheduler.release(*self._turns.pop(), RequestResult(lost=True))
        while self._keys:
            await self._runtime.locks.unlock(self._keys.pop(), "", None)

    async def _handle(self, method: str, arguments: tuple[Any, ...]) -> object:
        owner: object = self._runtime.scheduler
        if method in ("lock", "unlock"):
            owner = self._runtime.locks
        elif method in ("choose", "admit"):
            owner = self._runtime.served
        value = await getattr(owner, method)(*arguments)
        match method:
            case "acquire":
                self._turns.append((arguments[0], value))
            case "release":
                self._turns.remove(arguments[:2])
            case "lock":
                self._keys.append(arguments[0])
            case "unlock":
                self._keys.remove(arguments[0])
        return value


def _actor_class() -> type:
    """A class that is pickled whole, since it has to start before judgekit can be imported."""

    class Actor:
        async def address(self) -> str:
            import ray

            return str(ray.util.get_node_ip_address())

        async def start(self, archive: bytes, job: bytes, variables: dict[str, str]) -> None:
            import tempfile

            self._folder = tempfile.TemporaryDirectory(prefix="judgekit-worker-")
            zipfile.ZipFile(io.BytesIO(archive)).extractall(self._folder.name)
            sys.path.insert(0, self._folder.name)
            os.environ.update(variables)
            if home := os.environ.get("JUDGEKIT_REAL_HOME"):
                os.environ.update(HOME=home, USERPROFILE=home)
            from judgekit.execution.cluster.worker import serve

            self._channel = serve(job)

        async def receive(self, batch: list[Any]) -> None:
            await self._channel.receive(batch)

        async def outgoing(self) -> list[Any]:
            """The driver polls, so a worker needs no route back to it."""
            return await self._channel.outgoing()

        async def close(self) -> None:
            self._folder.cleanup()

    return Actor


def _package_archive() -> bytes:
    """This very copy of judgekit, laid out as a wheel is, so that every worker grades alike."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for folder, name in (
            (_PACKAGE, "judgekit"),
            (bundled("prompts"), "judgekit/_data/prompts"),
        ):
            for file in folder.rglob("*"):
                inner = file.relative_to(folder)
                if file.is_file() and not {"__pycache__", "_data"}.intersection(inner.parts):
                    archive.writestr(f"{name}/{inner.as_posix()}", file.read_bytes())
    return buffer.getvalue()


def _pickled_job(job: object, cloudpickle: Any) -> bytes:
    """The job, with the code of any module that is not installed, and so is the user's own."""
    installed = (
        *sysconfig.get_paths().values(),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
    roots = tuple(path for path in installed if path != sysconfig.get_path("data"))
    own = [
        module
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and name == module.__name__
        and name.partition(".")[0] != "judgekit"
        and not file.startswith(roots)
        and name not in cloudpickle.list_registry_pickle_by_value()
    ]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(job))
    except Exception as error:
        raise UsageError(
            f"The judge or model cannot be sent to Ray's workers: {error}. Have it open its "
            "connections when it is first called, or use the local executor."
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)
