"""The cache, the endpoints and the limits that the models of one run share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar

from judgekit.core.errors import RunStopped, UsageError
from judgekit.core.options import CallOptions
from judgekit.core.resources import user_path
from judgekit.core.types import Message, Usage
from judgekit.models.batches.folder import BatchFolder
from judgekit.models.batches.pending import PendingBatch, PendingFolder
from judgekit.models.batches.waiting import WaitingUnits
from judgekit.models.cache import Cache, CacheEntry, KeyLocks, LocalKeyLocks
from judgekit.models.endpoint import DryRunEndpoint, Endpoint
from judgekit.models.listing import listing, retirement
from judgekit.models.scheduler import LocalScheduler, Scheduler
from judgekit.models.served import ServedModels
from judgekit.models.services import service_of
from judgekit.models.spec import ModelSpec

T = TypeVar("T")

_log = logging.getLogger("judgekit")


class Runtime:
    """Serves one run, on one event loop. Nothing is opened until a reply is missing from the cache.

    It pickles without what it has opened, so a job that holds it can be sent to another machine.
    """

    def __init__(self, options: CallOptions | None = None, specs: list[ModelSpec] | None = None):
        self.options = options or CallOptions()
        self.dry_run = self.options.dry_run
        self.specs = specs or []
        """Every model that the run may call."""
        self.cache = Cache(self.options.cache)
        # Batches have their own way to keep processes from buying one request twice.
        self.locks: KeyLocks = LocalKeyLocks(
            self.cache, wait=0 if self.options.batch else self.options.timeout
        )
        self.served = ServedModels(self.cache)
        self._local = LocalScheduler(self.options)
        self.scheduler: Scheduler = self._local
        self.user_code = asyncio.Semaphore(self.options.concurrency)
        """Held around calls to the user's functions and judges, which no rate limiter sees."""
        self.threads = ThreadPoolExecutor(self.options.concurrency)
        self.run_id: str | None = None
        """Set for a stored run. Replies of the user's own functions are cached under it."""
        self.first_prompt: tuple[Message, ...] = ()
        """The first prompt that came up, for a dry run to show."""
        self._endpoints: dict[tuple[ModelSpec, bool], Endpoint] = {}
        self._connected = self._announced = False
        self._batched: list[ModelSpec] = []
        self._folder: BatchFolder | None = None
        if self.options.batch_folder is not None:
            self._folder = BatchFolder(user_path(self.options.batch_folder))
        self._checking = asyncio.Lock()
        self.waiting = WaitingUnits(self._local.listeners)

    def add(self, spec: ModelSpec, *, batched: bool = False) -> None:
        if batched and not (self._folder or service_of(spec)):
            raise UsageError(
                f"judgekit knows no batch service for {spec.name}. It has those of OpenAI's chat "
                "models, of servers that copy that one, and of Anthropic. Leave --batch out, or "
                "use --batch-folder DIR and submit the file of requests yourself."
            )
        if batched and spec not in self._batched:
            self._batched.append(spec)
        if spec.headers and any(it.headers and it.host != spec.host for it in self.specs):
            raise UsageError(
                "The judges are at different hosts, and a header must not go to all of them. "
                "Run the one that needs --header by itself."
            )
        self.specs.append(spec)

    @property
    def stopped(self) -> RunStopped | None:
        """Why no more calls are made, if the run has stopped."""
        return self._local.stopped

    @property
    def paid(self) -> Usage:
        return self._local.paid

    @property
    def resting(self) -> int:
        """The calls that were rate limited, and are waiting to try again."""
        return self._local.resting

    @contextmanager
    def on_rest(self, listener: Callable[[], None]) -> Iterator[None]:
        """Call `listener` whenever a call begins such a wait."""
        self._local.listeners.append(listener)
        try:
            yield
        finally:
            self._local.listeners.remove(listener)

    def expect(self, estimate: Usage) -> None:
        """Takes the estimate for the work ahead. A run with no limit may spend twice as much."""
        self._local.expect(estimate.known_cost)

    def total_usage(self, reported: Usage) -> Usage:
        """The usage that results report, plus that of work which a stop cut off halfway."""
        if self.stopped and self.paid.calls > reported.calls:
            return replace(self.paid, cached=reported.cached, saved=reported.saved)
        return reported

    def cache_entry(self, key: str, model: str) -> CacheEntry:
        return CacheEntry(self.locks, key, model)

    def endpoint(self, spec: ModelSpec) -> Endpoint:
        if (found := self._endpoints.get(key := (spec, self.dry_run))) is None:
            found = self._endpoints[key] = self._new_endpoint(spec)
        return found

    def _with_headers(self, spec: ModelSpec) -> ModelSpec:
        """The spec with all its host's headers, so a model behind the judge's gateway has them."""
        headers = tuple(pair for it in self.specs if it.host == spec.host for pair in it.headers)
        return replace(spec, headers=headers)

    def _new_endpoint(self, given: ModelSpec) -> Endpoint:
        spec = self._with_headers(given)
        is_batched = given in self._batched
        pending = [each for each in self.pending_batches() if each.model == spec.name]
        paid_for = {key for each in pending for key in each.paid_for}
        if self.dry_run:
            if self._folder:
                paid_for |= self._folder.answered()
            return DryRunEndpoint(spec, self.options, self.scheduler, paid_for)
        if is_batched and self._folder:
            from judgekit.models.batches.folder_endpoint import FolderEndpoint

            return FolderEndpoint(spec, self.options, self._local, self._folder, paid_for)
        # Even without --batch, a request that is in a pending batch waits for it.
        if (is_batched or pending) and (service := service_of(spec)):
            from judgekit.models.batches.endpoint import BatchEndpoint

            return BatchEndpoint(service, self.options, self._local, self.cache, self.waiting)
        return Endpoint(spec, self.options, self.scheduler)

    def pending_batches(self) -> list[PendingBatch]:
        """The batches of this run's models that still hold requests or replies."""
        if self.cache.path is None:
            return []
        names = {spec.name for spec in self.specs}
        found = PendingFolder(self.cache.path).readable()
        return [each for each in found if each.keys and each.model in names]

    async def ready(self) -> None:
        """Connect and check batch services, before each request that the cache could not answer."""
        self.connect()
        if self._batched and not self.dry_run:
            async with self._checking:
                for spec in self._batched:
                    await self.endpoint(spec).check()

    def connect(self) -> None:
        """Connect to every model before any is called, so that a missing key costs nothing."""
        if not self._announced:
            self._check_prices()
            self._announced = True
            for model in dict.fromkeys(spec.model for spec in self.specs if not spec.api_base):
                if notice := retirement(model):
                    _log.warning("%s", notice)
            self._mention_pending()
        if self._connected or self.dry_run:
            return
        for spec in self.specs:
            if not (self._folder and spec in self._batched):
                self.endpoint(spec).connect()
        self._connected = True

    def _check_prices(self) -> None:
        """Refuse a price under a wrong name, if the table's would be used in its place."""
        given = self.options.prices.keys()
        unused = sorted(given - {"*"}.union(*(spec.aliases for spec in self.specs)))
        for spec in self.specs:
            if unused and given.isdisjoint(("*", *spec.aliases)) and listing(spec.model).price:
                raise UsageError(
                    f"A price is given for {unused[0]}, which is not a model of this run, and none "
                    f"for {spec.name}. Correct the name, or leave that price out."
                )
        for name in unused:
            _log.warning("A price is given for %s, which is not a model of this run.", name)

    def _mention_pending(self) -> None:
        if not self.options.dry_run:
            return
        for each in self.pending_batches():
            if each.paid_for:
                _log.warning(
                    "The batch %s of %s is pending. Its requests are paid for already, and count "
                    "here as cached.",
                    each.name,
                    each.model,
                )

    @contextmanager
    def as_dry_run(self) -> Iterator[None]:
        """Make this a dry run for a while, to estimate what the real one will cost."""
        before, self.dry_run = self.dry_run, True
        try:
            yield
        finally:
            self.dry_run = before

    async def __aenter__(self) -> Self:
        if self.options.batch and not self._batched:
            flag = "--batch-folder" if self._folder else "--batch"
            raise UsageError(f"{flag} is for a judge that is a language model, and none is named.")
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            for endpoint in self._endpoints.values():
                await endpoint.close()
            if self._folder and (error is None or isinstance(error, RunStopped)):
                self._folder.finish(self.cache.get)
            self._local.end_round()
            if not (self.dry_run or self._folder):
                await self._delete_ended_batches()
        finally:
            if self._folder:
                self._folder.discard()
            self.cache.close()

    async def _delete_ended_batches(self) -> None:
        """Take the rows of ended batches from this run's providers, whichever run sent them."""
        if self.cache.path is None:
            return
        folder = PendingFolder(self.cache.path)
        if not any(each.to_be_deleted for each in folder.readable()):
            return
        from judgekit.models.batches.deleting import delete_left_over

        specs = [self._with_headers(spec) for spec in self.specs]
        await delete_left_over(list(filter(None, map(service_of, specs))), folder)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime, (self.options, self.specs), {"run_id": self.run_id}


async def gather_all(calls: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but an error waits for the other calls: they are paid for already."""
    results = await asyncio.gather(*calls, return_exceptions=True)
    finished = []
    for result in results:
        if isinstance(result, BaseException):
            raise result
        finished.append(result)
    return finished
