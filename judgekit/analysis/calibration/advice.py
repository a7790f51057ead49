"""The opening of the report: the verdict on each judge, the evidence, and what to do next."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from judgekit.analysis.calibration.assessment import (
    LOW,
    Assessment,
    Status,
    assess_judges,
    clearance_of,
    labels_needed,
)
from judgekit.analysis.calibration.findings import (
    Analysis,
    mean_format,
    measure_name,
    percent,
    price,
    quantity,
    with_interval,
)
from judgekit.analysis.calibration.next_steps import next_steps
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Figure
from judgekit.reports import counted, listed


class Advice(NamedTuple):
    status: Status
    """That of the best judge."""
    summary: Sequence[str]
    """Paragraphs: the verdict first, then the true score and the choice of judge."""
    next_steps: Sequence[str]
    assessments: Mapping[str, Assessment]
    """By judge."""


def advise(study: Study, findings: Analysis) -> Advice:
    """Puts the figures into words, which are about the best judge if there are several."""
    best = findings.best
    if best is None:
        return _raters_alone(findings)
    assessments = assess_judges(study, findings)
    status, lead, _ = assessments[best]
    paragraphs = [
        f"{lead}\n{' '.join(_evidence(study, findings, best))}".strip(),
        " ".join([*_true_score(study, findings, best), *_left_out(study, best)]),
        " ".join(_choice_of_judge(study, findings, assessments)),
    ]
    summary = [text for text in paragraphs if text]
    steps = list(next_steps(study, findings, assessments, best))
    return Advice(status, summary, steps, assessments)


def what_would_settle(study: Study, findings: Analysis, advice: Advice) -> str:
    """Whether more labels could change the verdict on the best judge, and how many."""
    name = findings.best or ""
    if advice.status == "unknown" or not findings.judges[name].figures[findings.measure].ci:
        return next(iter(advice.next_steps), "Label more rows.")
    above = clearance_of(study, findings, name)
    if advice.status == "good" or not above.low < 0 <= above.high:
        return "More labels would narrow the intervals, and are unlikely to change the verdict."
    return labels_needed(above)


def _raters_alone(findings: Analysis) -> Advice:
    alpha = findings.humans["alpha"]
    accuracy = findings.humans["accuracy"]
    text = "No judge was named, so this shows the raters alone."
    steps = ["Name a judge to check, with --judge MODEL or --judge-column COLUMN."]
    if accuracy.value is not None:
        text += (
            f" On the {counted(accuracy.n, 'row')} that they share, they give the same label "
            f"{percent(accuracy.value)} of the time, and their alpha is {with_interval(alpha)}."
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
        yield f"Its scores have an AUC of {with_interval(auc)}, where 0.5 is chance."
    if figure.value is None:
        return
    judge, humans, gap = found.human_gap
    own = f"Its {measure_name(findings.measure)} is {with_interval(figure)}"
    if gap.value is None:
        yield f"{own}, where 0 is chance and 1 is perfect."
    else:
        if gap.n != figure.n:
            own += f". On the {counted(gap.n, 'row')} with two labels it is {judge.value:.2f}"
        difference = with_interval(gap, "+.2f")
        yield f"{own}, against {humans.value:.2f} between raters: a gap of {difference}."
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
            yield f"Uncorrected, the {quantity(study.coding)} is {with_interval(said, spec)}."
        return
    what = quantity(study.coding)
    yield f"The true {what}, as the raters would give it, is {with_interval(truth, spec)}."
    if said.value is not None and study.judges[name].same_scale:
        yield f"Uncorrected, {name} says {said.value:{spec}}."
    worth = _labels_worth(truth, alone)
    if worth > 1.1 * truth.n:
        worth = min(round(worth, -1), study.rows.size)
        yield f"With its grades, the {truth.n:,} labelled rows are worth about {worth:,.0f}."


def _left_out(study: Study, name: str) -> Iterator[str]:
    """Says which rows the figures are not about, since they have nothing to grade."""
    unscored = study.judges[name].unscored._replace(judge_failed=0)
    if any(unscored):
        yield f"The figures leave out the rows with nothing to grade: {unscored}."


def _labels_worth(corrected: Figure, alone: Figure) -> float:
    """The labelled rows that it would take to match the corrected interval without a judge."""
    if not corrected.ci or not alone.ci or corrected.ci[0] == corrected.ci[1]:
        return 0
    return alone.n * ((alone.ci[1] - alone.ci[0]) / (corrected.ci[1] - corrected.ci[0])) ** 2


def _choice_of_judge(
    study: Study, findings: Analysis, assessments: Mapping[str, Assessment]
) -> Iterator[str]:
    best, *others = findings.ranking
    if not others or best.agreement.value is None or study.why_not_random:
        return
    margin = f"within {study.options.margin:g} of its {measure_name(findings.measure)}"
    rivals = [s.judge for s in others if s.gap and s.gap.ci and s.gap.ci[1] >= 0]
    unclear = f", though its lead over {listed(rivals, 3)} may be chance" if rivals else ""
    yield f"Of {len(others) + 1} judges, {best.judge} agrees best{unclear}."
    if assessments[best.judge].status in ("poor", "unknown"):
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
        status = assessments[chosen.judge].status
        if status != assessments[best.judge].status:
            yield f"Its own verdict is {status}."
