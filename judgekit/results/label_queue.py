"""The order in which the review page offers rows, and the chances that follow from it.

Each row has a random priority for good, which comes from its name. Rows are labelled in that
order, so those up to any point are a fair sample, whichever rows are added or removed meanwhile.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from judgekit.core.types import digest
from judgekit.results.labels.store import SampleRows
from judgekit.results.row_names import RowNames
from judgekit.stats.intervals import Floats, group_codes
from judgekit.stats.resampling import Mask
from judgekit.stats.sampling import chances_so_far, permanent_numbers

_STEPS_OF_APPEAL = 4
_GREATEST_APPEAL = 8


class LabelQueue:
    """One sample's order for the rows of a file. `lines` are the sample's, oldest first."""

    def __init__(self, lines: Sequence[SampleRows], names: RowNames) -> None:
        self.id, self.lines, self._names = lines[0].id, lines, names
        size = len(names.names)
        self._appeals = np.ones(size)
        self._drawn_as = list(names.names)
        # Rows that were in the same files have been offered equally far.
        self._history: list[tuple[int, ...]] = [() for _ in range(size)]
        for number, line in enumerate(lines):
            self._take(number, line)
        keys = np.array([int(name, 16) for name in self._drawn_as], np.uint64)
        self.priorities: Floats = permanent_numbers(keys, lines[0].seed) / self._appeals
        self.order: list[int] = np.argsort(self.priorities, kind="stable").tolist()

    def _take(self, number: int, line: SampleRows) -> None:
        for appeal, added in line.added.items():
            for name in added.split():
                if (row := self._names.place(name)) is not None and not self._history[row]:
                    self._appeals[row], self._drawn_as[row] = float(appeal), name
                    self._history[row] = (number,)
        for name in line.absent.split():
            if (row := self._names.place(name)) is not None:
                self._history[row] += (number,)

    @property
    def known_rows(self) -> int:
        """How many of the file's rows the sample has met."""
        return sum(map(bool, self._history))

    def chances(self, reached: Mask) -> Floats:
        """For each row up to where raters have come, its chance of being so; NaN for the rest."""
        strata = group_codes(self._history)
        return chances_so_far(self.priorities, self._appeals, strata, reached)

    def extension(self, appeals: Floats) -> SampleRows | None:
        """The line that adds this file to the sample; None if it is there already."""
        population = _population(self._names)
        if any(line.population == population for line in self.lines):
            return None
        known = {n for line in self.lines for added in line.added.values() for n in added.split()}
        absent = " ".join(sorted(name for name in known if self._names.place(name) is None))
        added = _by_appeal(self._names, appeals, [not each for each in self._history])
        return SampleRows(self.id, self.lines[0].seed, population, added, absent)


def new_sample(names: RowNames, appeals: Floats, seed: int) -> SampleRows:
    """Two raters who begin on copies of one file make the same sample."""
    added = _by_appeal(names, appeals, [True for _ in names.names])
    return SampleRows(digest(added, seed)[:12], seed, _population(names), added, "")


def _population(names: RowNames) -> str:
    return digest(sorted(names.names))[:12]


def _by_appeal(names: RowNames, appeals: Floats, chosen: Sequence[bool]) -> dict[str, str]:
    """The chosen rows' names under their appeals, which are rounded to keep the line short."""
    steps = (appeals / appeals.mean() * _STEPS_OF_APPEAL).round().clip(1)
    rounded = (steps / _STEPS_OF_APPEAL).clip(max=_GREATEST_APPEAL).tolist()
    found = defaultdict(list)
    for name, appeal, is_chosen in zip(names.names, rounded, chosen, strict=True):
        if is_chosen:
            found[f"{appeal:g}"].append(name)
    return {appeal: " ".join(sorted(own)) for appeal, own in sorted(found.items())}
