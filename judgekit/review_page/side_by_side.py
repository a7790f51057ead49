"""Two results files as `diff` pairs and judges them, with the rows that changed first."""

import numpy as np

from judgekit.analysis.difference.pairing import PairedTables
from judgekit.analysis.difference.report import verdict_note
from judgekit.core.options import DiffOptions
from judgekit.core.types import Json
from judgekit.reports import RowView, Tile
from judgekit.results.grades import NOT_APPLICABLE
from judgekit.review_page.files import ReviewedFile
from judgekit.review_page.listing import Column, View, query
from judgekit.review_page.search import SearchTerm
from judgekit.stats.intervals import Codes
from judgekit.stats.resampling import Mask

_KINDS = ("worse", "says nothing", "better", "changed", "unscored", "only in one", "same")
_ON_BOTH_SIDES = ("prediction", "answer_a", "answer_b", "reason")


class SideBySide:
    """Both files are wholly loaded. The rows that only the new one has come after the pairs."""

    def __init__(self, old: ReviewedFile, new: ReviewedFile) -> None:
        self._sides = old, new
        self._paired = paired = PairedTables(old.table, new.table, DiffOptions())
        paired.require_pairs()
        self._pairs = len(paired.old_rows)
        self._rows: list[list[int]] = [
            np.append(paired.old_rows, np.full(len(paired.only_new), -1)).tolist(),
            np.append(paired.new_rows, paired.only_new).tolist(),
        ]
        padding = np.full(len(paired.only_new), np.nan)
        self._changes = {
            name: np.append(pair.new.values - pair.old.values, padding).round(9)
            for name, pair in paired.pairs.items()
        }
        kinds = self._kinds()
        moved = np.nan_to_num(np.abs(list(self._changes.values()))).sum(axis=0)
        self._order = np.lexsort((-moved, kinds))
        self._columns = self._make_columns(kinds.tolist())

    def _kinds(self) -> Codes:
        """For each row, the place in `_KINDS` of the first that holds for any of its metrics."""
        kinds = np.full(self._pairs, _KINDS.index("same"))
        for difference in self._paired.metrics.values():
            gains, is_directed = difference.gains, difference.better != "unstated"
            was_silent = difference.old.status == NOT_APPLICABLE
            is_silent = difference.new.status == NOT_APPLICABLE
            found = {
                "worse": (gains < 0) & is_directed,
                "says nothing": is_silent & ~was_silent,
                "better": (gains > 0) & is_directed,
                "changed": (np.nan_to_num(gains) != 0) | (was_silent & ~is_silent),
                "unscored": difference.old.failed | difference.new.failed,
            }
            for kind, rows in found.items():
                kinds[rows] = np.minimum(kinds[rows], _KINDS.index(kind))
        alone = _KINDS.index("only in one")
        kinds[self._paired.new_rows < 0] = alone
        return np.append(kinds, np.full(len(self._paired.only_new), alone))

    def _search(self, term: SearchTerm) -> Mask:
        """Which lines show the term on either side."""
        found = np.zeros(len(self._order), bool)
        for side, rows in zip(self._sides, self._rows, strict=True):
            found |= np.append(side.search(term), False)[rows]
        return found

    def _texts(self, side: int, key: str) -> list[str]:
        """One side's cells in a column."""
        cells = [*self._sides[side].columns[key].cells, ""]
        return [cells[row] for row in self._rows[side]]

    def _either(self, key: str) -> list[str]:
        """The new side's cells, and the old one's for the rows that only it has."""
        if key not in self._sides[0].columns:
            return self._texts(1, key)
        cells = zip(self._texts(0, key), self._texts(1, key), self._rows[1], strict=True)
        return [after if row >= 0 else before for before, after, row in cells]

    def _make_columns(self, kinds: list[int]) -> dict[str, Column]:
        old, new = self._sides
        change = [_KINDS[kind] for kind in kinds]
        columns = {
            "id": Column("Id", self._either("id"), shown=True),
            "change": Column("Change", change, list(map(float, kinds)), shown=True, charted=True),
        }
        for name, pair in self._paired.pairs.items():
            grades = self._texts(0, f"grade.{pair.old_name}"), self._texts(1, f"grade.{name}")
            cells = [f"{a or '–'} → {b or '–'}" for a, b in zip(*grades, strict=True)]
            columns[f"grade.{name}"] = Column(name, cells, self._changes[name].tolist(), shown=True)
        for key, column in new.columns.items():
            if key in columns or key.startswith("grade."):
                continue
            if key in old.columns and key in _ON_BOTH_SIDES:
                title = column.title.lower()
                before, after = self._texts(0, key), self._texts(1, key)
                columns[f"old.{key}"] = Column(f"Old {title}", before, shown=key != "reason")
                columns[f"new.{key}"] = Column(f"New {title}", after, shown=True)
            else:
                columns[key] = Column(column.title, self._either(key), shown=key == "question")
        return columns

    def query(self, view: View) -> Json:
        rows, found = query(self._columns, self._search, self._order, view)
        places, tiles = np.sort(rows[rows < self._pairs]), []
        for name, whole in self._paired.metrics.items():
            shown = whole
            if len(places) < self._pairs:
                shown = self._paired.difference(name, places, whole.level)
            tiles.append(Tile.of(f"{name}, new − old", shown.figure, level=whole.level))
        note = verdict_note(self._paired)
        return found | {
            "figures": tiles,
            "verdict": {"text": note.text, "tone": note.tone},
            "warnings": self._paired.warnings,
        }

    def shown_names(self, index: int) -> list[str]:
        """The rows whose verdicts a line of the table shows, the new side's last."""
        pairs = zip(self._sides, self._rows, strict=True)
        return [side.names.names[rows[index]] for side, rows in pairs if rows[index] >= 0]

    def place(self, key: str) -> int | None:
        for side, rows in reversed(list(zip(self._sides, self._rows, strict=True))):
            if (row := side.names.place(key)) is not None:
                return rows.index(row)
        return None

    def views(self, index: int) -> list[RowView]:
        return [
            side.view(rows[index], f"{word}: {side.name}")
            for word, side, rows in zip(("Old", "New"), self._sides, self._rows, strict=True)
            if rows[index] >= 0
        ]

    def title(self, index: int) -> str:
        return f"Row {self._columns['id'].cells[index]}: {self._columns['change'].cells[index]}"
