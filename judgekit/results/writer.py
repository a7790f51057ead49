"""The one writer of graded rows, which never loses a grade that an earlier file held."""

import json
import logging
import math
import sys
from array import array
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from io import FileIO
from pathlib import Path
from tempfile import gettempdir

import numpy as np

from judgekit.core.errors import DataError, RunStopped, UsageError
from judgekit.core.types import FIELDS, Json, to_json
from judgekit.datasets import (
    SHEET_SUFFIXES,
    FileKind,
    as_text,
    atomic_write,
    check_replaceable,
    clear_orphans,
    fold,
    is_stream,
    keeping_copy,
    kind_of,
    put_in_place,
    scratch_file,
    unused_name,
    write_sheet,
)
from judgekit.results.labels import holds_labels, read_label
from judgekit.results.reader import ResultsFile
from judgekit.results.rows import (
    DETAILS,
    FORMAT,
    HEADLINE,
    OTHER_JUDGES,
    GradedRow,
    json_object,
    verdict_to_record,
)

ROW_SUFFIXES = (".jsonl", ".ndjson", *SHEET_SUFFIXES)
_WORKBOOK_CELL = 30_000
_log = logging.getLogger("judgekit")


def destination(path: Path, grades: int, *, incomplete: bool) -> Path | None:
    """Where an output goes; None if it is not worth keeping.

    A run is `incomplete` if it stopped, or failed on most of its rows. Its output never replaces a
    file that may hold more grades, and goes beside that file under a name marked as partial.
    """
    if not (incomplete and path.is_file() and path.stat().st_size) or grades >= _grades_in(path):
        return path
    return unused_name(path, "partial") if grades else None


def _grades_in(path: Path) -> float:
    """A report, or any other file that is not a results file, may hold any number."""
    with suppress(UsageError):
        if (file := ResultsFile.open(path, {})).is_results:
            return sum(_grades_of(row) for row in file.rows() if row.verdicts)
    return math.inf


def _grades_of(row: GradedRow) -> int:
    return sum(verdict.value is not None for verdict in row.by_rubric)


def _holds_all_of(new: Path, old: Path) -> bool:
    """Whether each row of the old results is in the new, with its cells and its grades."""
    try:
        before = ResultsFile.open(old, {})
        if not before.is_results:
            return False
        columns = before.input_columns
        after = _contents(ResultsFile.open(new, {}), columns)
        return bool(np.isin(_contents(before, columns), after).all())
    except UsageError:
        return False


def _contents(file: ResultsFile, columns: Sequence[str]) -> Sequence[int]:
    """A hash for each row's cells in those columns, and one for each of its grades."""
    hashes = array("q")
    for row in file.rows():
        cells = hash(tuple(as_text(row.source.values.get(column)) or "" for column in columns))
        hashes.append(cells)
        for name, verdict in (*row.verdicts.items(), *row.others.items()):
            if verdict.value is not None:
                grade = (name, verdict.judge, verdict.rubric, str(verdict.value), verdict.reason)
                hashes.append(hash((cells, grade)))
    return hashes


def _refuse_to_drop_labels(path: Path, columns: Sequence[str]) -> None:
    """People often add their labels to a sheet of results, as one more column."""
    with suppress(DataError):
        file = ResultsFile.open(path, {})
        kept = {*columns, *file.earlier_verdicts}
        added = [c for c in file.input_columns if holds_labels(c) and c not in kept]
        if not added:
            return
        for row in file.table:
            for column in added:
                if read_label(row.values.get(column)) is not None:
                    raise UsageError(
                        f"{path} holds people's labels in the column {column!r}, which the new "
                        "rows lack. Choose another name."
                    )


def write_results(path: Path, rows: Sequence[GradedRow], fields: Mapping[str, str]) -> Path:
    """Write rows that are all at hand."""
    writer = ResultsWriter(path)
    writer.add_all(rows, fields)
    writer.finish()
    return path


def as_records(rows: Sequence[GradedRow], fields: Mapping[str, str]) -> list[Json]:
    """The rows as a results file would hold them."""
    return list(map(_Layout(_columns_of(rows), fields).record, rows))


def _columns_of(rows: Sequence[GradedRow]) -> Iterable[str]:
    return dict.fromkeys(name for row in rows for name in row.source.values)


