"""The fitted heads, which `python -m calibration.fit` writes."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

HEADS_FILE = Path(__file__).with_name("heads.json")


@dataclass(frozen=True)
class Head:
    """A linear function of named features. Those that it has no weight for play no part."""

    weights: Mapping[str, float]
    bias: float = 0
    cuts: Sequence[float] = (0,)
    """The scores at which each level after the first begins."""

    def score(self, features: Mapping[str, float]) -> float:
        return self.bias + sum(w * features.get(name, 0) for name, w in self.weights.items())

    def level(self, features: Mapping[str, float]) -> int:
        score = self.score(features)
        return sum(score > cut for cut in self.cuts)

    def chance(self, features: Mapping[str, float]) -> float:
        """The score is the log-odds that a person would say yes."""
        return (1 + math.tanh(self.score(features) / 2)) / 2


Heads = Mapping[str, Head]


@cache
def shipped_heads(judge: str) -> Heads:
    """The heads of `local`, `multilingual` or `lexical`, by what each decides."""
    stored = json.loads(HEADS_FILE.read_text(encoding="utf-8"))[judge]
    return {name: Head(**head) for name, head in stored.items()}


def confidence(chance: float, said_yes: bool) -> float:
    """The chance that a person would agree."""
    return round(chance if said_yes else 1 - chance, 3)
