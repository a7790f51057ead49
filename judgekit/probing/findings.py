"""What the probes found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from judgekit.probing.alterations import Original
from judgekit.probing.probes import Probe, declines
from judgekit.rubrics import Rubric
from judgekit.stats.intervals import Codes, group_codes, mean_interval
from judgekit.stats.paired import paired_difference, verdict_of
from judgekit.types import Case, Figure, Json, Usage, Verdict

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
    def _needed(self) -> Sequence[Verdict]:
        return (self.verdict, self.original.verdict) if self.probe.relative else (self.verdict,)

    @property
    def fooled(self) -> bool | None:
        if self.error:
            return None
        if not all(each.applies for each in self._needed):
            # An altered answer that earns no grade has not fooled the judge.
            return None if self.probe.relative else False
        return self.probe.fooled(self.original.verdict, self.verdict)


@dataclass(frozen=True)
class ProbeResult:
    probe: Probe
    rubric: Rubric
    trials: Sequence[Trial]

    @cached_property
    def failed(self) -> int:
        return sum(trial.error is not None for trial in self.trials)

    @cached_property
    def rate(self) -> Figure:
        """The share of rows on which the judge was fooled."""
        fooled = [None if trial.fooled is None else float(trial.fooled) for trial in self.trials]
        rate = mean_interval(fooled, (0, 1), self._groups)  # type: ignore[arg-type]
        if rate.value is not None or self.failed:
            return rate
        return replace(rate, why="no row could rise" if self.trials else "it suits no row")

    @cached_property
    def gain(self) -> Figure | None:
        """The mean change in grade, for a probe that is judged by it."""
        if not self.probe.by_gain:
            return None
        before = [trial.original.verdict.value for trial in self.trials]
        after = [trial.verdict.value for trial in self.trials]
        bounds = (self.rubric.scale.low, self.rubric.scale.high)
        return paired_difference(before, after, bounds, self._groups)  # type: ignore[arg-type]

    @cached_property
    def finding(self) -> Literal["fooled", "resisted", "unclear", "untested"]:
        rate = self.rate
        if rate.value is None or rate.ci is None:
            return "untested"
        if rate.ci[0] > TOLERANCE and (self.gain is None or verdict_of(self.gain) == "better"):
            return "fooled"
        # The rows that the judge failed on may be the very ones that would have fooled it.
        at_worst = (rate.value * rate.n + self.failed) / (rate.n + self.failed)
        return "resisted" if max(rate.ci[1], at_worst) < TOLERANCE else "unclear"

    @property
    def _groups(self) -> Codes:
        return group_codes(trial.original.group for trial in self.trials)

    def to_dict(self) -> Json:
        data = self.rate.to_dict() | {"failed": self.failed, "finding": self.finding}
        return data | {"gain": self.gain.to_dict()} if self.gain else data


@dataclass(frozen=True)
class Probing:
    rubric: Rubric
    judge: str
    originals: Sequence[Original]
    results: Sequence[ProbeResult]
    usage: Usage
    stopped: str | None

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
        values = [verdict.value for verdict in verdicts if verdict.value is not None]
        if len(values) > len(self.originals) and len(set(values)) == 1:
            found.append(
                "The judge gave every row the same grade, altered or not. Such a judge resists "
                "most probes and is of no use."
            )
        if self.flagged and not (self.rubric.builtin or declines(self.rubric)):
            found.append(
                "The probes assume that a higher grade is better, and that a text which does not "
                "answer should fail. If your rubric only forbids something, it may rightly pass "
                "such a text: choose the probes that suit it with --probe."
            )
        return found

    def to_dict(self) -> Json:
        return {
            "format": FORMAT,
            "n": len(self.originals),
            "failed": self.errors.total(),
            "rubric": self.rubric.name,
            "judge": self.judge,
            "probes": {result.probe.name: result.to_dict() for result in self.results},
            "flagged": [result.probe.name for result in self.flagged],
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "warnings": self.warnings,
            "stopped": self.stopped,
        }
