"""How the rows that have labels were chosen, where the labels come from several places."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from judgekit.reports import counted
from judgekit.results.labels import LabelFile, SheetKey
from judgekit.results.reader import ResultsFile
from judgekit.results.row_names import RowNames
from judgekit.stats.intervals import Floats
from judgekit.stats.resampling import Mask
from judgekit.stats.sampling import DrawnRows, combined_chances

_log = logging.getLogger("judgekit")


class LabelSamples:
    """Each draw of a sheet is a sample, and so are the page's labels and those in columns."""

    def __init__(self) -> None:
        self.given_chances: dict[int, float] = {}
        """From the user's own column of them."""
        self._labelled: dict[str, set[int]] = defaultdict(set)
        self._chances: dict[str, dict[int, float]] = defaultdict(dict)
        self._sheets: dict[str, ResultsFile] = {}
        self._draws: dict[LabelFile, str] = {}

    def note_row(self, sheet: ResultsFile, index: int, key: SheetKey) -> None:
        self._draws[sheet], self._sheets[key.draw] = key.draw, sheet
        self._chances[key.draw][index] = key.chance

    def draw_of(self, file: LabelFile) -> str:
        """Empty for a file that is no sheet."""
        return self._draws.get(file, "")

    def note_label(self, file: ResultsFile, index: int) -> None:
        self._labelled[self.draw_of(file)].add(index)

    def report_skipped(self, sheet: ResultsFile, rows: Sequence[int]) -> None:
        """`rows` are in the sheet's order. To stop early is fair, and to pick rows out is not."""
        labelled = self._labelled[self.draw_of(sheet)]
        is_filled = [row in labelled for row in dict.fromkeys(rows)]
        while is_filled and not is_filled[-1]:
            is_filled.pop()
        if skipped := is_filled.count(False):
            _log.warning(
                "%s has no label in %s above its last one. If raters skipped the hard rows, the "
                "figures are biased.",
                *(sheet.name, counted(skipped, "row")),
            )

    def chances(self, size: int, names: RowNames | None) -> tuple[Floats | None, Mask | None]:
        """Each row's chance of a label, and the rows that lack one which they should have."""
        if names is None or not any(self._labelled[draw] for draw in self._sheets):
            return (_spread(self.given_chances, size) if self.given_chances else None), None
        labelled = np.zeros(size, bool)
        for rows in self._labelled.values():
            labelled[list(rows)] = True
        samples = [each for draw in self._sheets for each in self._of_sheet(draw, size, names)]
        if rows := self._labelled[""]:  # With no word on how they were chosen, that was at random.
            own = {row: self.given_chances.get(row, 1) for row in rows}
            samples.append(DrawnRows(_spread(own, size), np.ones(size, bool)))
        return combined_chances([s for s in samples if labelled[s.chances > 0].any()], labelled)

    def _of_sheet(self, draw: str, size: int, names: RowNames) -> list[DrawnRows]:
        sheet, rows = self._sheets[draw], self._labelled[draw]
        samples = [
            DrawnRows(_fitted(chances, size, np.nan), _fitted(frame, size, False))
            for chances, frame in sheet.samples
        ]
        for sample in samples:
            rows = rows - set(np.flatnonzero(sample.chances > 0).tolist())
        if rows:
            # A sheet's rows are in random order, so those that were filled in are a fair sample.
            chances = _spread({row: self._chances[draw][row] for row in rows}, size)
            frame = np.ones(size, bool)
            if sheet.frame is not None:
                frame = _fitted(names.mask(sheet.frame), size, False) | (chances > 0)
            samples.append(DrawnRows(chances, frame))
        return samples


def _spread(chances: dict[int, float], size: int) -> Floats:
    spread = np.full(size, np.nan)
    spread[list(chances)] = list(chances.values())
    return spread


def _fitted(column: np.ndarray, size: int, blank: object) -> np.ndarray:
    """A column of a whole file, for a table that was cut short or has had rows joined to it."""
    fitted = np.full(size, blank, column.dtype)
    fitted[: len(column)] = column[:size]
    return fitted
