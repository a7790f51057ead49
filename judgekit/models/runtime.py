"""The cache, the endpoints and the limits that the models of one run share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, Self, TypeVar

from judgekit.errors import RunStopped, UsageError
from judgekit.models.batches.pending import PendingFolder
from judgekit.models.batches.waiting import WaitingUnits
from judgekit.models.cache import Cache, CacheEntry, KeyLocks, LocalKeyLocks
from judgekit.models.endpoint import DryRunEndpoint, Endpoint
from judgekit.models.listing import retirement
from judgekit.models.scheduler import LocalScheduler, Scheduler
from judgekit.models.served import ServedModels
from judgekit.models.services import Service, service_of
from judgekit.models.spec import ModelSpec
from judgekit.options import CallOptions
from judgekit.types import Message, Usage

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
        self._batched: dict[ModelSpec, Service] = {}
        self._checking = asyncio.Lock()
        self.waiting = WaitingUnits(self._local.listeners)

    def add(self, spec: ModelSpec, *, batched: bool = False) -> None:
        if batched and (service := service_of(spec)):
            self._batched[spec] = service
        elif batched:
            raise UsageError(
                f"judgekit knows no batch service for {spec.name}. It has those of OpenAI's chat "
                "models, of servers that copy that one, and of Anthropic. Leave --batch out."
            )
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

    def total_usage(self, reported: Usage) -> Usage:
        """The usage that results report, plus that of work which a stop cut off halfway."""
        if self.stopped and self.paid.calls > reported.calls:
            return replace(self.paid, cached=reported.cached, saved=reported.saved)
        return reported

    def cache_entry(self, key: str, model: str) -> CacheEntry:
        return CacheEntry(self.locks, key, model)

    def endpoint(self, spec: ModelSpec) -> Endpoint:
        if (found := self._endpoints.get(key := (spec, self.dry_run))) is None:
            # Headers are a host's, so a tested model behind the judge's gateway has them too.
            headers = tuple(
                pair for it in self.specs if it.host == spec.host for pair in it.headers
            )
            found = self._endpoints[key] = self._new_endpoint(spec, replace(spec, headers=headers))
        return found

    def _new_endpoint(self, given: ModelSpec, spec: ModelSpec) -> Endpoint:
        if self.dry_run or given not in self._batched:
            kind = DryRunEndpoint if self.dry_run else Endpoint
            return kind(spec, self.options, self.scheduler)
        from judgekit.models.batches.endpoint import BatchEndpoint

        service = replace(self._batched[given], spec=spec)
        return BatchEndpoint(service, self.options, self._local, self.cache, self.waiting)

    async def ready(self) -> None:
        """Called before each request that the cache could not answer."""
        self.connect()
        if self._batched and not self.dry_run:
            async with self._checking:
                for spec in self._batched:
                    await self.endpoint(spec).check()

    def connect(self) -> None:
        """Connect to every model before any is called, so that a missing key costs nothing."""
        if not self._announced:
            self._announced = True
            for model in dict.fromkeys(spec.model for spec in self.specs if not spec.api_base):
                if notice := retirement(model):
                    _log.warning("%s", notice)
            self._mention_pending()
        if self._connected or self.dry_run:
            return
        known = {"*"}.union(*(spec.aliases for spec in self.specs))
        for name in self.options.prices.keys() - known:
            _log.warning("A price is given for %s, which is not a model of this run.", name)
        for spec in self.specs:
            self.endpoint(spec).connect()
        self._connected = True

    def _mention_pending(self) -> None:
        names = {spec.name for spec in self.specs}
        if self.cache.path and (self.dry_run or not self._batched):
            with suppress(UsageError):
                for each in PendingFolder(self.cache.path).all():
                    if each.model in names:
                        _log.warning(
                            "The batch %s of %s is pending. With --batch, a request that is in it "
                            "is not paid for again.",
                            *(each.name, each.model),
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
            raise UsageError("--batch is for a judge that is a language model, and none is named.")
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            for endpoint in self._endpoints.values():
                await endpoint.close()
        finally:
            self.cache.close()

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
