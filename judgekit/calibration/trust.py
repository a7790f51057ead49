"""Whether one judge can be trusted: the rule, and the sentence that states its outcome."""

import math
from typing import Literal, NamedTuple

import numpy as np

from judgekit.calibration.findings import Findings
from judgekit.calibration.study import Study
from judgekit.calibration.wording import is_pass_or_fail, measure_name
from judgekit.reports import counted
from judgekit.types import Figure

Status = Literal["good", "promising", "weak", "poor", "unknown"]

MIN_LABELS = 20
MIN_RARE = 5
LOW, FAIR, HIGH = 0.4, 0.6, 0.8
"""Landis and Koch's limits for moderate, substantial and almost perfect agreement."""
_TOO_MANY_FAILURES = 0.1


class Trust(NamedTuple):
    status: Status
    lead: str
    step: str | None = None
    """What would settle the question, or mend the judge."""


def trust(study: Study, findings: Findings, name: str) -> Trust:
    found = findings.judges[name]
    outcome = _too_little(study, findings, name) or _by_agreement(study, findings, name)
    asked = found.failed + found.scored
    if outcome.status in ("good", "promising") and found.failed > _TOO_MANY_FAILURES * asked:
        return Trust(
            "weak",
            f"Not as it stands: {name} does well where it gives a grade, but has none for "
            f"{found.failed / asked:.0%} of the rows.",
            "Grade the missing rows. They may be the hard ones.",
        )
    return outcome


def _too_little(study: Study, findings: Findings, name: str) -> Trust | None:
    accuracy = findings.judges[name].figures["accuracy"]
    panel = study.panel.within(study.judges[name].scored)
    rows = int(np.count_nonzero(panel.counts))
    if not study.labelled.any():
        step = "Choose rows to label with `judgekit label`."
        return Trust("unknown", f"Unchecked: there are no labels to compare {name} with.", step)
    if not rows:
        lead = f"Cannot tell: {name} graded none of the labelled rows."
        return Trust("unknown", lead, "Grade the labelled rows, and calibrate again.")
    if rows < MIN_LABELS:
        lead = f"Cannot tell yet: {counted(rows, 'labelled row')} cannot show if {name} is good."
        return Trust("unknown", lead, "Label about 100 rows: `judgekit label` chooses them.")
    values, counts = np.unique(panel.values, return_counts=True)
    usual = float(values[counts.argmax()])
    rare = int((panel.mean_by_row(panel.values != usual) >= 0.5).sum())
    # A judge that rejects much of what people accept is found out without any rare label.
    if rare >= MIN_RARE or (accuracy.ci and accuracy.ci[1] < 0.9 - rare / rows):
        return None
    kind = f"labels other than {study.coding.name(usual)}"
    kind = "failures" if is_pass_or_fail(study.coding) and usual == 1 else kind
    return Trust(
        "unknown",
        f"Cannot tell yet: there are too few {kind} to tell whether {name} spots them ({rare} in "
        f"{rows:,} labelled rows). Kappa and alpha measure just that, so here they can be 0 or "
        "undefined even when nearly every label matches.",
        f"Label more rows, until there are 20 or so {kind}. `judgekit label` favours rare grades.",
    )


def _by_agreement(study: Study, findings: Findings, name: str) -> Trust:
    found, margin = findings.judges[name], study.options.margin
    figure, humans, gap = found.figures[findings.measure], *found.human_gap[1:]
    mend = "Try a stronger judge, or put what the raters know into the rubric."
    if figure.value is None:
        return Trust("poor", f"No: nothing shows that {name} tells good rows from bad.", mend)
    if figure.ci is None:
        lead = f"Cannot tell yet: the figures of {name} have no interval ({figure.why})."
        return Trust("unknown", lead, "Label rows from more groups.")
    compared = humans.n >= MIN_LABELS and humans.value is not None and gap.ci is not None
    # How far the judge is above its bar: the raters less the margin, or else a fixed level.
    above = _shifted(gap, margin) if compared else _shifted(figure, -FAIR)
    if compared and (humans.value or 0) < LOW and above[2] >= 0:
        return Trust(
            "unknown",
            "Cannot tell yet: the raters agree too little with each other to check a judge by.",
            "Have the raters discuss rows on which they differ, write the outcome into the rubric, "
            "and label again.",
        )
    if figure.ci[1] < 0:
        step = "Check whether the labels are the wrong way round, or belong to other rows."
        return Trust("poor", f"No: {name} tends to say the opposite of the raters.", step)
    if figure.value < LOW and figure.ci[0] <= 0:
        return Trust("poor", f"No: {name} has not shown that it does better than chance.", mend)
    if figure.value < LOW and (figure.ci[1] < LOW or above[2] < 0):
        return Trust("poor", f"No: {name} agrees too little with the raters.", mend)
    if not study.judges[name].same_scale and above[1] >= 0:
        lead = f"For ranking, probably: {name} orders the rows much as the raters do."
        return Trust("promising", lead, "Put both on one scale, to check the grades themselves.")
    if above[0] >= 0 and compared:
        return Trust("good", f"Yes: {name} can stand in for a rater on rows like these.")
    if above[0] >= 0 or figure.ci[0] >= HIGH:
        return Trust("good", f"Yes: {name} agrees well with the labels on rows like these.")
    bar = f"within {margin:g} of the raters" if compared else f"above {FAIR:g}"
    claim = f"its {measure_name(findings.measure)} is {bar}"
    if above[1] >= 0:
        lead = f"Probably: {name} looks good enough, but the labels cannot yet show that {claim}."
        return Trust(
            "promising", lead, _more_labels(above, gap.n if compared else figure.n, compared)
        )
    short = "less well than a second rater would" if compared else "only moderately well"
    hedge = "agrees" if above[2] < 0 else "seems to agree"
    return Trust("weak", f"Only for averages, once corrected: {name} {hedge} {short}.", mend)


def _shifted(figure: Figure, by: float) -> tuple[float, float, float]:
    assert figure.ci is not None and figure.value is not None
    return figure.ci[0] + by, figure.value + by, figure.ci[1] + by


def _more_labels(above: tuple[float, float, float], rows: int, twice: bool) -> str:
    """An interval narrows with the square root of the rows."""
    low, value, _ = above
    needed = math.ceil(rows * ((value - low) / max(value, 1e-6)) ** 2 / 50) * 50
    labelled = "rows with two labels" if twice else "labelled rows"
    if needed > max(5 * rows, 1000):
        return (
            f"It is so near the bar that it would take over {max(5 * rows, 1000):,} {labelled} to "
            "settle. Improving the rubric is likely to be quicker."
        )
    return f"Label more: if the agreement holds, about {needed:,} {labelled} in all would show it."
