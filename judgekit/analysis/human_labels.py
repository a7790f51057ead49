"""People's labels as a correction to a judge, for comparing and ranking systems."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgekit.analysis.calibration.advice import LABEL_AT_RANDOM, about_gaps
from judgekit.analysis.calibration.randomness import is_lopsided
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Interval
from judgekit.results import GradeTable, ResultsFile, System, find_sheets
from judgekit.results.labels import LabelColumn, find_raters, how_to_map, is_store
from judgekit.stats.corrected_gaps import PartlyLabelled
from judgekit.stats.intervals import Codes, Floats

_MOST_IN_GAPS = 0.05
"""The share of rows that the labels may say nothing of, as with unscored rows in a gate."""


class HumanLabels:
    """What `--human` names: columns or patterns, filled sheets, and the review page's raters."""

    def __init__(
        self, names: Sequence[str], files: Sequence[ResultsFile], metric: str | None = None
    ) -> None:
        unknown = [name for name in names if not any(file.find(name) for file in files)]
        stores = [Path(name) for name in unknown if is_store(Path(name))]
        paths = [n for n in unknown if os.path.isfile(n) and not is_store(Path(n))]  # noqa: PTH113
        self.columns = [name for name in names if name not in paths and not is_store(Path(name))]
        self.sheets = [ResultsFile.open(Path(path), {}) for path in paths]
        self._owners = [_owner(sheet, files) for sheet in self.sheets]
        if names:
            for file in files:
                own = [
                    s for s, owner in zip(self.sheets, self._owners, strict=True) if owner is file
                ]
                found = find_sheets(file, metric, self.columns, sheets=own, stores=stores)
                self.sheets += found
                self._owners += [file for _ in found]
        self.metric = next(filter(None, (sheet.labelled_metric for sheet in self.sheets)), None)

    def of(self, file: ResultsFile) -> tuple[list[ResultsFile], list[LabelColumn]]:
        """The file with its sheets, and the raters' columns in them."""
        own = [s for s, owner in zip(self.sheets, self._owners, strict=True) if owner is file]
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


def label_means(table: GradeTable, metric: str | None, mapping: Mapping[str, object]) -> LabelMeans:
    """The labels, read on the scale of a metric's grades. Any warnings go to the table."""
    if not any(table.raters.values()):
        return LabelMeans(np.full(table.size, np.nan), np.ones(table.size), None)
    judges = {metric: table.grades[metric]} if metric in table.grades and metric else {}
    options = CalibrationOptions(mapping=dict(mapping))
    study = Study.of(table.with_grades(judges), options, ranks_will_do=True)
    if study.labelled.any() and not study.coding.bounds:
        words = list(study.coding.names.values())
        raise DataError(
            f"The labels of {table.name} are words with no order ({', '.join(words)}), so they "
            f"have no mean. Give each a number, as in {how_to_map(words[0])}."
        )
    if table.share_in_gaps > _MOST_IN_GAPS:
        raise DataError(f"In {table.name}, {about_gaps(table)}")
    table.warnings += study.warnings
    bounds = study.coding.bounds if study.labelled.any() else None
    return LabelMeans(study.panel.means, study.weights, bounds)


def labelled_systems(
    graded: Sequence[tuple[System, str]], mapping: Mapping[str, object]
) -> list[PartlyLabelled]:
    """Each system's grades on its metric with its labels, on the scale that all the labels span."""
    means: dict[GradeTable, LabelMeans] = {}
    for system, metric in graded:
        for table, _ in system.parts:
            if table not in means:
                means[table] = label_means(table, metric, mapping)
    ends = [end for each in means.values() for end in each.bounds or ()] or [0, 1]
    bounds = min(ends), max(ends)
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
        found.append(PartlyLabelled(column.values, labels, weights, system.groups, bounds))
    return found


def at_places(labelled: PartlyLabelled, rows: Codes, groups: Codes) -> PartlyLabelled:
    """A system's rows in line with another's, under the groups that the two share."""
    columns = labelled.judged[rows], labelled.labels[rows], labelled.weights[rows]
    return PartlyLabelled(*columns, groups, labelled.bounds)
