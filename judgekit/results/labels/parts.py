"""Labels for the parts of a row: its steps, claims, checklist items or passages."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from judgekit.core.types import Verdict
from judgekit.datasets import Row, nested_in_cell
from judgekit.results.rows import name_in
from judgekit.rubrics import Level, Scale

PART_COLUMN = "judgekit_part"
"""In a sheet with a line for each part, the column that names the part."""
PART_TEXT = "judgekit_part_text"
PART_WORDS = {
    "step": ("wrong", "sound"),
    "claim": ("unsupported", "supported"),
    "item": ("not met", "met"),
    "passage": ("does not help", "helps"),
}
"""For each kind of part, what 0 and 1 are called."""


class PartLabel(NamedTuple):
    part: str | None
    """The part's name. With none, the label goes by its place in the list."""
    label: object


def part_labels(cell: object) -> list[PartLabel] | None:
    """The labels in a cell that holds a list of them; None for any other cell.

    >>> part_labels("[1, 0]"), part_labels([{"part": "step 2", "label": 0}]), part_labels(1)
    ([PartLabel(part=None, label=1), PartLabel(part=None, label=0)], \
[PartLabel(part='step 2', label=0)], None)
    """
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        cell = nested_in_cell(cell)
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if not isinstance(cell, list | tuple):
        return None
    found = []
    for item in cell:
        if not isinstance(item, dict):
            found.append(PartLabel(None, item))
        elif item.keys() == {"part", "label"}:
            found.append(PartLabel(item["part"], item["label"]))
        else:
            return None  # Such objects name their raters.
    return found


def put_label(labels: dict[int, object], row: int, label: object, line: Row) -> None:
    """Gives a row the label from a line of a file. A line for one part adds to the row's list."""
    if part := name_in(line.values.get(PART_COLUMN)):
        earlier = labels.get(row)
        entry = {"part": part_names([part.lstrip("'")])[0], "label": label}
        label = [*earlier, entry] if isinstance(earlier, list) else [entry]
    labels[row] = label


def part_scale(words: tuple[str, str]) -> Scale:
    """The scale of one part, given what 0 and 1 are called."""
    return Scale("score", (Level(0, words[0]), Level(1, words[1])))


def parts_by_name(parts: Sequence[Verdict]) -> dict[str, Verdict]:
    return dict(zip(part_names([part.name for part in parts]), parts, strict=True))


def labelled_parts(verdict: Verdict) -> list[Verdict]:
    """The parts of a verdict that a person can label one by one."""
    return [part for part in verdict.parts if part.kind in PART_WORDS]


def part_names(names: Sequence[str | None]) -> list[str]:
    """The names as they are matched, with a number after each repeat of one."""
    found: list[str] = []
    for given in names:
        name = " ".join((given or "").split())
        repeats = sum(each == name or each.startswith(f"{name} (") for each in found)
        found.append(f"{name} ({repeats + 1})" if name in found else name)
    return found
