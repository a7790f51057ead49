"""What a cheap judge would gain by passing its least confident rows to a better one."""

import math
from collections.abc import Sequence

import numpy as np

from judgekit.analysis.calibration.findings import (
    EscalationCurve,
    EscalationPoint,
    Standing,
)
from judgekit.analysis.calibration.measures import Estimator
from judgekit.core.options import ESCALATE_BELOW
from judgekit.core.types import Figure
from judgekit.results.labels import Judged

_ESCALATED_SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 1 / 3, 0.4, 0.5, 0.75)
_MAX_CURVES = 4


def escalation_curves(
    estimator: Estimator, ranking: Sequence[Standing], measure: str
) -> list[EscalationCurve]:
    """A curve for each judge that reports its confidence, with the best that it might call on."""
    judges = estimator.study.judges
    names = [s.judge for s in ranking if s.agreement.n and judges[s.judge].same_scale]
    pairs = []
    for place, first in enumerate(names):
        if not judges[first].given.confidences:
            continue
        for second in names:
            grades = judges[second].given
            # Of two judges that both report their confidence, only the worse calls on the other.
            if not grades.escalates and (not grades.confidences or second in names[:place]):
                pairs.append((first, second))
    pairs.sort(key=lambda pair: bool(judges[pair[1]].given.confidences))
    curves = []
    for first, second in pairs[:_MAX_CURVES]:
        points = _escalation_points(estimator, judges[first], judges[second], measure)
        curves.append(EscalationCurve(first, second, points))
    return curves


def _escalation_points(
    estimator: Estimator, first: Judged, second: Judged, measure: str
) -> list[EscalationPoint]:
    """The agreement and cost at each threshold, all on the rows that the second judge scored."""
    confidence = np.full(len(first.values), -1.0)  # A row with no grade is always escalated.
    confidence[list(first.given.confidences)] = list(first.given.confidences.values())
    confidence[~first.scored] = -1
    seen = confidence[second.scored]
    # Rounded down to what a user would type after --escalate-below.
    cuts = np.floor(np.quantile(seen, _ESCALATED_SHARES, method="lower").clip(0) * 10_000) / 10_000
    alone = estimator.judge(second)
    points = dict[float, EscalationPoint]()
    for below in [0.0, *sorted({*cuts.tolist(), ESCALATE_BELOW}), math.nextafter(1, 2)]:
        sent = confidence < below
        share = float((seen < below).mean())
        if share in points and below != ESCALATE_BELOW:
            continue
        values = np.where(sent, second.claimed, first.claimed)
        rounded = np.where(sent, second.rounded, first.rounded)
        pairing = estimator.judge(Judged(values, rounded), second.scored)
        gap = estimator.difference(pairing, alone, measure)
        if share == 1 and gap.ci:  # This is the second judge itself, on unseen rows too.
            gap = Figure(0.0, (0.0, 0.0), gap.n)
        cost = None
        if first.cost is not None and second.cost is not None:
            cost = first.cost + share * second.cost
        points[share] = EscalationPoint(
            round(below, 4),
            share,
            estimator.figure(pairing, measure),
            estimator.figure(pairing, "accuracy"),
            gap,
            cost,
        )
    return list(points.values())
