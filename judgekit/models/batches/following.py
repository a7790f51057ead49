"""Seeing one batch through to its end, and deciding what becomes of lines that got no reply."""

import asyncio
import logging
import time
from enum import Enum, auto
from functools import partial

from judgekit.core.errors import ProviderError, RunStopped
from judgekit.models.batches.client import LONGEST_PAUSE, BatchClient
from judgekit.models.batches.lines import LineResult, are_few, cache_key, commonest_reason
from judgekit.models.batches.pending import RESULTS_LAST, PendingBatch
from judgekit.models.batches.services import LINES_A_SECOND, BatchStatus, Gone
from judgekit.models.cache import Cache
from judgekit.models.faults import Fault, FaultKind

_SECONDS_BETWEEN_NOTES = 30
_HOW_TO_GO_ON = (
    "With --batch, the next run sends them as a new batch. Without it, it asks directly, at the "
    "full price."
)
_log = logging.getLogger("judgekit")


class Unanswered(Enum):
    """What to do with the lines of an ended batch that have no reply."""

    ASK_DIRECTLY = auto()
    SEND_AGAIN = auto()
    WAIT_FOR_ROOM = auto()


class BatchFollower:
    def __init__(
        self, client: BatchClient, cache: Cache, pending: PendingBatch, *, sent_now: bool
    ) -> None:
        self._client = client
        self._service = client.service
        self._cache = cache
        self._pending = pending
        self._wanted = list(pending.keys)
        self._seen_running = sent_now
        self._noted_at = time.monotonic()

    async def follow(self) -> Unanswered:
        """Wait until the batch's replies are in its record.

        Raises RunStopped where going on would spend what the user has not asked to.
        """
        pending = self._pending
        if not (pending.ids or await self._find()):
            return Unanswered.SEND_AGAIN
        pause = self._client.pace.first_poll
        while pending.ids:
            for id_ in list(pending.ids):
                if outcome := await self._poll(id_):
                    return outcome
            await asyncio.sleep(pause)
            pause = min(1.3 * pause, LONGEST_PAUSE)
        await self._client.discard(pending)  # Every candidate was somebody else's.
        return Unanswered.SEND_AGAIN

    async def _find(self) -> bool:
        """Learn the id of a batch whose record lacks it. False if there is nothing to wait for."""
        async with self._client.alone():  # Whoever was submitting it has by now finished, or died.
            if self._was_ended_elsewhere():
                return False
            if self._pending.ids or await self._client.identify(self._pending):
                return True
            await self._client.discard(self._pending)
            return False

    def _was_ended_elsewhere(self) -> bool:
        """Read the record again. True if another process has collected or dropped the batch."""
        stored = self._client.folder.read(self._pending.tag)
        if stored is None:
            self._pending.end_with({})
        else:
            vars(self._pending).update(vars(stored))
        return self._pending.responses is not None

    async def _poll(self, id_: str) -> Unanswered | None:
        """None while there is more to wait for."""
        pending = self._pending
        status = None
        try:
            status = await self._client.persist(partial(self._service.status, id_))
            if not status.is_over:
                self._still_running(status)
                return None
            if status.state in ("refused", "queue full"):
                return await self._never_ran(status)
            download = partial(self._service.results, id_, status)
            results = await self._client.persist(download, pending.size / LINES_A_SECOND)
        except Gone as gone:
            return await self._missing(id_, str(gone), is_known=status is not None)
        if not pending.certain and results.keys().isdisjoint(pending.keys):
            pending.ids.remove(id_)
            return None
        pending.ids = [id_]
        pending.certain = True
        pending.end_with(results)
        self._client.folder.save(pending)
        return self._ended(status, results)

    def _still_running(self, status: BatchStatus) -> None:
        if status.state == "running":
            self._seen_running = True
        is_due = time.monotonic() - self._noted_at > _SECONDS_BETWEEN_NOTES
        if is_due and self._client.options.progress:
            self._noted_at = time.monotonic()
            done = f"{status.finished:,} of {self._pending.size:,}"
            _log.warning("The batch %s is %s: %s done.", self._pending.name, status.state, done)

    async def _never_ran(self, status: BatchStatus) -> Unanswered:
        await self._client.discard(self._pending)
        if status.state == "queue full":
            return Unanswered.WAIT_FOR_ROOM
        reason = self._service.quote(status.reason)
        raise ProviderError(
            f"{self._client.name} refused the batch {self._pending.name}: {reason}."
        )

    def _ended(self, status: BatchStatus, results: dict[str, LineResult]) -> Unanswered:
        pending = self._pending
        unanswered = self._unanswered()
        if not unanswered:
            return Unanswered.ASK_DIRECTLY
        if status.state == "cancelled":
            return self._cancelled()
        no_line = Fault(FaultKind.TRANSIENT, status.reason)
        found = [results.get(key, no_line) for key in unanswered]
        reason = commonest_reason(each for each in found if isinstance(each, Fault))
        what = (
            f"In the batch {pending.name}, {len(unanswered):,} of {pending.size:,} requests failed "
            f"or expired. The commonest reason: {self._service.quote(reason)}."
        )
        if not are_few(len(unanswered), pending.size):
            raise ProviderError(f"{what} They were not sent again. {_HOW_TO_GO_ON}")
        _log.warning("%s They are asked again directly, at the full price.", what)
        return Unanswered.ASK_DIRECTLY

    def _cancelled(self) -> Unanswered:
        if self._seen_running:
            name = self._pending.name
            raise RunStopped(f"The batch {name} was cancelled. What it had finished is kept.")
        # It was cancelled before this command began, so the rest is wanted after all.
        return Unanswered.SEND_AGAIN

    def _after_another_process(self) -> Unanswered:
        unanswered = [key for key in self._unanswered() if not self._cache.get(cache_key(key))]
        if are_few(len(unanswered), self._pending.size):
            return Unanswered.ASK_DIRECTLY
        if self._pending.cancelled:
            return self._cancelled()
        raise RunStopped(
            f"Another command has collected or forgotten the batch {self._pending.name}, and "
            f"{len(unanswered):,} of its requests have no reply. {_HOW_TO_GO_ON}"
        )

    async def _missing(self, id_: str, said: str, *, is_known: bool) -> Unanswered | None:
        """The provider lacks the results, and unless `is_known`, the batch as well."""
        pending = self._pending
        others = [each for each in self._pending.ids if each != id_]
        if self._was_ended_elsewhere():
            return self._after_another_process()
        if not pending.certain:
            pending.ids = others
            return None
        if not is_known and time.time() - pending.created < RESULTS_LAST:
            # The key may be another account's. Without its id, the next run looks for it afresh.
            pending.ids = []
            pending.certain = False
            self._client.folder.save(pending)
            raise ProviderError(
                f"{self._client.name} does not know the batch {id_} ({said}). If it was sent with "
                "another key, set that key first. If the next run cannot find it either, it "
                "counts as lost, and its requests are paid for again."
            )
        what = f"The provider does not have the results of the batch {id_} ({said})."
        if self._seen_running:  # It has only just ended, so they may yet appear.
            raise ProviderError(f"{what} The next run looks once more, then counts them as lost.")
        await self._client.discard(pending)
        if not self._client.options.batch:
            raise ProviderError(f"{what} Its requests are lost. {_HOW_TO_GO_ON}")
        _log.warning("%s They count as lost, and its requests go in a new batch.", what)
        return Unanswered.SEND_AGAIN

    def _unanswered(self) -> list[str]:
        responses = self._pending.responses or {}
        return [key for key in self._wanted if key not in responses]
