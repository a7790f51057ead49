"""A worker's side: it runs units, and asks the driver for turns and for cached replies."""

import pickle
from functools import partial
from typing import Any

from judgekit.runs.cluster.channel import Channel


def actor_class() -> type:
    """A class that is pickled whole, since it has to start before judgekit can be imported."""

    class Actor:
        async def start(self, archive: bytes, job: bytes, variables: dict[str, str]) -> None:
            import io
            import os
            import sys
            import tempfile
            import zipfile

            self._folder = tempfile.TemporaryDirectory(prefix="judgekit-worker-")
            zipfile.ZipFile(io.BytesIO(archive)).extractall(self._folder.name)
            sys.path.insert(0, self._folder.name)
            os.environ.update(variables)
            if home := os.environ.get("JUDGEKIT_REAL_HOME"):
                os.environ.update(HOME=home, USERPROFILE=home)
            from judgekit.runs.cluster.worker import serve

            self._channel = serve(job)

        async def receive(self, batch: list[Any]) -> None:
            await self._channel.receive(batch)

        async def outgoing(self) -> list[Any]:
            """The driver polls, so a worker needs no route back to it."""
            return await self._channel.outgoing()

        async def close(self) -> None:
            self._folder.cleanup()

    return Actor


def serve(pickled_job: bytes) -> Channel:
    job = pickle.loads(pickled_job)
    channel = Channel(lambda _, arguments: job.run(*arguments))
    job.runtime.gate = job.runtime.claims = _Driver(channel)
    return channel


class _Driver:
    """Stands in for the driver's `Gate` and `Claims`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def __getattr__(self, method: str) -> Any:
        return partial(self._channel.call, method)
