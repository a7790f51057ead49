"""Adding up verdicts as they arrive, in a few bytes a row."""

import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np

from judgekit.rubrics import Level
from judgekit.scoring.grading import Grading
from judgekit.scoring.summary import Positions, Slice, Summary
from judgekit.stats.intervals import Codes, Floats, mean_interval
from judgekit.stats.length_control import length_controlled_win_rate
from judgekit.types import Case, Figure, Usage, Verdict

_DISTINCT_MESSAGES = 50
_SEED = 0


class _Labels:
    """A column of labels, stored as numbers."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self._codes = array("q")

    def add(self, name: str | None) -> None:
        self._codes.append(-1 if name is None else self.names.setdefault(name, len(self.names)))

    def codes(self) -> Codes:
        """Each row without a label gets a number of its own."""
        codes = np.array(self._codes, dtype=np.intp)
        alone = codes < 0
        codes[alone] = len(self.names) + np.arange(np.count_nonzero(alone))
        return codes


class _Sparse:
    """Values that only some rows have, each with the number of its row."""

    def __init__(self) -> None:
        self.rows, self.values = array("q"), array("d")

    def add(self, row: int, value: float | None) -> None:
        self.rows.append(row)
        self.values.append(math.nan if value is None else value)

    def mean(self, bounds: tuple[float, float], groups: Codes) -> Figure:
        return mean_interval(self.values, bounds, groups[np.array(self.rows, dtype=np.intp)])


class Tally:
    def __init__(self, grading: Grading) -> None:
        self._grading, self._rubric = grading, grading.rubric
        self._bounds = (grading.rubric.scale.low, grading.rubric.scale.high)
        self._values, self._length_gaps = array("d"), array("d")
        self._groups = _Labels()
        self._slices: dict[str, _Labels] = defaultdict(_Labels)
        self._parts: dict[str, dict[str, _Sparse]] = defaultdict(lambda: defaultdict(_Sparse))
        self._shares: dict[str, _Sparse] = defaultdict(_Sparse)
        self._grades: Counter[str | float] = Counter()
        self._errors: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()
        self._usage = Usage()

    def add(
        self,
        case: Case,
        verdict: Verdict,
        group: str | None,
        slices: Mapping[str, str] | None = None,
    ) -> None:
        row = len(self._values)
        self._values.append(math.nan if verdict.value is None else verdict.value)
        self._groups.add(group)
        self._usage += verdict.usage
        for column, name in (slices or {}).items():
            self._slices[column].add(name)
        for name, part in verdict.criteria.items():
            self._parts["criteria"][name].add(row, part.value)
        for number, part in enumerate(verdict.turns, 1):
            self._parts["turns"][str(number)].add(row, part.value)
        for warning in verdict.warnings:
            _count(self._warnings, warning)
        if verdict.escalated is not None:
            self._shares["escalated"].add(row, verdict.escalated)
        if self._rubric.pairwise:
            self._add_pair(row, case, verdict)
        if verdict.value is None:
            _count(self._errors, verdict.error or "no verdict")
            return
        self._grades["flip" if verdict.flipped else verdict.label or round(verdict.value, 3)] += 1
        for jury in verdict.orders or (verdict,):
            if jury.spread is not None:
                self._shares["spread"].add(row, jury.spread)

    def _add_pair(self, row: int, case: Case, verdict: Verdict) -> None:
        sides = case.turns or (case,)
        self._length_gaps.append(sum(len(s.answer_a or "") - len(s.answer_b or "") for s in sides))
        if verdict.value is None or not verdict.orders:
            return
        given, swapped = verdict.orders
        self._shares["consistency"].add(row, given.label == swapped.label)
        for order, first in ((given, "a"), (swapped, "b")):
            if order.label in ("a", "b"):
                self._shares["first slot"].add(row, order.label == first)

    def summary(self) -> Summary:
        values, groups = np.array(self._values), self._groups.codes()
        runtime = self._grading.runtime
        half_range = (0, (self._bounds[1] - self._bounds[0]) / 2)
        spread, escalated = self._shares.get("spread"), self._shares.get("escalated")
        return Summary(
            rubric=self._rubric,
            judge=self._grading.name,
            judge_fingerprint=self._grading.judge_fingerprint,
            n=len(values),
            mean=mean_interval(values, self._bounds, groups),
            groups=len(self._groups.names),
            distribution=self._distribution(),
            errors=dict(self._errors.most_common()),
            row_warnings=dict(self._warnings.most_common()),
            usage=runtime.total_usage(self._usage),
            stopped=str(runtime.stopped) if runtime.stopped else None,
            by={name: self._by(labels, values, groups) for name, labels in self._slices.items()},
            parts={
                kind: {name: part.mean(self._bounds, groups) for name, part in parts.items()}
                for kind, parts in self._parts.items()
            },
            spread=spread.mean(half_range, groups) if spread else None,
            escalated=escalated.mean((0, 1), groups) if escalated else None,
            positions=self._positions(values, groups) if self._rubric.pairwise else None,
        )

    def _by(self, labels: _Labels, values: Floats, groups: Codes) -> dict[str, Slice]:
        codes = labels.codes()
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        slices = {}
        for name, rows in sorted(
            zip(labels.names, members, strict=True), key=lambda x: _natural(x[0])
        ):
            own_groups = np.unique(groups[rows], return_inverse=True)[1]
            slices[name] = Slice(len(rows), mean_interval(values[rows], self._bounds, own_groups))
        return slices

    def _positions(self, values: Floats, groups: Codes) -> Positions:
        def share(name: str, why: str) -> Figure:
            calls = self._shares.get(name)
            return calls.mean((0, 1), groups) if calls else Figure(None, why=why)

        rng = np.random.default_rng(_SEED)
        return Positions(
            consistency=share("consistency", "no pair was judged in both orders"),
            first_slot=share("first slot", "no pair had a winner and was judged in both orders"),
            length_controlled=length_controlled_win_rate(
                values, np.array(self._length_gaps), groups, rng
            ),
        )

    def _distribution(self) -> dict[str, int]:
        rubric, levels = self._rubric, self._rubric.scale.levels
        if rubric.criteria and rubric.scale.categorical and not rubric.pairwise:
            means = sorted(grade for grade in self._grades if not isinstance(grade, str))
            levels = tuple(map(Level, means))
        if len(levels) > 21:
            levels = (*levels[: -1 : len(levels) // 10], levels[-1])
        counts = dict.fromkeys([*map(_level_name, levels), *["flip"] * rubric.pairwise], 0)
        for grade, count in self._grades.items():
            name = grade if isinstance(grade, str) else _level_name(_nearest(grade, levels))
            counts[name] = counts.get(name, 0) + count
        return counts


def _nearest(value: float, levels: tuple[Level, ...]) -> Level:
    """Means of votes, of criteria or of token probabilities fall between levels."""
    return min(levels, key=lambda level: abs(level.value - value))


def _level_name(level: Level) -> str:
    return level.label or f"{level.value:g}"


def _count(messages: Counter[str], message: str) -> None:
    crowded = message not in messages and len(messages) >= _DISTINCT_MESSAGES
    messages["other causes" if crowded else message] += 1


def _natural(name: str) -> tuple[float, str]:
    """Numbers in their own order, and then words in theirs."""
    try:
        number = float(name)
    except ValueError:
        number = math.inf
    return number if math.isfinite(number) else math.inf, name
