"""A worker, which runs units and asks the driver for turns and for cached replies.

Calls in both directions are sent in batches: a row takes about five of them, and a Ray call costs
far more than a judgement does.
"""

import asyncio
import itertools
import pickle
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple


class RemoteCall(NamedTuple):
    number: int
    method: str
    arguments: tuple[Any, ...]


class RemoteResult(NamedTuple):
    """An error travels as a value, so that Ray neither wraps nor logs it."""

    number: int
    value: object
    error: Exception | None


class WorkerLost(Exception):
    pass


class Channel:
    """One end. Its owner carries what `outgoing` gives to the other end's `receive`."""

    def __init__(self, handle: Callable[[str, tuple[Any, ...]], Awaitable[object]]) -> None:
        self._handle = handle
        self._numbers = itertools.count()
        self._outbox: asyncio.Queue[RemoteCall | RemoteResult] = asyncio.Queue()
        self._handling: set[asyncio.Task[None]] = set()
        self.waiting: dict[int, asyncio.Future[Any]] = {}

    async def call(self, method: str, *arguments: object) -> Any:
        number = next(self._numbers)
        self.waiting[number] = result = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait(RemoteCall(number, method, arguments))
        return await result

    async def outgoing(self) -> list[RemoteCall | RemoteResult]:
        batch = [await self._outbox.get()]
        while not self._outbox.empty():
            batch.append(self._outbox.get_nowait())
        return batch

    async def receive(self, batch: list[RemoteCall | RemoteResult]) -> None:
        for message in batch:
            if isinstance(message, RemoteCall):
                self._handling.add(task := asyncio.create_task(self._answer(message)))
                task.add_done_callback(self._handling.discard)
            elif not (result := self.waiting.pop(message.number)).done():
                if message.error is None:
                    result.set_result(message.value)
                else:
                    result.set_exception(message.error)
        await asyncio.sleep(0)  # Paid replies reach the cache before anything else happens.

    def close(self) -> None:
        for task in self._handling:
            task.cancel()
        while self.waiting:
            if not (result := self.waiting.popitem()[1]).done():
                result.set_exception(WorkerLost())

    async def _answer(self, call: RemoteCall) -> None:
        try:
            result = RemoteResult(
                call.number, await self._handle(call.method, call.arguments), None
            )
        except Exception as error:
            result = RemoteResult(call.number, None, error)
        self._outbox.put_nowait(result)


def serve(pickled_job: bytes) -> Channel:
    job = pickle.loads(pickled_job)
    channel = Channel(lambda _, arguments: job.run(*arguments))
    job.runtime.scheduler = job.runtime.locks = job.runtime.served = _DriverProxy(channel)
    return channel


class _DriverProxy:
    """Stands in for the driver's `Scheduler`, `KeyLocks` and `ServedModels`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    def __getattr__(self, method: str) -> Any:
        return partial(self._channel.call, method)
