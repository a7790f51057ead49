"""One results file under review. Its first rows can be shown while the rest are being read."""

import math
import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from judgekit.analysis.labelling import Gist, gist
from judgekit.benchmarks.run_file import open_path
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import ReviewOptions
from judgekit.core.types import HEADINGS, Json, Verdict
from judgekit.datasets import Row, as_text, read_table
from judgekit.grading.shown import RowViews
from judgekit.reports import NO_GRADE_WORDS, RowView, Tile, grade_text
from judgekit.results import GradedRow, GradeTable, ResultsFile
from judgekit.results.labels import LabelColumn, Labels, find_raters
from judgekit.results.loading import labels_in
from judgekit.results.row_names import RowNames
from judgekit.results.stored_labels import StoredLabels
from judgekit.review_page.listing import Column, View, query
from judgekit.review_page.people import people_columns

_PEEKED_ROWS, _ROWS_AT_A_TIME = 1000, 100
_NO_VERDICT = Verdict(error="no grade")


class ReviewedFile:
    def __init__(self, path: Path, chosen: Mapping[str, str], options: ReviewOptions) -> None:
        self._chosen, self._folders = chosen, [Path(options.pictures or "")]
        self.file = (
            ResultsFile(read_table(path, peek=_PEEKED_ROWS), chosen)
            if path.suffix.lower() == ".jsonl"
            else open_path(path, chosen)
        )
        if not self.file.is_results:
            raise DataError(
                f"{path} holds no verdicts of judgekit's. Grade it first: judgekit score {path} "
                "--out results.jsonl."
            )
        self.name, self.metrics = self.file.name, self.file.metrics
        self._labelled_metric = next(iter(options.metric or self.metrics))
        self._raters = self._find_raters(options.human)
        self.views = RowViews(self.file, self._folders)
        self.table = GradeTable(self.file)
        self.size, self.loaded = 0, False
        self.names = RowNames(self.file)
        self.stored = StoredLabels(self.file, self.names)
        self.gists: dict[str, list[Gist]] = defaultdict(list)
        self.searched: list[str] = []
        self.columns = self._first_columns()
        self._rows: list[bytes] = []
        self._given: dict[str, Labels] = defaultdict(dict)
        self._people: dict[str, Column] = {}
        self._people_from: tuple[object, int] = None, 0

    def _find_raters(self, named: Sequence[str]) -> list[LabelColumn]:
        if named:
            return find_raters([self.file], named)
        with suppress(UsageError):
            return find_raters([self.file], ())
        return []

    def _first_columns(self) -> dict[str, Column]:
        columns = {"id": Column("Id", shown=True)}
        for name in self.metrics:
            columns[f"grade.{name}"] = Column(name, values=[], shown=True, charted=True)
        columns |= {"status": Column("Status"), "confidence": Column("Confidence", values=[])}
        if "system" in self.file.fields:
            columns["system"] = Column("System", shown=True, charted=True)
        present = {*self.file.fields, *["question", "prediction"] * self.file.answers_in_chat}
        for field in (field for field in HEADINGS if field in present):
            columns[field] = Column(HEADINGS[field], shown=True)
        return columns | {"reason": Column("Reason", shown=True), "error": Column("Error")}

    def load(self) -> Iterator[None]:
        """Read the rows, pausing now and then so that the page can be answered."""
        file = self.file
        taken = {
            "id",
            *(c for f, c in file.fields.items() if f in self.columns),
            *file.added_columns,
        }
        for index, row in enumerate(file.rows()):
            texts = file.texts(row.source)
            cells = self._verdict_cells(row) | texts | {"id": row.id}
            cells["system"] = file.text(row.source, "system")
            for name in row.source.values.keys() - taken:
                cells |= self._input_cells(name, row.source.values[name])
            for key, column in self.columns.items():
                if not column.fetch:
                    column.cells.append(cells.get(key, ""))
            for pick in self._raters:
                for owner, label, _ in labels_in(pick, row.source):
                    if label not in (None, ""):
                        self._given[f"{owner.name} (column)"][index] = label
            self._rows.append(pickle.dumps((row.source.where, row.source.values)))
            self.table.add(row)
            self.searched.append("\n".join(v for k, v in cells.items() if k != "status").lower())
            self.names.add(row)
            self.size += 1
            if self.size % _ROWS_AT_A_TIME == 0:
                yield
        # From now on the rows are those in memory, whatever becomes of the file.
        columns = (*file.table.columns, *(k[7:] for k in self.columns if k.startswith("column.")))
        known = tuple(c for c in dict.fromkeys(columns) if c in file.table.columns or "." not in c)
        table = replace(file.table, columns=known, rows=lambda: map(self._source, range(self.size)))
        file.table = table
        self.views, self.loaded = RowViews(self.file, self._folders), True

    def _verdict_cells(self, row: GradedRow) -> dict[str, str]:
        cells, reasons, errors, confidence = {}, [], [], math.nan
        several = sum(metric.is_rubric for metric in self.metrics.values()) > 1
        for name, metric in self.metrics.items():
            verdict = row.verdicts.get(name, _NO_VERDICT)
            self.gists[name].append(found := gist(verdict))
            self.values(name).append(found[0])
            cells[f"grade.{name}"] = grade_text(verdict)
            confidence = found[1] if math.isnan(confidence) else min(confidence, found[1])
            if metric.is_rubric or len(self.metrics) == 1:
                reasons += [f"{name}: " * several + verdict.reason] if verdict.reason else []
                errors += [f"{name}: " * several + verdict.error] if verdict.error else []
        sure, status = self.columns["confidence"], self.columns["status"]
        assert sure.values is not None
        sure.values.append(confidence)
        if not math.isnan(confidence):
            cells["confidence"], sure.shown, sure.charted = f"{confidence:.2f}", True, True
        status.charted |= row.no_grade is not None
        cells["status"] = NO_GRADE_WORDS[row.no_grade] if row.no_grade else "scored"
        return cells | {"reason": "\n".join([*errors, *reasons]), "error": "\n".join(errors)}

    def _input_cells(self, name: str, cell: object) -> dict[str, str]:
        """An object's plain values each get a column. A list is read only when it is needed."""
        if isinstance(cell, dict) and len(cell) <= 30 and "." not in name:
            parts = (self._input_cells(f"{name}.{key}", item) for key, item in cell.items())
            return {key: text for part in parts for key, text in part.items()}
        key, large = f"column.{name}", isinstance(cell, list | dict)
        if key not in self.columns:
            column = (
                Column(name, fetch=partial(self._cell, name))
                if large
                else Column(name, [""] * self.size)
            )
            self.columns[key] = column
        return {} if self.columns[key].fetch else {key: as_text(cell) or ""}

    def _cell(self, name: str, row: int) -> str:
        return as_text(self._source(row).get(name)) or ""

    def _source(self, index: int) -> Row:
        return Row(*pickle.loads(self._rows[index]))

    def row(self, index: int) -> GradedRow:
        return self.file.graded(self._source(index), index + 1)

    def values(self, metric: str) -> list[float]:
        found = self.columns[f"grade.{metric}"].values
        assert found is not None
        return found

    def query(self, view: View) -> Json:
        size = self.size
        columns, own = self.columns, list(self.columns)
        people = self._people_columns(size)
        place = own.index("status")
        columns = {k: (people | columns)[k] for k in (*own[:place], *people, *own[place:])}
        rows, found = query(columns, self.searched, np.arange(size), view)
        rows = np.sort(rows)
        groups, tiles = self.table.groups[rows], []
        for name in self.table.grades:
            mean = self.table.column(name).take(rows).mean(groups)
            tiles.append(Tile.of(f"Mean of {name}", mean))
        return found | {"figures": list(map(tile_to_json, tiles))}

    def view(self, index: int, title: str = "") -> RowView:
        people = self._people_columns(self.size)
        fields = {column.title: column.cells[index] for column in people.values()}
        return self.views.view(self.row(index), fields, title)

    def _people_columns(self, size: int) -> dict[str, Column]:
        """The raters' labels and notes, and whether the judge agrees with them."""
        stored = self.stored if self.loaded else None
        labels = stored.everything() if stored else None
        if self._people_from[0] is not labels or self._people_from[1] != size:
            self._people = people_columns(self.table, {self._labelled_metric: self._given}, stored)
            self._people_from = labels, size
        return self._people

    def key(self, index: int) -> str:
        """What a link calls the row."""
        return self.names.names[index]

    def shown_names(self, index: int) -> list[str]:
        """The rows whose verdicts a line of the table shows."""
        return [self.key(index)]


def tile_to_json(tile: Tile) -> Json:
    return {"label": tile.label, "value": tile.value, "detail": tile.detail}
