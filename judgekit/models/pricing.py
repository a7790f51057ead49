"""What one model's calls should cost, may cost and did cost."""

import math
from functools import cached_property

from judgekit.models.listing import Price, listing
from judgekit.models.replies import read_counts
from judgekit.models.requests import Attempt, Request, estimate_tokens
from judgekit.models.scheduler import CostRange
from judgekit.models.spec import ModelSpec
from judgekit.options import CallOptions
from judgekit.types import Json, Usage

TYPICAL_OUTPUT_TOKENS = 150
_BATCH_SHARE = 0.5
_NO_CAP = CostRange()


class Pricing:
    def __init__(self, spec: ModelSpec, options: CallOptions) -> None:
        self._spec, self._capped = spec, options.max_cost is not None
        given, names = options.prices, (*spec.aliases, "*")
        self._given = next((Price.per_million(*given[n]) for n in names if n in given), None)

    @cached_property
    def price(self) -> Price | None:
        return self._given or listing(self._spec.model).price

    def estimate(self, request: Request, *, batched: bool = False) -> Usage:
        read = estimate_tokens(request.messages, self._spec.image_side)
        written = min(TYPICAL_OUTPUT_TOKENS, self._spec.max_tokens or TYPICAL_OUTPUT_TOKENS)
        cost = self.price.of(read, written) * _share(batched) if self.price else None
        return Usage(calls=1, input_tokens=read, output_tokens=written, cost=cost)

    def range(self, attempt: Attempt, max_tokens: int, *, batched: bool = False) -> CostRange:
        if not self._capped or self.price is None:
            return _NO_CAP
        likely = self.estimate(attempt.request, batched=batched)
        # Digits and code take more tokens than prose, and asking again repeats earlier replies.
        read = 2 * likely.input_tokens + sum(len(reply) // 2 for reply, _ in attempt.corrections)
        return CostRange(likely.cost or 0, self.price.of(read, max_tokens) * _share(batched))

    def usage(self, response: Json, *, batched: bool = False) -> Usage:
        if (counts := read_counts(response)) is None:
            return Usage(calls=1, cost=None)
        usage, cost, discount = response["usage"], None, 0.0
        if self.price:
            tier = None if batched else response.get("service_tier")
            cost = self.price.of(*counts, tier) * _share(batched)
            if batched or counts.cached or counts.stored:
                discount = self.price.of(counts.read, counts.written, tier=tier) - cost
        if isinstance(billed := usage.get("cost"), int | float) and 0 < billed < math.inf:
            cost = billed
        elif response.get("_cost") and not self._given:
            # litellm knows more of each provider's rates, but misses what only the total counts.
            missed = counts.written > (usage.get("completion_tokens") or 0)
            cost = cost if missed and cost else response["_cost"]
        return Usage(1, 0, counts.read, counts.written, cost, 0.0, counts.cached, discount)


def _share(batched: bool) -> float:
    return _BATCH_SHARE if batched else 1
