"""The verdict on each judge: whether it can be trusted, and the sentence that says so."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from judgekit.analysis.calibration.findings import (
    Analysis,
    is_pass_or_fail,
    measure_name,
)
from judgekit.analysis.calibration.randomness import LABEL_AT_RANDOM
from judgekit.analysis.calibration.study import Study
from judgekit.reports import counted
from judgekit.stats.intervals import too_few

Status = Literal["good", "promising", "weak", "poor", "unknown"]

MIN_LABELS = 20
_MIN_RARE = 5
LOW, FAIR, HIGH = 0.4, 0.6, 0.8
"""Landis and Koch's limits for moderate, substantial and almost perfect agreement."""
_TOO_MANY_FAILURES = 0.1
_IMPROVE = "Try a stronger judge, or put what the raters know into the rubric."
_GOOD_AUC = 0.8
_WORTH_RETUNING = 0.1


class Assessment(NamedTuple):
    """Whether one judge can be trusted, and the sentence that says so."""

    status: Status
    lead: str
    step: str | None = None
    """What would settle the question, or improve the judge."""


class Clearance(NamedTuple):
    """How far a judge is above its bar, with the ends of the interval."""

    low: float
    value: float
    high: float
    rows: int
    set_by_raters: bool


def assess_judges(study: Study, findings: Analysis) -> dict[str, Assessment]:
    """The verdict on each judge, by name. There must be at least one."""
    capped = _capped_at_the_best(findings)
    return {name: _assess(study, capped, name) for name in findings.judges}


def _capped_at_the_best(findings: Analysis) -> Analysis:
    """Lowers each runner-up to the best judge's figure, so that losing earns no better verdict."""
    best, *others = findings.ranking
    judges = dict(findings.judges)
    for other in others:
        if other.gap is None or other.gap.value is None:
            continue
        luck = best.luck + other.gap.value
        if best.luck and luck > 0:
            judges[other.judge] = judges[other.judge].without_luck(
                findings.measure, luck, best.agreement.n
            )
    return replace(findings, judges=judges)


def _assess(study: Study, findings: Analysis, name: str) -> Assessment:
    found = findings.judges[name]
    outcome = _too_few_labels(study, findings, name) or _by_agreement(study, findings, name)
    if outcome.status not in ("good", "unknown"):
        outcome = _by_threshold(study, findings, name) or outcome
    asked = found.judge_failed + found.scored
    if outcome.status in ("good", "promising") and found.judge_failed > _TOO_MANY_FAILURES * asked:
        return Assessment(
            "weak",
            f"Not as it stands: {name} does well where it gives a grade, but has none for "
            f"{found.judge_failed / asked:.0%} of the rows.",
            "Grade the missing rows. They may be the hard ones.",
        )
    return outcome


def _too_few_labels(study: Study, findings: Analysis, name: str) -> Assessment | None:
    """The verdict `unknown`, if the labels are too few or too odd to check this judge by."""
    accuracy = findings.judges[name].figures["accuracy"]
    panel = study.panel.within(study.judges[name].scored)
    shared = np.flatnonzero(panel.counts)
    rows = len(shared)
    if not study.labelled.any():
        lead = f"Unchecked: there are no labels to compare {name} with."
        return Assessment("unknown", lead, "Choose rows to label with `judgekit label`.")
    if not (study.labelled & study.judges[name].gradable).any():
        lead = "Cannot tell: no labelled row has an answer that the rubric applies to."
        return Assessment("unknown", lead, "Label other rows: `judgekit label` chooses them.")
    if study.why_not_random:
        return Assessment("unknown", f"Cannot tell: {study.why_not_random}.", LABEL_AT_RANDOM)
    if not rows:
        lead = f"Cannot tell: {name} graded none of the labelled rows."
        return Assessment("unknown", lead, "Grade the labelled rows, and calibrate again.")
    if rows < MIN_LABELS:
        lead = f"Cannot tell yet: {counted(rows, 'labelled row')} cannot show if {name} is good."
        return Assessment("unknown", lead, "Label about 100 rows: `judgekit label` chooses them.")
    if why := too_few(study.rows.groups[shared], study.weights[shared]):
        groups = counted(len(np.unique(study.rows.groups[shared])), "group")
        lead = f"Cannot tell yet: there are {why}. The labels come from {groups}."
        return Assessment("unknown", lead, "Label rows from more groups: 20 or more, of like size.")
    values, counts = np.unique(panel.values, return_counts=True)
    usual = float(values[counts.argmax()])
    rare = int((panel.mean_by_row(panel.values != usual) >= 0.5).sum())
    # A judge that rejects much of what people accept is found out without any rare label.
    if rare >= _MIN_RARE or (accuracy.ci and accuracy.ci[1] < 0.9 - rare / rows):
        return None
    kind = f"labels other than {study.coding.name(usual)}"
    if is_pass_or_fail(study.coding) and usual == 1:
        kind = "failures"
    return Assessment(
        "unknown",
        f"Cannot tell yet: there are too few {kind} to tell whether {name} spots them ({rare} in "
        f"{rows:,} labelled rows). Kappa and alpha measure just that, so here they can be 0 or "
        "undefined even when nearly every label matches.",
        f"Label more rows, until there are 20 or so {kind}. `judgekit label` favours rare grades.",
    )


