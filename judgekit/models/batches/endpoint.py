"""An endpoint whose judge's calls go in batches, or collect a batch that was sent earlier."""

import asyncio
import re
from collections.abc import Callable
from typing import TypeVar

from judgekit.core.errors import ProviderError
from judgekit.core.options import CallOptions
from judgekit.core.types import Json, Message
from judgekit.models.batches.client import USE_A_FOLDER
from judgekit.models.batches.lines import are_few, line_id
from judgekit.models.batches.queue import BatchQueue
from judgekit.models.batches.waiting import WaitingUnits
from judgekit.models.cache import Cache
from judgekit.models.endpoint import Endpoint, _Call
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.replies import CallFailed, Reply
from judgekit.models.requests import Attempt, Request
from judgekit.models.scheduler import LocalScheduler, RequestResult
from judgekit.models.services import Service

T = TypeVar("T")

# What Azure answers a live call to a deployment that is for batches.
_BATCHES_ONLY = re.compile(r"OperationNotSupported|(Global|DataZone)[ -]?Batch", re.I)
_IF_BATCHES_ONLY = f"If it takes nothing but batches: {USE_A_FOLDER}"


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
        self._budget = scheduler
        self._units = units
        self._queue = BatchQueue(service, cache, options, units, scheduler)
        self._proving = asyncio.Lock()
        self._proved = False
        self._batched_calls = 0
        self._asked_directly = 0

    async def call(
        self, request: Request, read: Callable[[Reply], T], key: str
    ) -> tuple[T | None, Reply]:
        call = self._begin(request)
        if not self._queue.holds(key):
            if not request.batched:
                return await self._until_usable(call, read)
            if found := await self._prove(call, read):
                return found
        try:
            return await self._in_batches(call, read, key)
        except CallFailed:
            self._queue.give_up(key)
            raise

    async def _prove(self, call: _Call, read: Callable[[Reply], T]) -> tuple[T, Reply] | None:
        """Make this call live, unless another has passed, in which case it returns None.

        One live call shows the form that the model accepts, before thousands go in that form.
        """
        refusals: list[Fault] = []

        async def send(call: _Call) -> Json:
            try:
                return await self._send(call)
            except Fault as fault:
                if fault.kind is FaultKind.REJECTED:
                    refusals.append(fault)
                    if _BATCHES_ONLY.search(str(fault)):
                        raise await self._stop_at(fault) from None
                raise

        if self._proved:
            return None
        async with self._proving:
            if self._proved:
                return None
            try:
                found = await self._until_usable(call, read, send=send)
            except CallFailed:
                if refusals and await self._refuses_any_call():
                    raise await self._stop_at(refusals[-1]) from None
                raise
            self._proved = True
            return found

    async def _refuses_any_call(self) -> bool:
        """Tells a model that takes no live call from one row that a filter has blocked."""
        if self._answered_at:
            return False
        try:
            await self._send(self._begin(Request([Message.of("user", "Reply with OK.")])))
        except Fault as fault:
            return fault.kind is FaultKind.REJECTED
        return False

    async def _stop_at(self, fault: Fault) -> ProviderError:
        said = str(self._redact(fault)).rstrip(".")
        stop = ProviderError(
            f"{self._name} refuses the direct call that --batch begins with. {said}. "
            f"{_IF_BATCHES_ONLY}"
        )
        await self._scheduler.stop(stop)
        return stop

    def _refusal(self, fault: Fault) -> ProviderError:
        error = super()._refusal(fault)
        if self._proving.locked() and fault.status in (403, 404, 405):
            return ProviderError(f"{error} {_IF_BATCHES_ONLY}")
        return error

    async def _in_batches(
        self, call: _Call, read: Callable[[Reply], T], key: str
    ) -> tuple[T, Reply]:
        """A reply that cannot be used is asked for in the next batch, unless it is one of a few."""
        self._batched_calls += 1
        first = await self._from_batch(call, key)
        number = 1
        is_direct = first is None

        async def send_again(call: _Call) -> Json:
            nonlocal number, is_direct
            number += 1
            id_ = line_id(key, number)
            if not is_direct and (self._queue.holds(id_) or self._must_batch(call)):
                response = await self._from_batch(call, id_)
                if response is not None:
                    return response
            is_direct = True
            return await self._send(call)

        return await self._until_usable(call, read, first, send_again)

    def _must_batch(self, call: _Call) -> bool:
        """Whether too many calls have been asked again directly for this one to join them."""
        request = call.attempt.request
        # Until one reply has been usable, another whole batch might be wasted.
        if not (request.batched and self.first_calls(request).passed):
            return False
        if not are_few(self._asked_directly + 1, self._batched_calls):
            return True
        self._asked_directly += 1
        return False

    async def _from_batch(self, call: _Call, id_: str) -> Json | None:
        """One attempt, as a line of a batch. None if that line failed."""
        attempt = call.attempt
        name = f"{self._name} in a batch"
        attempt.max_tokens = call.limit.next_for(attempt)
        usage = None
        with self._units.call(_size(attempt)):
            prepaid = self._queue.holds(id_)
            if prepaid:
                reserved = self._budget.admit()
            else:
                cost = self._pricing.range(attempt, attempt.max_tokens, batched=True)
                reserved = await self._budget.reserve(name, cost)
            try:
                response = await self._queue.response(id_, lambda: self._format.payload(attempt))
                if response is not None:
                    usage = self._pricing.usage(response, batched=True)
                    call.usage += usage
            finally:
                self._budget.settle(name, reserved, RequestResult(usage, prepaid=prepaid))
        return response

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