class _Layout:
    """Where the input's columns and the verdicts go in a row."""

    def __init__(self, columns: Iterable[str], fields: Mapping[str, str]) -> None:
        given = list(columns)
        self.renamed = _new_names(given, keeps_id=fields.get("id") == "id")
        self.columns = list(dict.fromkeys(["id", *(self.renamed.get(c, c) for c in given)]))
        # A usual field under its own name goes without saying.
        moved = {f: self.renamed.get(c, c) for f, c in fields.items() if f != c or f not in FIELDS}
        self._shared: Json = {"fields": moved} if moved else {}
        self._is_first = True

    def record(self, graded: GradedRow) -> Json:
        values = graded.source.values
        if self._is_first:
            self._rename_earlier_grades(graded)
        if self.renamed:
            values = {self.renamed.get(name, name): value for name, value in values.items()}
        row = {"id": graded.id, **values}
        if row["id"] in (None, ""):
            row["id"] = graded.id
        if graded.others:
            row[OTHER_JUDGES] = {
                name: {"confidence": None, "usage": each.usage.to_dict()} | each.to_dict()
                for name, each in graded.others.items()
            }
        metrics = {
            name: verdict_to_record(graded.metrics[name], verdict)
            for name, verdict in graded.verdicts.items()
        }
        first = next(iter(metrics.values()))
        details = {"format": FORMAT, **first, **self._shared, "metrics": metrics}
        if self._is_first:  # Once is enough for a rubric's words, which may be long.
            own = {n: m.wording for n, m in graded.metrics.items() if not m.builtin}
            if any(map(any, own.values())):
                details["wording"] = {name: each._asdict() for name, each in own.items()}
            self._is_first = False
        row |= {name: details.pop(name) for name in HEADLINE}
        row[DETAILS] = details if graded.group is None else details | {"group": graded.group}
        return row

    def _rename_earlier_grades(self, graded: GradedRow) -> None:
        """In a sheet that is graded again, a metric's column must hold the new grades."""
        earlier = json_object(graded.source.values.get(DETAILS)).get("columns", {})
        for metric in graded.verdicts:
            for name in earlier.get(metric, ()):
                if name in self.columns:
                    self.renamed[name] = _free_name(name, self.columns)
                    self.columns[self.columns.index(name)] = self.renamed[name]


