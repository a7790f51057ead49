"""The cache as a run uses it: identical requests are bought once, even when made together."""

import asyncio
from typing import Protocol

from judgekit.models.cache import Cache
from judgekit.types import Json


class Claims(Protocol):
    """Workers on other machines reach one `Ledger` through this."""

    async def claim(self, key: str) -> Json | None:
        """Wait until nobody else holds the key, hold it, and return what the cache has for it."""

    async def release(self, key: str, model: str, entry: Json | None) -> None:
        """Let the key go, storing `entry` if there is one."""


class Ledger:
    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._held: dict[str, asyncio.Event] = {}

    async def claim(self, key: str) -> Json | None:
        if self._cache.path is None:
            return None
        while key in self._held:
            await self._held[key].wait()
        self._held[key] = asyncio.Event()
        return self._cache.get(key)

    async def release(self, key: str, model: str, entry: Json | None) -> None:
        if entry is not None:
            self._cache.put(key, model, entry)
        if held := self._held.pop(key, None):
            held.set()


class Slot:
    """Holds a key for an `async with` block. `entry` is what was cached; `keep` caches anew."""

    def __init__(self, claims: Claims, key: str, model: str) -> None:
        self._claims, self._key, self._model = claims, key, model
        self.entry: Json | None = None
        self._new: Json | None = None

    def keep(self, entry: Json) -> None:
        self._new = entry

    async def __aenter__(self) -> "Slot":
        self.entry = await self._claims.claim(self._key)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._claims.release(self._key, self._model, self._new)
