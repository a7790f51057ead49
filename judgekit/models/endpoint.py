"""Sending one request until its reply can be used: the only retry loop."""

import asyncio
import json
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from judgekit.core.errors import ProviderError, RunStopped, UsageError, excerpt
from judgekit.core.options import CallOptions
from judgekit.core.types import Cause, Json, Usage
from judgekit.core.types.verdict import NO_USAGE
from judgekit.models.charges import Charge, read_counts
from judgekit.models.faults import Fault, FaultKind, known_secrets, redact, secrets_sent
from judgekit.models.first_calls import FIRST_CALLS, FirstCalls, Proof, proof_for
from judgekit.models.listing import listing, retirement
from judgekit.models.pricing import TYPICAL_OUTPUT_TOKENS, Pricing
from judgekit.models.prompt_caching import PromptCaching
from judgekit.models.replies import (
    CallFailed,
    Reply,
    Unreadable,
    all_written,
    read_completion,
    read_vectors,
)
from judgekit.models.request_format import RequestFormat
from judgekit.models.requests import (
    Attempt,
    Request,
    TokenLimit,
    Transport,
    chat_messages,
    estimate_tokens,
    was_cut,
)
from judgekit.models.scheduler import CostRange, RateLimited, RequestResult, Scheduler
from judgekit.models.services import goes_direct, service_of
from judgekit.models.spec import ENDPOINT_KEY_VARIABLE, ModelSpec

T = TypeVar("T")

ATTEMPTS = 5
REASKS = 2
FIRST_BACKOFF = 0.25
MAX_REPLY_CHARACTERS = 1_000_000
_LONGEST_UNLIMITED_REPLY = 128_000
_LONGEST_NAME = 300
_LEAST_RATE_LIMITED_ATTEMPTS = 8


@dataclass(slots=True)
class _Call:
    """One call through all of its attempts."""

    attempt: Attempt
    limit: TokenLimit
    usage: Usage = NO_USAGE
    charges: tuple[Charge, ...] = ()
    live_response: Json | None = None
    """The last that was asked for directly. Any other came in a batch, at its price."""
    attempts_left: int = ATTEMPTS
    rest: float = 0
    """Seconds to wait before the next request, after a rate limit."""
    rate_limited_at: list[float] = field(default_factory=list)