def _by_agreement(study: Study, findings: Analysis, name: str) -> Assessment:
    found = findings.judges[name]
    margin = study.options.margin
    figure = found.figures[findings.measure]
    humans = found.human_gap.humans
    if figure.value is None:
        lead = f"No: nothing shows that {name} tells good rows from bad."
        return Assessment("poor", lead, _IMPROVE)
    if figure.ci is None:
        lead = f"Cannot tell yet: the figures of {name} have no interval ({figure.why})."
        return Assessment("unknown", lead, "Label rows from more groups.")
    above = clearance_of(study, findings, name)
    if above.set_by_raters and (humans.value or 0) < LOW and above.high >= 0:
        return Assessment(
            "unknown",
            "Cannot tell yet: the raters agree too little with each other to check a judge by.",
            "Have the raters discuss rows on which they differ, write the outcome into the rubric, "
            "and label again.",
        )
    if figure.ci[1] < 0:
        step = "Check whether the labels are the wrong way round, or belong to other rows."
        return Assessment("poor", f"No: {name} tends to say the opposite of the raters.", step)
    if figure.value < LOW and figure.ci[0] <= 0:
        lead = f"No: {name} has not shown that it does better than chance."
        return Assessment("poor", lead, _IMPROVE)
    if figure.value < LOW and (figure.ci[1] < LOW or above.high < 0):
        return Assessment("poor", f"No: {name} agrees too little with the raters.", _IMPROVE)
    if not study.judges[name].same_scale and above.value >= 0:
        lead = f"For ranking, probably: {name} orders the rows much as the raters do."
        step = "Put both on one scale, to check the grades themselves."
        return Assessment("promising", lead, step)
    if above.low >= 0 and above.set_by_raters:
        return Assessment("good", f"Yes: {name} can stand in for a rater on rows like these.")
    if above.low >= 0 or figure.ci[0] >= HIGH:
        return Assessment("good", f"Yes: {name} agrees well with the labels on rows like these.")
    bar = f"within {margin:g} of the raters" if above.set_by_raters else f"above {FAIR:g}"
    claim = f"its {measure_name(findings.measure)} is {bar}"
    if above.value >= 0:
        lead = f"Probably: {name} looks good enough, but the labels cannot yet show that {claim}."
        return Assessment("promising", lead, labels_needed(above))
    short = "less well than a second rater would" if above.set_by_raters else "only moderately well"
    hedge = "agrees" if above.high < 0 else "seems to agree"
    lead = f"Only for averages, once corrected: {name} {hedge} {short}."
    return Assessment("weak", lead, _IMPROVE)


def clearance_of(study: Study, findings: Analysis, name: str) -> Clearance:
    """How far a judge is above the raters' own agreement less the margin, or else a fixed level."""
    found = findings.judges[name]
    _, humans, gap = found.human_gap
    set_by_raters = humans.n >= MIN_LABELS and humans.value is not None and gap.ci is not None
    figure = gap if set_by_raters else found.figures[findings.measure]
    bar = -study.options.margin if set_by_raters else FAIR
    assert figure.ci is not None and figure.value is not None
    low, high = figure.ci
    return Clearance(low - bar, figure.value - bar, high - bar, figure.n, set_by_raters)


def _by_threshold(study: Study, findings: Analysis, name: str) -> Assessment | None:
    """The verdict on a judge whose kappa is low because its threshold is off; else None."""
    found = findings.judges[name]
    auc = found.figures["auc"]
    best = found.kappa_at_threshold
    now = found.figures.get("plain_kappa", found.figures["kappa"]).value
    if best is None or auc.value is None or auc.ci is None or auc.ci[0] <= 0.5:
        return None
    if now is not None and best < now + _WORTH_RETUNING:
        return None
    step = (
        f"Count a score of {found.threshold:.15g} or more as {study.coding.name(1)}: here that "
        f"gives a kappa of {best:.2f}. A threshold chosen on these labels flatters them, so check "
        "it on fresh ones."
    )
    if best >= FAIR and auc.value >= _GOOD_AUC:
        lead = f"Probably: {name} ranks the rows well, and only its threshold is off."
        return Assessment("promising", lead, step)
    if best >= LOW or auc.value >= _GOOD_AUC:
        quality = "well" if auc.value >= _GOOD_AUC else "fairly well"
        lead = (
            f"Only for ranking and averages: {name} ranks the rows {quality}, but its threshold "
            "is off, and even the best one leaves many errors."
        )
        return Assessment("weak", lead, step)
    lead = f"No: {name} ranks the rows better than chance, but too poorly for any threshold."
    return Assessment("poor", lead, _IMPROVE)


def labels_needed(above: Clearance) -> str:
    """Says how many labels would clear the interval of the bar. It narrows with their root."""
    reach = above.value - above.low if above.value >= 0 else above.high - above.value
    needed = math.ceil(above.rows * (reach / max(abs(above.value), 1e-6)) ** 2 / 50) * 50
    labelled = "rows with two labels" if above.set_by_raters else "labelled rows"
    too_many = max(5 * above.rows, 1000)
    if needed > too_many:
        return (
            f"It is so near the bar that it would take over {too_many:,} {labelled} to settle. "
            "Improving the rubric is likely to be quicker."
        )
    return f"Label more: if the agreement holds, about {needed:,} {labelled} in all would show it."
