"""Gathering one model's requests into batches, and seeing each batch through to its end.

A call waits here for its line, as it would for a live reply. Requests are sent when every open
unit of work is waiting, so each stage of a job, such as ConvEval's two, makes one round of batches.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import NamedTuple, TypeVar

from judgekit.errors import JudgekitError, ProviderError, RunStopped, UsageError
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.services import BatchService, BatchStatus
from judgekit.models.batches.waiting import WaitingUnits
from judgekit.models.cache import Cache
from judgekit.models.faults import Fault, FaultKind
from judgekit.models.replies import BeginAgain
from judgekit.models.services import Service
from judgekit.options import CallOptions
from judgekit.types import Json, digest

T = TypeVar("T")

TICK = 0.1
FIRST_POLL = 0.5
GRACE = 3.0
"""Seconds for a batch whose reply was lost to appear in the list, before it is taken as unsent."""
_LONGEST_POLL, _SECONDS_BETWEEN_NOTES = 60, 30
_UPLOAD_BYTES_A_SECOND = 250_000
_PASSING = (FaultKind.TRANSIENT, FaultKind.TIMEOUT, FaultKind.UNREACHABLE, FaultKind.RATE_LIMIT)
_log = logging.getLogger("judgekit")


class _Line(NamedTuple):
    encode: Callable[[], bytes]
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
        safe: Callable[[Fault], Fault],
        check_stop: Callable[[], Awaitable[None]],
    ) -> None:
        """`safe` takes any secret out of a fault. `check_stop` raises once the run has stopped."""
        self._check_stop = check_stop
        assert cache.path is not None
        self._service, self._cache, self._options = BatchService.of(service), cache, options
        self._units, self._safe, self._name = units, safe, service.spec.name
        self._url, self._folder = service.url.partition("?")[0], PendingFolder(cache.path)
        self._lines: dict[str, _Line] = {}
        self._unsent: dict[str, None] = {}
        self._known: dict[str, PendingBatch] = {}
        self._holders: dict[str, PendingBatch] = {}
        """By key, the batch that has the request."""
        self._watched: dict[str, asyncio.Task[None]] = {}
        self._sender: asyncio.Task[None] | None = None
        self._read, self._looked_up = set[str](), set[str]()
        self._most_lines = self._service.MOST_LINES
        self._refused_since: float | None = None
        self._error: JudgekitError | None = None
        self._checked = False
        self._look_for_pending()

    async def check(self) -> None:
        """Refuse a server that has no batch service. Asking costs nothing."""
        if not self._checked:
            try:
                await self._persist(self._service.latest)
            except Fault as fault:
                if fault.status not in (404, 405, 501):
                    raise self._stop_for(fault) from None
                raise UsageError(
                    f"{self._name} has no batch service ({fault}). Leave --batch out."
                ) from None
            self._checked = True

    def holds(self, key: str) -> bool:
        """Whether the request is in a batch that was already bought."""
        return key in self._holders

    async def response(self, key: str, payload: Callable[[], Json]) -> Json | None:
        """None if its line failed or expired."""
        if self._error:
            raise type(self._error)(*self._error.args)
        future = asyncio.get_running_loop().create_future()
        self._lines[key] = _Line(
            lambda: self._service.line(key, payload()), future, self.holds(key)
        )
        self._place(key)
        try:
            found: Json | None = await future
        finally:
            del self._lines[key]
        self._read.add(key)
        return found

    def _place(self, key: str) -> None:
        if (holder := self._holders.get(key)) is None:
            self._unsent[key] = None
            if self._sender is None or self._sender.done():
                self._sender = self._start(self._send_all())
        elif holder.responses is not None:
            self._lines[key].response.set_result(holder.responses.get(key))
        elif holder.tag not in self._watched:
            _log.warning("Waiting for the batch %s, which was sent earlier.", holder.name)
            self._watched[holder.tag] = self._start(self._watch(holder))

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        async def guarded() -> None:
            try:
                await work
            except Exception as error:  # Or the calls would wait for ever.
                stop = self._stop_for(error) if not isinstance(error, JudgekitError) else error
                self._error = self._error or stop
                for line in self._lines.values():
                    if not line.response.done():
                        line.response.set_exception(type(stop)(*stop.args))

        return asyncio.create_task(guarded())

    def _stop_for(self, error: Exception) -> ProviderError:
        said = self._safe(error) if isinstance(error, Fault) else f"its reply was odd: {error!r}"
        return ProviderError(
            f"The batch service of {self._name} failed: {said}. Any batch that was sent is on "
            "record, and the same command will find it. See: judgekit batches"
        )

    def _look_for_pending(self) -> None:
        for pending in self._folder.all():
            if (pending.model, pending.url) == (self._name, self._url):
                self._hold(self._known.get(pending.tag, pending))

    def _hold(self, pending: PendingBatch) -> None:
        self._known[pending.tag] = pending
        self._holders |= dict.fromkeys(pending.keys, pending)

    async def _send_all(self) -> None:
        count = -1
        while self._unsent and not self._error:
            await self._check_stop()
            quiet, count = count == len(self._unsent), len(self._unsent)
            # After a full queue, one batch at a time.
            held_back = self._most_lines < self._service.MOST_LINES and self._watched
            if not held_back and (count >= self._most_lines or (quiet and self._units.all_waiting)):
                async with self._alone():
                    await self._send_some()
            await asyncio.sleep(TICK)

    @asynccontextmanager
    async def _alone(self) -> AsyncIterator[None]:
        """Keeps other processes from submitting, and so from buying the same requests."""
        key = digest("batches", self._name, self._url)
        async with self._units.submitting:
            while not self._cache.claim(key):
                await asyncio.sleep(TICK)
            try:
                yield
            finally:
                self._cache.claim(key, release=True)

    async def _send_some(self) -> None:
        self._look_for_pending()
        lines, size = dict[str, bytes](), 0
        for key in list(self._unsent):
            if len(lines) == self._most_lines:
                break
            if key in self._lines and not self.holds(key):
                if key not in self._looked_up and self._cache.get(key):
                    self._looked_up.add(key)  # Once only, in case that entry cannot be read.
                    self._lines[key].response.set_exception(BeginAgain())
                else:
                    line = self._lines[key].encode()
                    if lines and (size := size + len(line) + 1) > self._service.MOST_BYTES:
                        break
                    lines[key], size = line, size or len(line)
            elif key in self._lines:
                self._place(key)
            del self._unsent[key]
        if not lines:
            return
        seconds = size / _UPLOAD_BYTES_A_SECOND
        staged = await self._persist(lambda: self._service.stage([*lines.values()]), seconds)
        variable, earlier = (
            self._service.service.spec.api_key_env,
            await self._persist(self._service.latest),
        )
        pending = PendingBatch(self._name, self._url, variable, [*lines], len(lines), earlier)
        pending.file = staged if isinstance(staged, str) else None
        self._folder.save(pending)
        self._hold(pending)
        refusal = None
        try:
            id_ = await self._timed(self._service.create(staged, pending.tag), seconds)
        except Fault as fault:
            refusal = fault
        else:
            pending.ids, pending.certain = [id_], True
            self._folder.save(pending)
            _log.warning(
                "Sent %s requests as the batch %s. It may take a day. If you stop now, the same "
                "command will wait for it again.",
                *(f"{pending.size:,}", id_),
            )
        if refusal and refusal.status and refusal.status < 500:  # Nothing was bought.
            self._release(pending)
            if refusal.kind not in (
                FaultKind.RATE_LIMIT,
                FaultKind.TOO_LONG,
            ) and "token_limit" not in str(refusal):
                raise refusal
            await self._try_again(pending, "had no room for", refusal.retry_after)
        elif not refusal or await self._identify(pending):
            self._watched[pending.tag] = self._start(self._watch(pending))
        else:
            self._release(pending)
            await self._try_again(pending, "did not receive", fewer=False)

    async def _identify(self, pending: PendingBatch) -> bool:
        """Look for a batch whose reply was lost. False if it was never made."""
        for wait in (0, GRACE):
            await asyncio.sleep(wait)
            taken = {id_ for other in self._folder.all() if other.certain for id_ in other.ids}
            found = await self._persist(lambda: self._service.find(pending))
            pending.ids = [id_ for id_ in found if id_ not in taken]
            if pending.ids and (wait or self._service.tags):
                pending.certain = self._service.tags
                self._folder.save(pending)
                return True
        return False

    async def _watch(self, pending: PendingBatch) -> None:
        try:
            if not pending.ids:
                async with self._alone():  # Whoever was submitting it has by now finished, or died.
                    vars(pending).update(vars(self._folder.read(pending.tag) or pending))
                    if not (pending.ids or await self._identify(pending)):
                        return self._release(pending)
            await self._follow(pending)
        finally:
            del self._watched[pending.tag]

    async def _follow(self, pending: PendingBatch) -> None:
        pause, noted_at, seen_running = FIRST_POLL, time.monotonic(), False
        while pending.ids:
            for id_ in list(pending.ids):
                status = await self._persist(lambda: self._service.status(id_))  # noqa: B023
                if status.is_over and await self._collect(pending, id_, status, seen_running):
                    return
                seen_running |= status.state == "running"
            if time.monotonic() - noted_at > _SECONDS_BETWEEN_NOTES and self._options.progress:
                noted_at = time.monotonic()
                done = f"{status.finished:,} of {pending.size:,}"
                _log.warning("The batch %s is %s: %s done.", pending.name, status.state, done)
            await asyncio.sleep(pause)
            pause = min(1.3 * pause, _LONGEST_POLL)
        self._release(pending)

    async def _collect(
        self, pending: PendingBatch, id_: str, status: BatchStatus, seen_running: bool
    ) -> bool:
        """Take in a batch that is over. False if it turns out to be somebody else's."""
        if status.state == "refused":
            self._forget(pending)
            said = self._safe(Fault(FaultKind.FATAL, status.detail["said"]))
            raise ProviderError(f"{self._name} refused the batch {id_}: {said}")
        if status.state == "queue full":
            self._release(pending)
            await self._try_again(pending, "had no room for")
            return True
        found = await self._persist(lambda: self._service.results(id_, status), pending.size / 50)
        if not pending.certain and found.keys().isdisjoint(pending.keys):
            pending.ids.remove(id_)
            return False
        pending.ids, pending.certain = [id_], True
        pending.responses = {key: body for key in pending.keys if (body := found.get(key))}
        lost = [key for key in pending.keys if key not in pending.responses]
        self._refused_since, self._most_lines = (
            None,
            min(self._most_lines * 2, self._service.MOST_LINES),
        )
        if status.state == "cancelled":
            pending.keys = list(pending.responses)
        self._folder.save(pending)
        for key in pending.keys:
            if key in self._lines and not self._lines[key].response.done():
                self._place(key)
        if status.state != "cancelled" and lost:
            _log.warning(
                "In the batch %s, %s of %s requests failed or expired. They are asked again "
                "directly, at the full price.",
                *(id_, f"{len(lost):,}", f"{pending.size:,}"),
            )
        elif lost and seen_running:
            raise RunStopped(f"The batch {id_} was cancelled. What it had finished is kept.")
        elif lost:  # It was cancelled before this command began, so the rest is wanted after all.
            self._queue_again(lost)
        return True

    def _forget(self, pending: PendingBatch) -> None:
        self._folder.remove(pending)
        del self._known[pending.tag]

    def _release(self, pending: PendingBatch) -> None:
        """Drop the record of a batch that was never run, and queue its requests again."""
        self._forget(pending)
        self._queue_again(pending.keys)

    def _queue_again(self, keys: list[str]) -> None:
        for key in keys:
            self._holders.pop(key, None)
            if (line := self._lines.get(key)) and line.inherited:
                line.response.set_exception(BeginAgain())
            elif line:
                self._place(key)

    async def _try_again(
        self, refused: PendingBatch, why: str, wait: float | None = None, *, fewer: bool = True
    ) -> None:
        """Wait before the next submission. Stop if nothing has changed for too long."""
        if fewer:
            self._most_lines = max(min(self._most_lines, refused.size // 2), 1)
        hopeful = self._watched.keys() - {refused.tag} or (fewer and refused.size > 1)
        if self._refused_since is None or hopeful:
            self._refused_since = time.monotonic()
            _log.warning("%s %s a batch of %s. Trying again.", self._name, why, f"{refused.size:,}")
        elif time.monotonic() - self._refused_since > self._options.patience:
            raise RunStopped(f"{self._name} {why} a batch. Run again later, or raise --patience.")
        await asyncio.sleep(min(max(wait or 0, 2 * FIRST_POLL), self._options.patience))

    async def _persist(self, request: Callable[[], Awaitable[T]], more_seconds: float = 0) -> T:
        """Repeat a request that costs nothing, through faults that may pass."""
        deadline, pause = time.monotonic() + self._options.patience, FIRST_POLL
        while True:
            try:
                return await self._timed(request(), more_seconds)
            except Fault as fault:
                never_reached = fault.kind is FaultKind.UNREACHABLE and not self._checked
                if (
                    fault.kind not in _PASSING
                    or fault.status == 501
                    or never_reached
                    or time.monotonic() > deadline
                ):
                    raise self._safe(fault) from None
                await asyncio.sleep(min(max(pause, fault.retry_after or 0), _LONGEST_POLL))
                pause *= 2

    async def _timed(self, request: Awaitable[T], more_seconds: float) -> T:
        try:
            return await asyncio.wait_for(request, self._options.timeout + more_seconds)
        except TimeoutError:
            raise Fault(FaultKind.TIMEOUT, "no reply came in time (see --timeout)") from None

    async def close(self) -> None:
        """Stop waiting, and keep on record only what has not been read."""
        tasks = [*filter(None, [self._sender]), *self._watched.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._service.http.close()
        for pending in [each for each in self._known.values() if each.responses is not None]:
            responses = pending.responses or {}
            left = [k for k in responses if k not in self._read and not self._cache.get(k)]
            for key in set(pending.keys) - set(left):
                self._holders.pop(key, None)
            pending.keys, pending.responses = left, {key: responses[key] for key in left}
            if left:
                self._folder.save(pending)
            else:
                self._forget(pending)
