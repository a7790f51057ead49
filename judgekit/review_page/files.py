"""One results file under review. Its first rows can be shown while the rest are being read."""

import math
import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from judgekit.analysis.labelling import Gist, gist
from judgekit.benchmarks.run_file import RunFile, open_path
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import ReviewOptions
from judgekit.core.resources import user_path
from judgekit.core.types import HEADINGS, Json, Verdict
from judgekit.datasets import Row, read_table
from judgekit.datasets.textfiles import unfinished_line
from judgekit.grading.shown import RowViews
from judgekit.reports import NO_GRADE_WORDS, RowView, Tile, grade_text
from judgekit.results import GradedRow, GradeTable, ResultsFile
from judgekit.results.labels import LabelColumn, Labels, find_raters
from judgekit.results.loading import labels_in
from judgekit.results.row_names import RowNames
from judgekit.results.stored_labels import StoredLabels
from judgekit.review_page.listing import Column, View, query
from judgekit.review_page.people import people_columns
from judgekit.review_page.run_views import RunViews
from judgekit.review_page.search import SearchTerm, WordIndex, texts_in
from judgekit.stats.resampling import Mask

_PEEKED_ROWS, _ROWS_AT_A_TIME = 1000, 100
_NO_VERDICT = Verdict(error="no grade")


