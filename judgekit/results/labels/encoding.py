"""From labels and grades as they were given to numbers on one scale."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from judgekit.core.errors import DataError, UsageError, excerpt, suggest
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Unscored
from judgekit.reports import counted
from judgekit.results.grades import GRADED, JUDGE_FAILED, Grades, count_unscored
from judgekit.results.labels.parsing import (
    NO_VERDICT,
    LabelReader,
    Token,
    error_marks,
    how_to_map,
    opening_word,
)
from judgekit.results.labels.vocabulary import (
    MAX_NAMED,
    Coding,
    from_labels,
    from_scale,
    is_pairwise,
    only_pass_or_fail,
)
from judgekit.results.rows import Metric
from judgekit.rubrics import Level, Scale
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.panel import Panel
from judgekit.stats.resampling import Mask

_PASS_OR_FAIL = Scale("score", (Level(0, "fail"), Level(1, "pass")))

Labels = dict[int, object]
"""One rater's labels as they were typed, by row."""


@dataclass(frozen=True)
class Judged:
    """One judge's grades as numbers, with NaN where it has none."""

    values: Floats
    rounded: Floats
    """On the raters' levels, where the judge gives grades between them."""
    same_scale: bool = True
    given: Grades = field(default_factory=lambda: Grades(Metric("value")))
    cost: float | None = None
    """Dollars per 1,000 rows, without a cache."""
    all_or_nothing: bool = False
    """Whether its values are shares of parts, and the raters passed only rows where all hold."""

    @property
    def claimed(self) -> Floats:
        """What it says of the thing that the raters labelled."""
        return self.rounded if self.all_or_nothing else self.values

    @cached_property
    def scored(self) -> Mask:
        return ~np.isnan(self.values)

    @cached_property
    def gradable(self) -> Mask:
        """The rows that have something to grade: an answer that the rubric applies to."""
        return np.isin(self.given.status(self.values), (GRADED, JUDGE_FAILED))

    @cached_property
    def unscored(self) -> Unscored:
        counts = count_unscored(self.given.status(self.values))
        return counts._replace(judge_failed=counts.judge_failed - self.given.skipped)

    @property
    def failed(self) -> int:
        return self.unscored.failed


def encode(
    size: int,
    raters: Mapping[str, Labels],
    judges: Mapping[str, Grades],
    options: CalibrationOptions,
    scale: Scale | None = None,
    *,
    allow_other_scale: bool = False,
) -> tuple[Coding, Panel, dict[str, Judged], list[str]]:
    """What the numbers mean, the raters' and the judges' numbers, and any warnings.

    Raises DataError, with the way to map them, if labels do not fit the judges' scale. With
    `allow_other_scale`, a judge in other units than the raters' needs no comment.
    """
    if unknown := options.costs.keys() - judges.keys():
        name = min(unknown)
        raise UsageError(
            f"A cost is given for {name!r}, which is not a judge here.{suggest(name, judges)} "
            f"The judges are {', '.join(judges) or 'none'}."
        )
    encoder = _Encoder(raters, judges, options, _common_scale(judges, scale), allow_other_scale)
    panel = encoder.panel(size)
    judged = {name: encoder.judge(name, grades, panel) for name, grades in judges.items()}
    coding = encoder.coding(panel, [judge for judge in judged.values() if judge.same_scale])
    return coding, panel, judged, encoder.warnings


def _common_scale(judges: Mapping[str, Grades], given: Scale | None) -> Scale | None:
    scales = {name: grades.scale for name, grades in judges.items() if grades.scale}
    if given:
        scales["the rubric"] = given
    if len({scale.meaning for scale in scales.values()}) > 1:
        found = "; ".join(f"{name}: {scale}" for name, scale in scales.items())
        raise DataError(f"The judges grade on different scales ({found}). Calibrate each alone.")
    return next(iter(scales.values()), None)


