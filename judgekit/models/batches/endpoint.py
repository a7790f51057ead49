"""An endpoint whose judge's calls make their first attempt in a batch."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from judgekit.models.batches.queue import BatchQueue
from judgekit.models.batches.waiting import WaitingUnits
from judgekit.models.cache import Cache
from judgekit.models.endpoint import Endpoint
from judgekit.models.replies import Reply
from judgekit.models.requests import Attempt, Request
from judgekit.models.scheduler import LocalScheduler, RequestResult
from judgekit.models.services import Service
from judgekit.options import CallOptions
from judgekit.types import Json

T = TypeVar("T")


class BatchEndpoint(Endpoint):
    def __init__(
        self,
        service: Service,
        options: CallOptions,
        scheduler: LocalScheduler,
        cache: Cache,
        units: WaitingUnits,
    ) -> None:
        super().__init__(service.spec, options, scheduler)
        self._budget, self._units = scheduler, units
        self._queue = BatchQueue(service, cache, options, units, self._make_safe, scheduler.check)
        self._proving, self._proved = asyncio.Lock(), False

    async def call(
        self, request: Request, read: Callable[[Reply], T], key: str
    ) -> tuple[T | None, Reply]:
        call = self._begin(request)
        if not request.batched:
            return await self._until_usable(call, read)
        bought = self._queue.holds(key)
        if not (bought or self._proved):
            # One live call shows the form that the model accepts, before thousands go in that form.
            async with self._proving:
                if not self._proved:
                    found = await self._until_usable(call, read)
                    self._proved = True
                    return found
        attempt, name, response = call.attempt, f"{self._name} in a batch", None
        attempt.max_tokens = call.limit.next_for(attempt)
        with self._units.call(_size(attempt)):
            cost = self._pricing.range(attempt, attempt.max_tokens, batched=True)
            reserved = self._budget.admit() if bought else await self._budget.reserve(name, cost)
            try:
                response = await self._queue.response(key, lambda: self._format.payload(attempt))
            finally:
                usage = self._pricing.usage(response, batched=True) if response else None
                self._budget.settle(name, reserved, RequestResult(usage))
        call.usage = usage or call.usage
        return await self._until_usable(call, read, response)

    async def check(self) -> None:
        await self._queue.check()

    async def close(self) -> None:
        await self._queue.close()
        await super().close()


def _size(attempt: Attempt) -> int:
    def length(block: Json) -> int:
        return len(block.get("text") or block["image_url"]["url"])

    contents = (message["content"] for message in attempt.messages)
    return sum(len(each) if isinstance(each, str) else sum(map(length, each)) for each in contents)
