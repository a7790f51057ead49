"""Deciding whether an assertion holds, and on many rows allowing for noise."""

from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from judgekit.analysis.difference.difference import Difference, level_for
from judgekit.analysis.gates import Threshold, objections, one_sided_level
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import FailOn
from judgekit.core.types import Case, Figure, Interval, NoGrade, Unscored, Verdict
from judgekit.pytest_plugin.texts import brief_texts, describe, grade_of
from judgekit.reports import counted
from judgekit.results import GradeColumn, GradeTable
from judgekit.results.identity import numbered
from judgekit.rubrics import Direction

AssertionFinding = Literal["passed", "failed", "worse", "inconclusive", "unscored", "not recorded"]

_ROWS_SHOWN = 3
_TEXT_SHOWN = 300


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an assertion returns. It may be awaited, but need not be: the work is done."""

    finding: AssertionFinding
    message: str
    value: float | None = None
    """The grade, the mean or the difference."""
    ci: Interval | None = None
    label: str | None = None
    reason: str | None = None
    tolerated: bool = field(default=False, repr=False)
    """Whether the test goes on although the finding is inconclusive."""
    details: str = field(default="", repr=False)

    @property
    def passed(self) -> bool:
        return self.finding == "passed" or self.tolerated

    def __await__(self) -> Generator[Any, None, Self]:
        yield from ()
        return self


@dataclass(frozen=True)
class Gate:
    """`metrics` is the number that the assertion checks, whose intervals must hold together."""

    cases: Sequence[Case]
    table: GradeTable
    bounds: Interval
    inconclusive: str | None
    max_unscored: float
    metrics: int = 1

    def __post_init__(self) -> None:
        if self.inconclusive not in (None, "pass", "fail"):
            raise UsageError(f'inconclusive is "pass" or "fail", not {excerpt(self.inconclusive)}.')
        share: object = self.max_unscored
        if not (isinstance(share, Real) and 0 <= self.max_unscored < 1):
            raise UsageError(f"max_unscored is a share, from 0 to below 1, not {excerpt(share)}.")

    def on_mean(self, verdicts: Sequence[Verdict], threshold: Threshold) -> Outcome:
        """If the interval straddles a limit, the mean decides, unless `inconclusive` does."""
        return self._against_bar(verdicts, threshold, "mean", level_for(self.metrics))

    def on_win_rate(
        self, verdicts: Sequence[Verdict], threshold: Threshold, fail_on: FailOn
    ) -> Outcome:
        """The gate on a difference, where a judge has compared each answer with the baseline's."""
        gate = replace(self, inconclusive="fail" if fail_on == "inconclusive" else "pass")
        outcome = gate._against_bar(verdicts, threshold, "win rate", one_sided_level(self.metrics))
        lost = sum(v.value is not None and not threshold.met_by(v.value) for v in verdicts)
        if outcome.passed and fail_on == "regression" and lost:
            message = f"Worse: {counted(lost, 'row')} lost to the baseline."
            return replace(outcome, finding="worse", message=message, tolerated=False)
        return outcome

    def _against_bar(
        self, verdicts: Sequence[Verdict], threshold: Threshold, noun: str, level: float
    ) -> Outcome:
        if failure := self._over_ceiling(self.cases, verdicts):
            return failure
        if failure := self._without_answers(verdicts) or self._mostly_silent(verdicts):
            return failure
        column = GradeColumn.of(verdicts, self.bounds)
        mean = column.mean(self.table.groups, level)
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
            tolerated = self.inconclusive == "pass"
            if self.inconclusive is None:
                tolerated = threshold.met_by(mean.value)
                if not tolerated:
                    sentences.append('To fail only on a clear shortfall, give inconclusive="pass".')

        values = column.values
        worst_first = np.argsort(values if mean.value < threshold.least else -values, kind="stable")
        rows = [r for r in worst_first if not (np.isnan(values[r]) or threshold.met_by(values[r]))]
        shown = (self._row(self.cases[row], verdicts[row]) for row in rows)
        details = _examples(shown, len(rows), "miss the bar")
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
            GradeColumn.of(old, self.bounds),
            GradeColumn.of(new, self.bounds),
            self.table.groups,
            numbered(self.table.keys["input"]),
            margin=margin,
            better=better,
            max_unscored=1,  # The judge's failures have been checked above.
            level=level_for(self.metrics),
            same_answers=_answers(self.cases) == _answers(baseline),
        )
        found = list(objections(difference, fail_on, one_sided_level(self.metrics)))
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
        return Outcome(
            finding,
            " ".join(sentences),
            difference.figure.value,
            difference.figure.ci,
            label=difference.verdict,
            tolerated=finding == "inconclusive" and not found,
            details=self._lost_rows(difference, new, old, baseline),
        )

    def _lost_rows(
        self,
        difference: Difference,
        new: Sequence[Verdict],
        old: Sequence[Verdict],
        baseline: Sequence[Case],
    ) -> str:
        def shown() -> Iterable[str]:
            for row in np.argsort(difference.gains, kind="stable")[: difference.worsened]:
                answer = brief_texts(baseline[row], _TEXT_SHOWN).get("answer", "its own run")
                before = {"baseline": answer, "its grade": grade_of(old[row])}
                yield self._row(self.cases[row], new[row], **before)

        return _examples(shown(), difference.worsened, "lost")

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
        if rows <= self.max_unscored * n + 1e-9 and rows < n:
            return None
        message = (
            f"The judge failed: {n - rows:,} of {n:,} rows are scored, and max_unscored allows "
            f"{self.max_unscored * 100:g}% to be missing. This says nothing about the answers."
        )
        shown = (self._row(cases[index], verdicts[index]) for index in failed)
        return Outcome("unscored", message, details=_examples(shown, len(failed), "are unscored"))

    def _without_answers(self, verdicts: Sequence[Verdict]) -> Outcome | None:
        cases = self.cases
        rows = [i for i, each in enumerate(verdicts) if each.no_grade is NoGrade.SYSTEM_FAILED]
        if not rows:
            return None
        message = f"The tested system gave no answer in {len(rows):,} of {len(cases):,} rows."
        shown = (self._row(cases[row], verdicts[row]) for row in rows)
        return Outcome("failed", message, details=_examples(shown, len(rows), "have no answer"))

    def _mostly_silent(self, verdicts: Sequence[Verdict]) -> Outcome | None:
        """With no baseline to go by, a mean stands for the system only if it covers most rows."""
        silent = sum(not verdict.applies for verdict in verdicts)
        if silent <= sum(verdict.value is not None for verdict in verdicts):
            return None
        message = f"In {silent:,} of {len(verdicts):,} rows there is nothing to grade."
        return Outcome("failed", message, details=self._silent_rows(verdicts))

    def _silent_rows(self, verdicts: Sequence[Verdict]) -> str:
        rows = [row for row, verdict in enumerate(verdicts) if not verdict.applies]
        shown = (self._row(self.cases[row], verdicts[row]) for row in rows)
        return _examples(shown, len(rows), "have nothing to grade")

    def _row(self, case: Case, verdict: Verdict, **more: str) -> str:
        return f"Row {case.id}\n{describe(case, verdict, _TEXT_SHOWN, **more)}"


def worst_outcome(outcomes: Sequence[Outcome]) -> Outcome:
    """The one that stands for all of them. A clear failure comes before a doubt."""
    return min(outcomes, key=lambda o: (o.passed, (o.finding == "inconclusive") != o.passed))


def _answers(cases: Sequence[Case]) -> list[str]:
    return [case.fingerprint for case in cases]


def _with_interval(figure: Figure, level: float, sign: str = "") -> str:
    interval = "no interval"
    if figure.ci:
        low, high = figure.ci
        interval = f"{100 * level:.3g}% interval {low:{sign}.3f} to {high:{sign}.3f}"
    return f"{figure.value:{sign}.3f} ({interval}, n = {figure.n:,})"


def _examples(rows: Iterable[str], count: int, what: str) -> str:
    shown = [row for _, row in zip(range(_ROWS_SHOWN), rows, strict=False)]
    if count > len(shown):
        shown.append(f"In all, {count:,} rows {what}. --judge-report lists them.")
    return "\n".join(shown)
