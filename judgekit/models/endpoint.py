"""Sending one request until its reply can be used: the only retry loop."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar
from urllib.parse import parse_qsl, urlsplit

from judgekit.errors import ProviderError, RunStopped, UsageError
from judgekit.models.faults import Fault, FaultKind, known_secrets, redact
from judgekit.models.replies import CallFailed, Reply, Unreadable, read_completion
from judgekit.models.requests import (
    Attempt,
    Request,
    RequestFormat,
    Transport,
    chat_messages,
    estimate_tokens,
)
from judgekit.models.scheduler import RequestResult, Scheduler
from judgekit.models.spec import ENDPOINT_KEY_VARIABLE, ModelSpec, Price, listing
from judgekit.options import CallOptions
from judgekit.types import Cause, Json, Usage

T = TypeVar("T")

ATTEMPTS = 5
REASKS = 2
FIRST_BACKOFF = 0.25
MAX_REPLY_CHARACTERS = 1_000_000
_FAILURES_BEFORE_ANY_SUCCESS = 12
_MAX_TOKENS, _MAX_TOKENS_TO_REASON, _LEAST_MAX_TOKENS = 1024, 8192, 256
_GROWTH, _RESIZES = 4, 2
_TYPICAL_OUTPUT_TOKENS = 150


@dataclass(slots=True)
class _Call:
    """One call through all of its attempts."""

    attempt: Attempt
    estimate: float
    usage: Usage = field(default_factory=Usage)
    attempts_left: int = ATTEMPTS
    resizes_left: int = _RESIZES


class Endpoint:
    """One model at one address. What a run learns about it is kept here."""

    def __init__(self, spec: ModelSpec, options: CallOptions, scheduler: Scheduler) -> None:
        self._spec, self._options, self._scheduler = spec, options, scheduler
        self._name, self._format = spec.name, RequestFormat(spec)
        self._transport: Transport | None = None
        self._failures = 0
        self.has_worked = False
        """Whether any usable reply has come, in this run or through the cache."""

    async def call(self, request: Request, read: Callable[[Reply], T]) -> tuple[T | None, Reply]:
        """A reply and its reading. Raises `CallFailed` for this call, `RunStopped` for the run."""
        call = self._begin(request)
        while True:
            try:
                reply = self._whole_reply(await self._send(call), call)
                try:
                    return read(reply), reply
                except Unreadable as problem:
                    raise Fault(FaultKind.UNREADABLE, str(problem), reply=reply.text) from None
            except Fault as fault:
                if not await self._recover(fault, call):
                    raise await self._give_up(fault, call) from None

    def _begin(self, request: Request) -> _Call:
        spec = self._spec
        usual = _MAX_TOKENS_TO_REASON if listing(spec.model).reasons else _MAX_TOKENS
        messages = chat_messages(request.messages, spec.image_side)
        estimate = self._options.max_cost is not None and self.estimate(request).cost
        return _Call(Attempt(request, messages, spec.max_tokens or usual), estimate or 0)

    async def _send(self, call: _Call) -> Json:
        """One request, in its turn."""
        transport, attempt, timeout = self.connect(), call.attempt, self._options.timeout
        reserved = await self._scheduler.acquire(self._name, call.estimate)
        result = RequestResult()
        try:
            # Built only now, to profit from what other calls learnt while this one waited.
            attempt.sent = self._format.payload(attempt)
            async with asyncio.timeout(timeout):
                response = await transport.send(attempt.request.route, attempt.sent)
            result = RequestResult(usage := self._usage(response))
            call.usage += usage
            self._format.answered(attempt)
            return response
        except TimeoutError:
            message = f"timed out: no reply in {timeout:g} s (see --timeout)"
            raise Fault(FaultKind.TIMEOUT, message) from None
        except Fault as fault:
            fault.args = (" ".join(redact(str(fault), self._secrets).split())[:400],)
            fault.__cause__ = fault.__context__ = None  # The original may quote the key.
            if fault.kind is FaultKind.RATE_LIMIT:
                result = RequestResult(rate_limited=True, retry_after=fault.retry_after)
            elif fault.kind is FaultKind.FATAL:  # The run stops before the next request starts.
                result = RequestResult(stop=self._refusal(fault))
            raise
        finally:
            await self._scheduler.release(self._name, reserved, result)

    def _whole_reply(self, response: Json, call: _Call) -> Reply:
        """Raises a Fault for a reply that is missing, empty or cut off."""
        request = call.attempt.request
        if request.route == "embeddings":
            return Reply(json.dumps(_vectors(response, len(request.messages[0].parts))), call.usage)
        reply, free_text = read_completion(response), request.schema is None
        if reply is None or not (free_text or reply.truncated or reply.text.strip()):
            raise Fault(FaultKind.TRANSIENT, "the reply was empty")
        if len(reply.text) > MAX_REPLY_CHARACTERS:
            raise Fault(FaultKind.FINAL, f"the reply is over {MAX_REPLY_CHARACTERS:,} characters")
        text = redact(reply.text, self._secrets)
        # A tested model's answer may be cut at the length that the user chose.
        if reply.truncated and not (free_text and self._spec.max_tokens):
            advice = "set --model-max-tokens" if free_text else "raise max_tokens (--max-tokens)"
            message = f"truncated at {call.attempt.max_tokens} tokens: {advice}"
            raise Fault(FaultKind.TRUNCATED, message, reply=text)
        self.has_worked = True
        tokens = reply.tokens if text == reply.text else ()
        return Reply(text, call.usage, reply.truncated, tokens, self._format.warnings)

    async def _recover(self, fault: Fault, call: _Call) -> bool:
        """Prepare the next attempt. False if there is to be none."""
        attempt = call.attempt
        match fault.kind:
            case FaultKind.RATE_LIMIT:  # The scheduler does the waiting.
                return True
            case FaultKind.REJECTED:
                return self._format.adapt(attempt, str(fault))
            case FaultKind.UNREADABLE if len(attempt.corrections) < REASKS:
                attempt.corrections += (((fault.reply or "")[:4000], str(fault)),)
                return True
            case FaultKind.TRUNCATED if call.resizes_left:
                larger = attempt.max_tokens * _GROWTH
                attempt.max_tokens = min(
                    larger, listing(self._spec.model).max_output_tokens or larger
                )
                call.resizes_left -= 1
                return True
            case FaultKind.TOO_LONG if attempt.max_tokens == _MAX_TOKENS:
                # A server with a small context may count our own default limit against it.
                attempt.max_tokens, call.resizes_left = _LEAST_MAX_TOKENS, 0
                return self._spec.max_tokens is None and str(_MAX_TOKENS) in str(fault)
            case FaultKind.TRANSIENT | FaultKind.TIMEOUT | FaultKind.UNREACHABLE:
                return await self._back_off(fault, call)
        return False

    async def _back_off(self, fault: Fault, call: _Call) -> bool:
        backoff = FIRST_BACKOFF * 2 ** (ATTEMPTS - call.attempts_left) * random.uniform(0.5, 1)
        # A timeout is slow to find out about, so it is tried fewer times.
        call.attempts_left -= 2 if fault.kind is FaultKind.TIMEOUT else 1
        if call.attempts_left > 0:
            await asyncio.sleep(max(backoff, min(fault.retry_after or 0, self._options.patience)))
        return call.attempts_left > 0

    async def _give_up(self, fault: Fault, call: _Call) -> CallFailed | RunStopped:
        """The error for this row, or for the run if no row can do better."""
        match fault.kind:
            case FaultKind.TOO_LONG:
                message = f"too long for the model's context: {fault}"
                return CallFailed(message, call.usage, cause=Cause.TOO_LONG)
            case FaultKind.TRUNCATED:
                return CallFailed(str(fault), call.usage, fault.reply, Cause.TRUNCATED)
            case FaultKind.UNREADABLE:
                message = f"unreadable reply: {fault}"
                return CallFailed(message, call.usage, fault.reply, Cause.UNREADABLE)
            case FaultKind.FINAL:
                return CallFailed(str(fault), call.usage)
            case FaultKind.FATAL:
                return self._refusal(fault)
        self._failures += not self.has_worked
        if fault.kind is FaultKind.UNREACHABLE:
            stop = ProviderError(f"{self._name}: {fault}. Check the URL, and that it is running.")
        elif not self.has_worked and self._failures >= _FAILURES_BEFORE_ANY_SUCCESS:
            stop = ProviderError(f"{self._name} has failed every call so far. The last: {fault}")
        else:
            return CallFailed(str(fault), call.usage)
        await self._scheduler.stop(stop)
        return stop

    def _refusal(self, fault: Fault) -> ProviderError:
        advice = "Nothing more was sent."
        if fault.status in (401, 403):
            variable = self._spec.api_key_env or (self._spec.api_base and ENDPOINT_KEY_VARIABLE)
            advice = f"Check the API key in {variable}." if variable else "Check its API key."
        elif fault.status in (404, 405) or (fault.status or 400) < 400:
            advice = "Check the model's name" + (
                ", and the endpoint's URL, which usually ends in /v1."
                if self._spec.api_base
                else "."
            )
        said = str(fault).rstrip(".")
        return ProviderError(f"{self._name} turned the call down. {said}. {advice}")

    def connect(self) -> Transport:
        """The cheapest transport to the model. Raises UsageError if its key is missing."""
        if self._transport is not None:
            return self._transport
        if self._options.max_cost is not None and self._price is None:
            raise UsageError(
                f"The price of {self._name} is unknown, so a cost limit cannot hold. Give "
                "its dollars per million input and output tokens: --price 0.5,1.5."
            )
        if self._spec.self_hosted and self._options.transport == "auto":
            from judgekit.models.transport_direct import DirectTransport

            self._transport = DirectTransport(self._spec, self._options.concurrency)
        else:
            from judgekit.models.transport_litellm import LitellmTransport

            self._transport = LitellmTransport(self._spec, self._options.timeout)
        return self._transport

    async def close(self) -> None:
        if self._transport is not None:
            await self._transport.close()

    def estimate(self, request: Request) -> Usage:
        read = estimate_tokens(request.messages, self._spec.image_side)
        written = min(_TYPICAL_OUTPUT_TOKENS, self._spec.max_tokens or _MAX_TOKENS)
        cost = self._price and self._price.of(read, written)
        return Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost)

    def _usage(self, response: Json) -> Usage:
        counts = response.get("usage")
        counts = counts if isinstance(counts, dict) else {}
        read, written = counts.get("prompt_tokens"), counts.get("completion_tokens") or 0
        if not (isinstance(read, int) and isinstance(written, int)):
            return Usage(calls=1, cost=None)
        cost = self._price and self._price.of(read, written)
        # litellm's own sum knows about discounts, such as for a prompt that the provider cached.
        if response.get("_cost") and not self._given_price:
            cost = response["_cost"]
        return Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost)

    @cached_property
    def _price(self) -> Price | None:
        return self._given_price or listing(self._spec.model).price

    @cached_property
    def _given_price(self) -> Price | None:
        given = self._options.prices
        return next((Price(*given[n]) for n in (*self._spec.aliases, "*") if n in given), None)

    @cached_property
    def _secrets(self) -> list[str]:
        query = parse_qsl(urlsplit(self._spec.api_base or "").query)
        in_url = [value for name, value in query if "version" not in name]
        return known_secrets(self._spec.api_key(), *in_url)


class DryRunEndpoint(Endpoint):
    """Sends nothing. Its replies are placeholders, with no reading, that carry an estimate."""

    async def call(self, request: Request, read: Callable[[Reply], T]) -> tuple[None, Reply]:
        text = "(not yet written) " * (_TYPICAL_OUTPUT_TOKENS // 5)
        return None, Reply(text, self.estimate(request), placeholder=True)


def _vectors(response: Json, count: int) -> list[list[float]]:
    try:
        by_index = {row["index"]: row["embedding"] for row in response["data"]}
        return [list(map(float, by_index[index])) for index in range(count)]
    except (LookupError, TypeError, ValueError):
        raise Fault(FaultKind.TRANSIENT, "no embeddings came") from None
