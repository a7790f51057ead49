"""What to do after a calibration, in the order that the report lists it."""

from collections.abc import Iterator, Mapping

from judgekit.analysis.calibration.assessment import FAIR, MIN_LABELS, Assessment, Status
from judgekit.analysis.calibration.findings import (
    Analysis,
    is_pass_or_fail,
    quantity,
)
from judgekit.analysis.calibration.randomness import MOST_IN_GAPS, about_gaps
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure
from judgekit.judges.aligned import is_aligned
from judgekit.reports import listed

_LABELS_TO_ALIGN = 50


def next_steps(
    study: Study, findings: Analysis, assessments: Mapping[str, Assessment], best: str
) -> Iterator[str]:
    """What would settle the verdict on the `best` judge comes first."""
    status, _, step = assessments[best]
    if step:
        yield step
    if study.rows.share_in_gaps > MOST_IN_GAPS:
        yield f"The true mean's interval is wide because {about_gaps(study.rows)}"
    if status == "unknown":
        yield from _alignment_step(study, findings, best, status)
        return
    if status != "poor":
        yield from _cost_steps(study, findings, assessments)
    yield from _weak_spots(study, findings, best)
    if status != "good" and findings.disagreements:
        yield (
            "Read the worst disagreements below. If you then change the rubric, check it on fresh "
            "labels: these ones will flatter it."
        )
    yield from _alignment_step(study, findings, best, status)
    humans = findings.humans[findings.measure]
    if humans.n < MIN_LABELS:
        yield (
            "Have a second person label 50 of the same rows. How well people agree is a fairer "
            f"bar than the fixed {FAIR:g} used here."
        )
    elif status in ("good", "promising") and (humans.value or 1) < FAIR:
        yield "The raters agree only moderately, which sets a low bar. Tighten their guide."


def _cost_steps(
    study: Study, findings: Analysis, assessments: Mapping[str, Assessment]
) -> Iterator[str]:
    ranking = findings.ranking
    chosen = findings.best_value or findings.ranking[0].judge
    if assessments[chosen].status == "good":
        yield f"Use {chosen}, and calibrate again when the rubric, the judge or the data changes."
    paid = findings.judges[chosen].cost_per_1000
    maybe = [
        s.judge
        for s in ranking
        if s.within_margin is None and s.gap and (s.gap.value or 0) >= -study.options.margin
        if paid is not None and s.cost_per_1000 is not None and s.cost_per_1000 < paid
    ]
    if maybe:
        yield f"More labels could show that a cheaper judge will do: {listed(maybe, 3)}."
    if findings.escalation:
        curve = findings.escalation[0]
        point = curve.enough
        if point and 0 < point.share <= 0.5:
            yield (
                f"To pay for fewer calls, grade with {curve.first} and escalate below "
                f"{point.below:g} (--escalate-below): that sent {point.share:.0%} of these rows "
                f"to {curve.second}, and agreed as well as it does alone."
            )
    unpriced = [
        s.judge for s in ranking if s.cost_per_1000 is None and s.within_margin is not False
    ]
    if unpriced and len(ranking) > 1:
        yield (
            f"To find the best for the money, give the cost of {listed(unpriced, 3)}: --cost "
            "NAME=DOLLARS, per 1,000 rows. An unknown cost never counts as free."
        )


def _weak_spots(study: Study, findings: Analysis, name: str) -> Iterator[str]:
    found = findings.judges[name]
    coding = study.coding
    lean = found.figures["leniency"]
    if lean.value is not None and _excludes_zero(lean):
        quote = f"Quote the corrected {quantity(coding)}, not the judge's own."
        if is_pass_or_fail(coding):
            missed = 1 - (found.classes[coding.name(float(lean.value < 0))]["recall"].value or 0)
            if lean.value > 0:
                yield f"{name} is lenient: it passes {missed:.0%} of what the raters fail. {quote}"
            else:
                yield f"{name} is strict: it fails {missed:.0%} of what the raters pass. {quote}"
        else:
            way = "higher" if lean.value > 0 else "lower"
            yield f"{name} runs {abs(lean.value):.2f} {way} than the raters. {quote}"
    bands = [part.figure(name, "leniency") for part in findings.by_length.values()]
    if bands and (side := _above_or_below(bands[-1], bands[0])):
        longer = "longer" if side == "above" else "shorter"
        yield f"It favours {longer} answers more than the raters do. Say in the rubric what counts."
    measure, worse = ("accuracy", "below") if coding.level == "nominal" else ("mae", "above")
    for column, parts in findings.by.items():
        weak = [
            value
            for value, part in parts.items()
            if _above_or_below(part.figure(name, measure), found.figures[measure]) == worse
        ]
        if weak:
            values = listed(weak, 3, "or")
            yield f"It errs more where {column} is {values}. Check those rows yourself."


def _alignment_step(study: Study, findings: Analysis, name: str, status: Status) -> Iterator[str]:
    """Suggests `align` if there are labels enough, and the judge falls short or leans one way."""
    if study.labelled.sum() < _LABELS_TO_ALIGN:
        return
    if study.judges[name].given.learnt or is_aligned(name):
        return
    if status in ("weak", "poor") or _excludes_zero(findings.judges[name].figures["leniency"]):
        yield (
            "Try judgekit align on the same rows and labels. It improves the judge from them, and "
            "measures the gain on rows that it has not seen."
        )


def _excludes_zero(figure: Figure) -> bool:
    return figure.ci is not None and not figure.ci[0] <= 0 <= figure.ci[1]


def _above_or_below(first: Figure, second: Figure) -> str | None:
    """Where the first interval lies, if it is clear of the second: a cautious test."""
    if not first.ci or not second.ci or min(first.n, second.n) < 10:
        return None
    if first.ci[0] > second.ci[1]:
        return "above"
    return "below" if first.ci[1] < second.ci[0] else None
