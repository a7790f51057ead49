"""People's labels as a correction to a judge, for comparing and ranking systems."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.analysis.calibration.randomness import (
    LABEL_AT_RANDOM,
    MOST_IN_GAPS,
    about_gaps,
    is_lopsided,
)
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Interval
from judgekit.results import GradeTable, ResultsFile, System, find_sheets
from judgekit.results.labels import LabelColumn, find_raters, how_to_map, is_store
from judgekit.stats.corrected_gaps import PartlyLabelled
from judgekit.stats.intervals import Codes, Floats


class HumanLabels:
    """What `--human` names: columns or patterns, filled sheets, and the review page's raters."""

    def __init__(
        self, names: Sequence[str], files: Sequence[ResultsFile], metric: str | None = None
    ) -> None:
        unknown = [name for name in names if not any(file.find(name) for file in files)]
        stores = [Path(name) for name in unknown if is_store(Path(name))]
        paths = [n for n in unknown if os.path.isfile(n) and not is_store(Path(n))]  # noqa: PTH113
        self.columns = [name for name in names if name not in paths and not is_store(Path(name))]
        self._sheets: dict[ResultsFile, list[ResultsFile]] = {file: [] for file in files}
        sheets = [ResultsFile.open(Path(path), {}) for path in paths]
        for sheet in sheets:
            self._sheets[_owner(sheet, files)].append(sheet)
        if names:
            for file, own in self._sheets.items():
                found = find_sheets(file, metric, self.columns, sheets=own, stores=stores)
                own += found
                sheets += found
        self.sheets = sheets
        self.metric = next(filter(None, (sheet.labelled_metric for sheet in sheets)), None)

    def of(self, file: ResultsFile) -> tuple[list[ResultsFile], list[LabelColumn]]:
        """The file with its sheets, and the raters' columns in them."""
        own = self._sheets.get(file, [])
        files = [file, *own]
        return files, find_raters(files, self.columns) if own or self.columns else []


def _owner(sheet: ResultsFile, files: Sequence[ResultsFile]) -> ResultsFile:
    if len(files) == 1:
        return files[0]
    made_from = sheet.results_path().resolve() if sheet.is_sheet else None
    for file in files:
        if file.path.resolve() == made_from:
            return file
    raise DataError(
        f"{sheet.name} is not a label sheet of {' or '.join(file.name for file in files)}. "
        "Make one with judgekit label, or put the labels in a column of each file."
    )


class LabelMeans(NamedTuple):
    """For each row of a table, the raters' mean label or NaN, and the rows that it stands for."""

    values: Floats
    weights: Floats
    bounds: Interval | None
    """None if no row has a label."""
    passes: Floats | None = None
    """If raters passed or failed rows that are graded by parts, 1 where every part holds."""


def label_means(table: GradeTable, metric: str | None, mapping: Mapping[str, object]) -> LabelMeans:
    """The labels, read on the scale of a metric's grades. Any warnings go to the table."""
    if not any(table.raters.values()):
        return LabelMeans(np.full(table.size, np.nan), np.ones(table.size), None)
    judges = {metric: table.grades[metric]} if metric in table.grades and metric else {}
    options = CalibrationOptions(mapping=dict(mapping))
    study = Study.of(table.with_grades(judges), options, allow_other_scale=True)
    if study.labelled.any() and not study.coding.bounds:
        words = list(study.coding.names.values())
        raise DataError(
            f"The labels of {table.name} are words with no order ({', '.join(words)}), so they "
            f"have no mean. Give each a number, as in {how_to_map(words[0])}."
        )
    if table.share_in_gaps > MOST_IN_GAPS:
        raise DataError(f"In {table.name}, {about_gaps(table)}")
    table.warnings += study.warnings
    bounds = study.coding.bounds if study.labelled.any() else None
    passes = next((each.claimed for each in study.judges.values() if each.all_or_nothing), None)
    return LabelMeans(study.panel.means, study.weights, bounds, passes)


def labelled_systems(
    graded: Sequence[tuple[System, str]], mapping: Mapping[str, object]
) -> list[PartlyLabelled]:
    """Each system's grades on its metric with its labels, on the scale that all the labels span."""
    means: dict[GradeTable, LabelMeans] = {}
    for system, metric in graded:
        for table, _ in system.parts:
            if table not in means:
                means[table] = label_means(table, metric, mapping)
    spans = [each.bounds for each in means.values() if each.bounds] or [(0, 1)]
    bounds = min(low for low, _ in spans), max(high for _, high in spans)
    found = []
    for system, metric in graded:
        column = system.column(metric, bounds)
        labels = system.gather(lambda table: means[table].values)
        weights = system.gather(lambda table: means[table].weights)
        if is_lopsided(column.values, ~np.isnan(labels), system.groups, weights):
            raise DataError(
                f"The labelled rows of {system.name} do not look like a random sample, as the "
                f"judge grades them differently from the rest. {LABEL_AT_RANDOM}"
            )
        labels[~column.gradable] = np.nan
        judged = column.values
        if all(means[table].passes is not None for table, _ in system.parts):
            judged = system.gather(lambda table: np.asarray(means[table].passes))
        found.append(PartlyLabelled(judged, labels, weights, system.groups, bounds))
    return found


def at_places(labelled: PartlyLabelled, rows: Codes, groups: Codes) -> PartlyLabelled:
    """A system's rows in line with another's, under the groups that the two share."""
    columns = labelled.judged[rows], labelled.labels[rows], labelled.weights[rows]
    return PartlyLabelled(*columns, groups, labelled.bounds)