class ReviewedFile:
    def __init__(self, path: Path, chosen: Mapping[str, str], options: ReviewOptions) -> None:
        self._chosen, self._folders = chosen, [Path(options.pictures or "")]
        self.problems: list[str] = []
        self.file = self._open(path)
        if not self.file.is_results:
            raise DataError(
                f"{path} holds no verdicts of judgekit's. Grade it first: judgekit score {path} "
                "--out results.jsonl."
            )
        self.name, self.metrics = self.file.name, self.file.metrics
        self._labelled_metric = next(iter(options.metric or self.metrics))
        self._raters = self._find_raters(options.human)
        self.views = RowViews(self.file, self._folders)
        if isinstance(self.file, RunFile):
            self.views = RunViews(self.file)
        self.table = GradeTable(self.file)
        self.size, self.loaded = 0, False
        self.names = RowNames(self.file)
        self.stored = StoredLabels(self.file, self.names)
        self.gists: dict[str, list[Gist]] = defaultdict(list)
        self._words = WordIndex()
        self._has_several_rubrics = sum(each.is_rubric for each in self.metrics.values()) > 1
        self._grades: dict[str, list[float]] = {name: [] for name in self.metrics}
        self._confidences: list[float] = []
        self.columns = self._first_columns()
        self._rows: list[bytes] = []
        self._given: dict[str, Labels] = defaultdict(dict)
        self._people: dict[str, Column] = {}
        self._people_from: tuple[object, int] = None, 0

    def _open(self, path: Path) -> ResultsFile:
        if path.suffix.lower() != ".jsonl":
            return open_path(path, self._chosen)
        lines = None
        if cut := unfinished_line(user_path(path)):
            lines = cut - 1
            self.problems.append(
                f"The last line of {path}, line {cut:,}, is only half written, and is left out."
            )
        return ResultsFile(read_table(path, peek=_PEEKED_ROWS, lines=lines), self._chosen)

    def _find_raters(self, named: Sequence[str]) -> list[LabelColumn]:
        if named:
            return find_raters([self.file], named)
        with suppress(UsageError):
            return find_raters([self.file], ())
        return []

    def _first_columns(self) -> dict[str, Column]:
        columns = {"id": Column("Id", shown=True)}
        for name, values in self._grades.items():
            columns[f"grade.{name}"] = Column(name, values=values, shown=True, charted=True)
        columns["status"] = Column("Status")
        columns["confidence"] = Column("Confidence", values=self._confidences)
        if "system" in self.file.fields:
            columns["system"] = Column("System", shown=True, charted=True)
        present = set(self.file.fields)
        if self.file.answers_in_chat:
            present.update(["question", "prediction"])
        for field, heading in HEADINGS.items():
            if field in present:
                columns[field] = Column(heading, shown=True, is_searched=True)
        columns["reason"] = Column("Reason", shown=True, is_searched=True)
        columns["error"] = Column("Error")
        return columns

    def load(self) -> Iterator[None]:
        """Read the rows, pausing now and then so that the page can be answered."""
        file = self.file
        taken = {"id", *file.added_columns}
        taken.update(column for field, column in file.fields.items() if field in self.columns)
        for row in file.rows():
            self._add(row, taken)
            if self.size % _ROWS_AT_A_TIME == 0:
                yield
        for column in self.columns.values():
            if column.shown:
                column.sort_keys(self.size)  # Now, and not while someone waits for a sort.
                yield
        # From now on the rows are those in memory, whatever becomes of the file.
        known = dict.fromkeys(file.table.columns)
        for key, column in self.columns.items():
            if key.startswith("column.") and "." not in column.title:
                known[column.title] = None
        file.table = replace(
            file.table, columns=tuple(known), rows=lambda: map(self._source, range(self.size))
        )
        if not isinstance(self.views, RunViews):
            self.views = RowViews(file, self._folders)
        self.loaded = True

    def _add(self, row: GradedRow, taken: set[str]) -> None:
        """Adds a row. `taken` names the input's columns that have a place of their own."""
        file, source = self.file, row.source
        cells = self._verdict_cells(row)
        cells.update(file.texts(source), id=row.id, system=file.text(source, "system"))
        for name, cell in source.values.items():
            if name not in taken:
                self._add_input(cells, name, cell)
        for key, column in self.columns.items():
            column.cells.append(cells.get(key, ""))
        for pick in self._raters:
            for owner, label, _ in labels_in(pick, source):
                if label not in (None, ""):
                    self._given[f"{owner.name} (column)"][self.size] = label
        self._rows.append(pickle.dumps((source.where, source.values)))
        self.table.add(row)
        self._index(row, [text for key, text in cells.items() if key != "status"])
        self.names.add(row)
        self.size += 1

    def _index(self, row: GradedRow, texts: list[str]) -> None:
        # A question or an answer may be a chat, of which its column shows only the end.
        for field in HEADINGS:
            cell = row.source.get(self.file.fields.get(field, ""))
            if cell and (not isinstance(cell, str) or cell.startswith(("[", "{"))):
                texts += texts_in(cell)
        self._words.add("\n".join(texts))
        if isinstance(self.views, RunViews):
            self.views.index(row)

    def _verdict_cells(self, row: GradedRow) -> dict[str, str]:
        cells: dict[str, str] = {}
        reasons, errors, confidences = [], [], []
        parts: list[str] = []
        for name, metric in self.metrics.items():
            verdict = row.verdicts.get(name, _NO_VERDICT)
            found = gist(verdict)
            self.gists[name].append(found)
            self._grades[name].append(found.value)
            cells[f"grade.{name}"] = grade_text(verdict)
            if not math.isnan(found.confidence):
                confidences.append(found.confidence)
            if metric.is_rubric or len(self.metrics) == 1:
                prefix = f"{name}: " if self._has_several_rubrics else ""
                if verdict.reason:
                    reasons.append(prefix + verdict.reason)
                if verdict.error:
                    errors.append(prefix + verdict.error)
                parts += _details(verdict)
        for judge, verdict in row.others.items():
            said = [grade_text(verdict), verdict.error or verdict.reason, *_details(verdict)]
            cells[self._column(f"judge.{judge}", judge)] = "\n".join(filter(None, said))
        if parts:
            cells[self._column("parts", "Claims and other details")] = "\n".join(parts)
        self._confidences.append(min(confidences, default=math.nan))
        if confidences:
            cells["confidence"] = f"{min(confidences):.2f}"
            self.columns["confidence"].shown = self.columns["confidence"].charted = True
        cells["status"] = "scored"
        if no_grade := row.no_grade:
            cells["status"] = NO_GRADE_WORDS[no_grade]
            self.columns["status"].charted = True
        cells["reason"] = "\n".join([*errors, *reasons])
        cells["error"] = "\n".join(errors)
        return cells

    def _add_input(self, cells: dict[str, str], name: str, cell: object) -> None:
        """Adds the cells for one column of the input. An object's values each get a column."""
        if isinstance(cell, dict) and len(cell) <= 30 and "." not in name:
            for key, item in cell.items():
                self._add_input(cells, f"{name}.{key}", item)
        else:
            cells[self._column(f"column.{name}", name)] = "\n".join(texts_in(cell))

    def _column(self, key: str, title: str) -> str:
        """Makes a column when the first row has it, and returns its key."""
        if key not in self.columns:
            blanks = ["" for _ in range(self.size)]
            self.columns[key] = Column(title, blanks, is_searched=True)
        return key

    def _source(self, index: int) -> Row:
        return Row(*pickle.loads(self._rows[index]))

    def row(self, index: int) -> GradedRow:
        return self.file.graded(self._source(index), index + 1)

    def query(self, view: View) -> Json:
        columns: dict[str, Column] = {}
        for key, column in self.columns.items():
            if key == "status":
                columns.update(self._people_columns())
            columns[key] = column
        rows, found = query(columns, self.search, np.arange(self.size), view)
        rows = np.sort(rows)
        groups, tiles = self.table.groups[rows], []
        for name in self.table.grades:
            grades = self.table.column(name).take(rows)
            if not grades.categories:
                tiles.append(Tile.of(f"Mean of {name}", grades.mean(groups)))
            for category, share in grades.shares(groups).items():
                tiles.append(Tile.of(f"Share of {category}", share))
        return found | {"figures": tiles}

    def search(self, term: SearchTerm) -> Mask:
        """Which rows show the term anywhere."""
        found = self._words.holding(term)
        if isinstance(self.views, RunViews):
            found |= self.views.search(term)
        # Labels and notes change while the page is open, so they are in no index.
        people = self._people_columns()
        for key in people.keys() & {"labels", "notes"}:
            found |= term.found_in(people[key].cells, ~found)
        return found

    def view(self, index: int, title: str = "") -> RowView:
        people = self._people_columns()
        fields = {column.title: column.cells[index] for column in people.values()}
        return self.views.view(self.row(index), fields, title)

    def _people_columns(self) -> dict[str, Column]:
        """The raters' labels and notes, and whether the judge agrees with them."""
        stored = self.stored if self.loaded else None
        labels = stored.everything() if stored else None
        if self._people_from[0] is not labels or self._people_from[1] != self.size:
            self._people = people_columns(self.table, self._labelled_metric, self._given, stored)
            self._people_from = labels, self.size
        return self._people

    def shown_names(self, index: int) -> list[str]:
        """The rows whose verdicts a line of the table shows."""
        return [self.names.names[index]]


def _details(verdict: Verdict) -> Iterator[str]:
    """What an open row shows of a verdict, beside its grade and its reason."""
    yield from filter(None, [verdict.evidence, verdict.raw, *verdict.warnings])
    for part in verdict.parts:
        yield f"{part.name or ''}: {grade_text(part)}. {part.error or part.reason or ''}"
        yield from _details(part)
