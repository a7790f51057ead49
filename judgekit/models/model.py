"""A language model: ask it for text, for a structured reply, or for embeddings."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Protocol, TypeVar

from judgekit.models.catalog import listing
from judgekit.models.dialect import Request
from judgekit.models.endpoint import Bill, Endpoint
from judgekit.models.faults import Fault, Kind, redact
from judgekit.models.replies import CallFailed, Reply, Unreadable, read_completion
from judgekit.models.runtime import Runtime
from judgekit.models.spec import ModelSpec
from judgekit.models.structured import Schema
from judgekit.models.wire import chat_messages, estimate_tokens
from judgekit.types import Message, Usage, digest

T = TypeVar("T")

REASKS = 2
MAX_REPLY_CHARACTERS = 1_000_000
_ROOM, _ROOM_TO_REASON, _ROOM_GROWTH, _ROOM_RETRIES = 1024, 8192, 4, 2
_LEAST_ROOM = 256
_TYPICAL_OUTPUT_TOKENS = 150
_PLACEHOLDER = "(not yet written) " * (_TYPICAL_OUTPUT_TOKENS // 5)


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


class Model:
    """Identical requests share one cached reply; `repeat` tells apart samples that should not."""

    def __init__(self, spec: ModelSpec, runtime: Runtime, *, default_temperature: float = 0):
        self.spec, self.runtime, self.name = spec, runtime, spec.name
        temperature = float(default_temperature) if spec.temperature is None else spec.temperature
        self.sampling = [temperature, spec.max_tokens, spec.image_side]
        self.fingerprint = digest(spec.model, spec.api_base, self.sampling)[:16]
        self._endpoint = Endpoint(spec, runtime, default_temperature)
        # Not in the fingerprint, so that recordings replay where the variable is not set.
        self._place = spec.endpoint_variables()
        runtime.specs.append(spec)

    @property
    def sees(self) -> bool:
        return listing(self.spec.model).sees is not False

    async def complete(self, messages: Sequence[Message], *, repeat: int = 0) -> Reply:
        """Free text. With `max_tokens` set, a reply that reaches it is kept, marked `truncated`."""

        async def buy(bill: Bill) -> tuple[None, Reply]:
            return None, await self._draw(self._request(messages), bill)

        key = digest(self.fingerprint, [message.identity for message in messages], repeat)
        return (await self._through_cache(key, messages, lambda _: None, buy, None))[1]

    async def ask(
        self,
        messages: Sequence[Message],
        schema: Schema,
        read: Callable[[Reply], T],
        *,
        placeholder: T,
        repeat: int = 0,
        logprobs: bool = False,
    ) -> tuple[T, Reply]:
        """A structured reply and its reading. While `read` raises `Unreadable`, it asks again.

        A dry run returns `placeholder` as the reading.
        """

        async def buy(bill: Bill) -> tuple[T, Reply]:
            request = replace(self._request(messages), schema=schema, logprobs=logprobs)
            while True:
                reply = await self._draw(request, bill)
                try:
                    return read(reply), reply
                except Unreadable as problem:
                    if len(request.corrections) == REASKS:
                        cause = f"unreadable reply: {problem}"
                        raise CallFailed(cause, bill.usage, reply.text) from problem
                    correction = (reply.text[:4000], str(problem))
                    request = replace(request, corrections=(*request.corrections, correction))

        identity = [message.identity for message in messages]
        key = digest(self.fingerprint, identity, repeat, schema.fingerprint, logprobs)
        return await self._through_cache(key, messages, read, buy, placeholder)

    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], Usage]:
        """One vector for each text, from a single request. A dry run returns constant ones."""

        async def buy(bill: Bill) -> tuple[list[list[float]], Reply]:
            while True:
                response = await self._endpoint.embed(list(texts), bill)
                try:
                    by_index = {row["index"]: row["embedding"] for row in response["data"]}
                    vectors = [list(map(float, by_index[index])) for index in range(len(texts))]
                    return vectors, Reply(json.dumps(vectors), bill.usage)
                except (LookupError, TypeError, ValueError):
                    await self._endpoint.retry(Fault(Kind.TRANSIENT, "no embeddings came"), bill)

        vectors, reply = await self._through_cache(
            digest(self.spec.model, self.spec.api_base, "embeddings", list(texts)),
            [Message("user", tuple(texts))],
            lambda reply: list(json.loads(reply.text)),
            buy,
            [[1.0] for _ in texts],
        )
        return vectors, reply.usage

    async def _through_cache(
        self,
        key: str,
        messages: Sequence[Message],
        read: Callable[[Reply], T],
        buy: Callable[[Bill], Awaitable[tuple[T, Reply]]],
        placeholder: T,
    ) -> tuple[T, Reply]:
        runtime = self.runtime
        if runtime.settings.dry_run:
            runtime.first_prompt = runtime.first_prompt or tuple(messages)
        async with runtime.slot(
            digest(key, self._place) if self._place else key, self.name
        ) as slot:
            if slot.entry:
                try:
                    reply = Reply.from_cache(slot.entry)
                    reading = read(reply)
                except (ValueError, LookupError, TypeError):
                    pass  # Damaged, or no longer readable: as good as missing.
                else:
                    self._endpoint.has_worked = True
                    return reading, reply
            if runtime.settings.dry_run:
                return placeholder, Reply(_PLACEHOLDER, self._estimate(messages))
            capped = runtime.settings.max_cost is not None
            reading, reply = await buy(Bill(self._estimate(messages).cost or 0 if capped else 0))
            slot.keep(reply.to_cache())
            return reading, reply

    def _estimate(self, messages: Sequence[Message]) -> Usage:
        read = estimate_tokens(messages, self.spec.image_side)
        written = min(_TYPICAL_OUTPUT_TOKENS, self.spec.max_tokens or _ROOM)
        price = self._endpoint.price
        cost = price and price.of(read, written)
        return Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost)

    def _request(self, messages: Sequence[Message]) -> Request:
        room = _ROOM_TO_REASON if listing(self.spec.model).reasons else _ROOM
        return Request(chat_messages(messages, self.spec.image_side), self.spec.max_tokens or room)

    async def _draw(self, request: Request, bill: Bill) -> Reply:
        """One whole reply. Null, empty and cut-off ones are retried like a server error."""
        free_text, grown = request.schema is None, 0
        while True:
            try:
                reply = read_completion(await self._endpoint.chat(request, bill))
            except CallFailed as failure:
                # A server with a small context may count our own default room against it.
                crowded = "too long" in str(failure) and str(_ROOM) in str(failure)
                if not crowded or request.max_tokens != _ROOM or self.spec.max_tokens:
                    failure.usage = bill.usage
                    raise
                request, grown = replace(request, max_tokens=_LEAST_ROOM), _ROOM_RETRIES
                continue
            if reply is not None and len(reply.text) > MAX_REPLY_CHARACTERS:
                raise CallFailed(
                    f"the reply is over {MAX_REPLY_CHARACTERS:,} characters", bill.usage
                )
            if reply is not None and reply.truncated and not (free_text and self.spec.max_tokens):
                if grown == _ROOM_RETRIES:
                    advice = (
                        "set --model-max-tokens" if free_text else "raise max_tokens (--max-tokens)"
                    )
                    cause = f"truncated at {request.max_tokens} tokens: {advice}"
                    raw = redact(reply.text, self._endpoint.secrets)
                    raise CallFailed(cause, bill.usage, raw)
                room = request.max_tokens * _ROOM_GROWTH
                room = min(room, listing(self.spec.model).max_output_tokens or room)
                request, grown = replace(request, max_tokens=room), grown + 1
            elif reply is None or not (free_text or reply.text.strip()):
                await self._endpoint.retry(Fault(Kind.TRANSIENT, "the reply was empty"), bill)
            else:
                self._endpoint.has_worked = True
                text = redact(reply.text, self._endpoint.secrets)
                tokens = reply.tokens if text == reply.text else ()
                warnings = self._endpoint.dialect.warnings
                return Reply(text, bill.usage, reply.truncated, tokens, warnings)
