"""Deciding on many rows at once, allowing for noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real

import numpy as np

from judgekit.calibration.diff.difference import Difference
from judgekit.calibration.diff.report import what_would_settle
from judgekit.errors import UsageError, excerpt
from judgekit.pytest_plugin.bars import Bar
from judgekit.pytest_plugin.outcomes import Finding, Outcome
from judgekit.pytest_plugin.texts import brief_texts, describe, grade_of
from judgekit.stats.intervals import group_codes, mean_interval
from judgekit.types import Case, Figure, Interval, Verdict

_ROWS_SHOWN = 3
_TEXT_SHOWN = 300


@dataclass(frozen=True)
class Gate:
    cases: Sequence[Case]
    groups: Sequence[str | None]
    bounds: Interval
    inconclusive: str | None
    max_unscored: float

    def __post_init__(self) -> None:
        if self.inconclusive not in (None, "pass", "fail"):
            raise UsageError(f'inconclusive is "pass" or "fail", not {excerpt(self.inconclusive)}.')
        share: object = self.max_unscored
        if not (isinstance(share, Real) and 0 <= self.max_unscored < 1):
            raise UsageError(f"max_unscored is a share, from 0 to below 1, not {excerpt(share)}.")

    def on_mean(self, verdicts: Sequence[Verdict], bar: Bar, noun: str = "mean") -> Outcome:
        if failure := self._over_ceiling(self.cases, verdicts):
            return failure
        values = np.array([verdict.value for verdict in verdicts], dtype=np.float64)
        mean = mean_interval(values, self.bounds, group_codes(self.groups))
        assert mean.value is not None and mean.ci is not None
        low, high = mean.ci
        finding: Finding = "inconclusive"
        if (bar.met_by(low) and bar.met_by(high)) or bar.is_perfection(mean.value):
            finding = "passed"
        elif high < bar.least or low > bar.most:
            finding = "worse"
        outcome = self._decide(
            finding,
            mean,
            f"the {noun} is {_with_interval(mean)}; it should be {bar}.",
            bar.met_by(mean.value),
            "More rows would narrow the interval.",
        )
        lowest_first = np.argsort(values if mean.value < bar.least else -values, kind="stable")
        rows = [
            row for row in lowest_first if not (np.isnan(values[row]) or bar.met_by(values[row]))
        ]
        shown = (self._row(self.cases[row], verdicts[row]) for row in rows)
        return replace(outcome, details=_examples(shown, len(rows), "miss the bar"))

    def on_difference(
        self, verdicts: Sequence[Verdict], baseline: Sequence[Case], margin: float, lower: bool
    ) -> Outcome:
        """`verdicts` holds those of the new answers, and then those of the baseline."""
        if failure := self._over_ceiling([*self.cases, *baseline], verdicts):
            return failure
        new, old = verdicts[: len(baseline)], verdicts[len(baseline) :]
        difference = Difference(
            [verdict.value for verdict in old],
            [verdict.value for verdict in new],
            self.bounds,
            self.groups,
            margin=margin,
            lower_is_better=lower,
            max_unscored=1,
        )
        found, gains = difference.verdict, difference.gains
        finding: Finding = found if found == "worse" or found == "inconclusive" else "passed"
        outcome = self._decide(
            finding,
            difference.figure,
            f"the change from the baseline is {_with_interval(difference.figure, '+')}; the margin "
            f"is {margin:g}. Of the rows, {difference.improved:,} improved and "
            f"{difference.worsened:,} lost.",
            bool(np.nanmean(gains) >= -margin - 1e-9),
            what_would_settle(difference) if found == "inconclusive" else "",
        )
        shown = (
            self._row(
                self.cases[row],
                new[row],
                baseline=brief_texts(baseline[row], _TEXT_SHOWN)["answer"],
                **{"its grade": grade_of(old[row])},
            )
            for row in np.argsort(gains, kind="stable")[: difference.worsened]
        )
        return replace(outcome, label=found, details=_examples(shown, difference.worsened, "lost"))

    def _decide(
        self, finding: Finding, figure: Figure, facts: str, seems_met: bool, advice: str
    ) -> Outcome:
        tolerated = seems_met if self.inconclusive is None else self.inconclusive == "pass"
        sentences = [f"{finding.capitalize()}: {facts}"]
        if failed := len(self.cases) - figure.n:
            sentences.append(
                f"{failed:,} of {len(self.cases):,} rows are unscored, so neither counted nor "
                "recorded."
            )
        if finding == "inconclusive":
            sentences.append(advice)
            if not tolerated and self.inconclusive is None:
                sentences.append('To fail only on a clear shortfall, give inconclusive="pass".')
        tolerated &= finding == "inconclusive"
        return Outcome(finding, " ".join(sentences), figure.value, figure.ci, tolerated=tolerated)

    def _over_ceiling(self, cases: Sequence[Case], verdicts: Sequence[Verdict]) -> Outcome | None:
        n = len(self.cases)
        failed = [index for index, verdict in enumerate(verdicts) if verdict.value is None]
        rows = len({index % n for index in failed})
        if rows <= self.max_unscored * n + 1e-9 and rows < n:
            return None
        message = (
            f"The judge failed: {n - rows:,} of {n:,} rows are scored, and max_unscored allows "
            f"{self.max_unscored * 100:g}% to be missing. This says nothing about the answers."
        )
        shown = (self._row(cases[index], verdicts[index]) for index in failed)
        return Outcome("unscored", message, details=_examples(shown, len(failed), "are unscored"))

    def _row(self, case: Case, verdict: Verdict, **more: str) -> str:
        return f"Row {case.id}\n{describe(case, verdict, _TEXT_SHOWN, **more)}"


def _with_interval(figure: Figure, sign: str = "") -> str:
    interval = "no interval"
    if figure.ci:
        interval = f"95% interval {figure.ci[0]:{sign}.3f} to {figure.ci[1]:{sign}.3f}"
    return f"{figure.value:{sign}.3f} ({interval}, n = {figure.n:,})"


def _examples(rows: Iterable[str], count: int, what: str) -> str:
    shown = [row for _, row in zip(range(_ROWS_SHOWN), rows, strict=False)]
    if count > len(shown):
        shown.append(f"In all, {count:,} rows {what}. --judge-report lists them.")
    return "\n".join(shown)
