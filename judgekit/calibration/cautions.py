"""Warnings about the labels and the sample, which may make the figures misleading."""

from collections.abc import Iterator, Mapping

import numpy as np

from judgekit.calibration.findings import Constant, JudgeFindings
from judgekit.calibration.measures import Estimator
from judgekit.calibration.study import Study
from judgekit.reports import counted
from judgekit.stats.alt_test import MIN_ROWS

_FEW_GROUPS = 15
_SURPRISE = 3.5


def cautions(
    estimator: Estimator, judges: Mapping[str, JudgeFindings], constant: Constant | None
) -> Iterator[str]:
    study = estimator.study
    for name, found in judges.items():
        unscored = study.judges[name].unscored
        if unscored.failed:
            rows = counted(sum(unscored) + found.scored, "row")
            yield (
                f"{name} has no grade for {unscored.failed:,} of {rows}: "
                f"{unscored._replace(not_applicable=0)}. They are left out of its agreement, and "
                "never count as a grade."
            )
    if constant and constant.alt_test.passed and any(j.alt_test.raters for j in judges.values()):
        yield (
            f"A judge that always says {constant.label} also passes the alt-test at epsilon "
            f"{study.options.epsilon:g}, so passing it shows nothing here."
        )
    if estimator.crowd:
        yield (
            f"The {len(study.raters):,} raters are treated as one crowd: a judge's figures are "
            "over all their labels together."
        )
    elif judges:
        yield from _odd_raters(study)
    groups = len(np.unique(study.rows.groups[study.labelled]))
    if groups < min(_FEW_GROUPS, study.labelled.sum()):
        yield (
            f"The labelled rows come from {counted(groups, 'group')}, so the intervals are rough. "
            "Label rows from more groups."
        )
    yield from label_cautions(study)


def label_cautions(study: Study) -> Iterator[str]:
    """The warnings that also apply to the corrected mean, which `estimate` gives by itself."""
    yield from _outliers(study)
    yield from _not_random(study)


def _outliers(study: Study) -> Iterator[str]:
    """Without a rubric, nothing else catches 45 for 4.5, or a spreadsheet's row of totals."""
    columns = {"label": (study.panel.rows, study.panel.values)}
    for name, judge in study.judges.items():
        if not judge.given.scale:
            columns[f"grade of {name}"] = np.flatnonzero(judge.scored), judge.values[judge.scored]
    for what, (rows, values) in columns.items():
        if not study.coding.bounds or len(values) < 10:
            continue
        top, worst = np.sort(values)[-3 - len(values) // 500], values.argmax()
        if top >= 1 and values[worst] > 2 * top:
            yield (
                f"A {what} is {values[worst]:g}, in {study.rows.place(int(rows[worst]))}, where "
                f"nearly all are {top:g} or less. If it is a slip or a total, remove it."
            )


def _odd_raters(study: Study) -> Iterator[str]:
    """Every rater counts equally in a judge's figures, however few or hard their rows are."""
    panel = study.panel
    most = max(map(len, panel.by_rater.values()), default=0)
    for rater, name in enumerate(study.raters):
        rows = panel.rows[panel.raters == rater]
        if not len(rows):
            yield f"{name} has no labels."
        elif len(rows) < min(MIN_ROWS, most / 2):
            yield (
                f"{name} labelled only {counted(len(rows), 'row')}, yet counts as much as any "
                "rater in a judge's figures. Consider leaving this rater out."
            )
        elif len(rows) < most / 2 and _breaks_ties(study, rater):
            yield (
                f"{name} mostly labelled rows on which the others differ. Such hard rows lower "
                "every figure: leave a tie-breaker out, or use the final label alone."
            )


def _breaks_ties(study: Study, rater: int) -> bool:
    panel = study.panel
    first, second = panel.pairs()
    others = (panel.raters[first] != rater) & (panel.raters[second] != rater)
    theirs = np.isin(panel.rows[first], panel.rows[panel.raters == rater])
    differ = panel.values[first] != panel.values[second]
    here, elsewhere = differ[others & theirs], differ[others & ~theirs]
    return min(len(here), len(elsewhere)) >= 10 and bool(here.mean() > elsewhere.mean() + 0.5)


def _not_random(study: Study) -> Iterator[str]:
    """A judge should grade a random sample much as it grades the rest."""
    if study.rows.probabilities is not None:
        return
    for name, judge in study.judges.items():
        rows = np.flatnonzero(judge.scored)
        chosen, grades = study.labelled[rows], judge.values[rows]
        if min(chosen.sum(), (~chosen).sum()) < 10:
            continue
        terms = (chosen - chosen.mean()) * (grades - grades.mean())
        sums = np.bincount(study.rows.groups[rows], terms)
        # Under random labelling the terms sum to about 0. The larger variance is the safer one.
        variance = max(float(sums @ sums), len(rows) * float(chosen.var() * grades.var()))
        if variance > 0 and terms.sum() ** 2 > _SURPRISE**2 * variance:
            yield (
                f"The labelled rows do not look like a random sample: {name} grades them "
                "differently from the rest. The figures may be biased. Give each row's chance of "
                "having been labelled, or choose rows with `judgekit label`."
            )
            return
