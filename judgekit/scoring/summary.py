"""The figures of a finished grading."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from judgekit.reports import counted
from judgekit.rubrics import Rubric
from judgekit.types import Figure, Interval, Json, Usage

FORMAT = 1
_STEADY = 0.7
_LEANING = 0.1


class Slice(NamedTuple):
    n: int
    mean: Figure


class Positions(NamedTuple):
    consistency: Figure
    """The share of pairs with the same verdict in both orders."""
    first_slot: Figure
    """The share of decisive calls won by the answer shown first; 0.5 for a fair judge."""
    length_controlled: Figure

    @property
    def warning(self) -> str | None:
        steady, first = self.consistency.value, self.first_slot
        leans = (
            first.ci
            and abs((first.value or 0) - 0.5) > _LEANING
            and not first.ci[0] < 0.5 < first.ci[1]
        )
        if steady is None or (steady >= _STEADY and not leans):
            return None
        return (
            f"The judge is swayed by position: its consistency between the two orders is "
            f"{self.consistency:.2f}, and the first slot's share of wins is {first:.2f}. Flips "
            "count as half a win, which pulls the win rate towards 0.5. Try a stronger judge."
        )


@dataclass(frozen=True, kw_only=True)
class Summary:
    rubric: Rubric
    judge: str
    judge_fingerprint: str
    n: int
    mean: Figure
    groups: int
    distribution: Mapping[str, int]
    errors: Mapping[str, int]
    row_warnings: Mapping[str, int]
    usage: Usage
    stopped: str | None
    by: Mapping[str, Mapping[str, Slice]]
    parts: Mapping[str, Mapping[str, Figure]]
    """Under `criteria` and `turns`, the mean of each."""
    spread: Figure | None
    escalated: Figure | None
    positions: Positions | None

    @property
    def failed(self) -> int:
        return self.n - self.mean.n

    @property
    def possible(self) -> Interval:
        """Where the mean of all the rows lies, whatever the unscored ones deserve."""
        total, scale = (self.mean.value or 0) * self.mean.n, self.rubric.scale
        return (total + self.failed * scale.low) / self.n, (
            total + self.failed * scale.high
        ) / self.n

    @property
    def warnings(self) -> list[str]:
        found = [f"{text} ({counted(count, 'row')})" for text, count in self.row_warnings.items()]
        bias = self.positions and self.positions.warning
        return [bias, *found] if bias else found

    def to_dict(self) -> Json:
        data: Json = {
            "format": FORMAT,
            **self._headline(Slice(self.n, self.mean)),
            "possible_range": list(self.possible),
            "rubric": self.rubric.name,
            "rubric_fingerprint": self.rubric.fingerprint,
            "judge": self.judge,
            "judge_fingerprint": self.judge_fingerprint,
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "distribution": dict(self.distribution),
            "errors": dict(self.errors),
            "warnings": self.warnings,
            "stopped": self.stopped,
        }
        extras = {"spread": self.spread, "escalated": self.escalated}
        if self.positions:
            extras["position_consistency"] = self.positions.consistency
            extras["first_slot_share"] = self.positions.first_slot
            extras["length_controlled_win_rate"] = self.positions.length_controlled
        for name, figure in extras.items():
            if figure is not None:
                data |= {name: figure.value, f"{name}_ci": figure.ci and list(figure.ci)}
        for kind, parts in self.parts.items():
            data[kind] = {name: figure.to_dict() for name, figure in parts.items()}
        if self.by:
            data["by"] = {
                column: {name: self._headline(part) for name, part in slices.items()}
                for column, slices in self.by.items()
            }
        return data

    def _headline(self, part: Slice) -> Json:
        return {
            "n": part.n,
            "scored": part.mean.n,
            "failed": part.n - part.mean.n,
            "win_rate" if self.rubric.pairwise else "mean": part.mean.value,
            "ci": part.mean.ci and list(part.mean.ci),
        }
