"""The figures of a calibration, as plain records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NamedTuple

from judgekit.stats.alt_test import AltTest
from judgekit.stats.intervals import Floats
from judgekit.types import Figure

Figures = Mapping[str, Figure]


class Gap(NamedTuple):
    """A judge beside the raters, on the scored rows that two of them labelled."""

    judge: Figure
    humans: Figure
    difference: Figure


class Constant(NamedTuple):
    """The best judge that reads nothing."""

    label: str
    accuracy: Figure
    mae: Figure
    rmse: Figure
    alt_test: AltTest


class Part(NamedTuple):
    """One slice of the rows."""

    n: int
    labelled: int
    humans: Figures
    judges: Mapping[str, Mapping[str, Figure | Figures]]

    def figure(self, judge: str, measure: str) -> Figure:
        found = self.judges[judge][measure]
        assert isinstance(found, Figure)
        return found


@dataclass(frozen=True, kw_only=True)
class JudgeFindings:
    figures: Figures
    """Each measure of agreement, with `mean` and `estimate`."""
    consensus: Figures
    classes: Mapping[str, Figures]
    confusion: Floats | None
    """The share of labels, with a line for the raters' class and a column for the judge's."""
    human_gap: Gap
    alt_test: AltTest
    scored: int
    failed: int
    cost_per_1000: float | None


class Standing(NamedTuple):
    judge: str
    agreement: Figure
    """On the rows that every ranked judge scored."""
    gap: Figure | None
    """Less the best judge's agreement; None for the best judge, and for one that is not ranked."""
    within_margin: bool | None
    """None if the labels cannot tell."""
    cost_per_1000: float | None


class EscalationPoint(NamedTuple):
    below: float
    """Rows with a lower confidence go to the second judge."""
    share: float
    agreement: Figure
    accuracy: Figure
    gap: Figure
    """Less the agreement of the second judge alone."""
    cost_per_1000: float | None


class EscalationCurve(NamedTuple):
    first: str
    second: str
    points: Sequence[EscalationPoint]

    @property
    def enough(self) -> EscalationPoint | None:
        """The least escalation that does as well as the second judge."""
        return next((p for p in self.points if p.gap.value is not None and p.gap.value >= 0), None)


class Disagreement(NamedTuple):
    texts: Mapping[str, str]
    grade: str
    labels: Mapping[str, str]
    reason: str | None


@dataclass(frozen=True, kw_only=True)
class Findings:
    measure: str
    """The figure that judges are ranked by."""
    humans: Figures
    constant: Constant | None
    judges: Mapping[str, JudgeFindings]
    ranking: Sequence[Standing]
    best_value: str | None
    """The cheapest judge that is shown to be within the margin of the best."""
    escalation: Sequence[EscalationCurve]
    by: Mapping[str, Mapping[str, Part]]
    by_length: Mapping[str, Part]
    disagreements: Sequence[Disagreement]
    """Those of the best judge, worst first."""
    warnings: Sequence[str]

    @property
    def useful_escalation(self) -> Sequence[EscalationCurve]:
        """The first curve, and the next if it leads to a better judge."""
        first, rest = self.escalation[:1], self.escalation[1:2]
        return [*first, *(curve for curve in rest if (curve.points[0].gap.value or 0) < 0)]

    @property
    def best(self) -> str | None:
        return self.ranking[0].judge if self.ranking else None


def plain(value: Any) -> Any:
    """A record as JSON values. Under a judge, its figures stand beside its other findings."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "tolist"):
        return value.tolist()
    if is_dataclass(value):
        data = plain({field.name: getattr(value, field.name) for field in fields(value)})
        return data.pop("figures", {}) | data
    if hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value
