"""Deciding whether an assertion on many rows holds, allowing for noise."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from judgekit.analysis.difference.difference import Difference, level_for
from judgekit.analysis.gates import Threshold, objections, one_sided_level
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import FailOn
from judgekit.core.types import FIELDS, Case, Figure, Interval, NoGrade, Unscored, Verdict
from judgekit.grading.columns import table_of
from judgekit.pytest_plugin.cases import AssertedCaseMaker
from judgekit.pytest_plugin.outcome import AssertionFinding, Outcome
from judgekit.pytest_plugin.texts import brief_texts, describe, grade_of
from judgekit.reports import counted
from judgekit.results import GradeColumn, ResultsFile, load_rows
from judgekit.results.identity import numbered
from judgekit.rubrics import Direction, Rubric

_ROWS_SHOWN = 3
_TEXT_SHOWN = 300


def bounds_of(rubric: Rubric) -> Interval:
    """The range of its metrics. A category's is a share."""
    return (rubric.scale.low, rubric.scale.high) if rubric.scale.ordered else (0, 1)


def threshold_for(rubric: Rubric, at_least: float | None, at_most: float | None) -> Threshold:
    low, high = bounds_of(rubric)
    if at_least is None and at_most is None:
        raise UsageError(
            f"Give at_least= or at_most=. The rubric {rubric.name!r} runs from {low:g} to {high:g}."
        )
    return Threshold.of(f"the rubric {rubric.name!r}", (low, high), at_least, at_most)


