"""The opening of the report: the verdict on each judge, the evidence, and what to do next."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from judgekit.analysis.calibration.findings import (
    Analysis,
    is_pass_or_fail,
    mean_format,
    measure_name,
    percent,
    price,
    quantity,
    ranged,
)
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure
from judgekit.judges.aligned import is_aligned
from judgekit.reports import counted, listed
from judgekit.results import GradeTable
from judgekit.stats.intervals import too_few

Status = Literal["good", "promising", "weak", "poor", "unknown"]

MIN_LABELS = 20
MIN_RARE = 5
LOW, FAIR, HIGH = 0.4, 0.6, 0.8
"""Landis and Koch's limits for moderate, substantial and almost perfect agreement."""
LABEL_AT_RANDOM = (
    "Label every row of a sample that `judgekit label` chooses, or give each labelled row's chance "
    "of having been chosen, with --column probability=NAME."
)
_TOO_MANY_FAILURES = 0.1
_FEW_IN_GAPS = 0.05
_LABELS_TO_ALIGN = 50
_IMPROVE = "Try a stronger judge, or put what the raters know into the rubric."
_GOOD_AUC = 0.8
_WORTH_RETUNING = 0.1


class Assessment(NamedTuple):
    """Whether one judge can be trusted, and the sentence that says so."""

    status: Status
    lead: str
    step: str | None = None
    """What would settle the question, or improve the judge."""


class _Clearance(NamedTuple):
    """How far a judge is above its bar, with the ends of the interval."""

    low: float
    value: float
    high: float
    rows: int
    set_by_raters: bool


class Advice(NamedTuple):
    status: Status
    """That of the best judge."""
    summary: Sequence[str]
    """Paragraphs: the verdict first, then the true score and the choice of judge."""
    next_steps: Sequence[str]
    statuses: Mapping[str, Status]
    verdicts: Mapping[str, str] = {}
    """The sentence on each judge."""


def advise(study: Study, findings: Analysis) -> Advice:
    best = findings.best
    if best is None:
        return _raters_alone(findings)
    capped = _capped_at_the_best(findings)
    assessments = {name: _assess(study, capped, name) for name in findings.judges}
    statuses = {name: outcome.status for name, outcome in assessments.items()}
    status, lead, step = assessments[best]
    summary = [
        f"{lead}\n{' '.join(_evidence(study, findings, best))}".strip(),
        " ".join([*_true_score(study, findings, best), *_left_out(study, best)]),
        " ".join(_choice_of_judge(study, findings, statuses)),
    ]
    steps = [step] if step else []
    if study.rows.share_in_gaps > _FEW_IN_GAPS:
        steps.append(f"The true mean's interval is wide because {about_gaps(study.rows)}")
    if status not in ("poor", "unknown"):
        steps += _cost_steps(study, findings, statuses)
    if status != "unknown":
        steps += _weak_spots(study, findings, best)
    steps += _general_steps(study, findings, status)
    verdicts = {name: outcome.lead for name, outcome in assessments.items()}
    return Advice(status, [text for text in summary if text], steps, statuses, verdicts)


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
        step = "Choose rows to label with `judgekit label`."
        return Assessment(
            "unknown", f"Unchecked: there are no labels to compare {name} with.", step
        )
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
    if rare >= MIN_RARE or (accuracy.ci and accuracy.ci[1] < 0.9 - rare / rows):
        return None
    kind = f"labels other than {study.coding.name(usual)}"
    kind = "failures" if is_pass_or_fail(study.coding) and usual == 1 else kind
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
        return Assessment(
            "poor", f"No: nothing shows that {name} tells good rows from bad.", _IMPROVE
        )
    if figure.ci is None:
        lead = f"Cannot tell yet: the figures of {name} have no interval ({figure.why})."
        return Assessment("unknown", lead, "Label rows from more groups.")
    above = _above_the_bar(study, findings, name)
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
        return Assessment(
            "poor", f"No: {name} has not shown that it does better than chance.", _IMPROVE
        )
    if figure.value < LOW and (figure.ci[1] < LOW or above.high < 0):
        return Assessment("poor", f"No: {name} agrees too little with the raters.", _IMPROVE)
    if not study.judges[name].same_scale and above.value >= 0:
        lead = f"For ranking, probably: {name} orders the rows much as the raters do."
        return Assessment(
            "promising", lead, "Put both on one scale, to check the grades themselves."
        )
    if above.low >= 0 and above.set_by_raters:
        return Assessment("good", f"Yes: {name} can stand in for a rater on rows like these.")
    if above.low >= 0 or figure.ci[0] >= HIGH:
        return Assessment("good", f"Yes: {name} agrees well with the labels on rows like these.")
    bar = f"within {margin:g} of the raters" if above.set_by_raters else f"above {FAIR:g}"
    claim = f"its {measure_name(findings.measure)} is {bar}"
    if above.value >= 0:
        lead = f"Probably: {name} looks good enough, but the labels cannot yet show that {claim}."
        return Assessment("promising", lead, _more_labels(above))
    short = "less well than a second rater would" if above.set_by_raters else "only moderately well"
    hedge = "agrees" if above.high < 0 else "seems to agree"
    return Assessment(
        "weak", f"Only for averages, once corrected: {name} {hedge} {short}.", _IMPROVE
    )


