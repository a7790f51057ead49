"""Agents' runs as they are recorded, read into one row for each."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Json
from judgekit.datasets.formats.samples import notice
from judgekit.datasets.formats.traces import exports, transcripts
from judgekit.datasets.formats.traces.collecting import RUN_READERS, SPAN_READERS, RunCollector
from judgekit.datasets.formats.traces.span import AgentRun
from judgekit.datasets.table import Dataset, Row, field_of, first_rows, fold
from judgekit.datasets.textfiles import TextFile, object_in

HEADERS = frozenset(map(fold, ("context.trace_id", "context.span_id", "span_kind", "run_type")))
"""They tell an export's header from a row whose span is called `response`, as a column may be."""
_PEEKED_ROWS = 20


def read(table: Dataset) -> Dataset | None:
    """The table's runs; None, and quickly, if its rows are neither spans nor runs."""
    collector = RunCollector(table.path)
    return collector.table() if _collect(table, collector) else None


def read_folder(
    folder: Path,
    files: Iterable[Path],
    open_file: Callable[[Path], Dataset],
    recognised: Callable[[Dataset], Dataset],
) -> Dataset:
    """The runs in all of a folder's files. One trace may be spread over several of them."""
    collector = RunCollector(folder)
    others, has_runs = [], False
    for path in files:
        try:
            table = open_file(path)
            if _collect(table, collector) or _collect_chats(recognised(table), collector):
                has_runs = True
            elif any(exports.is_langfuse_trace(row.values) for row in islice(table, 1)):
                collector.add_records(path, table)
            else:
                others.append(path.name)
        except DataError as error:
            if error.__cause__ is None:  # It is sound, and is no table, as settings are not.
                others.append(path.name)
            else:
                collector.add_fault(path, str(path), str(error).removeprefix(f"{path}, "))
    if not has_runs:
        raise DataError(
            f"{folder} is not a run of a benchmark, and holds no agents' runs that can be read. "
            "Give one CSV, TSV, JSON, JSON Lines, Parquet or xlsx file."
        )
    if others:
        notice("%s: files that hold no runs are left out, such as %s.", folder, others[0])
    return collector.table()


def _collect(table: Dataset, collector: RunCollector) -> bool:
    """Adds the table's spans or runs, and says whether it has any."""
    if "judgekit" in table.columns:
        return False
    head = [row.values for row in first_rows(table, _PEEKED_ROWS)]
    if any(map(_is_record, head)):
        collector.add_records(table.path, table)
        return True
    may_be_items = all("role" in values or "type" in values for values in head)
    if may_be_items and any(transcripts.is_item(row.values) for row in first_rows(table)):
        items = [row.values for row in table]
        collector.add_run(table.path, table.name, None, partial(transcripts.responses_run, items))
        return True
    return False


def _collect_chats(table: Dataset, collector: RunCollector) -> bool:
    """Adds rows that are whole runs already, as those of Inspect's logs are."""
    if table.flat or "judgekit" in table.columns or "messages" not in table.columns:
        return False
    for row in table:
        values = {name: value for name, value in row.values.items() if name not in table.scores}
        scores = {name: row.get(name) for name in table.scores}
        run = partial(AgentRun, values, scores, row.error, row.cause)
        collector.add_run(table.path, row.where, row.get("id"), run)
    return True


def _is_record(values: Json) -> bool:
    if "judgekit" in values:  # A results file keeps the columns of its input.
        return False
    return any(fits(values) for fits, _ in (*SPAN_READERS, *RUN_READERS))


def records_in(document: Json, _: Path) -> list[Any] | None:
    """The records in a JSON document, which an API may have wrapped; None if it holds none."""
    if _is_record(document):
        return [document]
    for key in ("data", "trace", "result", "runs", "traces"):
        inner = document.get(key)
        records = inner if isinstance(inner, list) else [inner]
        if any(isinstance(each, dict) and _is_record(each) for each in records[:_PEEKED_ROWS]):
            return records
    return None


def in_lines(file: TextFile) -> Dataset | None:
    """The records in JSON Lines, where a damaged line is a row with an error. None if no runs."""

    def rows() -> Iterator[Row]:
        for number, line in file.json_lines():
            where = f"{file.path}, line {number}"
            record = object_in(line)
            if record is None:
                yield Row(where, {"text": line}, "it is not a JSON object. Export it again.")
                continue
            # A row of the user's own may hold a trace beside its question and its answer.
            is_wrapper = all(field_of(key) is None for key in record)
            inner = records_in(record, file.path) if is_wrapper else None
            for each in inner or [record]:
                yield Row.of(where, each)

    table = Dataset(file.path, (), rows)
    head = first_rows(table, _PEEKED_ROWS)
    return table if any(_is_record(row.values) for row in head) else None
