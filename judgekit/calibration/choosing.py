"""Which judge to use: the best, the best for the money, or a cheap one that escalates."""

import math
from collections.abc import Sequence

import numpy as np

from judgekit.calibration.findings import EscalationCurve, EscalationPoint, Standing
from judgekit.calibration.meter import Meter
from judgekit.calibration.study import Judged
from judgekit.options import ESCALATE_BELOW
from judgekit.types import Figure

_SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 1 / 3, 0.4, 0.5, 0.75)
_CURVES = 4


def rank(meter: Meter, measure: str) -> list[Standing]:
    """Best first, on the same rows. A judge that would halve those rows comes last, unranked."""
    study, judges = meter.study, meter.study.judges
    covered = {name: int((judge.scored & study.labelled).sum()) for name, judge in judges.items()}
    common, ranked = study.labelled, []
    for name in sorted(judges, key=lambda name: -covered[name]):
        if 2 * (common & judges[name].scored).sum() > max(covered.values()):
            common = common & judges[name].scored
            ranked.append(name)
    matches = {n: meter.judge(j, common if n in ranked else None) for n, j in judges.items()}
    figures = {name: meter.figure(match, measure) for name, match in matches.items()}

    def place(name: str) -> tuple[bool, float, float]:
        value, cost = figures[name].value, judges[name].cost
        return (
            name not in ranked,
            2 if value is None else -value,
            math.inf if cost is None else cost,
        )

    order, standings = sorted(judges, key=place), []
    for name in order:
        gap, within = None, None
        if name == order[0]:
            within = True if figures[name].value is not None else None
        elif name in ranked:
            gap = meter.difference(matches[name], matches[order[0]], measure)
            within = within_margin(gap, study.options.margin)
        standings.append(Standing(name, figures[name], gap, within, judges[name].cost))
    return standings


def within_margin(gap: Figure, margin: float) -> bool | None:
    """True or False only where the whole interval says so: a gap not found is not ruled out."""
    if gap.ci is None or gap.ci[0] < -margin <= gap.ci[1]:
        return None
    return gap.ci[0] >= -margin


def best_value(ranking: Sequence[Standing]) -> str | None:
    """An unknown cost is not a low one, so such a judge never wins."""
    priced = [s for s in ranking if s.within_margin and s.cost_per_1000 is not None]
    return min(priced, key=lambda s: s.cost_per_1000 or 0).judge if priced else None


def escalation_curves(
    meter: Meter, ranking: Sequence[Standing], measure: str
) -> list[EscalationCurve]:
    """For each judge that reports its confidence, beside the best of those it might call on."""
    judges = meter.study.judges
    names = [s.judge for s in ranking if s.agreement.n and judges[s.judge].same_scale]
    pairs = [
        (first, second)
        for place, first in enumerate(names)
        for second in names
        if judges[first].given.confidences
        and not judges[second].given.escalates
        and (not judges[second].given.confidences or second in names[:place])
    ]
    pairs.sort(key=lambda pair: bool(judges[pair[1]].given.confidences))
    return [
        EscalationCurve(first, second, _points(meter, judges[first], judges[second], measure))
        for first, second in pairs[:_CURVES]
    ]


def _points(meter: Meter, first: Judged, second: Judged, measure: str) -> list[EscalationPoint]:
    """Every point is on the rows that the second judge scored, so that its failures tilt none."""
    confidence = np.full(len(first.values), -1.0)  # A row with no grade is always escalated.
    confidence[list(first.given.confidences)] = list(first.given.confidences.values())
    confidence[~first.scored] = -1
    seen = confidence[second.scored]
    # Rounded down to what a user would type after --escalate-below.
    cuts = np.floor(np.quantile(seen, _SHARES, method="lower").clip(0) * 10_000) / 10_000
    alone, points = meter.judge(second), dict[float, EscalationPoint]()
    for below in [0.0, *sorted({*cuts.tolist(), ESCALATE_BELOW}), math.nextafter(1, 2)]:
        sent, share = confidence < below, float((seen < below).mean())
        if share in points and below != ESCALATE_BELOW:
            continue
        values = np.where(sent, second.values, first.values)
        rounded = np.where(sent, second.rounded, first.rounded)
        match = meter.judge(Judged(values, rounded), second.scored)
        cost = None if None in (first.cost, second.cost) else (first.cost or 0)
        points[share] = EscalationPoint(
            round(below, 4),
            share,
            meter.figure(match, measure),
            meter.figure(match, "accuracy"),
            meter.difference(match, alone, measure),
            None if cost is None else cost + share * (second.cost or 0),
        )
    return list(points.values())
