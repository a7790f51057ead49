"""Writing a calibration's joined rows, so that a later command need not grade or join them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from judgekit.analysis.calibration.disagreements import DISAGREEING, disagreeing_rows
from judgekit.analysis.calibration.inputs import LabelledFiles
from judgekit.analysis.calibration.live_judges import LiveJudges
from judgekit.analysis.calibration.study import Study
from judgekit.core.types import Cause, NoGrade, Usage, Verdict
from judgekit.results import Metric, ResultsWriter, metrics_of
from judgekit.results.labels import PROBABILITY


def write_rows(
    writer: ResultsWriter, source: LabelledFiles, live: LiveJudges, study: Study
) -> None:
    """The first judge has the usual columns: one that was run now, or else the file's own."""
    file, table = source.first, study.rows
    # A judge that is a column of the input has no verdicts, and is in the rows already.
    judges = list(live.verdicts)
    judges += [n for n, g in table.grades.items() if g.usage is not None and n not in judges]
    first = next(iter(judges or table.grades), "")
    metric = source.graded_metric or Metric("value")
    if first in live.gradings:
        metric = live.metric(first)
    elif live.rubric:
        metrics = metrics_of((live.rubric, None))
        metric = metrics.get(source.metric or "") or next(iter(metrics.values()))
    metric = replace(metric, judge=first or None)

    columns = file.input_columns
    raters_column = "joined_raters" if "raters" in columns else "raters"
    added = []
    if len(source.files) > 1:
        added.append(raters_column)
    if table.probabilities is not None:
        added.append(PROBABILITY)
    disagreeing: dict[int, list[str]] = defaultdict(list)
    for name, judge in study.judges.items():
        for index in disagreeing_rows(study, judge):
            disagreeing[index].append(name)
    writer.begin(
        dict.fromkeys([*columns, *added, DISAGREEING]), file.fields_to_record, table.own_size
    )
    for index, row in enumerate(file.rows(table.own_size)):
        values = {name: row.source.values[name] for name in columns if name in row.source.values}
        if raters_column in added:
            raters = source.table.raters.items()
            values[raters_column] = {name: own[index] for name, own in raters if index in own}
        if table.probabilities is not None:
            values[PROBABILITY] = float(table.probabilities[index])
        values[DISAGREEING] = ", ".join(disagreeing.get(index, ()))
        verdict = row.verdicts.get(metric.name)
        if verdict is None or first in live.gradings:
            verdict = _verdict(live, study, first, index)
        rest = [name for name in row.metrics if name != metric.name]
        row.source = replace(row.source, values=values)
        row.verdicts = {metric.name: verdict, **{name: row.verdicts[name] for name in rest}}
        row.metrics = {metric.name: metric, **{name: row.metrics[name] for name in rest}}
        row.others = {name: _verdict(live, study, name, index) for name in judges[1:]}
        writer.add(row)


def _verdict(live: LiveJudges, study: Study, name: str, row: int) -> Verdict:
    """A judge's own verdict on a row, or one that stands for its recorded grade."""
    if verdict := live.verdicts.get(name, {}).get(row):
        return verdict
    if not name:
        return Verdict(error="no judge was named")
    judge = study.judges[name]
    if row in judge.given.ungraded:
        return judge.given.ungraded[row]
    if judge.given.no_grade.get(row) is NoGrade.SYSTEM_FAILED:
        return Verdict(error="no answer", cause=Cause.UPSTREAM)
    value = float(judge.values[row])
    if np.isnan(value):
        return Verdict(error="no grade")
    return Verdict(
        value if study.coding.bounds else None,
        study.coding.names.get(value),
        judge.given.reasons.get(row),
        confidence=judge.given.confidences.get(row),
        usage=Usage(cost=None if judge.cost is None else judge.cost / 1000),
    )