class Gate:
    """The rows of one assertion, as one rubric reads them.

    `metrics` is the number that the assertion checks, whose intervals must hold together.
    """

    def __init__(
        self, rubric: Rubric, columns: Mapping[str, Any], max_unscored: float, metrics: int
    ) -> None:
        share: object = max_unscored
        if not (isinstance(share, Real) and 0 <= max_unscored < 1):
            raise UsageError(f"max_unscored is a share, from 0 to below 1, not {excerpt(share)}.")
        self._bounds, self._max_unscored, self._metrics = bounds_of(rubric), max_unscored, metrics
        extra = {name: columns[name] for name in rubric.columns if name in columns}
        rows, maker = table_of(rubric, columns, extra), AssertedCaseMaker(rubric)
        self.cases = [maker.check(row.values, n, row.where) for n, row in enumerate(rows, 1)]
        file = ResultsFile(rows, {"rater": "", "judge": ""} | {name: name for name in extra})
        file.own_inputs = [name for name in extra if name not in FIELDS]
        self._table = load_rows(file)

    def on_mean(
        self, verdicts: Sequence[Verdict], threshold: Threshold, inconclusive: str | None
    ) -> Outcome:
        """If the interval straddles a limit, the mean decides, unless `inconclusive` does."""
        return self._against_bar(
            verdicts, threshold, "mean", level_for(self._metrics), inconclusive
        )

    def on_win_rate(
        self, verdicts: Sequence[Verdict], threshold: Threshold, fail_on: FailOn
    ) -> Outcome:
        """The gate on a difference, where a judge has compared each answer with the baseline's."""
        inconclusive = "fail" if fail_on == "inconclusive" else "pass"
        level = one_sided_level(self._metrics)
        outcome = self._against_bar(verdicts, threshold, "win rate", level, inconclusive)
        lost = sum(v.value is not None and not threshold.met_by(v.value) for v in verdicts)
        if outcome.passed and fail_on == "regression" and lost:
            message = f"Worse: {counted(lost, 'row')} lost to the baseline."
            return replace(outcome, finding="worse", message=message, tolerated=False)
        return outcome

    def _against_bar(
        self,
        verdicts: Sequence[Verdict],
        threshold: Threshold,
        noun: str,
        level: float,
        inconclusive: str | None,
    ) -> Outcome:
        if failure := self._over_ceiling(self.cases, verdicts):
            return failure
        if failure := self._without_answers(verdicts) or self._mostly_silent(verdicts):
            return failure
        column = GradeColumn.of(verdicts, self._bounds)
        mean = column.mean(self._table.groups, level)
        assert mean.value is not None and mean.ci is not None
        low, high = mean.ci
        finding: AssertionFinding = "inconclusive"
        is_inside = threshold.met_by(low) and threshold.met_by(high)
        if is_inside or threshold.is_perfection(mean.value):
            finding = "passed"
        elif high < threshold.least or low > threshold.most:
            finding = "worse"

        facts = f"the {noun} is {_with_interval(mean, level)}; it should be {threshold}."
        sentences = [f"{finding.capitalize()}: {facts}", *self._on_unscored(column.unscored)]
        tolerated = False
        if finding == "inconclusive":
            sentences.append("More rows would narrow the interval.")
            tolerated = inconclusive == "pass"
            if inconclusive is None:
                tolerated = threshold.met_by(mean.value)
                if not tolerated:
                    sentences.append('To fail only on a clear shortfall, give inconclusive="pass".')

        values = column.values
        worst_first = np.argsort(values if mean.value < threshold.least else -values, kind="stable")
        rows = [r for r in worst_first if not (np.isnan(values[r]) or threshold.met_by(values[r]))]
        details = _examples(self.cases, verdicts, rows, "miss the bar")
        message = " ".join(sentences)
        return Outcome(finding, message, mean.value, mean.ci, tolerated=tolerated, details=details)

    def on_difference(
        self,
        verdicts: Sequence[Verdict],
        baseline: Sequence[Case],
        margin: float,
        better: Direction,
        fail_on: FailOn,
    ) -> Outcome:
        """The gate of `diff`. `verdicts` holds the new answers', and then the baseline's."""
        new, old = verdicts[: len(baseline)], verdicts[len(baseline) :]
        if failure := self._over_ceiling([*self.cases, *baseline], verdicts):
            return failure
        if failure := self._without_answers(new):
            return failure
        difference = Difference(
            GradeColumn.of(old, self._bounds),
            GradeColumn.of(new, self._bounds),
            self._table.groups,
            numbered(self._table.keys["input"]),
            margin=margin,
            better=better,
            max_unscored=1,  # The judge's failures have been checked above.
            level=level_for(self._metrics),
            same_answers=[c.fingerprint for c in self.cases] == [c.fingerprint for c in baseline],
        )
        found = list(objections(difference, fail_on, one_sided_level(self._metrics)))
        if difference.figure.value is None or difference.says_less:
            message = f"Worse: {found[0].text}." if found else "The baseline has no answers."
            return Outcome("worse", message, label="worse", details=self._silent_rows(new))

        finding: AssertionFinding = "passed"
        if found:
            finding = found[0].kind
        elif difference.verdict == "inconclusive":
            finding = "inconclusive"
        change = _with_interval(difference.figure, difference.level, "+")
        sentences = [
            f"{finding.capitalize()}: the change from the baseline is {change}; the margin is "
            f"{margin:g}. Of the rows, {difference.improved:,} improved and "
            f"{difference.worsened:,} lost.",
            *self._on_unscored(difference.unscored),
        ]
        if finding == "inconclusive":
            sentences.append(difference.what_would_settle())
        elif found and difference.verdict != "worse":
            sentences.append(f"The gate failed: {found[0].text}.")

        def as_it_was(row: int) -> dict[str, str]:
            answer = brief_texts(baseline[row], _TEXT_SHOWN).get("answer", "its own run")
            return {"baseline": answer, "its grade": grade_of(old[row])}

        lost = np.argsort(difference.gains, kind="stable")[: difference.worsened].tolist()
        return Outcome(
            finding,
            " ".join(sentences),
            difference.figure.value,
            difference.figure.ci,
            label=difference.verdict,
            tolerated=finding == "inconclusive" and not found,
            details=_examples(self.cases, new, lost, "lost", as_it_was),
        )

    def _on_unscored(self, unscored: Unscored) -> Iterable[str]:
        if unscored.not_applicable:
            yield f"In {counted(unscored.not_applicable, 'row')} there is nothing to grade."
        if unscored.failed:
            yield (
                f"{unscored.failed:,} of {len(self.cases):,} rows are unscored, so neither counted "
                "nor recorded."
            )

    def _over_ceiling(self, cases: Sequence[Case], verdicts: Sequence[Verdict]) -> Outcome | None:
        n = len(self.cases)
        failed = [i for i, each in enumerate(verdicts) if each.no_grade is NoGrade.JUDGE_FAILED]
        rows = len({index % n for index in failed})
        if rows <= self._max_unscored * n + 1e-9 and rows < n:
            return None
        message = (
            f"The judge failed: {n - rows:,} of {n:,} rows are scored, and max_unscored allows "
            f"{self._max_unscored * 100:g}% to be missing. This says nothing about the answers."
        )
        details = _examples(cases, verdicts, failed, "are unscored")
        return Outcome("unscored", message, details=details)

    def _without_answers(self, verdicts: Sequence[Verdict]) -> Outcome | None:
        rows = [i for i, each in enumerate(verdicts) if each.no_grade is NoGrade.SYSTEM_FAILED]
        if not rows:
            return None
        message = f"The tested system gave no answer in {len(rows):,} of {len(verdicts):,} rows."
        details = _examples(self.cases, verdicts, rows, "have no answer")
        return Outcome("failed", message, details=details)

    def _mostly_silent(self, verdicts: Sequence[Verdict]) -> Outcome | None:
        """With no baseline to go by, a mean stands for the system only if it covers most rows."""
        silent = sum(not verdict.applies for verdict in verdicts)
        if silent <= sum(verdict.value is not None for verdict in verdicts):
            return None
        message = f"In {silent:,} of {len(verdicts):,} rows there is nothing to grade."
        return Outcome("failed", message, details=self._silent_rows(verdicts))

    def _silent_rows(self, verdicts: Sequence[Verdict]) -> str:
        rows = [row for row, verdict in enumerate(verdicts) if not verdict.applies]
        return _examples(self.cases, verdicts, rows, "have nothing to grade")


def _with_interval(figure: Figure, level: float, sign: str = "") -> str:
    interval = "no interval"
    if figure.ci:
        low, high = figure.ci
        interval = f"{100 * level:.3g}% interval {low:{sign}.3f} to {high:{sign}.3f}"
    return f"{figure.value:{sign}.3f} ({interval}, n = {figure.n:,})"


def _examples(
    cases: Sequence[Case],
    verdicts: Sequence[Verdict],
    rows: Sequence[int],
    what: str,
    more: Callable[[int], Mapping[str, str]] = lambda _: {},
) -> str:
    """The first few of some rows, each with any `more` lines. `what` says what the rows do."""
    shown = [
        f"Row {cases[row].id}\n{describe(cases[row], verdicts[row], _TEXT_SHOWN, **more(row))}"
        for row in rows[:_ROWS_SHOWN]
    ]
    if len(rows) > len(shown):
        shown.append(f"In all, {len(rows):,} rows {what}. --judge-report lists them.")
    return "\n".join(shown)
