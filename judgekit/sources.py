"""Opening whatever holds grades, and the human labels that go with it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from judgekit.analysis.calibration.study import Study
from judgekit.benchmarks.results import BenchResult
from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions
from judgekit.core.resources import user_path
from judgekit.core.types import Interval
from judgekit.datasets import as_list, as_table
from judgekit.execution.store import FILE
from judgekit.grading.scores import Results, records_of
from judgekit.results import Join, ResultsFile, as_records, reviewed_sheet
from judgekit.results.labels import HowToMap, LabelColumn, find_raters, is_store, store_path
from judgekit.stats.intervals import Floats


class RunFile(ResultsFile):
    """A benchmark run, read as the results file that it would export."""

    def __init__(self, result: BenchResult, chosen: Mapping[str, str]) -> None:
        table = as_table(as_records(result.rows(), {}))
        super().__init__(replace(table, path=result.run / FILE), chosen)
        self.result, self.name = result, str(result.run)


def open_path(
    path: Path,
    chosen: Mapping[str, str],
    sheet: str | None = None,
    humans: Sequence[str] = (),
    judges: Sequence[str] = (),
) -> ResultsFile:
    """A file, or the folder of a benchmark run."""
    if os.path.isdir(found := user_path(path)) or found.name == FILE:  # noqa: PTH112 (a long name)
        return RunFile(BenchResult(found.parent if found.name == FILE else found), chosen)
    return ResultsFile.open(path, chosen, sheet, humans, judges)


def open_grades(
    data: Any, chosen: Mapping[str, str], sheet: str | None = None, name: str | None = None
) -> ResultsFile:
    """A file, a run, what `score` or `bench` returned, a table, or a list of grades.

    `name` is what messages call data that has no path.
    """
    if isinstance(data, str | os.PathLike):
        return open_path(Path(data), chosen, sheet)
    if isinstance(data, BenchResult):
        return RunFile(data, chosen)
    if isinstance(data, Results):
        data = records_of(data)
    elif not (
        hasattr(data, "columns") or hasattr(data, "column_names") or isinstance(data, Mapping)
    ):
        cells = enumerate(as_list(data, name or "data"), 1)
        data = [
            cell if isinstance(cell, Mapping) else {"id": n, "value": cell} for n, cell in cells
        ]
    file = ResultsFile(as_table(data), chosen)
    file.name = name or file.name
    return file


class RowLabels(NamedTuple):
    """For each row of a file, the raters' mean label or NaN, and the rows that it stands for."""

    values: Floats
    weights: Floats
    bounds: Interval
    columns: Sequence[str]
    warnings: Sequence[str]


class HumanLabels:
    """What `--human` names: columns or patterns, filled sheets, and the review page's raters."""

    def __init__(
        self,
        names: Sequence[str],
        files: Sequence[ResultsFile],
        mapping: Mapping[str, object],
        how: HowToMap,
        metric: str | None = None,
    ) -> None:
        unknown = [name for name in names if not any(file.find(name) for file in files)]
        paths = [name for name in unknown if os.path.isfile(name)]  # noqa: PTH113 (a long name)
        self.columns = [name for name in names if name not in paths]
        stores = {Path(path).resolve() for path in paths if is_store(Path(path))}
        self.sheets = [ResultsFile.open(Path(p), {}) for p in paths if not is_store(Path(p))]
        self._owners = [self._owner(sheet, files) for sheet in self.sheets]
        for file in files:
            wanted = store_path(file.path).resolve() in stores or {*self.columns} & {*unknown}
            if wanted and (sheet := reviewed_sheet(file, metric, self.columns)):
                self.sheets.append(sheet)
                self._owners.append(file)
        self.metric = next(filter(None, (sheet.labelled_metric for sheet in self.sheets)), None)
        self._options, self._how = CalibrationOptions(mapping=dict(mapping)), how

    @staticmethod
    def _owner(sheet: ResultsFile, files: Sequence[ResultsFile]) -> ResultsFile:
        if len(files) == 1:
            return files[0]
        made_from = sheet.results_path().resolve() if sheet.is_sheet else None
        for file in (file for file in files if file.path.resolve() == made_from):
            return file
        raise DataError(
            f"{sheet.name} is not a label sheet of {' or '.join(file.name for file in files)}. "
            "Make one with judgekit label, or put the labels in a column of each file."
        )

    def of(
        self, file: ResultsFile, metric: str | None, column: str | None, limit: int | None
    ) -> RowLabels | None:
        """On the scale of a metric, or of a column of grades. None if the file has no labels."""
        own = [s for s, owner in zip(self.sheets, self._owners, strict=True) if owner is file]
        if not (own or self.columns):
            return None
        raters = find_raters([file, *own], self.columns)
        judges = [LabelColumn(file, column, column)] if column else []
        join = Join([file, *own], raters, judges, metric=metric, by=(), limit=limit)
        given = join.labelled_rows()
        if column:
            given = given._replace(judges={column: given.judges[column]})
        # The correction rests on the grades as they stand, so it needs labels that are new to them.
        for grades in given.judges.values():
            grades.in_prompt, grades.learnt = grades.in_prompt | grades.learnt, set()
        study = Study.of(given, self._options, self._how, ranks_will_do=True)
        if not study.labelled.any():
            return None
        if not study.coding.bounds:
            words = list(study.coding.names.values())
            raise DataError(
                f"The labels of {file.name} are words with no order ({', '.join(words)}), so they "
                f"have no mean. Give each a number, as in {self._how(words[0])}."
            )
        labels, weights = study.panel.means[: join.size], study.weights[: join.size]
        used = [each.column for each in raters]
        return RowLabels(labels, weights, study.coding.bounds, used, study.warnings)


def no_labels(size: int, bounds: Interval) -> RowLabels:
    return RowLabels(np.full(size, np.nan), np.ones(size), bounds, (), ())
