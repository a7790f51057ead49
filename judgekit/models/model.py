"""A model to ask for text, for a structured reply or for embeddings: the top of the call path."""

import json
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from judgekit.core.errors import ProviderError
from judgekit.core.types import Image, Json, Message, Usage, digest
from judgekit.models.listing import listing
from judgekit.models.replies import BeginAgain, Reply
from judgekit.models.requests import Request, Schema
from judgekit.models.runtime import Runtime
from judgekit.models.served import ModelRole, Origin
from judgekit.models.spec import ModelSpec

T = TypeVar("T")


class Chat(Protocol):
    """Whatever answers a conversation: a provider's model, or the user's own function."""

    @property
    def name(self) -> str: ...

    @property
    def fingerprint(self) -> str: ...

    @property
    def sees(self) -> bool:
        """False only if it is known not to take pictures."""

    async def complete(self, messages: Sequence[Message], *, repeat: int = 0) -> Reply:
        """The next message. Raises `CallFailed` for this call alone, `RunStopped` for the run."""


class _Cached(NamedTuple, Generic[T]):
    reading: T
    reply: Reply
    entry: Json


class Model:
    """Identical requests share one cached reply; `repeat` tells apart samples that should not."""

    def __init__(
        self,
        spec: ModelSpec,
        runtime: Runtime,
        *,
        default_temperature: float = 0,
        judges: bool = False,
    ) -> None:
        self._batched = judges and runtime.options.batch
        self.spec = spec
        self.runtime = runtime
        self.name = spec.name
        self._role = ModelRole(spec.name, judges)
        self._temperature = default_temperature if spec.temperature is None else spec.temperature
        sampling: list[object] = [float(self._temperature), spec.max_tokens, spec.image_side]
        if spec.params:  # Only if given, so that what was stored without any still matches.
            sampling.append(spec.parsed_params())
        self.fingerprint = digest(spec.model, spec.api_base, sampling)[:16]
        # Not in the fingerprint, so that recordings replay where the variable is not set.
        self._variables = spec.endpoint_variables()
        runtime.add(spec, batched=self._batched)

    @property
    def sees(self) -> bool:
        return listing(self.spec.model).sees is not False

    async def complete(self, messages: Sequence[Message], *, repeat: int = 0) -> Reply:
        """Free text. With `max_tokens` set, a reply that reaches it is kept, marked `truncated`."""
        key = digest(self.fingerprint, [message.identity for message in messages], repeat)
        return (await self._cached(key, Request(messages, self._temperature), lambda _: None))[1]

    async def ask(
        self,
        messages: Sequence[Message],
        schema: Schema,
        read: Callable[[Reply], T],
        *,
        repeat: int = 0,
        logprobs: bool = False,
        like: Callable[[], str] | None = None,
    ) -> tuple[T | None, Reply]:
        """A structured reply and its reading. While `read` raises `Unreadable`, it asks again.

        Only a dry run's placeholder has no reading.
        """
        identity = [message.identity for message in messages]
        key = digest(self.fingerprint, identity, repeat, schema.fingerprint, logprobs)
        request = Request(
            messages, self._temperature, schema, logprobs, like=like, batched=self._batched
        )
        return await self._cached(key, request, read)

    async def embed(self, inputs: Sequence[str | Image]) -> tuple[list[list[float]], Usage]:
        """A vector for each text or picture, from one request. A dry run returns constant ones."""
        side = self.spec.image_side
        names = [each if isinstance(each, str) else [each.digest, side] for each in inputs]
        key = digest(self.spec.model, self.spec.api_base, "embeddings", names)
        request = Request([Message("user", tuple(inputs))], route="embeddings")
        vectors, reply = await self._cached(key, request, lambda it: list(json.loads(it.text)))
        return vectors or [[1.0] for _ in inputs], reply.usage

    async def _cached(
        self, own_key: str, request: Request, read: Callable[[Reply], T]
    ) -> tuple[T | None, Reply]:
        self.runtime.first_prompt = self.runtime.first_prompt or tuple(request.messages)
        key = digest(own_key, self._variables) if self._variables else own_key
        while True:
            try:
                return await self._find_or_buy(key, request, read)
            except BeginAgain:
                continue
            except ProviderError as error:  # No other call starts while this one's unit winds up.
                await self.runtime.scheduler.stop(error)
                raise

    async def _find_or_buy(
        self, key: str, request: Request, read: Callable[[Reply], T]
    ) -> tuple[T | None, Reply]:
        runtime = self.runtime
        endpoint = self.runtime.endpoint(self.spec)
        async with runtime.cache_entry(key, self.name) as entry:
            cached = self._readable(entry.stored, request, read)
            origins = [_origin(each.reply) for each in cached]
            chosen = await runtime.served.choose(self._role, key, origins, runtime.dry_run)
            if chosen is not None:
                endpoint.first_calls(request).passed = True
                return cached[chosen].reading, cached[chosen].reply
            await runtime.ready()
            reading, reply = await endpoint.call(request, read, key)
            if not reply.placeholder:
                # It is paid for, so it is kept even if this run cannot use it.
                entry.store(_entry(reply, cached))
                await runtime.served.admit(self._role, _origin(reply))
            return reading, reply

    def _readable(
        self, stored: Json | None, request: Request, read: Callable[[Reply], T]
    ) -> list[_Cached[T]]:
        """A request's cached replies, one for each model that has served it, the latest first."""
        if not stored:
            return []
        latest = dict(stored)
        earlier = latest.pop("earlier", [])
        found = []
        for entry in (latest, *earlier):
            try:
                reply = self.runtime.endpoint(self.spec).from_cache(entry, request)
                found.append(_Cached(read(reply), reply, entry))
            except (ValueError, LookupError, TypeError):
                pass  # Damaged, or no longer readable: as good as missing.
        return found


def _origin(reply: Reply) -> Origin:
    return Origin(reply.served_model, reply.time)


def _entry(reply: Reply, cached: list[_Cached[T]]) -> Json:
    """What to cache for a new reply. Other models' stay with it, in case one of them comes back."""
    entry = reply.to_cache()
    earlier = [each.entry for each in cached if each.reply.served_model != reply.served_model]
    if earlier:
        entry["earlier"] = earlier
    return entry
