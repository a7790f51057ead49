"""`align`, and what it returns."""

import os
import warnings
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from judgekit.analysis.alignment.material import Material, refuse_system_slices, study_of
from judgekit.analysis.alignment.outcome import AlignmentOutcome
from judgekit.analysis.alignment.procedure import (
    Procedure,
    prompted_judge,
    rebuilt_input,
    saved_input,
)
from judgekit.analysis.alignment.report import alignment_report
from judgekit.analysis.calibration.api import (
    Column,
    Columns,
    is_graded,
    labelled_rows,
    named_columns,
)
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import (
    AlignOptions,
    CalibrationOptions,
    CallOptions,
    JudgeOptions,
    refuse_unknown,
    with_keywords,
)
from judgekit.core.types import Case, Json, Usage
from judgekit.datasets import as_list, as_text
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading import Grading
from judgekit.grading.scores import rubric_of
from judgekit.judges import SAVED_OPTIONS
from judgekit.judges.aligned import AlignedResult
from judgekit.models import Runtime
from judgekit.reports import Report
from judgekit.results.labels import map_by_keyword

_JUDGING = ("judge", "api_key_env", "headers", *SAVED_OPTIONS)
_KEYWORDS = [*AlignOptions.keywords(), "level", "mapping", "seed", *_JUDGING]


class Alignment(AlignedResult):
    """Whether a better judge was found. If so, it can be saved, or given as `judge=`."""

    def __init__(self, outcome: AlignmentOutcome, cautions: Sequence[str], usage: Usage) -> None:
        self._outcome, self.warnings, self.cost = outcome, tuple(cautions), usage.cost
        self.adopted, self.method, self.measure = outcome.adopted, outcome.method, outcome.measure
        self.before, self.after, self.gain = outcome.before, outcome.after, outcome.gain
        self.saved = outcome.saved

    @cached_property
    def _report(self) -> Report:
        return alignment_report(self._outcome, self.warnings)

    def to_dict(self) -> Json:
        """Everything, as `judgekit align --json` prints it."""
        return deepcopy(self._report.data) | {"cost": self.cost}

    def save(self, path: str | os.PathLike[str]) -> Path | None:
        """Write the judge if the name ends in .json, and otherwise the report.

        A judge that was not adopted is not written, and None is returned.
        """
        if Path(path).suffix.lower() != ".json":
            return alignment_report(self._outcome, self.warnings, page=True).save(path)
        if self.saved is None:
            warnings.warn(f"No gain was shown, so {path} is not written.", stacklevel=2)
            return None
        return self.saved.write(path)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


@with_keywords(AlignOptions, CallOptions, level=None, mapping=None, seed=0, judge=None)
def align(
    grades: Columns,
    labels: Columns,
    *,
    groups: Column | None = None,
    probabilities: Column | None = None,
    by: Columns | None = None,
    notes: Column | None = None,
    **options: Any,
) -> Alignment:
    """Improve a judge, or combine a dict of them, from labels. The arguments are `calibrate`'s.

    To try examples and guidelines too, give the result of `score` or `compare`, and name its
    language model again as `judge`, with any of its settings. `notes` are the raters' remarks.

    >>> lenient = [0.6, 0.7, 0.8, 0.9] * 25
    >>> align(lenient, [0, 0, 1, 1] * 25).method
    'threshold'
    """
    refuse_unknown(options, [*_KEYWORDS, *CallOptions.keywords()], "There is no keyword")
    settings, judging = AlignOptions.among(options), JudgeOptions.among(options)
    runtime, method = Runtime(CallOptions.among(options)), CalibrationOptions.among(options)
    slices = {} if by is None else named_columns(by, "slice")
    refuse_system_slices(slices)
    given = labelled_rows(grades, labels, groups, probabilities, slices)
    graded = {name: c for name, c in named_columns(grades, "judge").items() if is_graded(c)}
    first = next(iter(graded.values()), None)
    rubric, criterion = rubric_of(first) if first else (None, None)
    cases = first.cases if first else [Case(id=str(n + 1)) for n in range(given.rows.size)]
    remarks = [] if notes is None else as_list(notes, "notes")
    if notes is not None and len(remarks) != len(cases):
        raise DataError(f"There are {len(cases)} rows, but {len(remarks)} notes. Give one each.")
    runnable = {
        name: replace(found, name=name)
        for name, each in graded.items()
        if rubric and rubric_of(each)[0].identity == rubric.identity
        if (found := rebuilt_input(each.judge, each[0].judge, rubric))
    }
    asked = {}
    if judging != JudgeOptions():
        if not (rubric and judging.judge):
            raise UsageError("To run a judge, name it, and give the result of score or compare.")
        listed = list(judging.judge) if isinstance(judging.judge, list | tuple) else [judging.judge]
        grading = Grading.of(rubric, judging := replace(judging, judge=listed), runtime)
        same = [n for n, each in graded.items() if each[0].judge == grading.judge_fingerprint]
        if not same:
            raise UsageError(
                f"{grading.name}, with these settings, did not give these grades. Give align the "
                "judge and the settings that you graded with."
            )
        asked[same[0]], runnable[same[0]] = judging, saved_input(same[0], judging, grading)
    cautions = [
        f"Its name does not say how to ask {name} again, so the saved judge reads a column of that "
        "name. To save one that grades by itself, give judge= with the settings that you used."
        for name in graded.keys() - runnable.keys()
    ]
    study = study_of(given, method, map_by_keyword, None)
    prompted_judge(asked, rubric, settings)
    procedure = Procedure(settings, asked, runtime, warnings=cautions)
    material = Material(
        study=study,
        runnable=runnable,
        rubric=rubric,
        criterion=criterion,
        cases=dict(enumerate(cases)),
        notes={row: as_text(note) or "" for row, note in enumerate(remarks)},
    )
    run_sync(confirm_spending(runtime, lambda: procedure.rehearse(material)))
    return Alignment(run_sync(procedure.run(material)), procedure.warnings, procedure.usage)
