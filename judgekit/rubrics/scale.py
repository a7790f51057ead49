"""The grades that a rubric allows."""

import math
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

MAX_LEVELS = 1001
NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)?|\.\d+)")
INVISIBLE = re.compile("[\u00ad\u034f\u061c\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\ufeff]")
PASS_WORDS = frozenset({"yes", "true", "pass", "passed", "correct"})
FAIL_WORDS = frozenset({"no", "false", "fail", "failed", "incorrect", "not correct", "wrong"})


class Level(NamedTuple):
    value: float
    label: str | None = None


@dataclass(frozen=True)
class Scale:
    """A finite set of levels, which a judge names by number (`score`) or by word (`label`)."""

    field: Literal["score", "label"]
    levels: tuple[Level, ...]
    ordered: bool = True
    """False for categories. Their values are only their places in the list."""

    @property
    def categories(self) -> tuple[str, ...]:
        """Empty unless the levels have no order."""
        return () if self.ordered else tuple(self.choices)

    @cached_property
    def meaning(self) -> object:
        """Equal for two scales on which the same value is the same grade."""
        return self.categories or self.values

    @cached_property
    def values(self) -> tuple[float, ...]:
        """The distinct values, lowest first."""
        return tuple(sorted({level.value for level in self.levels}))

    @property
    def low(self) -> float:
        return self.values[0]

    @property
    def high(self) -> float:
        return self.values[-1]

    @property
    def categorical(self) -> bool:
        """Whether grades are classes to vote on, not amounts to average."""
        return self.field == "label" or len(self.levels) == 2

    @property
    def choices(self) -> list[Any]:
        """What a judge may write, as JSON values."""
        return [level.label if self.field == "label" else level.value for level in self.levels]

    def find(self, grade: object) -> Level | None:
        """The level that `grade` names as a whole, or None. Nothing is rounded or clamped."""
        if isinstance(grade, bool):
            grade = str(grade)
        if isinstance(grade, str):
            word = fold_label(grade)
            if word in self._by_word:
                return self._by_word[word]
            if not NUMBER.fullmatch(word):
                return None
            grade = float(word.replace(",", "."))
        if self.field == "score" and isinstance(grade, int | float):
            return self._by_value.get(round(grade, 9))
        return None

    @cached_property
    def _by_value(self) -> dict[float, Level]:
        return {level.value: level for level in self.levels}

    @cached_property
    def _by_word(self) -> dict[str, Level]:
        words = {fold_label(level.label): level for level in self.levels if level.label}
        if len(self.levels) != 2 or not self.ordered:
            return words
        fail, passed = sorted(self.levels, key=lambda level: level.value)
        # "Yes" only means the top level where the levels are themselves a pass and a fail.
        if not words or fold_label(passed.label or "") in PASS_WORDS:
            for word in PASS_WORDS:
                words.setdefault(word, passed)
            for word in FAIL_WORDS:
                words.setdefault(word, fail)
        return words

    def __str__(self) -> str:
        if self.field == "label":
            return ", ".join(self.choices)
        if self == ANY_NUMBER:
            return "any number"
        if len(self.values) == 2:
            return f"{self.low:g} or {self.high:g}"
        step = self.values[1] - self.low
        return f"{self.low:g} to {self.high:g}" + ("" if step == 1 else f" in steps of {step:g}")


ANY_NUMBER = Scale("score", (Level(-sys.float_info.max), Level(0), Level(sys.float_info.max)))
"""For a reward model, whose scores have an order and no bounds."""


def fold_label(word: str) -> str:
    return " ".join(INVISIBLE.sub("", word).replace("_", " ").casefold().split())


def parse_scale(header: object) -> Scale:
    """Build a scale from a rubric's `scale` table; raise ValueError if it is not a valid one."""
    if isinstance(header, Mapping) and header.get("kind") == "labels":
        return _label_scale(header)
    if isinstance(header, Mapping) and header.get("kind") == "numbers":
        return _number_scale(header)
    if isinstance(header, Mapping) and header.get("kind") == "categories":
        return _category_scale(header)
    raise ValueError(
        'scale must be { kind = "numbers", min = 0, max = 5 }, '
        '{ kind = "labels", values = { bad = 0, good = 1 } } '
        'or { kind = "categories", values = ["billing", "delivery"] }'
    )


def _category_scale(header: Mapping[str, Any]) -> Scale:
    _allow_only(header, "kind", "values")
    names = header.get("values")
    if not isinstance(names, list) or not all(isinstance(n, str) and n.strip() for n in names):
        raise ValueError('scale.values must list the categories, as in ["billing", "delivery"]')
    if len(set(map(fold_label, names))) < max(len(names), 2):
        raise ValueError("scale.values needs at least two categories, each with a distinct name")
    return Scale("label", tuple(Level(*each) for each in enumerate(names)), ordered=False)


def _label_scale(header: Mapping[str, Any]) -> Scale:
    _allow_only(header, "kind", "values")
    values = header.get("values")
    if not isinstance(values, Mapping) or not all(map(_is_number, values.values())):
        raise ValueError("scale.values must give each label a number, as in { bad = 0, good = 1 }")
    if len(set(values.values())) < 2 or len(set(map(fold_label, values))) < len(values):
        raise ValueError("scale.values needs distinct labels and at least two different numbers")
    return Scale("label", tuple(Level(value, label) for label, value in values.items()))


def _number_scale(header: Mapping[str, Any]) -> Scale:
    _allow_only(header, "kind", "min", "max", "step", "names")
    low, high = header.get("min", ""), header.get("max", "")
    step = header.get("step", 1)
    if not all(map(_is_number, (low, high, step))) or low >= high or step <= 0:
        raise ValueError("scale needs numbers min and max, with min below max and a positive step")
    steps = (high - low) / step
    if steps >= MAX_LEVELS or not math.isclose(steps, round(steps)):
        raise ValueError(f"scale.step must divide min to max into at most {MAX_LEVELS} levels")
    values = [round(low + index * step, 9) for index in range(round(steps) + 1)]
    if "names" not in header:
        return Scale("score", tuple(map(Level, values)))
    names = header["names"]
    are_words = isinstance(names, list) and all(isinstance(name, str) for name in names)
    if not are_words or len(names) != len(values):
        raise ValueError(f"scale.names must list {len(values)} words, lowest level first")
    return Scale("score", tuple(map(Level, values, names)))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _allow_only(header: Mapping[str, Any], *keys: str) -> None:
    if unknown := [key for key in header if key not in keys]:
        raise ValueError(f"scale has no key {unknown[0]!r}; this kind takes {', '.join(keys)}")
