"""What a response says that it used. The cache keeps this, so that it can be priced again."""

import math
from operator import index
from typing import NamedTuple

from judgekit.core.types import Json


class TokenCounts(NamedTuple):
    read: int
    written: int
    cached: int
    """The part of `read` that the provider had kept from an earlier request."""
    stored: int
    """The part of `read` that it keeps from now on, which may cost more."""


def read_counts(response: Json) -> TokenCounts | None:
    """What a response says that it used; None if it does not say."""
    try:
        usage = response["usage"]
        read, written = index(usage["prompt_tokens"]), index(usage.get("completion_tokens") or 0)
        # Some servers count reasoning in the total alone.
        written = max(written, index(usage.get("total_tokens") or 0) - read)
        details = usage.get("prompt_tokens_details") or {}
        cached = index(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0)
        stored = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0
        kept = cached + index(stored)
    except (LookupError, TypeError, AttributeError):
        return None
    if not (read or written or kept):  # litellm fills in zeros for a server that says nothing.
        return None
    return TokenCounts(read + kept if kept > read else read, written, cached, stored)


class Charge(NamedTuple):
    """All that the cost of one response rests on, apart from the price."""

    counts: TokenCounts | None
    batched: bool = False
    tier: str | None = None
    billed: float | None = None
    """The dollars that the server says it charged."""
    listed: float | None = None
    """The dollars that litellm worked out from its table."""
    hidden_tokens: bool = False
    """Whether only the total counts the reasoning, which litellm then misses."""

    @classmethod
    def of(cls, response: Json, *, batched: bool = False) -> "Charge":
        if (counts := read_counts(response)) is None:
            return cls(None)
        usage = response["usage"]
        billed = usage.get("cost")
        if not (isinstance(billed, int | float) and 0 < billed < math.inf):
            billed = None
        tier = None if batched else response.get("service_tier")
        hidden_tokens = counts.written > (usage.get("completion_tokens") or 0)
        return cls(counts, batched, tier, billed, response.get("_cost"), hidden_tokens)

    def to_cache(self) -> Json:
        return {name: value for name, value in self._asdict().items() if value}

    @classmethod
    def from_cache(cls, entry: Json) -> "Charge":
        fields = dict(entry)
        counts = fields.pop("counts", None)
        return cls(TokenCounts(*counts) if counts else None, **fields)