def _above_the_bar(study: Study, findings: Analysis, name: str) -> _Clearance:
    """How far a judge is above the raters' own agreement less the margin, or else a fixed level."""
    found = findings.judges[name]
    _, humans, gap = found.human_gap
    set_by_raters = humans.n >= MIN_LABELS and humans.value is not None and gap.ci is not None
    figure = gap if set_by_raters else found.figures[findings.measure]
    bar = -study.options.margin if set_by_raters else FAIR
    assert figure.ci is not None and figure.value is not None
    low, high = figure.ci
    return _Clearance(low - bar, figure.value - bar, high - bar, figure.n, set_by_raters)


def what_would_settle(study: Study, findings: Analysis, advice: Advice) -> str:
    """Whether more labels could change the verdict on the best judge, and how many."""
    name = findings.best or ""
    if advice.status == "unknown" or not findings.judges[name].figures[findings.measure].ci:
        return next(iter(advice.next_steps), "Label more rows.")
    above = _above_the_bar(study, findings, name)
    if advice.status == "good" or not above.low < 0 <= above.high:
        return "More labels would narrow the intervals, and are unlikely to change the verdict."
    return _more_labels(above)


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


def _more_labels(above: _Clearance) -> str:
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


def _raters_alone(findings: Analysis) -> Advice:
    alpha = findings.humans["alpha"]
    accuracy = findings.humans["accuracy"]
    text = "No judge was named, so this shows the raters alone."
    steps = ["Name a judge to check, with --judge MODEL or --judge-column COLUMN."]
    if accuracy.value is not None:
        text += (
            f" On the {counted(accuracy.n, 'row')} that they share, they give the same label "
            f"{percent(accuracy.value)} of the time, and their alpha is {ranged(alpha)}."
        )
    if alpha.value is not None and alpha.value < LOW:
        steps.insert(0, "The raters agree too little to check a judge by. Tighten their guide.")
    return Advice("unknown", [text], steps, {})


def _evidence(study: Study, findings: Analysis, name: str) -> Iterator[str]:
    found = findings.judges[name]
    constant = findings.constant
    figure = found.figures[findings.measure]
    accuracy = found.figures["accuracy"]
    if not figure.n or constant is None:
        return
    rows = counted(figure.n, "labelled row")
    always = f"always saying {constant.label} would"
    if study.coding.level == "nominal" and accuracy.value is not None:
        yield (
            f"On {rows} it matches {percent(accuracy.value)} of the labels; {always} match "
            f"{percent(constant.accuracy.value or 0)}."
        )
    elif (error := found.figures["mae"].value) is not None:
        yield (
            f"On {rows} it is off by {error:.2f} on average; {always} be off by "
            f"{constant.mae.value:.2f}."
        )
    if (auc := found.figures["auc"]).value is not None:
        yield f"Its scores have an AUC of {ranged(auc)}, where 0.5 is chance."
    if figure.value is None:
        return
    judge, humans, gap = found.human_gap
    own = f"Its {measure_name(findings.measure)} is {ranged(figure)}"
    if gap.value is None:
        yield f"{own}, where 0 is chance and 1 is perfect."
    elif gap.n == figure.n:
        yield f"{own}, against {humans.value:.2f} between raters: a gap of {ranged(gap, '+.2f')}."
    else:
        yield (
            f"{own}. On the {counted(gap.n, 'row')} with two labels it is {judge.value:.2f}, "
            f"against {humans.value:.2f} between raters: a gap of {ranged(gap, '+.2f')}."
        )
    if findings.ranking[0].luck:
        plain = found.figures[f"plain_{findings.measure}"]
        yield (
            f"Its {measure_name(findings.measure)} is lowered from the {plain.value:.2f} measured, "
            "because the best of several judges on the same labels is partly the luckiest."
        )


def _true_score(study: Study, findings: Analysis, name: str) -> Iterator[str]:
    figures = findings.judges[name].figures
    spec = mean_format(study.coding)
    truth = figures["estimate"]
    said = figures["mean"]
    alone = findings.humans["mean"]
    if truth.value is None:
        if said.value is not None:
            yield f"Uncorrected, the {quantity(study.coding)} is {ranged(said, spec)}."
        return
    what = quantity(study.coding)
    yield f"The true {what}, as the raters would give it, is {ranged(truth, spec)}."
    if said.value is not None and study.judges[name].same_scale:
        yield f"Uncorrected, {name} says {said.value:{spec}}."
    if (worth := _labels_worth(truth, alone)) and worth > 1.1 * truth.n:
        worth = min(round(worth, -1), study.rows.size)
        yield f"With its grades, the {truth.n:,} labelled rows are worth about {worth:,.0f}."


