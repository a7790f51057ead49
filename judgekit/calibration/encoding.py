"""From labels and grades as they were given to a study in numbers."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from judgekit.calibration.study import Coding, Grades, Judged, Labels, Rows, Study
from judgekit.calibration.typed import NO_VERDICT, LabelReader, Token, opening_word
from judgekit.calibration.vocabulary import MAX_NAMED, Vocabulary, from_labels, from_scale
from judgekit.errors import DataError, UsageError, excerpt, suggest
from judgekit.options import CalibrationOptions
from judgekit.reports import counted
from judgekit.rubrics import Scale
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.panel import Panel

HowToMap = Callable[[str], str]


def map_by_flag(label: str) -> str:
    return f"--map {shlex.quote(f'{label}=GRADE')} (repeatable; with no GRADE, it is left out)"


def map_by_keyword(label: str) -> str:
    return f"mapping={{{label!r}: GRADE}} (with None, it is left out)"


def encode(
    rows: Rows,
    raters: Mapping[str, Labels],
    judges: Mapping[str, Grades],
    options: CalibrationOptions,
    how: HowToMap,
    scale: Scale | None = None,
    *,
    ranks_will_do: bool = False,
) -> Study:
    """Raises DataError, with the way to map them, if labels do not fit the judges' scale.

    With `ranks_will_do`, a judge in other units than the raters' needs no comment.
    """
    for name in options.costs.keys() - judges.keys():
        raise UsageError(
            f"A cost is given for {name!r}, which is not a judge here.{suggest(name, judges)} "
            f"The judges are {', '.join(judges) or 'none'}."
        )
    encoder = _Encoder(raters, judges, options, how, _common_scale(judges, scale), ranks_will_do)
    panel = encoder.panel(rows.size)
    judged = {name: encoder.judge(name, grades, panel) for name, grades in judges.items()}
    coding = encoder.coding(panel, [judge for judge in judged.values() if judge.same_scale])
    return Study(rows, coding, list(raters), panel, judged, options, encoder.warnings)


def _common_scale(judges: Mapping[str, Grades], given: Scale | None) -> Scale | None:
    scales = {name: grades.scale for name, grades in judges.items() if grades.scale}
    scales |= {"the rubric": given} if given else {}
    if len({scale.values for scale in scales.values()}) > 1:
        found = "; ".join(f"{name}: {scale}" for name, scale in scales.items())
        raise DataError(f"The judges grade on different scales ({found}). Calibrate each alone.")
    return next(iter(scales.values()), None)


class _Encoder:
    def __init__(
        self,
        raters: Mapping[str, Labels],
        judges: Mapping[str, Grades],
        options: CalibrationOptions,
        how: HowToMap,
        scale: Scale | None,
        ranks_will_do: bool,
    ) -> None:
        self.warnings: list[str] = []
        self._ranks_will_do = ranks_will_do
        self._options, self._how, self._scale = options, how, scale
        self._reader = reader = LabelReader(options.mapping, {*raters, *judges})
        self._human = {name: reader.read(cells, name, "human") for name, cells in raters.items()}
        self._recorded = {n: reader.read(g.cells, n) for n, g in judges.items() if not g.scale}
        self._refuse_other_denominators()
        human = Counter(token for tokens in self._human.values() for token in tokens.values())
        recorded = [Counter(tokens.values()) for tokens in self._recorded.values()]
        self._vocabulary: Vocabulary = (
            from_scale(scale, human)
            if scale
            else from_labels(human, recorded, reader.show, nominal=options.level == "nominal")
        )

    def panel(self, size: int) -> Panel:
        labels, misfits, owners = [], Counter[Token](), []
        for name, tokens in self._human.items():
            rows, values, unread = self._numbers(tokens)
            labels.append((rows, values))
            unread.pop("none", None)  # How Python writes a blank.
            misfits += unread
            owners += [name] if unread else []
        if misfits:
            first = self._reader.show(misfits.most_common(1)[0][0])
            # A number may mean something else in a recorded judge's column.
            scoped = self._recorded and not isinstance(misfits.most_common(1)[0][0], str)
            raise DataError(
                f"{', '.join(owners[:5])}: some labels do not fit the judge's scale "
                f"({self._vocabulary.allowed}): {self._listed(misfits)}. Say what each means, as "
                f"in {self._how(f'human:{first}' if scoped else first)}."
            )
        return Panel.of(size, labels)

    def judge(self, name: str, grades: Grades, panel: Panel) -> Judged:
        values, same_scale = np.full(panel.size, np.nan), True
        if grades.scale:
            values[list(grades.cells)] = np.array(list(grades.cells.values()), np.float64)
        else:
            rows, numbers, unread = self._numbers(self._recorded[name], judge=True)
            values[rows] = numbers
            same_scale = self._shares_scale(name, values, panel, unread)
        cost = self._options.costs.get(name)
        if cost is None and grades.usage and grades.usage.full_cost is not None and grades.cells:
            cost = 1000 * grades.usage.full_cost / len(grades.cells)
        rounded = self._rounded(values, panel) if same_scale else values
        return Judged(values, rounded, same_scale, grades, cost)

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
                f"{self._how(next(iter(coding.names.values()), 'good'))}."
            )
        return coding._replace(level=level or coding.level)

    def _numbers(
        self, tokens: Mapping[int, Token], *, judge: bool = False
    ) -> tuple[Codes, Floats, Counter[Token]]:
        """The rows, their values, and the labels that have no value."""
        counts, bounds = Counter(tokens.values()), self._vocabulary.coding.bounds
        worth = {token: self._vocabulary.value(token) for token in counts}
        if judge and bounds:  # A judge may give a probability, or a mean of votes.
            worth |= {
                t: t for t in counts if not isinstance(t, str) and bounds[0] <= t <= bounds[1]
            }
        if judge and self._vocabulary.coding.binary:
            worth |= {t: self._vocabulary.value(word) for t in counts if (word := opening_word(t))}
        values = np.array([worth[token] for token in tokens.values()], np.float64)
        unread = Counter({token: n for token, n in counts.items() if worth[token] is None})
        return np.fromiter(tokens, np.intp, len(tokens)), values, unread

    def _shares_scale(self, name: str, values: Floats, panel: Panel, odd: Counter[Token]) -> bool:
        """Unscores a recorded judge's strays, and says if the rest are in the raters' units."""
        given = values[~np.isnan(values)]
        words = Counter({token: n for token, n in odd.items() if token not in NO_VERDICT})
        named = not self._vocabulary.coding.bounds
        said = Counter(token for token in self._recorded[name].values() if token not in NO_VERDICT)
        # A judge that always says one thing has no vocabulary to be at odds with the raters'.
        foreign = named and len(said) > 1 and not np.isin(given, panel.values).any()
        if words.total() > len(given) or (foreign and len(panel.values)):
            words = said if foreign else words
            raise DataError(
                f"The labels of the judge {name} do not fit the others "
                f"({self._vocabulary.allowed}): {self._listed(words)}. Say what each means, as in "
                f"{self._how(self._reader.show(words.most_common(1)[0][0]))}."
            )
        if not (self._scale or named) and len(given) and len(panel.values):
            if _in_other_units(given, panel.values):
                if not self._ranks_will_do:
                    self._allow_ranks_only(name, given, panel.values)
                return False
            self._refuse_slips(given, panel.values)
            # Such as the -1 with which other tools record an error.
            marks = (given < 0).mean() < 0.5 or (given[given < 0] == -1).all()
            strays = (values < 0) & (panel.values.min() >= 0) & marks
            strays |= (values > 1) & (set(np.unique(panel.values)) == {0, 1})
            if len(np.unique(values[strays])) <= 3 and not (values[strays] % 1).any():
                odd.update(values[strays].tolist())
                values[strays] = np.nan
        if odd:
            self.warnings.append(
                f"{name} has {counted(odd.total(), 'row')} with no grade on the scale: "
                f"{self._listed(odd)}. They count as failures. If one is a grade, map it, as in "
                f"{self._how(self._reader.show(odd.most_common(1)[0][0]))}."
            )
        return True

    def _refuse_other_denominators(self) -> None:
        """4/5 is read as 4, which is right only on a scale that ends at 5."""
        first = (float(self._scale.high), f"the scale is {self._scale}") if self._scale else None
        for name, examples in self._reader.out_of.items():
            for top, example in examples.items():
                first = first or (top, f"{name} has {excerpt(example)}")
                # Without a rubric, a judge may well be in other units than the raters.
                if top != first[0] and (self._scale or name in self._human or len(examples) > 1):
                    raise DataError(
                        f"{name} has the label {excerpt(example)}, but {first[1]}. Write every "
                        "label as a plain number on one scale."
                    )

    def _refuse_slips(self, given: Floats, human: Floats) -> None:
        """A few labels outside a pass-or-fail scale are slips of the hand, not a third class."""
        outside = human[(human < 0) | (human > 1)]
        binary = set(np.unique(given)) == {0, 1} and self._options.level is None
        if binary and 0 < len(outside) < len(human) / 10:
            raise DataError(
                "Some labels do not fit the judge's scale (0 or 1): "
                f"{self._listed(Counter(outside.tolist()))}. Say what each means, as in "
                f"{self._how(f'human:{outside[0]:g}')}."
            )

    def _allow_ranks_only(self, name: str, given: Floats, human: Floats) -> None:
        found = (
            f"The labels run from {human.min():g} to {human.max():g}, but the grades of {name} "
            f"from {given.min():g} to {given.max():g}."
        )
        finer, owner = (human, "human") if human.max() > given.max() else (given, name)
        advice = f"To put them on one scale, use {self._how(f'{owner}:{finer.max():g}')}."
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
            levels = np.array([0.0, 1.0]) if set(np.unique(panel.values)) == {0, 1} else levels
        else:
            return values
        if not (len(panel.values) and np.isin(panel.values, levels).all()):
            return values
        nudged = values + np.where(values >= (levels[0] + levels[-1]) / 2, 1e-9, -1e-9)
        nearest = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, nudged)]
        return np.where(np.isnan(values), np.nan, nearest)

    def _listed(self, tokens: Counter[Token]) -> str:
        shown = [
            f"{excerpt(self._reader.show(token), 40)} ({counted(n, 'row')})"
            for token, n in tokens.most_common(8)
        ]
        return ", ".join(shown) + (f" and {len(tokens) - 8:,} more" if len(tokens) > 8 else "")


def _in_other_units(given: Floats, human: Floats) -> bool:
    """A harsh or a lenient judge is not enough: one range must dwarf the other."""
    if given.max() <= 1:
        return bool(human.max() >= 3 and 0 <= given.min() < given.max())
    beyond = float((given > human.max()).mean())
    if human.max() <= 1:
        return bool(human.min() < 1 and given.max() >= 3 and beyond > max(0.2, 1 / len(given)))
    return bool(given.max() > 5 and given.max() >= 1.8 * human.max() and beyond > 0.3)
