"""Opening whatever holds grades or labels: a file, a run, a result, a table or a list."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from judgekit.benchmarks.results import BenchResult
from judgekit.benchmarks.run_file import RunFile, open_path
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import FileOptions, LabelOptions
from judgekit.datasets import as_list, as_table, by_field, map_columns
from judgekit.datasets.totals import without_totals
from judgekit.grading.scores import Results, records_of
from judgekit.results import ResultsFile, find_sheets, results_beside
from judgekit.results.labels import OWN_FIELDS, is_store
from judgekit.rubrics import Rubric


def is_path(data: object) -> bool:
    return isinstance(data, str | os.PathLike)


def names_a_file(data: object) -> bool:
    """Where a list is expected, a string may also be one answer that was not put in a list."""
    if not isinstance(data, str):
        return is_path(data)
    has_extension = Path(data).suffix[1:].isalpha() and " " not in data
    return has_extension or os.path.exists(data)  # noqa: PTH110 (Path raises on a long name)


def open_grades(
    data: Any,
    chosen: Mapping[str, str],
    sheet: str | None = None,
    name: str | None = None,
    labels: LabelOptions | None = None,
) -> ResultsFile:
    """`name` is what messages call data that has no path. `labels` are columns to expect."""
    humans, judges = (labels.human, labels.judge_column) if labels else ((), ())
    if is_path(data):
        return open_path(Path(data), chosen, sheet, humans, judges)
    if isinstance(data, BenchResult):
        return RunFile(data, chosen)
    in_order = False
    if isinstance(data, Results):
        data, in_order = records_of(data), True
    elif not _is_table(data):
        cells = as_list(data, name or "data")
        in_order = not any(isinstance(cell, Mapping) for cell in cells)
        data = [cell if isinstance(cell, Mapping) else {"value": cell} for cell in cells]
    table = as_table(data)
    if _is_table(data):  # It may have been read from a sheet.
        table = without_totals(table)
    file = ResultsFile(table, chosen, humans, judges)
    file.name, file.in_order = name or file.name, in_order
    return file


def _is_table(data: object) -> bool:
    return hasattr(data, "columns") or hasattr(data, "column_names") or isinstance(data, Mapping)


def open_labelled(
    given: Sequence[Any], labels: LabelOptions, source: FileOptions, rubric: Rubric | None
) -> list[ResultsFile]:
    """The files of a calibration, with the cases first and the review page's labels last.

    A sheet or a file of labels that is given alone brings the results that it was made from.
    """
    chosen = by_field(source.columns)
    given = [Path(each) if is_path(each) else each for each in given]
    if not given:
        raise DataError("No file is named, so there is nothing to compare.")

    def open_one(data: Any) -> ResultsFile:
        # Among several files, --sheet is meant for the workbooks.
        is_workbook = isinstance(data, Path) and data.suffix.lower() in (".xlsx", ".xlsm")
        sheet = source.sheet if is_workbook or (len(given) == 1 and data is given[0]) else None
        return open_grades(data, chosen, sheet, labels=labels)

    paths = dict.fromkeys(each for each in given if isinstance(each, Path))
    stores = [path for path in paths if is_store(path)]
    if named := [Path(name) for name in labels.human if is_store(Path(name))]:
        raise UsageError(f"--human names a rater or a column. Give {named[0]} beside the results.")
    for store in stores:
        if not store.exists():
            raise DataError(f"{store} does not exist. Check the name of the file of labels.")
    files = [open_one(each) for each in given if not isinstance(each, Path)]
    files += [open_one(path) for path in paths if path not in stores]
    if not files:
        files = [open_one(results_beside(stores[0]))]
    for name in (*labels.human, *labels.judge_column):
        is_known = any(
            file.find(name) or name in (str(file.path), file.path.name) for file in files
        )
        if not is_known and os.path.isfile(name):  # noqa: PTH113 (Path raises on a long name)
            files.append(open_one(Path(name)))
    files.sort(key=lambda file: (file.is_sheet, not file.is_results))
    if files[0].is_sheet:
        files.insert(0, open_one(files[0].results_path()))

    files += find_sheets(
        files[0],
        labels.metric,
        labels.human,
        sheets=[file for file in files if file.is_sheet],
        stores=stores,
        same_question=None if labels.same_question is None else labels.same_question == "yes",
    )
    _refuse_unknown_columns(files, chosen, [*OWN_FIELDS, *(rubric.columns if rubric else ())])
    return files


def _refuse_unknown_columns(
    files: Sequence[ResultsFile], chosen: Mapping[str, str], own_fields: Sequence[str]
) -> None:
    for field, column in chosen.items():
        holder = next((file for file in files if file.find(column)), files[0])
        map_columns(holder.table, [field] if field in own_fields else [], {field: column})
