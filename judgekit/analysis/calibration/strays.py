"""Numbers that lie far off the scale that the rest are on, when no rubric states the scale."""

from collections.abc import Collection, Mapping

import numpy as np

from judgekit.core.errors import DataError
from judgekit.results import GradeTable
from judgekit.results.labels import Judged, how_to_map
from judgekit.stats.intervals import Floats
from judgekit.stats.panel import Panel

_FEWEST_VALUES = 10


def refuse_strays(
    rows: GradeTable,
    panel: Panel,
    judges: Mapping[str, Judged],
    meant: Collection[object],
) -> None:
    """Raises DataError for a 45 among grades of 1 to 5, or for a spreadsheet's row of totals.

    One such number can move a mean more than all the others do, and only the user knows what was
    intended. The numbers that they mapped to are `meant`.
    """
    columns = {"A label": (panel.rows, panel.values)}
    for name, judge in judges.items():
        grades = judge.values[judge.scored]
        # Raw scores in a judge's own units, such as logits, have no end to lie beyond.
        if judge.same_scale or not (grades % 1).any():
            columns[f"A grade of {name}"] = np.flatnonzero(judge.scored), grades
    for what, (places, values) in columns.items():
        limit = _limit(abs(values))
        for index in np.flatnonzero(abs(values) > limit).tolist():
            row, value = int(places[index]), float(values[index])
            is_total = np.isclose(2 * value, values.sum())
            if value in meant or (_is_seconded(value, row, panel, judges) and not is_total):
                continue
            rest = values[abs(values) <= limit]
            raise DataError(
                f"{what} is {value:g}, in {rows.place(row)}, while nearly all lie from "
                f"{rest.min():g} to {rest.max():g}. Correct it, or say what it means, as in "
                f"{how_to_map(f'{value:g}')}. If it is right, map it to itself."
            )


def _limit(sizes: Floats) -> float:
    """The largest number that is no stray.

    A stray is one of very few, is over twice the next largest number, and lies past the end of
    any usual scale that the rest fit. So a lone 5 among ones is no stray.
    """
    if len(sizes) < _FEWEST_VALUES:
        return np.inf
    sizes = np.sort(sizes)
    few = max(2, len(sizes) // 50)
    top = float(sizes[-1 - few])
    end = 10.0 if top <= 10 else 100.0
    if sizes[0] < top <= 1:  # Pass or fail, or a share.
        end = 1.0
    for size in sizes[-few:].tolist():
        if size <= max(2 * top, end):
            top = size
    return max(2 * top, end)


def _is_seconded(value: float, row: int, panel: Panel, judges: Mapping[str, Judged]) -> bool:
    """Whether another rater or judge gave this row a number of like size."""
    given = panel.values[panel.rows == row].tolist()
    given += [judge.values[row] for judge in judges.values() if judge.same_scale]
    return sum(0.5 <= other / value <= 2 for other in given) > 1