def _left_out(study: Study, name: str) -> Iterator[str]:
    """Says which rows the figures are not about, since they have nothing to grade."""
    unscored = study.judges[name].unscored._replace(judge_failed=0)
    if any(unscored):
        yield f"The figures leave out the rows with nothing to grade: {unscored}."


def _labels_worth(corrected: Figure, alone: Figure) -> float | None:
    """The labelled rows that it would take to match the corrected interval without a judge."""
    if not corrected.ci or not alone.ci or corrected.ci[0] == corrected.ci[1]:
        return None
    return alone.n * ((alone.ci[1] - alone.ci[0]) / (corrected.ci[1] - corrected.ci[0])) ** 2


def _choice_of_judge(
    study: Study, findings: Analysis, statuses: Mapping[str, Status]
) -> Iterator[str]:
    best, *others = findings.ranking
    if not others or best.agreement.value is None or study.why_not_random:
        return
    margin = f"within {study.options.margin:g} of its {measure_name(findings.measure)}"
    rivals = [s.judge for s in others if s.gap and s.gap.ci and s.gap.ci[1] >= 0]
    unclear = f", though its lead over {listed(rivals, 3)} may be chance" if rivals else ""
    yield f"Of {len(others) + 1} judges, {best.judge} agrees best{unclear}."
    if statuses[best.judge] in ("poor", "unknown"):
        return
    chosen = next((s for s in findings.ranking if s.judge == findings.best_value), None)
    costs = [s.cost_per_1000 for s in others if s.cost_per_1000 is not None]
    if chosen is best and min(costs, default=0) >= (best.cost_per_1000 or 0):
        yield f"No judge is known to cost less ({price(best.cost_per_1000)})."
    elif chosen is best:
        yield (
            f"For now it is also the best for the money ({price(best.cost_per_1000)}): no judge "
            f"that is known to cost less is shown to be {margin}."
        )
    elif chosen:
        yield (
            f"The best for the money is {chosen.judge} ({price(chosen.cost_per_1000)}, against "
            f"{price(best.cost_per_1000)}): the cheapest that is shown to be {margin}."
        )
        if (status := statuses[chosen.judge]) != statuses[best.judge]:
            yield f"Its own verdict is {status}."


def _cost_steps(study: Study, findings: Analysis, statuses: Mapping[str, Status]) -> Iterator[str]:
    ranking = findings.ranking
    chosen = findings.best_value or findings.ranking[0].judge
    if statuses[chosen] == "good":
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
        if (point := curve.enough) and 0 < point.share <= 0.5:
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
    if lean.value is not None and lean.ci and not lean.ci[0] <= 0 <= lean.ci[1]:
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


def _general_steps(study: Study, findings: Analysis, status: Status) -> Iterator[str]:
    humans = findings.humans[findings.measure]
    if status in ("promising", "weak", "poor") and findings.disagreements:
        yield (
            "Read the worst disagreements below. If you then change the rubric, check it on fresh "
            "labels: these ones will flatter it."
        )
    if _could_be_aligned(study, findings, status):
        yield (
            "Try judgekit align on the same rows and labels. It improves the judge from them, and "
            "measures the gain on rows that it has not seen."
        )
    if status != "unknown" and humans.n < MIN_LABELS:
        yield (
            "Have a second person label 50 of the same rows. How well people agree is a fairer "
            f"bar than the fixed {FAIR:g} used here."
        )
    elif status in ("good", "promising") and (humans.value or 1) < FAIR:
        yield "The raters agree only moderately, which sets a low bar. Tighten their guide."


def _could_be_aligned(study: Study, findings: Analysis, status: Status) -> bool:
    """Whether there are labels enough, and the judge falls short or leans one way."""
    if findings.best is None or study.labelled.sum() < _LABELS_TO_ALIGN:
        return False
    lean = findings.judges[findings.best].figures["leniency"].ci
    wanting = status in ("weak", "poor") or bool(lean and not lean[0] <= 0 <= lean[1])
    return wanting and not (study.judges[findings.best].given.learnt or is_aligned(findings.best))


def _above_or_below(first: Figure, second: Figure) -> str | None:
    """Where the first interval lies, if it is clear of the second: a cautious test."""
    if not first.ci or not second.ci or min(first.n, second.n) < 10:
        return None
    if first.ci[0] > second.ci[1]:
        return "above"
    return "below" if first.ci[1] < second.ci[0] else None


def about_gaps(table: GradeTable) -> str:
    """Why the labels do not stand for all of the rows, and what would mend that."""
    return (
        f"the labels say nothing of about {table.share_in_gaps:.0%} of the rows: those that came "
        "after the labelling, that were skipped, or whose verdicts the rater had seen. To close "
        "the gap, have someone who has not seen the verdicts run `judgekit review` with --rater."
    )
