"""What number each label stands for, given a rubric's scale or only the labels themselves."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from judgekit.core.types import Interval
from judgekit.results.labels.parsing import (
    NO,
    NO_VERDICT,
    PASS_OR_FAIL,
    PREFERENCES,
    YES,
    Token,
    looks_failed,
)
from judgekit.rubrics import Scale
from judgekit.stats.agreement import Measurement

MAX_NAMED = 25
_PAIR_NAMES = {0.0: "b", 0.5: "tie", 1.0: "a"}
_WORD_PAIRS = (("0", "1"), ("no", "yes"), ("false", "true"), ("incorrect", "correct"))
Show = Callable[[Token], str]


class Coding(NamedTuple):
    """What the numbers that stand for labels mean."""

    level: Measurement
    names: Mapping[float, str]
    """The name of each class, lowest first. Empty if the labels are too finely graded."""
    bounds: Interval | None
    """None if the labels are mere names, which have no order and no mean."""
    pairwise: bool = False

    @property
    def binary(self) -> bool:
        return self.bounds == (0, 1) and set(self.names) <= {0, 1} and bool(self.names)

    @property
    def measure(self) -> str:
        """The figure that judges are ranked by."""
        return "kappa" if self.level == "nominal" else "weighted_kappa"

    def name(self, value: float) -> str:
        return self.names.get(value) or f"{value:.4g}"


class Vocabulary(NamedTuple):
    value: Callable[[Token], float | None]
    """None for a label that does not fit."""
    coding: Coding
    allowed: str
    """The labels that fit, in words."""


def is_pairwise(scale: Scale) -> bool:
    labels = {level.label for level in scale.levels}
    return scale.ordered and labels in ({"a", "b"}, {"a", "b", "tie"})


def from_scale(scale: Scale, human: Collection[Token]) -> Vocabulary:
    pairwise = is_pairwise(scale)

    def value(token: Token) -> float | None:
        if level := scale.find(token):
            return float(level.value)
        if not scale.ordered:
            named = None if isinstance(token, str) else scale.find(f"{token:g}")
            return named and float(named.value)
        if not isinstance(token, str):
            between = not scale.categorical and scale.low <= token <= scale.high
            return token if between or token in scale.values else None
        if pairwise:
            return PREFERENCES.get(token)
        if len(scale.values) != 2 or token not in PASS_OR_FAIL:
            return None
        # "Yes" says that the rubric's question holds. "Pass" would not say which level is meant.
        if token in YES | NO or scale.find("pass") or _top_is_good(scale):
            return float(scale.high if PASS_OR_FAIL[token] else scale.low)
        return None

    names = {}
    for number in scale.values:
        labels = [level.label for level in scale.levels if level.value == number and level.label]
        names[float(number)] = " / ".join(labels) or f"{number:g}"
    on_levels = all(value(token) in (None, *names) for token in human)
    measurement: Measurement = "ordinal" if on_levels else "interval"
    coding = Coding(
        "nominal" if scale.categorical else measurement,
        names if on_levels and len(names) <= MAX_NAMED else {},
        (float(scale.low), float(scale.high)) if scale.ordered else None,
        pairwise,
    )
    return Vocabulary(value, coding, str(scale))


def _top_is_good(scale: Scale) -> bool:
    top = (scale.find(word) for word in ("right", "good", "ok", "valid", "achieved", "acceptable"))
    return any(level and level.value == scale.high for level in top)


def only_pass_or_fail(labels: Collection[Token]) -> bool:
    return bool(labels) and {_amount(token) for token in labels if token != "none"} <= {0, 1}


def from_labels(
    human: Counter[Token], judges: Sequence[Counter[Token]], show: Show, *, nominal: bool
) -> Vocabulary:
    """The judges' labels set the kind of scale, as a rubric would. With none, the raters' do."""
    judges = [Counter({t: n for t, n in j.items() if t not in NO_VERDICT}) for j in judges]
    judges = [judge for judge in judges if judge]
    # Grades from A to F begin as preferences do.
    lettered = any(token in ("c", "d") for judge in judges for token in judge)
    if human and all(token in PREFERENCES for token in human) and not lettered:
        coding = Coding("nominal", _PAIR_NAMES, (0.0, 1.0), pairwise=True)
        return Vocabulary(_preference, coding, "a, b, tie")
    words = {token for token in human if _amount(token) is None} - {"none"}
    if not words and human:
        return _amounts(human, judges)
    if judges:
        worded = all(any(_amount(token) is None for token in judge) for judge in judges)
        worded &= not any(_is_mostly_numbers(judge) for judge in judges)
    else:
        worded = not _is_mostly_numbers(human)
    # Under --level nominal, a word that the judge never uses is simply one more class.
    if worded or (nominal and words):
        return _names(human, judges, show)
    return _amounts(human, judges)


def _preference(token: Token) -> float | None:
    if isinstance(token, str):
        return PREFERENCES.get(token)
    return token if 0 <= token <= 1 else None


def _amount(token: Token) -> float | None:
    return PASS_OR_FAIL.get(token) if isinstance(token, str) else token


def _amounts_in(tokens: Collection[Token]) -> set[float]:
    return {amount for amount in map(_amount, tokens) if amount is not None}


def _is_mostly_numbers(tokens: Counter[Token]) -> bool:
    return 2 * sum(n for token, n in tokens.items() if not isinstance(token, str)) > tokens.total()


def _amounts(human: Counter[Token], judges: Sequence[Counter[Token]]) -> Vocabulary:
    judged = set[Token]().union(*judges)
    used = _amounts_in(human) or _amounts_in(judged)
    if used <= {0, 1}:
        words = {token for token in (*human, *judged) if token in PASS_OR_FAIL}
        pair = next((pair for pair in _WORD_PAIRS if words <= {*pair}), ("fail", "pass"))
        names = dict(zip((0.0, 1.0), pair, strict=True))
        return Vocabulary(_amount, Coding("nominal", names, (0.0, 1.0)), "0 or 1, or yes or no")

    def number(token: Token) -> float | None:
        fits = not isinstance(token, str) or (min(used) >= 0 and max(used) <= 1)
        return _amount(token) if fits else None

    low, high = min(used), max(used)
    bounds = (0.0, 1.0) if low >= 0 and high <= 1 else (low, high)
    names = {v: f"{v:g}" for v in sorted(used)} if len(used) <= MAX_NAMED else {}
    whole = all(value.is_integer() for value in used)
    coding = Coding("ordinal" if whole else "interval", names, bounds)
    return Vocabulary(number, coding, f"numbers such as {low:g} to {high:g}")


def _names(human: Counter[Token], judges: Sequence[Counter[Token]], show: Show) -> Vocabulary:
    def same(token: Token) -> Token:
        """`Yes`, `PASS` and 1 are one class among the others."""
        amount = _amount(token)
        return token if amount is None else amount

    # A judge's rare word that no rater uses is a reply gone wrong. A common one is a class.
    tokens = list(human) + [
        token
        for judge in judges
        for token, n in judge.items()
        if n * 50 >= judge.total() and n > 1 and not looks_failed(token)
    ]
    spelt: dict[Token, str] = {}
    for token in tokens:
        spelt.setdefault(same(token), show(token))
    order = sorted(spelt, key=lambda token: spelt[token].casefold())
    codes = {token: float(code) for code, token in enumerate(order)}
    names = {codes[token]: spelt[token] for token in order}
    allowed = ", ".join(list(names.values())[:MAX_NAMED])
    return Vocabulary(lambda t: codes.get(same(t)), Coding("nominal", names, None), allowed)
