"""The cache, connections and limits that the models of one run share."""

import asyncio
import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

from judgekit.errors import UsageError
from judgekit.models.cache import Cache
from judgekit.models.catalog import listing
from judgekit.models.ledger import Claims, Ledger, Slot
from judgekit.models.settings import Price, Settings
from judgekit.models.spec import ModelSpec
from judgekit.models.traffic import Gate, Traffic
from judgekit.models.transport import Transport, open_transport
from judgekit.types import Message

_log = logging.getLogger("judgekit")


class Runtime:
    """Serves one run, on one event loop. Nothing is opened until a reply is missing from the cache.

    It pickles without what it has opened, so a job that holds it can be sent to another machine.
    """

    def __init__(self, settings: Settings | None = None, specs: list[ModelSpec] | None = None):
        self.settings = settings or Settings()
        self.specs = specs or []
        """Every model that the run may call."""
        self.cache = Cache(self.settings.cache)
        self.claims: Claims = Ledger(self.cache)
        self.traffic: Traffic = Traffic(self.settings)
        self.gate: Gate = self.traffic
        self.own_code = asyncio.Semaphore(self.settings.concurrency)
        """Held around calls to the user's functions and judges, which no limiter sees."""
        self.threads = ThreadPoolExecutor(self.settings.concurrency)
        self.run_id: str | None = None
        """Set for a stored run. Replies of the user's own functions are cached under it."""
        self.first_prompt: tuple[Message, ...] = ()
        """In a dry run, the first prompt that came up."""
        self._transports: dict[ModelSpec, Transport] = {}

    def price(self, spec: ModelSpec) -> Price | None:
        return self.given_price(spec) or listing(spec.model).price

    def given_price(self, spec: ModelSpec) -> Price | None:
        names = (*_names(spec), "*")
        given = self.settings.prices
        return next((Price(*given[name]) for name in names if name in given), None)

    def transport(self, spec: ModelSpec) -> Transport:
        """The model's transport. All are opened together, so a missing key costs nothing."""
        if not self._transports:
            known = {"*"}.union(*map(_names, self.specs))
            for name in self.settings.prices.keys() - known:
                _log.warning("A price is given for %s, which is not a model of this run.", name)
        for each in (spec, *self.specs):
            if each not in self._transports:
                if self.settings.max_cost is not None and self.price(each) is None:
                    raise UsageError(
                        f"The price of {each.name} is unknown, so a cost limit cannot hold. Give "
                        "its dollars per million input and output tokens: --price 0.5,1.5."
                    )
                self._transports[each] = open_transport(each, self.settings)
        return self._transports[spec]

    def slot(self, key: str, model: str) -> Slot:
        return Slot(self.claims, key, model)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Make this a dry run for a while, to estimate what the real one will cost."""
        real, self.settings = self.settings, replace(self.settings, dry_run=True, progress=False)
        try:
            yield
        finally:
            self.settings = real

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cache.close()
        while self._transports:
            await self._transports.popitem()[1].close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Runtime, (self.settings, self.specs), {"run_id": self.run_id}


def _names(spec: ModelSpec) -> tuple[str, ...]:
    return spec.name, spec.model, spec.model.removeprefix("openai/")
