"""From what judges said of a row to the grade that people would give, with no call."""

import math
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from judgekit.stats.intervals import Floats

CONSTANT = "(constant)"
_TIE_MARGIN = 0.01
Features = Mapping[str, "Floats"]
"""By name, a number for each row. A name that is absent is 0 in every row."""


class Opinion(NamedTuple):
    """What one judge said of one row."""

    value: float
    middle: float | None
    """Of the judge's scale. None if its values only stand for names."""
    confidence: float | None = None
    signals: Mapping[str, float] = {}

    def mirrored(self) -> "Opinion":
        """The same opinion of a pair whose answers have changed places."""
        turned = {name: -amount for name, amount in self.signals.items()}
        return self._replace(value=2 * (self.middle or 0) - self.value, signals=turned)


def features_of(opinions: Mapping[str, Opinion], slices: Mapping[str, str]) -> dict[str, float]:
    """The numbers that a fit weighs for one row, by name.

    >>> features_of({"j": Opinion(1, 0.5)}, {"topic": "Tax"})
    {'topic is tax': 1.0, 'j': 1, 'j where topic is tax': 0.5}
    """
    places = [f"{c} is {unicodedata.normalize('NFKC', v).casefold()}" for c, v in slices.items()]
    found = dict.fromkeys(places, 1.0)
    for name, (value, middle, confidence, signals) in opinions.items():
        if middle is None:
            found[f"{name} says class {value:g}"] = 1.0
            continue
        found[name] = value
        found |= {f"{name} where {place}": value - middle for place in places}
        found |= {f"{name}: {signal}": amount for signal, amount in signals.items()}
        if confidence is not None and value != middle:
            chance = min(max(confidence, 0.01), 0.99)
            log_odds = math.log(chance / (1 - chance))
            found[f"{name}: confidence"] = log_odds if value > middle else -log_odds
    return found


@dataclass(frozen=True)
class Steps:
    """A monotone map of one judge's scale. With one cut, it is a threshold."""

    of: str
    cuts: tuple[float, ...]
    values: tuple[float, ...]
    """The grade below the first cut, and then from each cut on."""

    def __post_init__(self) -> None:
        if len(self.values) != len(self.cuts) + 1 or list(self.cuts) != sorted(self.cuts):
            raise ValueError("the cuts must rise, and there must be one more value than cuts")

    def predict(self, features: Features, size: int) -> tuple["Floats", None]:
        import numpy as np

        places = np.searchsorted(self.cuts, features[self.of], side="right")
        return np.array(self.values, float)[places], None


@dataclass(frozen=True)
class Linear:
    """A weighted sum of features: one for a grade, or one for each class, as in a logistic fit."""

    weights: tuple[dict[str, float], ...]
    values: tuple[float, ...]
    """The classes, or the grades that may be given, lowest first."""
    head_starts: tuple[float, ...] = ()
    """For classes: added to each sum when the class is chosen, but not for the confidence."""
    of_pairs: bool = False
    """If so, a row on which the two sides are level is a tie."""

    def __post_init__(self) -> None:
        sums = len(self.values) if self.head_starts else 1
        if not self.values or len(self.weights) != sums or len(self.head_starts) not in (0, sums):
            raise ValueError("each class needs its weights and its head start")

    def predict(self, features: Features, size: int) -> tuple["Floats", "Floats | None"]:
        """Each row's grade, and for classes the chance that a rater gives the same."""
        import numpy as np

        sums = np.zeros((len(self.weights), size))
        for line, weights in zip(sums, self.weights, strict=True):
            for name, weight in weights.items():
                line += weight * (1 if name == CONSTANT else features.get(name, 0))
        if not self.head_starts:
            return nearest(sums[0], self.values), None
        chosen = (sums + np.array(self.head_starts)[:, None]).argmax(axis=0)
        if self.of_pairs:
            chosen[abs(sums[0] - sums[-1]) < _TIE_MARGIN] = len(self.values) // 2
        odds = np.exp(sums - sums.max(axis=0))
        return np.array(self.values, float)[chosen], odds[chosen, range(size)] / odds.sum(axis=0)


Recalibration = Steps | Linear


def nearest(values: "Floats", levels: Sequence[float]) -> "Floats":
    """Each value at its nearest level. Half-way goes outwards, so 0.75 of a win is a win."""
    import numpy as np

    known = np.array(levels, float)
    nudged = values + np.where(values >= (known[0] + known[-1]) / 2, 1e-9, -1e-9)
    found = known[np.searchsorted((known[1:] + known[:-1]) / 2, np.nan_to_num(nudged))]
    return np.where(np.isnan(values), np.nan, found)
