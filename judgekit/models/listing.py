"""What litellm's bundled table says about a model, and the models that messages recommend."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from judgekit.core.types import Json

RECOMMENDED = ("anthropic/claude-sonnet-5-5", "openai/gpt-5.6-terra")

# The table is silent on pictures both for these and for many models that do take them.
_TEXT_ONLY = re.compile(r"(^|[/:])(gpt-3\.5|gpt-4(-0613|-32k)?$|o[13]-mini)")
_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token_above_(\d+)k_tokens")


class Price:
    """Dollars per token, under the names that the table gives them."""

    def __init__(self, rates: Mapping[str, float]) -> None:
        self._rates = rates
        self._rates_at = cache(self._find_rates)
        self._steps = sorted(
            int(m[1]) for name in rates if (m := _LONG_PROMPT_RATE.fullmatch(name))
        )

    @classmethod
    def per_million(cls, read: float, written: float) -> "Price":
        return cls({"input_cost_per_token": read / 1e6, "output_cost_per_token": written / 1e6})

    def with_surcharge(self, name: str) -> "Price":
        """Every rate times the factor that the table gives under this name, if it gives one."""
        factor = self._rates.get(name, 1)
        return Price({kind: rate * factor for kind, rate in self._rates.items() if "cost" in kind})

    def of(
        self, read: int, written: int, cached: int = 0, stored: int = 0, tier: object = None
    ) -> float:
        """Of the prompt, the provider had kept `cached` tokens, and now keeps `stored` more.

        >>> Price.per_million(1, 10).of(1_000_000, 100_000)
        2.0
        """
        steps = bisect_left(self._steps, read / 1000)
        fresh, reading, storing, writing = self._rates_at(steps, str(tier))
        return (
            (read - cached - stored) * fresh
            + cached * reading
            + stored * storing
            + written * writing
        )

    def _find_rates(self, steps: int, tier: str) -> tuple[float, float, float, float]:
        """For a prompt that has passed so many of the steps in length."""
        above = ["", *(f"_above_{step}k_tokens" for step in self._steps[:steps])]
        endings = [ending for step in reversed(above) for ending in (f"{step}_{tier}", step)]

        def rate(name: str, otherwise: float = 0) -> float:
            return next(
                (self._rates[n] for e in endings if (n := name + e) in self._rates), otherwise
            )

        fresh = rate("input_cost_per_token")
        return (
            fresh,
            rate("cache_read_input_token_cost", fresh),
            rate("cache_creation_input_token_cost", fresh),
            rate("output_cost_per_token"),
        )


class Listing(NamedTuple):
    price: Price | None = None
    sees: bool | None = None
    reasons: bool = False
    max_output_tokens: int | None = None
    retires: str | None = None
    """An ISO date."""
    successor: str | None = None
    provider: str | None = None
    mode: str | None = None
    default_effort: str | None = None
    """How hard it reasons if it is not told. Only "none" says that it does not."""
    charges_to_cache: bool = False
    """Whether a prompt that the provider keeps costs more than one that it does not."""
    least_cached_tokens: int = 1024
    takes_system_message: bool = True


@cache
def listing(model: str) -> Listing:
    """The table's entry for a model; every fact is unknown for one that it lacks."""
    model = model.replace("/responses/", "/")  # That names a route to the same model.
    provider, _, name = model.partition("/")
    table = _table()
    entry = table.get(model) or table.get(name, {})
    if model not in table and not str(entry.get("litellm_provider", "")).startswith(provider):
        return Listing()
    rates = {key: rate for key, rate in entry.items() if isinstance(rate, int | float)}
    limit = entry.get("max_output_tokens")
    return Listing(
        price=Price(rates) if "input_cost_per_token" in rates else None,
        sees=entry.get("supports_vision", False if _TEXT_ONLY.search(model) else None),
        reasons=bool(entry.get("supports_reasoning")),
        max_output_tokens=limit if isinstance(limit, int) else None,
        retires=entry.get("deprecation_date"),
        successor=entry.get("successor_model"),
        provider=entry.get("litellm_provider"),
        mode=entry.get("mode"),
        default_effort=_default_effort(model, entry),
        charges_to_cache=rates.get("cache_creation_input_token_cost", 0)
        > rates.get("input_cost_per_token", 0),
        least_cached_tokens=entry.get("prompt_cache_min_tokens") or 1024,
        takes_system_message=bool(entry.get("supports_system_messages"))
        or not re.match(r"(openai/)?o\d", model),
    )


@cache
def providers() -> frozenset[str]:
    """The names that may stand before a slash to say who serves a model."""
    return frozenset(str(entry.get("litellm_provider")) for entry in _table().values())


def _default_effort(model: str, entry: Json) -> str | None:
    if "claude" in model and not entry.get("thinking_always_on"):
        return "none"
    effort: str | None = entry.get("default_reasoning_effort")
    return effort


def retirement(model: str) -> str | None:
    """What to tell the user about a model that is past its last day."""
    listed = listing(model)
    if not listed.retires or listed.retires > date.today().isoformat():
        return None
    successor = listed.successor
    if not successor or listing(successor).retires:
        successor = " or ".join(RECOMMENDED)
    return (
        f"{model} was retired on {listed.retires}, according to litellm's table. "
        f"Name a current model, such as {successor}."
    )


@cache
def _table() -> dict[str, Json]:
    """litellm's table of models, read as a file because importing litellm takes seconds."""
    spec = PathFinder.find_spec("litellm")
    try:
        folder = Path(spec.origin if spec and spec.origin else "").parent
        return dict(
            json.loads((folder / "model_prices_and_context_window_backup.json").read_bytes())
        )
    except (OSError, ValueError):
        return {}
