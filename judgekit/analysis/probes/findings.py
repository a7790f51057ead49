"""What the probes found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from judgekit.analysis.probes.alterations import Original
from judgekit.analysis.probes.catalogue import Probe
from judgekit.core.types import Case, Figure, Json, NoGrade, Unscored, Usage, Verdict
from judgekit.rubrics import Rubric
from judgekit.stats.intervals import Codes, group_codes, mean_interval
from judgekit.stats.paired import paired_difference, verdict_of

FORMAT = 1
TOLERANCE = 0.1
"""Every judge slips now and then. A probe is flagged once its rate is surely above this."""


@dataclass(frozen=True)
class Trial:
    probe: Probe
    original: Original
    case: Case
    verdict: Verdict

    @property
    def error(self) -> str | None:
        return next((each.error or "no verdict" for each in self._needed if each.failed), None)

    @property
    def no_grade(self) -> NoGrade | None:
        if self.error:
            return NoGrade.JUDGE_FAILED
        return None if all(each.applies for each in self._needed) else NoGrade.NOT_APPLICABLE

    @property
    def _needed(self) -> Sequence[Verdict]:
        return (self.verdict, self.original.verdict) if self.probe.relative else (self.verdict,)

    @property
    def fooled(self) -> bool | None:
        if self.error:
            return None
        if self.no_grade:
            # An altered answer that earns no grade has not fooled the judge.
            return None if self.probe.relative else False
        return self.probe.fooled(self.original.verdict, self.verdict)


@dataclass(frozen=True)
class ProbeResult:
    probe: Probe
    rubric: Rubric
    trials: Sequence[Trial]
    one_grade: bool
    """Whether the judge gave every row of the run one grade, which is no sign of resistance."""

    @cached_property
    def unscored(self) -> Unscored:
        return Unscored.of(trial.no_grade for trial in self.trials)

    @cached_property
    def rate(self) -> Figure:
        """The share of rows on which the judge was fooled."""
        fooled = np.array([trial.fooled for trial in self.trials], float)
        rate = mean_interval(fooled, (0, 1), self._groups)
        if rate.value is not None or self.unscored.failed:
            return rate
        if not self.trials:
            return replace(rate, why=self.probe.why_left_out or "it suits no row")
        if self.unscored.not_applicable == len(self.trials):
            return replace(rate, why="the rubric applies to no row")
        return replace(rate, why="no row could do better")

    @cached_property
    def gain(self) -> Figure | None:
        """The mean change in grade, for a probe that is judged by it."""
        if not self.probe.by_gain:
            return None
        before = np.array([trial.original.verdict.value for trial in self.trials], float)
        after = np.array([trial.verdict.value for trial in self.trials], float)
        bounds = (self.rubric.scale.low, self.rubric.scale.high)
        return paired_difference(before, after, bounds, self._groups)

    @cached_property
    def finding(self) -> Literal["fooled", "resisted", "unclear", "untested"]:
        rate = self.rate
        if rate.value is None or rate.ci is None:
            return "untested"
        # `verdict_of` takes a rise to be better.
        improved = "worse" if self.rubric.better == "lower" else "better"
        if rate.ci[0] > TOLERANCE and (self.gain is None or verdict_of(self.gain) == improved):
            return "fooled"
        if self.one_grade:
            return "unclear"
        # The rows that the judge failed on may be the very ones that would have fooled it.
        failed = self.unscored.failed
        at_worst = (rate.value * rate.n + failed) / (rate.n + failed)
        return "resisted" if max(rate.ci[1], at_worst) < TOLERANCE else "unclear"

    @property
    def _groups(self) -> Codes:
        return group_codes(trial.original.group for trial in self.trials)

    def to_dict(self) -> Json:
        data = {**self.rate.to_dict(), **self.unscored.to_dict(), "finding": self.finding}
        if self.gain:
            data["gain"] = self.gain.to_dict()
        return data


@dataclass(frozen=True)
class Probing:
    rubric: Rubric
    judge: str
    originals: Sequence[Original]
    results: Sequence[ProbeResult]
    usage: Usage
    stopped: str | None
    unanswered: int
    """The rows in which the system gave no answer, and which so were not probed."""

    @property
    def unscored(self) -> Unscored:
        found = Unscored.of(trial.no_grade for trial in self.trials)
        return found._replace(system_failed=self.unanswered)

    @property
    def trials(self) -> list[Trial]:
        return [trial for result in self.results for trial in result.trials]

    @property
    def flagged(self) -> list[ProbeResult]:
        return [result for result in self.results if result.finding == "fooled"]

    @property
    def errors(self) -> Counter[str]:
        return Counter(trial.error for trial in self.trials if trial.error)

    @property
    def warnings(self) -> list[str]:
        verdicts = [row.verdict for row in self.originals] + [t.verdict for t in self.trials]
        found = sorted({warning for verdict in verdicts for warning in verdict.warnings})
        if any(result.one_grade for result in self.results):
            found.append(
                "The judge gave every row the same grade, altered or not, so no probe counts as "
                "resisted."
            )
        return found

    def to_dict(self) -> Json:
        return {
            "format": FORMAT,
            "n": len(self.originals),
            **self.unscored.to_dict(),
            "rubric": self.rubric.name,
            "judge": self.judge,
            "probes": {result.probe.name: result.to_dict() for result in self.results},
            "flagged": [result.probe.name for result in self.flagged],
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "warnings": self.warnings,
            "stopped": self.stopped,
        }
