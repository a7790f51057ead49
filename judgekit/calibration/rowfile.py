"""The rows of a calibration as a results file, so that nothing has to be graded or joined again."""

from pathlib import Path

import numpy as np

from judgekit.calibration.filejob import FileCalibration
from judgekit.calibration.saving import place_for
from judgekit.calibration.sources import OTHER_JUDGES, PROBABILITY, VERDICT_COLUMNS
from judgekit.calibration.study import Study
from judgekit.scoring.resultfiles import ResultWriter
from judgekit.types import Json, Verdict


def write_rows(out: Path, job: FileCalibration, study: Study, *, stopped: bool) -> Path | None:
    """Returns where they went. The first judge has the usual columns, and the others share one."""
    source = job.sources[0]
    names = [*job.verdicts, *(name for name in study.judges if name not in job.verdicts)]
    # A judge that is a column of the input is in the rows already.
    others = [name for name in names[1:] if study.judges[name].given.usage is not None]
    grades = sum(int(study.judges[name].scored.sum()) for name in [*names[:1], *others])
    if (path := place_for(out, grades, stopped=stopped)) is None:
        return None
    kept = [c for c in source.table.columns if not (source.details and c in VERDICT_COLUMNS)]
    raters = "joined_raters" if "raters" in kept else "raters"
    added = [OTHER_JUDGES] * bool(others) + [raters] * (len(job.sources) > 1)
    added += [PROBABILITY] * (study.rows.probabilities is not None)
    columns = list(dict.fromkeys([*kept, *added]))
    rubric = job.rubric or source.rubric
    writer = ResultWriter(path, columns, rubric, names[0] if names else None, source.fields)
    groups = job.gathered.groups
    for index, (id_, row) in enumerate(source.rows(len(groups))):
        verdicts = {name: _verdict(job, study, name, index) for name in [*names[:1], *others]}
        labels = {n: cells[index] for n, cells in job.gathered.raters.items() if index in cells}
        extra: Json = {OTHER_JUDGES: {name: verdicts[name] for name in others}, raters: labels}
        if study.rows.probabilities is not None:
            extra[PROBABILITY] = float(study.rows.probabilities[index])
        values = {c: row.values[c] for c in kept if c in row.values} | {c: extra[c] for c in added}
        first = verdicts[names[0]] if names else {"error": "no judge was named"}
        writer.add(values, Verdict.from_dict(first | {"id": id_}), groups[index])
    writer.finish()
    return path


def _verdict(job: FileCalibration, study: Study, name: str, row: int) -> Json:
    if verdict := job.verdicts.get(name, {}).get(row):
        return verdict.to_dict()
    judge = study.judges[name]
    value, given = float(judge.values[row]), judge.given
    if np.isnan(value):
        return {"error": "no grade"}
    data: Json = {"reason": given.reasons.get(row), "confidence": given.confidences.get(row)}
    data |= {
        "value": value if study.coding.bounds else None,
        "label": study.coding.names.get(value),
    }
    return data | {"usage": {"cost": None if judge.cost is None else judge.cost / 1000}}
