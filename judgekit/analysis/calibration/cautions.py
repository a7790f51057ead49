"""Notes on how the labels and the grades were counted."""

from collections.abc import Iterator, Mapping

import numpy as np

from judgekit.analysis.calibration.findings import Constant, JudgeFindings
from judgekit.analysis.calibration.measures import Estimator
from judgekit.analysis.calibration.study import Study
from judgekit.reports import counted

_FEW_GROUPS = 15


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
    else:
        yield from _odd_raters(study)
    groups = len(np.unique(study.rows.groups[study.labelled]))
    if groups < min(_FEW_GROUPS, study.labelled.sum()):
        yield (
            f"The labelled rows come from {counted(groups, 'group')}, so the intervals are rough. "
            "Label rows from more groups."
        )


def _odd_raters(study: Study) -> Iterator[str]:
    """The raters who count for less than the others, and why."""
    for rater, name in enumerate(study.raters):
        weight = study.rater_weights.get(rater)
        if weight is None:
            yield f"{name} has no labels."
        elif weight == 0:
            yield (
                f"{name} mostly labelled rows on which the others differ, as a tie-breaker does. "
                "Those labels count in the means, and are left out of the figures of agreement."
            )
        elif weight < 1:
            rows = counted(len(study.panel.by_rater[rater]), "row")
            yield f"{name} labelled only {rows}, and counts for that little in a judge's figures."
