"""Submitting one model's batches, so that none is bought twice and none goes unrecorded."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

from judgekit.core.errors import JudgekitError, ProviderError, UsageError
from judgekit.core.options import CallOptions
from judgekit.core.types import digest
from judgekit.models.batches.deleting import delete
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.services import BatchService, is_queue_full
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.services import Service

T = TypeVar("T")

LONGEST_PAUSE = 60
USE_A_FOLDER = "Use --batch-folder DIR, and submit the file of requests yourself."
_UPLOAD_BYTES_A_SECOND = 250_000
_RETRYABLE = (FaultKind.TRANSIENT, FaultKind.TIMEOUT, FaultKind.UNREACHABLE, FaultKind.RATE_LIMIT)
_NOT_OFFERED = (400, 404, 405, 422, 501)
_log = logging.getLogger("judgekit")


class Pace(NamedTuple):
    """In seconds."""

    first_poll: float
    grace: float


class NotTaken(Exception):
    """The provider did not take a batch, and may take it later. Nothing was bought."""

    def __init__(self, *, queue_full: bool, retry_after: float | None = None) -> None:
        self.queue_full = queue_full
        self.retry_after = retry_after


class BatchClient:
    def __init__(
        self, service: Service, folder: PendingFolder, options: CallOptions, pace: Pace
    ) -> None:
        self.service = BatchService.of(service)
        self.folder = folder
        self.options = options
        self.pace = pace
        self.name = service.spec.name
        self._url = service.address
        self._key_variable = service.spec.api_key_env
        self._reached = False
        self._failed_check: JudgekitError | None = None

    def on_record(self) -> list[PendingBatch]:
        found = self.folder.all() if self.options.batch else self.folder.readable()
        return [each for each in found if (each.model, each.url) == (self.name, self._url)]

    def alone(self) -> AbstractAsyncContextManager[None]:
        """Keeps other processes from submitting, and so from buying the same requests."""
        return self.folder.locked(digest(self.name, self._url))

    async def check(self) -> None:
        """Refuse a server that has no batch service. It is asked once, at no cost."""
        if not (self._reached or self._failed_check):
            try:
                await self.persist(self.service.check)
            except Fault as fault:
                self._failed_check = self._check_error(fault)
        if self._failed_check:
            raise type(self._failed_check)(*self._failed_check.args)

    def _check_error(self, fault: Fault) -> JudgekitError:
        other_shape = fault.kind is FaultKind.FATAL and fault.status is None
        if not (other_shape or fault.status in _NOT_OFFERED):
            return self.stop_for(fault)
        return UsageError(
            f"{self.name} has no batch service that judgekit knows ({self.service.quote(fault)}). "
            f"Leave --batch out. If it takes batches in another way: {USE_A_FOLDER}"
        )

    def stop_for(self, error: Exception) -> ProviderError:
        said = error if isinstance(error, Fault) else f"its reply was odd: {error!r}"
        message = (
            f"The batch service of {self.name} failed: {self.service.quote(said)}. Any batch that "
            "was sent is on record, and the same command will find it. See: judgekit batches."
        )
        if not isinstance(error, Fault) or error.status in (None, *_NOT_OFFERED):
            message += " For a service that judgekit cannot submit to, there is --batch-folder."
        return ProviderError(message)

    async def submit(self, lines: dict[str, bytes], replacing: list[str]) -> PendingBatch:
        """Buy one batch, while `alone`. Raises `NotTaken` if it is worth trying again."""
        for ended in self.on_record():  # An account may hold only so many files.
            if ended.to_be_deleted:
                await delete(self.service, ended, self.folder)
        seconds = sum(map(len, lines.values())) / _UPLOAD_BYTES_A_SECOND
        earlier = await self.persist(self.service.latest)
        stage = partial(self._stage, lines, replacing, earlier, seconds)
        pending, staged = await self._with_retries(stage)
        try:
            id_ = await self._with_timeout(self.service.create(staged, pending.tag), seconds)
        except Fault as fault:
            if fault.status and 400 <= fault.status < 500:  # Nothing was bought.
                await self.discard(pending)
                if not is_queue_full(fault):
                    raise
                raise NotTaken(queue_full=True, retry_after=fault.retry_after) from None
            if not await self.identify(pending):
                await self.discard(pending)
                raise NotTaken(queue_full=False) from None
            return pending
        pending.ids = [id_]
        pending.certain = True
        self.folder.save(pending)
        _log.warning(
            "Sent %s requests as the batch %s. It may take a day. If you stop now, the same "
            "command will wait for it again.",
            f"{pending.size:,}",
            id_,
        )
        return pending

    async def _stage(
        self, lines: dict[str, bytes], replacing: list[str], earlier: list[str], seconds: float
    ) -> tuple[PendingBatch, bytes | str]:
        """Record the batch and then upload it, so that an upload cut short can be deleted."""
        pending = PendingBatch(
            self.name, self._url, self._key_variable, list(lines), len(lines), earlier
        )
        pending.replacing = replacing
        self.folder.save(pending)
        try:
            staged = await self._with_timeout(
                self.service.stage([*lines.values()], pending.tag), seconds
            )
        except Exception:
            await self.discard(pending)
            raise
        if isinstance(staged, str):
            pending.file = staged
            self.folder.save(pending)
        return pending, staged

    async def identify(self, pending: PendingBatch) -> bool:
        """Look for a batch whose reply was lost. False if it was never made."""
        for wait in (0, self.pace.grace):
            await asyncio.sleep(wait)
            taken = {other.ids[0] for other in self.folder.readable() if other.certain}
            found = await self.persist(lambda: self.service.find(pending))
            pending.ids = [id_ for id_ in found if id_ not in taken]
            if pending.ids and (wait or self.service.tags):
                pending.certain = self.service.tags
                self.folder.save(pending)
                return True
        return False

    async def discard(self, pending: PendingBatch) -> None:
        """Give up a batch that will bring no reply, and delete its rows at the provider."""
        ended = replace(pending, keys=[], responses={})
        self.folder.save(ended)
        await delete(self.service, ended, self.folder)
        pending.end_with({})  # Only now, since calls go on joining it until the queue is told.

    async def persist(self, request: Callable[[], Awaitable[T]], more_seconds: float = 0) -> T:
        """Repeat a request that costs nothing, through faults that may pass."""
        return await self._with_retries(lambda: self._with_timeout(request(), more_seconds))

    async def _with_retries(self, request: Callable[[], Awaitable[T]]) -> T:
        deadline = time.monotonic() + self.options.patience
        pause = self.pace.first_poll
        while True:
            try:
                answer = await request()
            except Fault as fault:
                if not self._is_retryable(fault) or time.monotonic() > deadline:
                    raise
                await asyncio.sleep(min(max(pause, fault.retry_after or 0), LONGEST_PAUSE))
                pause *= 2
            else:
                self._reached = True
                return answer

    def _is_retryable(self, fault: Fault) -> bool:
        if fault.kind is FaultKind.UNREACHABLE:
            return self._reached
        return fault.kind in _RETRYABLE and fault.status != 501

    async def _with_timeout(self, request: Awaitable[T], more_seconds: float) -> T:
        try:
            return await asyncio.wait_for(request, self.options.timeout + more_seconds)
        except TimeoutError:
            raise Fault(FaultKind.TIMEOUT, "no reply came in time (see --timeout)") from None
