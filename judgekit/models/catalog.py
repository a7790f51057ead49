"""What litellm's model table says about a model, read without the seconds its import takes."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from judgekit.models.settings import Price


class Listing(NamedTuple):
    price: Price | None = None
    sees: bool | None = None
    reasons: bool = False
    max_output_tokens: int | None = None


@cache
def listing(model: str) -> Listing:
    """The table's entry for a model; every fact is unknown for one that it lacks."""
    provider, _, name = model.partition("/")
    table = _table()
    if model in table:
        return table[model][1]
    listed_under, entry = table.get(name, ("", Listing()))
    return entry if listed_under.startswith(provider) else Listing()


@cache
def _table() -> dict[str, tuple[str, Listing]]:
    spec = find_spec("litellm")
    try:
        folder = Path(spec.origin if spec and spec.origin else "").parent
        entries = json.loads((folder / "model_prices_and_context_window_backup.json").read_bytes())
    except (OSError, ValueError):
        return {}
    table = {}
    for name, entry in entries.items():
        rates = entry.get("input_cost_per_token"), entry.get("output_cost_per_token", 0)
        priced = all(isinstance(rate, int | float) for rate in rates)
        limit = entry.get("max_output_tokens")
        provider = str(entry.get("litellm_provider", ""))
        table[name] = (
            provider,
            Listing(
                price=Price(rates[0] * 1e6, rates[1] * 1e6) if priced else None,
                sees=bool(entry.get("supports_vision")),
                reasons=bool(entry.get("supports_reasoning")),
                max_output_tokens=limit if isinstance(limit, int) else None,
            ),
        )
    return table
