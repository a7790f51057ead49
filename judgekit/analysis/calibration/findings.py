"""The figures of a calibration as plain records, and how they are written as JSON and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple

from judgekit.core.types import Figure
from judgekit.reports import dollars
from judgekit.results.labels import PASS_OR_FAIL, Coding, read_label
from judgekit.stats.alt_test import AltTest
from judgekit.stats.intervals import Floats

Figures = Mapping[str, Figure]

_MOST_LUCK = 1.5  # As a multiple of its estimate. In simulations, less loses coverage in groups.
TITLES = {
    "accuracy": "Accuracy",
    "within_one": "Within one",
    "kappa": "Kappa",
    "weighted_kappa": "Weighted kappa",
    "alpha": "Alpha",
    "spearman": "Spearman",
    "kendall": "Kendall",
    "pearson": "Pearson",
    "auc": "AUC",
    "mae": "Mean absolute error",
    "rmse": "RMSE",
    "leniency": "Leniency",
}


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


class SliceFigures(NamedTuple):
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
    """Each measure of agreement, with `auc`, `mean` and `estimate`.

    For the best of several judges, the measure that ranks them allows for the luck of the pick.
    Every judge has that measure as it was observed too, under a key such as `plain_kappa`.
    """
    threshold: float | None
    """The score from which a pass best separates the classes, if the labels are pass or fail."""
    kappa_at_threshold: float | None
    """Optimistic, and so without an interval: the threshold was chosen on the same labels."""
    consensus: Figures
    classes: Mapping[str, Figures]
    confusion: Floats | None
    """The share of labels, with a line for the raters' class and a column for the judge's."""
    human_gap: Gap
    alt_test: AltTest
    scored: int
    failed: int
    judge_failed: int
    system_failed: int
    not_applicable: int
    cost_per_1000: float | None

    def without_luck(self, measure: str, luck: float, ranked_rows: int) -> "JudgeFindings":
        """Lowers the measure, and the gap to the raters, by `luck` on the rows that were ranked."""

        def lowered(figure: Figure, floor: float = -1) -> Figure:
            # Any further rows played no part in the pick, so they dilute its luck.
            return lowered_by(figure, luck * ranked_rows / max(figure.n, ranked_rows), floor)

        judge, humans, difference = self.human_gap
        return replace(
            self,
            figures={**self.figures, measure: lowered(self.figures[measure])},
            human_gap=Gap(lowered(judge), humans, lowered(difference, floor=-2)),
        )


class Standing(NamedTuple):
    judge: str
    agreement: Figure
    """On the rows that every ranked judge scored. The best judge's allows for its being picked."""
    plain_agreement: Figure
    """As it was observed, which is what the order and the gaps go by."""
    gap: Figure | None
    """Less the best judge's agreement; None for the best judge, and for one that is not ranked."""
    within_margin: bool | None
    """None if the labels cannot tell."""
    cost_per_1000: float | None

    @property
    def luck(self) -> float:
        """How much of the plain agreement is put down to having been picked as the best."""
        return (self.plain_agreement.value or 0) - (self.agreement.value or 0)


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
class Analysis:
    measure: str
    """The figure that judges are ranked by."""
    humans: Figures
    constant: Constant | None
    judges: Mapping[str, JudgeFindings]
    ranking: Sequence[Standing]
    best_value: str | None
    """The cheapest judge that is shown to be within the margin of the best."""
    escalation: Sequence[EscalationCurve]
    by: Mapping[str, Mapping[str, SliceFigures]]
    by_length: Mapping[str, SliceFigures]
    disagreements: Sequence[Disagreement]
    """Those of the best judge, worst first."""
    warnings: Sequence[str]

    @property
    def useful_escalation(self) -> Sequence[EscalationCurve]:
        """The first curve, and the next if it leads to a better judge."""
        first = self.escalation[:1]
        rest = self.escalation[1:2]
        return [*first, *(curve for curve in rest if (curve.points[0].gap.value or 0) < 0)]

    @property
    def best(self) -> str | None:
        return self.ranking[0].judge if self.ranking else None


def lowered_by(figure: Figure, luck: float, floor: float = -1) -> Figure:
    """The figure less its luck, with an interval that allows for more luck than that, or none.

    >>> f"{lowered_by(Figure(0.7, (0.5, 0.8)), 0.1):.2f}"
    '0.60 [0.35, 0.80]'
    """
    if figure.value is None or figure.ci is None:
        return figure
    low, high = figure.ci
    low -= _MOST_LUCK * luck
    return Figure(max(figure.value - luck, floor), (max(low, floor), high), figure.n)


def json_values(value: Any) -> Any:
    """A record as JSON values. Under a judge, its figures stand beside its other findings."""
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "tolist"):
        return value.tolist()
    if is_dataclass(value):
        data = json_values({field.name: getattr(value, field.name) for field in fields(value)})
        return data.pop("figures", {}) | data
    if hasattr(value, "_asdict"):
        return json_values(value._asdict())
    if isinstance(value, Mapping):
        return {key: json_values(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_values(item) for item in value]
    return value


def measure_name(measure: str) -> str:
    return "Spearman correlation" if measure == "spearman" else TITLES[measure].lower()


def is_pass_or_fail(coding: Coding) -> bool:
    return coding.binary and read_label(coding.name(1)) in (1, *PASS_OR_FAIL)


def quantity(coding: Coding) -> str:
    """What the mean of the labels is called."""
    if coding.pairwise:
        return "win rate of a"
    if is_pass_or_fail(coding):
        return "pass rate"
    return f"rate of {coding.name(1)}" if coding.binary else "mean"


def mean_format(coding: Coding) -> str:
    return ".1%" if coding.binary or coding.pairwise else ".2f"


def with_interval(figure: Figure, spec: str = ".2f") -> str:
    """A figure and its interval, for use in a sentence.

    >>> with_interval(Figure(0.5, (0.25, 0.75)), ".0%")
    '50% (25% to 75%)'
    """
    if figure.value is None:
        return "undefined"
    ends = f" ({figure.ci[0]:{spec}} to {figure.ci[1]:{spec}})" if figure.ci else ""
    return f"{figure.value:{spec}}{ends}"


def percent(share: float) -> str:
    return f"{round(100 * share, 1):g}%"


def price(cost_per_1000: float | None) -> str:
    if cost_per_1000 is None:
        return "cost unknown"
    return f"{dollars(cost_per_1000)} per 1,000 rows" if cost_per_1000 else "free"
