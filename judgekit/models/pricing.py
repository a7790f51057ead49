"""What one model's calls should cost, may cost and did cost."""

import os
from functools import cached_property
from urllib.parse import urlsplit

from judgekit.core.options import CallOptions
from judgekit.core.types import Json, Usage
from judgekit.models.charges import Charge
from judgekit.models.listing import Price, listing
from judgekit.models.replies import Reply
from judgekit.models.requests import Attempt, Request, estimate_tokens
from judgekit.models.scheduler import CostRange
from judgekit.models.spec import ModelSpec

TYPICAL_OUTPUT_TOKENS = 150
_TYPICAL_REASONING_TOKENS = 1000
_BYTES_PER_TOKEN = 4
_BATCH_SHARE = 0.5
# By OpenAI's regional host, the table's name for how much more a model costs there.
_SURCHARGES = {
    "eu.api.openai.com": "regional_processing_uplift_multiplier_eu",
    "us.api.openai.com": "regional_processing_uplift_multiplier_us",
    "gov.api.openai.com": "fedramp_uplift_multiplier",
}
_UNPRICED = CostRange()


class Pricing:
    def __init__(self, spec: ModelSpec, options: CallOptions) -> None:
        self._spec = spec
        self._capped = options.max_cost is not None
        given = options.prices
        names = (*spec.aliases, "*")
        self._given = next((Price.per_million(*given[n]) for n in names if n in given), None)

    @cached_property
    def price(self) -> Price | None:
        if self._given:
            return self._given
        listed = listing(self._spec.model)
        url = self._spec.api_base or os.getenv("OPENAI_BASE_URL") or os.getenv("OPENAI_API_BASE")
        if listed.price and listed.provider == "openai" and url:
            host = urlsplit(url.strip()).hostname
            if host in _SURCHARGES:
                return listed.price.with_surcharge(_SURCHARGES[host])
        return listed.price

    @cached_property
    def _typical_output(self) -> int:
        tokens = TYPICAL_OUTPUT_TOKENS
        if self._spec.will_reason:  # Reasoning is billed, and is most of such a model's reply.
            tokens += _TYPICAL_REASONING_TOKENS
        return min(tokens, self._spec.max_tokens or tokens)

    def estimate(self, request: Request, *, batched: bool = False) -> Usage:
        read = estimate_tokens(request.messages, self._spec.image_side)
        written = self._typical_output
        cost = self.price.of(read, written) * _price_factor(batched) if self.price else None
        return Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost)

    def range(self, attempt: Attempt, max_tokens: int, *, batched: bool = False) -> CostRange:
        if self.price is None:
            return _UNPRICED
        likely = self.estimate(attempt.request, batched=batched)
        if not self._capped:  # Only a limit that the user set is held against the worst case.
            return CostRange(likely.cost or 0, likely.cost or 0)
        # Digits and code take more tokens than prose, and asking again repeats earlier replies.
        read = 2 * likely.input_tokens + sum(len(reply) // 2 for reply, _ in attempt.corrections)
        return CostRange(likely.cost or 0, self.price.of(read, max_tokens) * _price_factor(batched))

    def usage(self, response: Json, *, batched: bool = False) -> Usage:
        return self._priced(Charge.of(response, batched=batched))

    def _priced(self, charge: Charge) -> Usage:
        counts = charge.counts
        cost = None
        discount = 0.0
        if counts is None:
            return Usage(calls=1, cost=None)
        if self.price:
            cost = self.price.of(*counts, charge.tier) * _price_factor(charge.batched)
            if charge.batched or counts.cached or counts.stored:
                discount = self.price.of(counts.read, counts.written, tier=charge.tier) - cost
        if charge.billed:
            cost = charge.billed
        elif charge.listed and not self._given and not (charge.hidden_tokens and cost):
            cost = charge.listed  # litellm knows more of each provider's rates.
        return Usage(1, 0, counts.read, counts.written, cost, 0.0, counts.cached, discount)

    def of_cached(self, reply: Reply, request: Request) -> Usage:
        """A cached reply's usage. What it saved is what it would cost at this run's price."""
        saved: float | None
        if reply.charges:
            saved = Usage.total(map(self._priced, reply.charges)).cost
        elif self._given or reply.usage.cost is None:
            # The first release kept a reply's dollars, but not its tokens.
            saved = self.by_length(request, "" if request.route == "embeddings" else reply.text)
        else:
            saved = reply.usage.saved
        if saved is None:
            return Usage(cached=1, cost=None)
        return Usage(cached=1, saved=saved)

    def by_length(self, request: Request, reply: str) -> float | None:
        """The cost of a reply whose tokens nobody counted, estimated from the texts."""
        if self.price is None:
            return None
        read = estimate_tokens(request.messages, self._spec.image_side)
        written = len(reply.encode(errors="replace")) // _BYTES_PER_TOKEN
        if self._spec.will_reason:
            written += _TYPICAL_REASONING_TOKENS
        return self.price.of(read, written)


def _price_factor(batched: bool) -> float:
    return _BATCH_SHARE if batched else 1
