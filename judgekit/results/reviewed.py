"""The review page's labels of a results file, as the label sheet that would hold them."""

import logging
from collections.abc import Sequence
from pathlib import Path

from judgekit.core.errors import DataError
from judgekit.core.types import Json
from judgekit.datasets import Dataset, Row
from judgekit.reports import counted
from judgekit.results.labels import (
    FROM_REVIEW,
    KEY_COLUMN,
    LabelStore,
    RowNames,
    SheetKey,
    chances_of,
    population_of,
    store_path,
)
from judgekit.results.reader import ResultsFile
from judgekit.results.rows import Metric

_log = logging.getLogger("judgekit")


def reviewed_sheet(
    file: ResultsFile, metric: str | None, raters: Sequence[str] = (), path: Path | None = None
) -> ResultsFile | None:
    """The blind labels of the sampled rows. None if there are none, or none by these `raters`."""
    if not (file.is_results and file.table.path):
        return None
    store = LabelStore(path or store_path(file.path))
    if not (entries := store.entries):
        return None
    metrics = list(dict.fromkeys(each.metric for each in entries if each.metric in file.metrics))
    chosen = metrics[0] if metric is None and len(metrics) == 1 else _metric(file, metric).name
    given = [each for each in entries if each.metric == chosen and each.label is not None]
    # A name that is also a column's means that column.
    if not given or not {*raters} <= {each.rater for each in given} or any(map(file.find, raters)):
        which = (
            "not those that --human names"
            if given
            else f"for {', '.join(metrics) or 'another metric'}"
        )
        _log.warning("The labels in %s are %s, and are not used.", store.path, which)
        return None
    namer = RowNames()
    names = (namer.name(row.id, file.answers(row.source)) for row in file.rows())
    rounds = store.rounds(population_of(names))
    drawn = {name for each in rounds for name in each.appeals}
    usable = [each for each in given if each.blind and each.row in drawn]
    labelled = {each.row for each in usable}
    skipped = {e.row for e in entries if e.skipped and e.metric == chosen} & drawn - labelled
    for count, text in (
        (sum(not e.blind for e in given), "given with the verdict in view, which no estimate uses"),
        (
            sum(each.blind for each in given) - len(usable),
            "drawn before the rows or their answers changed, so no fair sample of these",
        ),
    ):
        if count:
            _log.warning("Left out of %s: %s %s.", store.path, counted(count, "label"), text)
    if skipped:
        _log.warning(
            "Raters skipped %s. If those were the hard ones, the figures flatter the judge.",
            counted(len(skipped), "row"),
        )
    if not usable:
        return None
    chances, rows = chances_of(rounds, labelled), dict[str, Json]()
    for each in usable:
        key = SheetKey(each.row, rounds[0].population[:4], chances[each.row], ".", "", chosen)
        rows.setdefault(each.row, {KEY_COLUMN: str(key)})[each.rater] = each.label
    columns = (*dict.fromkeys(each.rater for each in usable), KEY_COLUMN)
    made = [Row(str(store.path), values) for values in rows.values()]
    _log.warning("Read %s from %s.", counted(len(usable), "label"), store.path)
    return ResultsFile(Dataset(store.path, columns, lambda: iter(made), format=FROM_REVIEW), {})


def _metric(file: ResultsFile, name: str | None) -> Metric:
    found = file.metric(name)
    assert found is not None
    return found


def results_beside(store: Path) -> Path:
    """The results file that a store of labels belongs to."""
    folder = store.parent
    own = [p for p in folder.iterdir() if store_path(p) == store] if folder.is_dir() else []
    own = [path for path in own if path.suffix not in (".html", ".md", ".txt", ".tex")]
    if len(own) != 1:
        raise DataError(f"{store} holds only labels. Name the results file that they are of.")
    return own[0]
