"""Two results files joined by id, with the rows that changed first."""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np

from judgekit.core.errors import DataError
from judgekit.core.types import Json, NoGrade
from judgekit.reports import NO_GRADE_WORDS, RowView, Tile
from judgekit.results.labels import plain_id
from judgekit.review.files import ReviewedFile, tile_to_json
from judgekit.review.listing import Column, View, query
from judgekit.stats.paired import paired_difference

_KINDS = ("worse", "says nothing", "better", "changed", "unscored", "only in one", "same")
_SIGNS = {"higher": 1, "lower": -1, "unstated": 0}


class SideBySide:
    """Both files are wholly loaded. Each metric's own rubric says which way is better."""

    def __init__(self, old: ReviewedFile, new: ReviewedFile) -> None:
        self._sides = old, new
        places = [{key: row for row, key in enumerate(_keys(side))} for side in self._sides]
        keys = list(places[1] | places[0])
        self._rows = [[own.get(key, -1) for key in keys] for own in places]
        self._metrics = {name: name for name in new.metrics if name in old.metrics}
        self._metrics = self._metrics or {next(iter(new.metrics)): next(iter(old.metrics))}
        self._values = {}
        for name, before in self._metrics.items():
            scales = old.metrics[before].scale, new.metrics[name].scale
            if scales[0] and scales[1] and scales[0].values != scales[1].values:
                raise DataError(
                    f"{old.name} is graded {scales[0]} and {new.name} {scales[1]}, so they cannot "
                    "be set side by side."
                )
            # The place -1 is that of a row which one file lacks.
            self._values[name] = [
                np.array([*side.values(metric), math.nan])[rows]
                for side, metric, rows in zip(self._sides, (before, name), self._rows, strict=True)
            ]
        changes = np.array([after - before for before, after in self._values.values()]).round(9)
        alone = np.min(self._rows, axis=0) < 0
        signs = np.array([[_SIGNS[new.metrics[name].better]] for name in self._values])
        was, now = (self._inapplicable(side) for side in (0, 1))
        found = [
            (signs * changes < 0).any(0),
            (now & ~was).any(0) & ~alone,
            (signs * changes > 0).any(0),
            (np.nan_to_num(changes) != 0).any(0) | ((was & ~now).any(0) & ~alone),
            (np.isnan(changes) & ~(was & now)).any(0) & ~alone,
            alone,
        ]
        kinds = np.select(found, range(len(found)), len(found))
        self._order = np.lexsort((-np.nan_to_num(abs(changes)).sum(axis=0), kinds))
        self._groups = np.append(new.groups(new.size), 0)[self._rows[1]]
        self._columns = self._make_columns([key for key, _ in keys], kinds.tolist())
        self._searched = list(map("\n".join, zip(*map(self._texts, (0, 1)), strict=True)))

    def _inapplicable(self, side: int) -> np.ndarray:
        """For each metric and row, whether the rubric found nothing to grade."""
        names = self._metrics if side else self._metrics.values()
        grades = [self._texts(side, f"grade.{name}") for name in names]
        return np.isin(grades, [NO_GRADE_WORDS[NoGrade.NOT_APPLICABLE]])

    def _texts(self, side: int, key: str | None = None) -> list[str]:
        file = self._sides[side]
        cells = [*(file.columns[key].cells if key else file.searched), ""]
        return [cells[row] for row in self._rows[side]]

    def _make_columns(self, ids: list[str], kinds: list[int]) -> dict[str, Column]:
        old, new = self._sides
        change = [_KINDS[kind] for kind in kinds]
        columns = {
            "id": Column("Id", ids, shown=True),
            "change": Column("Change", change, list(map(float, kinds)), shown=True, charted=True),
        }
        for name, before in self._metrics.items():
            grades = self._texts(0, f"grade.{before}"), self._texts(1, f"grade.{name}")
            cells = [f"{a or '–'} → {b or '–'}" for a, b in zip(*grades, strict=True)]
            gains = (self._values[name][1] - self._values[name][0]).tolist()
            columns[f"grade.{name}"] = Column(name, cells, gains, shown=True)
        for key, column in new.columns.items():
            if key in columns or column.fetch or key.startswith("grade."):
                continue
            if key in old.columns and key in ("prediction", "answer_a", "answer_b", "reason"):
                for side, word in enumerate(("Old", "New")):
                    title, shown = f"{word} {column.title.lower()}", key != "reason" or side == 1
                    columns[f"{word.lower()}.{key}"] = Column(
                        title, self._texts(side, key), shown=shown
                    )
            else:
                columns[key] = Column(column.title, self._texts(1, key), shown=key == "question")
        return columns

    def query(self, view: View) -> Json:
        rows, found = query(self._columns, self._searched, self._order, view)
        new, tiles = self._sides[1], []
        for name, (before, after) in self._values.items():
            gap = paired_difference(
                before[rows], after[rows], new.bounds(name, new.size), self._groups[rows]
            )
            tiles.append(Tile.of(f"{name}, new − old", gap))
        return found | {"figures": list(map(tile_to_json, tiles))}

    def views(self, index: int) -> list[RowView]:
        return [
            side.view(rows[index], f"{word}: {side.name}")
            for word, side, rows in zip(("Old", "New"), self._sides, self._rows, strict=True)
            if rows[index] >= 0
        ]

    def title(self, index: int) -> str:
        return f"Row {self._columns['id'].cells[index]}: {self._columns['change'].cells[index]}"


def _keys(file: ReviewedFile) -> Iterator[tuple[str, int]]:
    """Rows that repeat an id are paired in their order."""
    seen = Counter[str]()
    for id_ in map(plain_id, file.ids):
        seen[id_] += 1
        yield id_, seen[id_]
