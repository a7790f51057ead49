"""Gathering one model's requests into batches, and handing each call the reply to its line.

A call waits here for its line, as it would for a live reply. Requests are sent when every open
unit of work is waiting, so each stage of a job, such as ConvEval's two, makes one round of batches.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import NamedTuple

from judgekit.core.errors import JudgekitError, RunStopped, UsageError
from judgekit.core.options import CallOptions
from judgekit.core.types import Json
from judgekit.models.batches.client import BatchClient, NotTaken, Pace
from judgekit.models.batches.following import BatchFollower, Unanswered
from judgekit.models.batches.lines import cache_key
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.waiting import WaitingUnits
from judgekit.models.cache import Cache
from judgekit.models.replies import BeginAgain
from judgekit.models.scheduler import LocalScheduler
from judgekit.models.services import Service

TICK = 0.1
FIRST_POLL = 0.5
GRACE = 3.0
"""Seconds for a batch whose reply was lost to appear in the list, before it is taken as unsent."""
_log = logging.getLogger("judgekit")


class _Line(NamedTuple):
    payload: Callable[[], Json]
    """Called late, so that it has the form which the endpoint is by then known to accept."""
    response: asyncio.Future[Json | None]
    inherited: bool
    """An earlier run sent it, so this one has set no money aside and tried no live call."""


class BatchQueue:
    def __init__(
        self,
        service: Service,
        cache: Cache,
        options: CallOptions,
        units: WaitingUnits,
        scheduler: LocalScheduler,
    ) -> None:
        assert cache.path is not None
        folder = PendingFolder(cache.path)
        self._client = BatchClient(service, folder, options, Pace(FIRST_POLL, GRACE))
        self._service = self._client.service
        self._cache = cache
        self._patience = options.patience
        self._units = units
        self._scheduler = scheduler
        self._lines: dict[str, _Line] = {}
        self._unsent: dict[str, None] = {}
        self._known: dict[str, PendingBatch] = {}
        self._holders: dict[str, PendingBatch] = {}
        """By its id, the batch that has a line."""
        self._watched: dict[str, asyncio.Task[None]] = {}
        self._sender: asyncio.Task[None] | None = None
        self._read: set[str] = set()
        self._given_up: set[str] = set()
        self._looked_up: set[str] = set()
        self._most_lines = self._service.MOST_LINES
        self._refused_since: float | None = None
        self._error: JudgekitError | None = None
        self._look_for_pending()

    async def check(self) -> None:
        await self._client.check()

    def holds(self, id_: str) -> bool:
        """Whether the line is in a batch that was already bought."""
        return id_ in self._holders

    def give_up(self, key: str) -> None:
        """Drop the replies of a call that has failed for good, so that a later run asks anew."""
        self._given_up.add(key)

    async def response(self, id_: str, payload: Callable[[], Json]) -> Json | None:
        """None if its line is one of a few that failed, which are asked directly."""
        holder = self._holders.get(id_)
        if holder and holder.responses is not None:
            self._read.add(id_)
            return holder.responses[id_]
        if self._error:
            raise type(self._error)(*self._error.args)
        future: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._lines[id_] = _Line(payload, future, inherited=holder is not None)
        self._place(id_)
        try:
            response = await future
        finally:
            del self._lines[id_]
        self._read.add(id_)
        return response

    def _waiting(self, id_: str) -> _Line | None:
        line = self._lines.get(id_)
        return line if line and not line.response.done() else None

    def _place(self, id_: str) -> None:
        if (holder := self._holders.get(id_)) is None:
            self._unsent[id_] = None
            if self._sender is None or self._sender.done():
                self._sender = self._start(self._send_all())
        elif holder.responses is not None:
            self._lines[id_].response.set_result(holder.responses[id_])
        elif holder.tag not in self._watched:
            _log.warning("Waiting for the batch %s, which was sent earlier.", holder.name)
            self._watched[holder.tag] = self._start(self._watch(holder, sent_now=False))

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(self._guarded(work))
        # Python warns of a coroutine that never began, as when its task is cancelled at once.
        task.add_done_callback(lambda _: work.close())
        return task

    async def _guarded(self, work: Coroutine[None, None, None]) -> None:
        try:
            await work
        except Exception as error:  # Or the calls would wait for ever.
            stop = error if isinstance(error, JudgekitError) else self._client.stop_for(error)
            self._error = self._error or stop
            if isinstance(stop, RunStopped):  # At once, or other rows would be asked directly.
                await self._scheduler.stop(stop)
            for line in self._lines.values():
                if not line.response.done():
                    line.response.set_exception(type(stop)(*stop.args))

    def _look_for_pending(self) -> None:
        for pending in self._client.on_record():
            self._hold(self._known.get(pending.tag, pending))

    def _hold(self, pending: PendingBatch) -> None:
        self._known[pending.tag] = pending
        self._holders.update(dict.fromkeys(pending.keys, pending))

    async def _send_all(self) -> None:
        count = -1
        while self._unsent and not self._error:
            await self._scheduler.check()
            is_quiet = count == len(self._unsent)
            count = len(self._unsent)
            if self._is_time_to_send(is_quiet):
                async with self._units.submitting, self._client.alone():
                    await self._send_some()
            await asyncio.sleep(TICK)

    def _is_time_to_send(self, is_quiet: bool) -> bool:
        if self._most_lines < self._service.MOST_LINES and self._watched:
            return False  # After a full queue, one batch at a time.
        if len(self._unsent) >= self._most_lines:
            return True
        # A call that waits for money gets none until these lines are settled.
        return is_quiet and (self._units.all_waiting or self._scheduler.short_of_money > 0)

    async def _send_some(self) -> None:
        self._look_for_pending()
        lines = self._take_unsent()
        if not lines:
            return
        replacing = [id_ for id_ in lines if id_ in self._looked_up]
        try:
            pending = await self._client.submit(lines, replacing)
        except NotTaken as refusal:
            self._queue_again(list(lines))
            await self._wait_to_send_again(len(lines), refusal, bool(self._watched))
        else:
            self._hold(pending)
            self._watched[pending.tag] = self._start(self._watch(pending, sent_now=True))

    def _take_unsent(self) -> dict[str, bytes]:
        """As many lines as fit in a batch, less those that another process has bought."""
        lines: dict[str, bytes] = {}
        size = 0
        for id_ in list(self._unsent):
            if len(lines) == self._most_lines:
                break
            line = self._waiting(id_)
            if line and self.holds(id_):
                self._place(id_)
            elif line and self._was_cached_meanwhile(id_):
                line.response.set_exception(BeginAgain())
            elif line:
                encoded = self._service.line(id_, line.payload())
                size += len(encoded) + 1
                if lines and size > self._service.MOST_BYTES:
                    break
                lines[id_] = encoded
            del self._unsent[id_]
        return lines

    def _was_cached_meanwhile(self, id_: str) -> bool:
        """Whether the cache now has the reply. True once only, in case it cannot be read."""
        if id_ in self._looked_up or not self._cache.get(cache_key(id_)):
            return False
        self._looked_up.add(id_)
        return True

    async def _watch(self, pending: PendingBatch, *, sent_now: bool) -> None:
        ids = list(pending.keys)
        try:
            try:
                follower = BatchFollower(self._client, self._cache, pending, sent_now=sent_now)
                outcome = await follower.follow()
            finally:  # Even if the run stops here, the replies that came are paid for.
                self._hand_out(pending, ids)
            if outcome is Unanswered.ASK_DIRECTLY:
                self._ask_directly(ids)
                self._refused_since = None
                self._most_lines = min(self._most_lines * 2, self._service.MOST_LINES)
                return
            self._queue_again(ids)
            if outcome is Unanswered.WAIT_FOR_ROOM:
                refusal = NotTaken(queue_full=True)
                others_run = len(self._watched) > 1
                await self._wait_to_send_again(pending.size, refusal, others_run)
        finally:
            del self._watched[pending.tag]

    def _hand_out(self, pending: PendingBatch, ids: list[str]) -> None:
        """If the batch has ended, give out its replies, and let go of its other lines."""
        if pending.responses is None:
            return
        for id_ in ids:
            line = self._waiting(id_)
            if id_ not in pending.responses:
                self._holders.pop(id_, None)
                if line and self._was_cached_meanwhile(id_):
                    line.response.set_exception(BeginAgain())
            elif line:
                line.response.set_result(pending.responses[id_])

    def _ask_directly(self, ids: list[str]) -> None:
        for id_ in ids:
            if line := self._waiting(id_):
                line.response.set_result(None)

    def _queue_again(self, ids: list[str]) -> None:
        for id_ in ids:
            if (line := self._waiting(id_)) and line.inherited:
                line.response.set_exception(BeginAgain())
            elif line:
                self._place(id_)

    async def _wait_to_send_again(self, size: int, refusal: NotTaken, others_run: bool) -> None:
        """Pause after a refused batch, or stop the run if nothing has changed for too long."""
        name = self._client.name
        why = "did not receive"
        is_hopeful = others_run
        if refusal.queue_full:
            self._most_lines = max(min(self._most_lines, size // 2), 1)
            why = "had no room for"
            is_hopeful = others_run or size > 1
        if self._refused_since is None or is_hopeful:
            self._refused_since = time.monotonic()
            _log.warning("%s %s a batch of %s. Trying again.", name, why, f"{size:,}")
        elif time.monotonic() - self._refused_since > self._patience:
            raise RunStopped(f"{name} {why} a batch. Run again later, or raise --patience.")
        await asyncio.sleep(min(max(refusal.retry_after or 0, 2 * FIRST_POLL), self._patience))

    async def close(self) -> None:
        """Stop waiting, and keep on record only the replies that the cache lacks."""
        tasks = [*filter(None, [self._sender]), *self._watched.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._service.aclose()
        await asyncio.sleep(0)  # The cache commits in the event loop's next turn.
        self._watched.clear()
        self._known.clear()
        self._holders.clear()
        for pending in self._client.on_record():
            if pending.responses is not None:
                self._drop_what_is_cached(pending)
            self._hold(pending)
        self._given_up.clear()

    def _drop_what_is_cached(self, pending: PendingBatch) -> None:
        not_replaced = set(pending.replacing) - self._read
        left = {}
        for id_, response in (pending.responses or {}).items():
            key = cache_key(id_)
            is_cached = id_ not in not_replaced and self._cache.get(key)
            if not (is_cached or key in self._given_up):
                left[id_] = response
        if len(left) < len(pending.keys):
            pending.end_with(left)
            with suppress(UsageError):  # A record that keeps too much does no harm.
                self._client.folder.save(pending)
