"""How a run makes its calls. Nothing here can change a reply, so nothing here is in a cache key."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from numbers import Integral, Real
from typing import NamedTuple

from judgekit.errors import UsageError, excerpt


class Price(NamedTuple):
    """Dollars per million tokens."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1e6


@dataclass(frozen=True, kw_only=True)
class Settings:
    concurrency: int = 16
    cache: bool | str | os.PathLike[str] = True
    """True for the user's cache, False for none, or the folder of another."""
    max_cost: float | None = None
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Prices by model name, where litellm's table lacks them. The name `*` covers every model."""
    timeout: float = 120
    patience: float = 70
    """Seconds of rate limiting with no success before giving up: just over a minute's window."""
    transport: str = "auto"
    executor: str = "local"
    ray_address: str | None = None
    progress: bool = True
    dry_run: bool = False
    """Make no call: a model answers with a placeholder that carries the estimated usage."""

    def __post_init__(self) -> None:
        require_count("concurrency", self.concurrency)
        require_amount("timeout", self.timeout, positive=True)
        require_amount("patience", self.patience)
        if self.max_cost is not None:
            require_amount("max_cost", self.max_cost)
        _require_choice("transport", self.transport, "auto", "litellm")
        _require_choice("executor", self.executor, "local", "ray")
        if self.executor == "ray" and not find_spec("ray"):
            raise UsageError("The Ray executor needs Ray: pip install ray")
        if self.ray_address and self.executor != "ray":
            raise UsageError("A Ray address was given for the local executor. Add --executor ray.")
        if not isinstance(self.cache, bool | str | os.PathLike | None):
            raise UsageError(f"cache must be True, False or a folder, not {excerpt(self.cache)}.")
        if not isinstance(self.prices, Mapping) or not all(
            isinstance(pair, tuple | list) and len(pair) == 2 for pair in self.prices.values()
        ):
            raise UsageError(
                "prices must map a model's name to its dollars per million input and output "
                f'tokens, as in {{"openai/house": (0.5, 1.5)}}, not {excerpt(self.prices)}.'
            )
        for name, pair in self.prices.items():
            for amount in pair:
                require_amount(f"The price of {name}", amount)


def require_count(name: str, value: object) -> None:
    if not isinstance(value, Integral) or int(value) < 1:
        raise UsageError(f"{name} must be a whole number, 1 or more, not {excerpt(value)}.")


def require_amount(name: str, value: object, *, positive: bool = False) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf or (positive and not value):
        least = "above 0" if positive else "of 0 or more"
        raise UsageError(f"{name} must be a number {least}, not {excerpt(value)}.")


def _require_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        raise UsageError(f"{name} must be {' or '.join(choices)}, not {excerpt(value)}.")