class ResultsWriter:
    """Streams rows to a scratch file, which takes the target's place when it is complete.

    If the disk fills up, the rows go to standard error instead: they are paid for.
    """

    def __init__(self, path: Path) -> None:
        check_replaceable(path, FileKind.RESULTS)
        self.path, self._scratch_lock = path, ExitStack()
        self._file: FileIO | None = None
        self._failure: OSError | None = None
        self._rows = self._grades = self._total = 0
        self._metrics: dict[str, None] = {}
        self._has_others = False
        self.replaced = False
        """Whether the rows took the place of an earlier file."""

    def begin(self, columns: Iterable[str], fields: Mapping[str, str], total: int) -> None:
        """`columns` are the input's, `fields` says which held what, and `total` counts the rows."""
        self._layout, self._total = _Layout(columns, fields), total
        if kind_of(self.path):
            _refuse_to_drop_labels(self.path, self._layout.columns)
        for old, new in self._layout.renamed.items():
            _log.warning("The input's column %r is kept in %s as %r.", old, self.path, new)
        try:
            beside = Path(gettempdir(), self.path.name) if is_stream(self.path) else self.path
            clear_orphans(beside)
            self._scratch = self._scratch_lock.enter_context(scratch_file(beside))
            self._file = self._scratch.open("wb", buffering=0)
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.") from error

    def add(self, graded: GradedRow) -> None:
        row = self._layout.record(graded)
        self._write(f"{to_json(row)}\n".encode())
        self._metrics |= dict.fromkeys(graded.verdicts)
        self._has_others |= bool(graded.others)
        self._rows += 1
        self._grades += _grades_of(graded)

    def add_all(self, rows: Sequence[GradedRow], fields: Mapping[str, str]) -> None:
        """Begins the file with rows that are all at hand."""
        self.begin(_columns_of(rows), fields, len(rows))
        for row in rows:
            self.add(row)

    def finish(self, *, incomplete: bool = False) -> Path | None:
        """Put the rows where they belong, and say where. Raises RunStopped if that fails."""
        if self._file is None:
            return None
        self._file.close()
        path = destination(self.path, self._grades, incomplete=incomplete)
        if self._rows < self._total:  # Under the real name, it would pass for the whole.
            path = unused_name(self.path, "partial") if self._grades else None
        self.replaced = path == self.path and path.is_file() and bool(self._grades)
        try:
            if path and self._failure is None:
                with keeping_copy(path, lambda copy: _holds_all_of(path, copy)):
                    self._publish(path)
        except (OSError, UsageError) as error:
            self._spill(error if isinstance(error, OSError) else OSError(0, str(error)))
        finally:
            self._scratch_lock.close()
        if self._failure is not None:
            raise RunStopped(
                f"{self.path} could not be written ({self._failure.strerror}), so its rows were "
                "printed to standard error."
            )
        return path

    def _publish(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix in SHEET_SUFFIXES:
            self._publish_sheet(path)
        elif suffix == ".json":
            with atomic_write(path) as file:
                file.write(b"[")
                for number, line in enumerate(self._lines()):
                    file.write(b"," + line if number else line)
                file.write(b"]\n")
        elif is_stream(path):
            with atomic_write(path) as file:
                file.writelines(self._lines())
        else:
            put_in_place(self._scratch, path)

    def _publish_sheet(self, path: Path) -> None:
        """Each metric gets a column. Among several, each also gets one for its reason."""
        columns = list(self._layout.columns)
        if self._has_others:
            columns.append(OTHER_JUDGES)
        columns += HEADLINE
        endings = ["", "_reason"] if len(self._metrics) > 1 else [""]
        own: dict[str, list[str]] = {}
        for name in self._metrics:
            for ending in endings:
                column = name + ending
                while fold(column) in map(fold, (*columns, DETAILS)):
                    column += "_2" if ending else "_value"
                columns.append(column)
                own.setdefault(name, []).append(column)
        too_long = 0

        def cells(row: Json) -> list[object]:
            nonlocal too_long
            details = row[DETAILS] | {"columns": own}
            for name, record in details["metrics"].items():
                shown = record["value"], record["error"] or record["reason"]
                row |= zip(own[name], shown, strict=False)
            found = [*map(row.get, columns), details]
            if is_workbook and any(len(as_text(cell) or "") > _WORKBOOK_CELL for cell in found):
                too_long += 1
                if len(to_json(details)) > _WORKBOOK_CELL:
                    found[-1] = _without_explanations(details)
            return found

        is_workbook = path.suffix.lower() == ".xlsx"
        write_sheet(path, [*columns, DETAILS], (cells(json.loads(line)) for line in self._lines()))
        if too_long:
            whole = path.with_suffix(".whole.jsonl")
            if kind_of(whole) not in (None, FileKind.RESULTS):
                whole = unused_name(path.with_suffix(".jsonl"), "whole")
            with keeping_copy(whole, lambda copy: _holds_all_of(whole, copy)):
                put_in_place(self._scratch, whole)
            _log.warning(
                "In %s, %s too long for Excel's cells, and cut short. %s holds every row whole.",
                *(path, "1 row is" if too_long == 1 else f"{too_long:,} rows are", whole),
            )

    def _write(self, line: bytes) -> None:
        assert self._file is not None
        if self._failure is None:
            try:
                rest = memoryview(line)
                while rest:
                    rest = rest[self._file.write(rest) :]
                return
            except OSError as error:
                self._spill(error)
        sys.stderr.write(line.decode())

    def _spill(self, error: OSError) -> None:
        self._failure = error
        with suppress(OSError):
            sys.stderr.writelines(line.decode() for line in self._lines() if line.endswith(b"\n"))

    def _lines(self) -> Iterator[bytes]:
        with self._scratch.open("rb") as file:
            yield from file


def _without_explanations(details: Json) -> Json:
    long = ("parts", "raw")
    metrics = {
        name: {key: None if key == "reason" else v for key, v in record.items() if key not in long}
        for name, record in details["metrics"].items()
    }
    return {key: v for key, v in details.items() if key not in long} | {"metrics": metrics}


def _new_names(columns: Sequence[str], *, keeps_id: bool) -> dict[str, str]:
    """Other names for the input's columns that the verdict's would overwrite."""
    taken, renamed = {*columns}, {}
    for name in columns:
        if name in (*HEADLINE, DETAILS) or (name == "id" and not keeps_id):
            renamed[name] = _free_name(name, taken)
            taken.add(renamed[name])
    return renamed


def _free_name(name: str, taken: Collection[str]) -> str:
    new = f"input_{name}"
    while new in taken:
        new = f"input_{new}"
    return new
