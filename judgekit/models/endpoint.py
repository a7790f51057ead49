"""Sending one request until it is answered: the only retry loop."""

import asyncio
import random
from collections.abc import Callable
from functools import cached_property
from urllib.parse import parse_qsl, urlsplit

from judgekit.errors import ProviderError, RunStopped
from judgekit.models.dialect import Dialect, Request
from judgekit.models.faults import Fault, Kind, known_secrets, redact
from judgekit.models.replies import CallFailed
from judgekit.models.runtime import Runtime
from judgekit.models.settings import Price
from judgekit.models.spec import ENDPOINT_KEY_VARIABLE, ModelSpec
from judgekit.models.structured import MODES
from judgekit.models.traffic import Outcome
from judgekit.models.transport import Route
from judgekit.types import Json, Usage

ATTEMPTS = 5
FIRST_BACKOFF = 0.25
_FAILURES_BEFORE_ANY_SUCCESS = 12


class Bill:
    """What one call has cost so far, and how many of its attempts are left."""

    def __init__(self, estimate: float) -> None:
        self.estimate = estimate
        self.usage = Usage()
        self.attempts = ATTEMPTS


class Endpoint:
    def __init__(self, spec: ModelSpec, runtime: Runtime, default_temperature: float) -> None:
        self._spec, self._runtime = spec, runtime
        self._name = spec.name
        self.dialect = Dialect(spec, default_temperature)
        self.has_worked = False
        """Whether any usable reply has come, in this run or through the cache."""
        self._failures = 0

    @cached_property
    def secrets(self) -> list[str]:
        query = parse_qsl(urlsplit(self._spec.api_base or "").query)
        in_url = [value for name, value in query if "version" not in name]
        return known_secrets(self._spec.api_key(), *in_url)

    @cached_property
    def price(self) -> Price | None:
        return self._runtime.price(self._spec)

    async def chat(self, request: Request, bill: Bill) -> Json:
        mode, sent = 0, {}

        def payload() -> Json:
            nonlocal mode, sent
            mode = max(mode, self.dialect.mode)
            sent = self.dialect.payload(request, mode)
            return sent

        def adapt(complaint: str) -> bool:
            nonlocal mode
            if self.dialect.learn(sent, mode, complaint):
                return True
            # Some servers do not say what they dislike. Until one has answered, try plainer forms.
            if request.schema is None or self.dialect.accepted or mode + 1 == len(MODES):
                return False
            mode += 1
            return True

        response = await self._send("chat/completions", payload, bill, adapt)
        self.dialect.mode = max(mode, self.dialect.mode)
        return response

    async def embed(self, texts: list[str], bill: Bill) -> Json:
        return await self._send("embeddings", lambda: {"input": texts}, bill, lambda _: False)

    async def retry(self, fault: Fault, bill: Bill) -> None:
        """Wait before another attempt, or raise if none is left."""
        tried = ATTEMPTS - bill.attempts
        # A timeout is slow to find out about, so it is tried fewer times.
        bill.attempts -= 2 if fault.kind is Kind.TIMEOUT else 1
        if bill.attempts <= 0:
            raise await self._give_up(fault, bill)
        backoff = FIRST_BACKOFF * 2**tried * random.uniform(0.5, 1)
        await asyncio.sleep(max(backoff, min(fault.wait or 0, self._runtime.settings.patience)))

    async def _send(
        self, route: Route, payload: Callable[[], Json], bill: Bill, adapt: Callable[[str], bool]
    ) -> Json:
        while True:
            try:
                return await self._attempt(route, payload, bill, adapt)
            except _Again:
                continue
            except Fault as fault:
                if fault.kind in (Kind.REJECTED, Kind.TOO_LONG):
                    raise await self._give_up(fault, bill) from fault
                await self.retry(fault, bill)

    async def _attempt(
        self, route: Route, payload: Callable[[], Json], bill: Bill, adapt: Callable[[str], bool]
    ) -> Json:
        transport = self._runtime.transport(self._spec)
        timeout = self._runtime.settings.timeout
        reserved = await self._runtime.gate.admit(self._name, bill.estimate)
        outcome = Outcome()
        try:
            # Built only now, to profit from what other calls learnt while this one waited.
            body = payload()
            try:
                async with asyncio.timeout(timeout):
                    response = await transport.send(route, body)
            except TimeoutError:
                message = f"timed out: no reply in {timeout:g} s (see --timeout)"
                raise Fault(Kind.TIMEOUT, message) from None
            outcome = Outcome(usage := self._usage(response))
            bill.usage += usage
            self.dialect.accepted.update(body)
            return response
        except Fault as fault:
            fault.args = (" ".join(redact(str(fault), self.secrets).split())[:400],)
            fault.__cause__ = fault.__context__ = None  # The original may quote the key.
            try:
                if fault.kind is Kind.FATAL:
                    raise ProviderError(self._explain(fault))
                if fault.kind is Kind.REJECTED and adapt(str(fault)):
                    raise _Again
            except ProviderError as error:
                outcome = Outcome(stop=error)
                raise
            if fault.kind is Kind.RATE_LIMIT:
                outcome = Outcome(limited=True, wait=fault.wait)
                raise _Again from None
            raise
        finally:
            await self._runtime.gate.settle(self._name, reserved, outcome)

    async def _give_up(self, fault: Fault, bill: Bill) -> CallFailed | RunStopped:
        """The error for this row, or for the run if no row can do better."""
        if fault.kind is Kind.TOO_LONG:
            return CallFailed(f"too long for the model's context: {fault}", bill.usage)
        self._failures += not self.has_worked
        if fault.kind is Kind.UNREACHABLE:
            stop = ProviderError(f"{self._name}: {fault}. Check the URL, and that it is running.")
        elif not self.has_worked and self._failures >= _FAILURES_BEFORE_ANY_SUCCESS:
            stop = ProviderError(f"{self._name} has failed every call so far. The last: {fault}")
        else:
            return CallFailed(str(fault), bill.usage)
        await self._runtime.gate.stop(stop)
        return stop

    def _usage(self, response: Json) -> Usage:
        counts = response.get("usage")
        counts = counts if isinstance(counts, dict) else {}
        read, written = counts.get("prompt_tokens"), counts.get("completion_tokens") or 0
        if not (isinstance(read, int) and isinstance(written, int)):
            return Usage(calls=1, cost=None)
        cost = self.price and self.price.of(read, written)
        # litellm's own sum knows about discounts, such as for a prompt that the provider cached.
        if response.get("_cost") and not self._runtime.given_price(self._spec):
            cost = response["_cost"]
        return Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost)

    def _explain(self, fault: Fault) -> str:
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
        return f"{self._name} turned the call down. {str(fault).rstrip('.')}. {advice}"


class _Again(Exception):
    """Send the request again without spending one of its attempts."""