class Endpoint:
    """One model at one address. What a run learns about it is kept here.

    How many calls it can take is the scheduler's to learn, since Ray's workers share that.
    """

    def __init__(self, spec: ModelSpec, options: CallOptions, scheduler: Scheduler) -> None:
        self._spec = spec
        self._options = options
        self._scheduler = scheduler
        self._name = spec.name
        self._format = RequestFormat(spec)
        self._transport: Transport | None = None
        self._caching = PromptCaching(spec)
        self._pricing = Pricing(spec, options)
        self._answered_at = 0.0
        self._proof = Proof()
        self._proven_before = False
        # One model may both answer and judge, and success at one says nothing of the other.
        self._first_calls: dict[bool, FirstCalls] = defaultdict(FirstCalls)
        self._limits: dict[bool, TokenLimit] = defaultdict(lambda: TokenLimit(spec))

    def first_calls(self, request: Request) -> FirstCalls:
        return self._first_calls[request.schema is None]

    def from_cache(self, entry: Json, request: Request) -> Reply:
        """A cached reply, priced as this run would price a new one."""
        reply = Reply.from_cache(entry)
        reply.usage = self._pricing.of_cached(reply, request)
        return reply

    async def call(
        self, request: Request, read: Callable[[Reply], T], key: str
    ) -> tuple[T | None, Reply]:
        """A reply and its reading. Raises `CallFailed` for this call, `RunStopped` for the run."""
        self.connect()
        return await self._until_usable(self._begin(request), read)

    def _begin(self, request: Request) -> _Call:
        messages = chat_messages(request.messages, self._spec.image_side)
        if request.route != "embeddings":
            messages = self._caching.marked(messages, request.like)
        return _Call(Attempt(request, messages), self._limits[request.schema is None])

    async def _until_usable(
        self,
        call: _Call,
        read: Callable[[Reply], T],
        response: Json | None = None,
        send: Callable[[_Call], Awaitable[Json]] | None = None,
    ) -> tuple[T, Reply]:
        """`response` is the first attempt's, if it has come. `send` replaces the live request."""
        send = send or self._send
        first_calls = self.first_calls(call.attempt.request)
        async with first_calls:
            while True:
                try:
                    first, response = response, None
                    reply = self._whole_reply(first or await send(call), call)
                    try:
                        reading = read(reply)
                    except Unreadable as problem:
                        raise Fault(FaultKind.UNREADABLE, str(problem), reply=reply.text) from None
                except Fault as fault:
                    self._redact(fault)
                    if not await self._recover(fault, call):
                        raise await self._give_up(fault, call) from None
                else:
                    first_calls.passed = True
                    self._proof.format = self._format
                    self._proof.limits[call.attempt.request.schema is None] = call.limit
                    return reading, reply

    async def _send(self, call: _Call) -> Json:
        """One request, in its turn."""
        transport = self.connect()
        attempt = call.attempt
        timeout = self._options.timeout
        reserved = await self._take_turn(call)
        result = RequestResult()
        started = time.monotonic()
        try:
            # Built only now, to profit from what other calls learnt while this one waited.
            attempt.sent = self._format.payload(attempt)
            async with asyncio.timeout(timeout):
                response = await transport.send(attempt.request.route, attempt.sent)
            self._answered_at = time.monotonic()
            usage = self._pricing.usage(response)
            slow = self._answered_at - started > timeout / 2
            result = RequestResult(usage, slow=slow, threaded=transport.threaded)
            if usage.cost is None:
                written = all_written(response)
                result.presumed = self._pricing.by_length(attempt.request, written) or 0
            call.usage += usage
            call.live_response = response
            self._format.answered(attempt)
            return response
        except TimeoutError:
            result = RequestResult(timed_out=True, presumed=reserved.most)
            message = f"timed out: no reply in {timeout:g} s (see --timeout)"
            raise Fault(FaultKind.TIMEOUT, message) from None
        except Fault as fault:
            if fault.kind is FaultKind.RATE_LIMIT:
                earlier = len(call.rate_limited_at)
                refusal = RateLimited(fault.status, fault.retry_after, id(call), earlier)
                result = RequestResult(rate_limited=refusal)
                call.rest = refusal.wait
            elif fault.kind is FaultKind.FATAL:  # The run stops before the next request starts.
                result = RequestResult(stop=self._refusal(self._redact(fault)))
            elif fault.kind is FaultKind.TRANSIENT and fault.status is None:  # It broke off.
                result = RequestResult(presumed=reserved.likely)
            raise
        finally:
            await self._scheduler.release(self._name, reserved, result)

    async def _take_turn(self, call: _Call) -> CostRange:
        """Wait until the request may start, with money set aside for its token limit."""
        attempt = call.attempt
        if self._proven_before:
            self._proven_before = False  # The scheduler needs telling only once.
            await self._scheduler.trust(self._name, self.connect().threaded)
        while True:
            rest, call.rest = call.rest, 0
            planned = self._longest_reply(call)
            reserved = await self._scheduler.acquire(
                self._name, self._pricing.range(attempt, planned), rest
            )
            attempt.max_tokens = call.limit.next_for(attempt)
            if self._longest_reply(call) <= planned or self._options.max_cost is None:
                return reserved
            await self._scheduler.release(self._name, reserved, RequestResult())

    def _longest_reply(self, call: _Call) -> int:
        """The most tokens that the next request could be billed for."""
        if self._format.limits_length:
            return call.limit.next_for(call.attempt)
        return listing(self._spec.model).max_output_tokens or _LONGEST_UNLIMITED_REPLY

    def _whole_reply(self, response: Json, call: _Call) -> Reply:
        """Raises a Fault for a reply that is missing, empty or cut off, or is to a cut prompt."""
        call.charges += (Charge.of(response, batched=response is not call.live_response),)
        request = call.attempt.request
        if request.route == "embeddings":
            vectors = read_vectors(response, len(request.messages[0].parts))
            return self._with_provenance(Reply(json.dumps(vectors)), response, call)
        if (counts := read_counts(response)) and was_cut(request.messages, counts.read):
            sent = estimate_tokens(request.messages, self._spec.image_side)
            message = f"the server cut the prompt: it read {counts.read:,} of about {sent:,} tokens"
            raise Fault(FaultKind.TOO_LONG, message)
        free_text = request.schema is None
        reply = read_completion(response, free_text=free_text)
        if reply is None or not (free_text or reply.truncated or reply.text.strip()):
            raise Fault(
                FaultKind.TRANSIENT, "the reply was empty", reply=reply.text if reply else None
            )
        if len(reply.text) > MAX_REPLY_CHARACTERS:
            raise Fault(FaultKind.FINAL, f"the reply is over {MAX_REPLY_CHARACTERS:,} characters")
        text = redact(reply.text, self._secrets)
        if reply.truncated and not self._keeps_length(request):
            raise Fault(FaultKind.TRUNCATED, "the reply did not end", reply=text)
        call.limit.answered(call.attempt)
        tokens = reply.tokens if text == reply.text else ()
        reply = Reply(
            text, truncated=reply.truncated, tokens=tokens, warnings=self._format.warnings
        )
        return self._with_provenance(reply, response, call)

    def _with_provenance(self, reply: Reply, response: Json, call: _Call) -> Reply:
        """The reply, with what it took, when it came and which model gave it."""
        reply.usage = call.usage
        reply.charges = call.charges
        reply.time = time.time()
        served = response.get("model")
        if isinstance(served, str) and served.strip():
            served = redact(served.strip(), self._secrets)[:_LONGEST_NAME]
            reply.served_model = served.encode(errors="replace").decode()
        return reply

    def _keeps_length(self, request: Request) -> bool:
        """Whether the user chose this limit for a tested model, so that an answer may be cut."""
        return request.schema is None and self._spec.max_tokens is not None

    def _redact(self, fault: Fault) -> Fault:
        """Redact the message and then shorten it. The other order could leave part of a key."""
        fault.args = (" ".join(redact(str(fault), self._secrets).split())[:400],)
        fault.__cause__ = fault.__context__ = None  # The original may quote the key.
        return fault

    async def _recover(self, fault: Fault, call: _Call) -> bool:
        """Prepare the next attempt. False if there is to be none."""
        attempt = call.attempt
        match fault.kind:
            case FaultKind.RATE_LIMIT:  # The scheduler does the waiting.
                return not self._refused_alone(call)
            case FaultKind.REJECTED:
                return self._format.adapt(attempt, str(fault))
            case FaultKind.UNREADABLE if len(attempt.corrections) < REASKS:
                attempt.corrections += (((fault.reply or "")[:4000], str(fault)),)
                return True
            case FaultKind.TRUNCATED if not self._keeps_length(attempt.request):
                return call.limit.grow(attempt)
            case FaultKind.TOO_LONG if fault.status:  # A server may count the token limit too.
                return call.limit.shrink(attempt, str(fault))
            case FaultKind.REASONING_ONLY:
                return self._format.drop_schema(attempt) or await self._back_off(fault, call)
            case FaultKind.TRANSIENT | FaultKind.TIMEOUT | FaultKind.UNREACHABLE:
                return await self._back_off(fault, call)
        return False

    def _refused_alone(self, call: _Call) -> bool:
        """Whether a call has been rate limited for too long, while others are still answered."""
        times = call.rate_limited_at
        times.append(time.monotonic())
        return (
            len(times) >= _LEAST_RATE_LIMITED_ATTEMPTS
            and times[-1] - times[0] > self._options.patience
            and self._answered_at > times[-2]
        )

    async def _back_off(self, fault: Fault, call: _Call) -> bool:
        backoff = FIRST_BACKOFF * 2 ** (ATTEMPTS - call.attempts_left) * random.uniform(0.5, 1)
        # A timeout is slow to find out about, and reasoning is dear, so they get fewer tries.
        is_costly = fault.kind in (FaultKind.TIMEOUT, FaultKind.REASONING_ONLY)
        call.attempts_left -= 2 if is_costly else 1
        if call.attempts_left > 0:
            await asyncio.sleep(max(backoff, min(fault.retry_after or 0, self._options.patience)))
        return call.attempts_left > 0

    async def _give_up(self, fault: Fault, call: _Call) -> CallFailed | RunStopped:
        """The error for this row, or for the run if no row can do better."""
        request = call.attempt.request
        message = str(fault)
        cause = Cause.PROVIDER
        match fault.kind:
            case FaultKind.TOO_LONG:
                message = f"too long for the model's context: {fault}"
                return CallFailed(message, call.usage, cause=Cause.TOO_LONG)
            case FaultKind.FINAL:
                return CallFailed(message, call.usage)
            case FaultKind.FATAL:
                self._proof.forget()
                return self._refusal(fault)
            case FaultKind.TRUNCATED:
                flag = "max_tokens (--max-tokens)" if request.schema else "--model-max-tokens"
                message = f"truncated at {call.attempt.max_tokens} tokens: raise {flag}"
                cause = Cause.TRUNCATED
            case FaultKind.UNREADABLE:
                message, cause = f"unreadable reply: {fault}", Cause.UNREADABLE
            case FaultKind.TRANSIENT if fault.reply is not None:  # The model itself said nothing.
                cause = Cause.UNREADABLE
        first_calls = self.first_calls(request)
        first_calls.failures += 1
        if fault.kind is FaultKind.UNREACHABLE:
            stop = ProviderError(f"{self._name}: {fault}. Check the URL, and that it is running.")
        elif not first_calls.passed and first_calls.failures >= FIRST_CALLS:
            shown = f". It replied: {excerpt(fault.reply, 300)}" if fault.reply else ""
            last = message.rstrip(".") + shown
            stop = ProviderError(f"{self._name} has failed every call so far. The last: {last}")
        else:
            return CallFailed(message, call.usage, fault.reply, cause)
        self._proof.forget()
        await self._scheduler.stop(stop)
        return stop

    def _refusal(self, fault: Fault) -> ProviderError:
        advice = "Nothing more was sent."
        if fault.status in (401, 403):
            variable = self._spec.api_key_env or (self._spec.api_base and ENDPOINT_KEY_VARIABLE)
            advice = f"Check the API key in {variable}." if variable else "Check its API key."
        elif fault.status in (404, 405) or (fault.status or 400) < 400:
            suspects = "the model's name"
            if self._spec.api_base:
                suspects += ", and the endpoint's URL, which usually ends in /v1"
            advice = f"Check {suspects}. {retirement(self._spec.model) or ''}".strip()
        said = str(fault).rstrip(".")
        return ProviderError(f"{self._name} turned the call down. {said}. {advice}")

    def _check_price(self) -> None:
        if self._options.max_cost is not None and self._pricing.price is None:
            raise UsageError(
                f"The price of {self._name} is unknown, so a cost limit cannot hold. Give "
                "its dollars per million input and output tokens: --price 0.5,1.5."
            )

    def connect(self) -> Transport:
        """The cheapest transport to the model. Raises UsageError if its key is missing."""
        if self._transport is not None:
            return self._transport
        self._check_price()
        spec = self._spec
        service = service_of(self._spec)
        if service and goes_direct(service) and self._options.transport == "auto":
            from judgekit.models.transport_direct import DirectTransport

            self._transport = DirectTransport(service, self._options.concurrency)
            if not spec.api_base:
                self._format.for_openai()
        else:
            from judgekit.models.transport_litellm import LitellmTransport

            if service and service.kind == "openai" and spec.api_base and not spec.self_hosted:
                spec = replace(spec, model=f"openai/{spec.model}")
            self._transport = LitellmTransport(spec, self._options.timeout)
        self._load_proof()
        return self._transport

    def _load_proof(self) -> None:
        """Start from what earlier runs of this process have learnt here, with the same key."""
        self._proof = proof = proof_for(self._spec, self._options.transport)
        if proof.format is not None:
            self._proven_before = True
            self._format.start_as(proof.format)
        for free_text, limit in list(proof.limits.items()):
            self._limits[free_text] = limit
            self._first_calls[free_text].passed_before = True

    async def check(self) -> None:
        """Make sure, at no cost, that it offers what the run needs."""

    async def close(self) -> None:
        if self._transport is not None:
            await self._transport.close()

    @cached_property
    def _secrets(self) -> list[str]:
        sent = secrets_sent(self._spec.api_base or "", (value for _, value in self._spec.headers))
        return known_secrets(self._spec.api_key(), *sent)


class DryRunEndpoint(Endpoint):
    """Sends nothing. Its replies are placeholders, with no reading, that carry an estimate.

    The keys in `paid_for` count as cached, since a batch has bought their replies already.
    """

    def __init__(
        self, spec: ModelSpec, options: CallOptions, scheduler: Scheduler, paid_for: set[str]
    ) -> None:
        super().__init__(spec, options, scheduler)
        self._paid_for = paid_for

    async def call(
        self, request: Request, read: Callable[[Reply], T], key: str
    ) -> tuple[None, Reply]:
        text = "(not yet written) " * (TYPICAL_OUTPUT_TOKENS // 5)
        if key in self._paid_for:
            return None, Reply(text, Usage(cached=1), placeholder=True)
        usage = self._pricing.estimate(request, batched=request.batched)
        return None, Reply(text, usage, placeholder=True)