class _Encoder:
    def __init__(
        self,
        raters: Mapping[str, Labels],
        judges: Mapping[str, Grades],
        options: CalibrationOptions,
        scale: Scale | None,
        allow_other_scale: bool,
    ) -> None:
        self.warnings: list[str] = []
        self._allow_other_scale = allow_other_scale
        self._options, self._scale = options, scale
        self._reader = reader = LabelReader(options.mapping, {*raters, *judges})
        self._human = {name: reader.read(cells, name, "human") for name, cells in raters.items()}
        self._recorded = {
            name: reader.read(dict(enumerate(grades.cells)), name)
            for name, grades in judges.items()
            if not grades.scale
        }
        # Without a rubric, a judge may well be in other units than the raters.
        reader.reconcile(scale, free_units=self._recorded.keys() - self._human.keys())
        self._leave_out_quoted(judges)
        for name, grades in judges.items():
            if grades.learnt:
                self.warnings.append(
                    f"{name} learnt from {counted(len(grades.learnt), 'row')} here. For those, the "
                    "grades that it gave before it had seen them are used."
                )
        if not scale:
            self._leave_out_marks()
        human = self._label_counts()
        self._all_or_nothing = set[str]()
        if scale and only_pass_or_fail(human):
            self._match_pass_or_fail(judges, scale)
        if self._scale:
            self._vocabulary = from_scale(self._scale, human)
        else:
            recorded = [Counter(tokens.values()) for tokens in self._recorded.values()]
            nominal = options.level == "nominal"
            self._vocabulary = from_labels(human, recorded, reader.show, nominal=nominal)

    def panel(self, size: int) -> Panel:
        labels, unfitting, owners = [], Counter[Token](), []
        for name, tokens in self._human.items():
            rows, values, unread = self._numbers(tokens)
            labels.append((rows, values))
            unread.pop("none", None)  # How Python writes a blank.
            unfitting += unread
            if unread:
                owners.append(name)
        if unfitting:
            first = self._commonest(unfitting)
            # A number may mean something else in a recorded judge's column.
            scoped = self._recorded and not isinstance(unfitting.most_common(1)[0][0], str)
            raise DataError(
                f"{', '.join(owners[:5])}: some labels do not fit the judge's scale "
                f"({self._vocabulary.allowed}): {self._listed(unfitting)}. Say what each means, as "
                f"in {how_to_map(f'human:{first}' if scoped else first)}."
            )
        return Panel.of(size, labels)

    def judge(self, name: str, grades: Grades, panel: Panel) -> Judged:
        values, same_scale = np.full(panel.size, np.nan), True
        if grades.scale:
            values = grades.values(panel.size)
        else:
            rows, numbers, unread = self._numbers(self._recorded[name], judge=True)
            values[rows] = numbers
            same_scale = self._shares_scale(name, values, panel, unread)
        cost = self._options.costs.get(name)
        if cost is None and grades.usage and grades.usage.full_cost is not None:
            cost = 1000 * grades.usage.full_cost / grades.asked
        rounded = self._rounded(values, panel) if same_scale else values
        if name in self._all_or_nothing:
            rounded = np.floor(values + 1e-9)
        return Judged(values, rounded, same_scale, grades, cost, name in self._all_or_nothing)

    def coding(self, panel: Panel, judges: Iterable[Judged]) -> Coding:
        coding, level = self._vocabulary.coding, self._options.level
        used = np.unique(np.concatenate([panel.values, *(j.rounded[j.scored] for j in judges)]))
        if coding.bounds and not self._scale and len(used):
            low, high = min(coding.bounds[0], used[0]), max(coding.bounds[1], used[-1])
            bounds = float(low if low < high else min(0, high - 1)), float(high)
            values = sorted({*coding.names, *used.tolist()}) if len(used) <= MAX_NAMED else []
            coding = coding._replace(bounds=bounds, names={v: coding.name(v) for v in values})
            if level == "nominal" and len(values) != 2 and not coding.pairwise:
                coding = coding._replace(bounds=None)
        if level in ("ordinal", "interval") and not coding.bounds:
            raise DataError(
                f"The level {level} needs an order, and the labels are words "
                f"({self._vocabulary.allowed}). Give each a number, as in "
                f"{how_to_map(next(iter(coding.names.values()), 'good'))}."
            )
        return coding._replace(level=level or coding.level)

    def _numbers(
        self, tokens: Mapping[int, Token], *, judge: bool = False
    ) -> tuple[Codes, Floats, Counter[Token]]:
        """The rows, their values, and the labels that have no value."""
        counts, bounds = Counter(tokens.values()), self._vocabulary.coding.bounds
        worth = {token: self._vocabulary.value(token) for token in counts}
        if judge and bounds:  # A judge may give a probability, or a mean of votes.
            low, high = bounds
            worth |= {t: t for t in counts if not isinstance(t, str) and low <= t <= high}
        if judge and self._vocabulary.coding.binary:
            worth |= {t: self._vocabulary.value(word) for t in counts if (word := opening_word(t))}
        values = np.array([worth[token] for token in tokens.values()], np.float64)
        unread = Counter({token: n for token, n in counts.items() if worth[token] is None})
        return np.fromiter(tokens, np.intp, len(tokens)), values, unread

    def _shares_scale(self, name: str, values: Floats, panel: Panel, odd: Counter[Token]) -> bool:
        """Whether a recorded column is in the raters' units.

        Values that are off the scale become NaN, and join the unread cells that `odd` counts.
        """
        unread = Counter({token: n for token, n in odd.items() if token not in NO_VERDICT})
        infers_scale = bool(self._vocabulary.coding.bounds) and not self._scale
        marked = Counter[Token]()
        if infers_scale:
            marks = error_marks(values[~np.isnan(values)].tolist()) - self._reader.meant
            marked = _take_out(values, np.isin(values, list(marks - set(panel.values.tolist()))))
            odd.update(marked)
        given = values[~np.isnan(values)]

        is_foreign = self._has_other_words(name, given, panel)
        if unread.total() > len(given) or (is_foreign and len(panel.values)):
            self._refuse_grades(name, self._grade_counts(name) if is_foreign else unread + marked)
        if infers_scale and len(given) and len(panel.values):
            if _in_other_units(given, panel.values):
                if not self._allow_other_scale:
                    self._allow_ranks_only(name, given, panel.values)
                return False
            self._refuse_slips(given, panel.values)
            odd.update(self._take_out_codes(values, given, panel.values))
        if odd:
            self.warnings.append(
                f"{name} has {counted(odd.total(), 'row')} with no grade on the scale: "
                f"{self._listed(odd)}. They count as failures. If one is a grade, map it, as in "
                f"{how_to_map(self._commonest(odd))}."
            )
        return True

    def _has_other_words(self, name: str, given: Floats, panel: Panel) -> bool:
        """Whether the labels are mere names, and the judge uses none of the raters'."""
        if self._vocabulary.coding.bounds:
            return False
        # A judge that always says one thing has no vocabulary to be at odds with the raters'.
        return len(self._grade_counts(name)) > 1 and not np.isin(given, panel.values).any()

    def _refuse_grades(self, name: str, words: Counter[Token]) -> None:
        problem = f"The column {name!r} holds cells that are not grades of one kind"
        if self._human:
            allowed = self._vocabulary.allowed
            problem = f"The labels of the judge {name} do not fit the others ({allowed})"
        raise DataError(
            f"{problem}: {self._listed(words)}. Say what each means, as in "
            f"{how_to_map(self._commonest(words))}."
        )

    def _take_out_codes(self, values: Floats, given: Floats, human: Floats) -> Counter[Token]:
        """Blanks a few whole numbers beyond the raters' labels, which show where the scale ends."""
        outside = np.zeros(len(values), bool)
        if human.min() >= 0 and (given < 0).mean() < 0.5:
            outside |= values < 0
        if _is_binary(human):
            outside |= values > 1
        outside &= ~np.isin(values, [t for t in self._reader.meant if isinstance(t, float)])
        if len(np.unique(values[outside])) > 3 or (values[outside] % 1).any():
            return Counter()
        return _take_out(values, outside)

    def _leave_out_quoted(self, judges: Mapping[str, Grades]) -> None:
        """A judge that was shown a row's right grade as an example cannot be tested on it."""
        quoted = {row for grades in judges.values() for row in grades.in_prompt}
        if labelled := {row for tokens in self._human.values() for row in quoted & tokens.keys()}:
            self._leave_out(lambda row, _: row in labelled)
            self.warnings.append(
                f"The rubric quotes the answers of {counted(len(labelled), 'labelled row')}, or "
                "the judge learnt from them, so their labels are left out: agreement on them would "
                "flatter the judge."
            )

    def _leave_out_marks(self) -> None:
        """Raters' marks for a row that they could not label. A judge's are found with its scale."""
        counts = self._label_counts()
        marks = error_marks(t for t in counts if isinstance(t, float)) - self._reader.meant
        if any(-1 in tokens.values() for tokens in self._recorded.values()) or not self._recorded:
            marks -= {-1}  # Nothing shows that it is not a level, as in -1, 0, 1.
        if marks:
            found = Counter[Token]({token: n for token, n in counts.items() if token in marks})
            self._leave_out(lambda _, token: token in marks)
            self.warnings.append(
                f"Some labels are far from the rest, and count as blank: {self._listed(found)}. "
                f"If one is a grade, map it to itself, as in {how_to_map(f'{min(marks):g}')}."
            )

    def _leave_out(self, is_left_out: Callable[[int, Token], bool]) -> None:
        for name, tokens in self._human.items():
            self._human[name] = {row: t for row, t in tokens.items() if not is_left_out(row, t)}

    def _match_pass_or_fail(self, judges: Mapping[str, Grades], scale: Scale) -> None:
        """Raters passed or failed rows that a rubric grades by the share of parts that hold."""
        if not scale.ordered or (scale.low, scale.high) != (0, 1):
            return
        shares = [name for name, grades in judges.items() if grades.is_share]
        if shares and not is_pairwise(scale):
            self._all_or_nothing = set(shares)
            self.warnings.append(
                f"The labels are pass or fail, so {' and '.join(shares)} counts as passing a row "
                "only if every criterion, claim or item holds."
            )
        if len(scale.values) > MAX_NAMED:
            self._scale = _PASS_OR_FAIL

    def _refuse_slips(self, given: Floats, human: Floats) -> None:
        """A few labels outside a pass-or-fail scale are slips of the hand, not a third class."""
        outside = human[(human < 0) | (human > 1)]
        if _is_binary(given) and self._options.level is None and 0 < len(outside) < len(human) / 10:
            raise DataError(
                "Some labels do not fit the judge's scale (0 or 1): "
                f"{self._listed(Counter(outside.tolist()))}. Say what each means, as in "
                f"{how_to_map(f'human:{outside[0]:g}')}."
            )

    def _allow_ranks_only(self, name: str, given: Floats, human: Floats) -> None:
        found = (
            f"The labels run from {human.min():g} to {human.max():g}, but the grades of {name} "
            f"from {given.min():g} to {given.max():g}."
        )
        finer, owner = (human, "human") if human.max() > given.max() else (given, name)
        advice = f"To put them on one scale, use {how_to_map(f'{owner}:{finer.max():g}')}."
        if set(np.unique(given)) <= {0, 1} and self._options.level in (None, "nominal"):
            labels = self._listed(Counter(human[human > 1].tolist()))
            raise DataError(
                f"{found} These do not fit: {labels}. {advice} The level ordinal compares their "
                "ranks alone."
            )
        self.warnings.append(f"{found} Only correlations are given. {advice}")

    def _rounded(self, values: Floats, panel: Panel) -> Floats:
        """Each grade at its nearest level. Half-way goes outwards, so 0.75 of a win is a win."""
        coding, scored = self._vocabulary.coding, values[~np.isnan(values)]
        if self._scale or coding.pairwise:
            levels = np.array(self._scale.values if self._scale else list(coding.names), float)
        elif coding.bounds and len(scored) and set(scored[scored % 1 != 0]) - {0.5}:
            levels = np.unique([np.floor(scored), np.ceil(scored)])
            levels = np.union1d(levels, panel.values.round())
            if _is_binary(panel.values):
                levels = np.array([0.0, 1.0])
        else:
            return values
        if not (len(panel.values) and np.isin(panel.values, levels).all()):
            return values
        nudged = values + np.where(values >= (levels[0] + levels[-1]) / 2, 1e-9, -1e-9)
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, nudged)]
        return np.where(np.isnan(values), np.nan, nearest)

    def _label_counts(self) -> Counter[Token]:
        return Counter(token for tokens in self._human.values() for token in tokens.values())

    def _grade_counts(self, name: str) -> Counter[Token]:
        return Counter(token for token in self._recorded[name].values() if token not in NO_VERDICT)

    def _commonest(self, tokens: Counter[Token]) -> str:
        return self._reader.show(tokens.most_common(1)[0][0])

    def _listed(self, tokens: Counter[Token]) -> str:
        shown = [
            f"{excerpt(self._reader.show(token), 40)} ({counted(n, 'row')})"
            for token, n in tokens.most_common(8)
        ]
        return ", ".join(shown) + (f" and {len(tokens) - 8:,} more" if len(tokens) > 8 else "")


def _take_out(values: Floats, rows: Mask) -> Counter[Token]:
    """Puts NaN in those rows, and counts the values that stood there."""
    taken = Counter[Token](values[rows].tolist())
    values[rows] = np.nan
    return taken


def _is_binary(values: Floats) -> bool:
    return set(np.unique(values)) == {0, 1}


def _in_other_units(given: Floats, human: Floats) -> bool:
    """A harsh or a lenient judge is not enough: one range must dwarf the other."""
    if given.max() <= 1:
        return bool(human.max() >= 3 and 0 <= given.min() < given.max())
    beyond = float((given > human.max()).mean())
    if human.max() <= 1:
        return bool(human.min() < 1 and given.max() >= 3 and beyond > max(0.2, 1 / len(given)))
    return bool(given.max() > 5 and given.max() >= 1.8 * human.max() and beyond > 0.3)
