"""Whether the labelled rows can pass for a random sample of all the rows."""

import numpy as np

from judgekit.results import GradeTable
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.resampling import Mask

LABEL_AT_RANDOM = (
    "Label every row of a sample that `judgekit label` chooses, or give each labelled row's chance "
    "of having been chosen, with --column probability=NAME."
)
MOST_IN_GAPS = 0.05
"""The share of rows that the labels may say nothing of, as with unscored rows in a gate."""
_FEWEST_ROWS = 10
_STANDARD_ERRORS = 4.0
"""Chance goes this far about once in 15,000 samples, which leaves room for several judges."""
_SMALLEST_SHIFT = 0.1
"""In standard deviations of the grades. On many rows, a shift can be sure and yet harmless."""


def is_lopsided(grades: Floats, labelled: Mask, groups: Codes, weights: Floats) -> bool:
    """Whether a judge grades the labelled rows, as weighted, plainly unlike the rows as a whole.

    NaN is no grade. Rows that were picked for a reason that the grades do not show go unnoticed.

    >>> grades, rows = np.array([0.0, 1.0] * 50), np.arange(100)
    >>> [is_lopsided(grades, chosen, rows, np.ones(100)) for chosen in (rows < 50, grades == 0)]
    [False, True]
    """
    scored = ~np.isnan(grades)
    grades, chosen, groups = grades[scored], labelled[scored], groups[scored]
    if min(chosen.sum(), (~chosen).sum()) < _FEWEST_ROWS or np.ptp(grades) == 0:
        return False
    # How much more each row counts among the labels than among all the rows.
    excess = np.where(chosen, weights[scored], 0)
    excess = excess / excess.sum() - 1 / len(grades)
    terms = excess * (grades - grades.mean())
    shift = abs(float(terms.sum()))
    # The first variance allows for groups, and the second for grades that the sample lacks.
    by_group = np.bincount(groups, terms)
    variance = max(float(by_group @ by_group), float(excess @ excess * grades.var()))
    return bool(shift > max(_STANDARD_ERRORS * variance**0.5, _SMALLEST_SHIFT * grades.std()))


def about_gaps(table: GradeTable) -> str:
    """Why the labels do not stand for all of the rows, and what would mend that."""
    return (
        f"the labels say nothing of about {table.share_in_gaps:.0%} of the rows: those that came "
        "after the labelling, that were skipped, or whose verdicts the rater had seen. To close "
        "the gap, have someone who has not seen the verdicts run `judgekit review` with --rater."
    )
