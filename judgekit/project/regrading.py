"""Grading a baseline's answers again, so that a run is compared with its like."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from judgekit.api.grading import scoring_job
from judgekit.core.options import FileOptions
from judgekit.core.types import Cause, Json, NoGrade
from judgekit.grading.job import ScoringJob
from judgekit.project.baseline import answers_in
from judgekit.project.file import Eval
from judgekit.reports import counted
from judgekit.results import GradeTable, ResultsFile, System
from judgekit.results.systems import changes_in_grading
from judgekit.rubrics import Rubric

_LASTING_CAUSES = (Cause.UNSUPPORTED, Cause.TOO_LONG)


def why_graded_differently(old: GradeTable, new: GradeTable) -> str | None:
    """It goes by the graders that the rows name, and so needs no pairing."""
    if list(old.file.metrics) != list(new.file.metrics):
        return "the rubrics have changed"
    before, after = System.of(old), System.of(new)
    for name in new.grades:
        for change in changes_in_grading(before.graders(name), after.graders(name)):
            return change
    return None


def why_to_regrade(old: GradeTable, new: GradeTable, changed: Mapping[int, Json]) -> str | None:
    """None if the baseline's own grades will do. `changed` are its rows with an edited key."""
    if why := why_graded_differently(old, new):
        return why
    if changed:
        return f"the right answer has been edited in {counted(len(changed), 'row')}"
    # A row that has no grade in the baseline could get worse unseen.
    if gaps := _rows_to_retry(old.file):
        return f"the judge had failed on {gaps:,} of them"
    return None


def _rows_to_retry(baseline: ResultsFile) -> int:
    count = 0
    for row in baseline.rows():
        count += any(
            verdict.no_grade is NoGrade.JUDGE_FAILED and verdict.cause not in _LASTING_CAUSES
            for verdict in row.verdicts.values()
        )
    return count


def outdated_rows(old: GradeTable, regraded: GradeTable, changed: Mapping[int, Json]) -> list[int]:
    """The baseline's rows whose grades went with the key that they had, as an old price does."""
    rows, moved = np.array(sorted(changed), np.intp), set[int]()
    for name, grades in old.grades.items():
        if name in regraded.grades and grades.scale == regraded.grades[name].scale:
            change = regraded.column(name).values[rows] - old.column(name).values[rows]
            fell = change > 0 if grades.metric.better == "lower" else change < 0
            moved.update(rows[fell].tolist())
    return sorted(moved)


def regrading_job(
    spec: Eval,
    rubrics: Sequence[Rubric],
    run: ScoringJob,
    baseline: ResultsFile,
    changed: Mapping[int, Json],
) -> ScoringJob:
    """Grades the baseline's answers as `run` graded its own, with the money that `run` has left."""
    table, chosen = answers_in(baseline, run.reader.table, run.file.fields_to_record, changed)
    chosen = {f: c for f, c in chosen.items() if f in run.reader.fields or not c}
    calls = spec.calls
    if calls.max_cost is not None:
        calls = replace(calls, max_cost=max(calls.max_cost - run.runtime.paid.known_cost, 0))
    return scoring_job(table, rubrics, spec.judging, calls, FileOptions(columns=chosen))
