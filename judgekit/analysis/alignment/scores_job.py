"""The work of `align` on grades that were given in Python, and so need not be asked for again."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from judgekit.analysis.alignment.job import alignment_result, check_judge_path, save_judge
from judgekit.analysis.alignment.procedure import Procedure, rebuilt_input, saved_input
from judgekit.analysis.alignment.training_data import (
    TrainingData,
    alignment_study,
    refuse_system_slices,
)
from judgekit.analysis.calibration.live_judges import named_judges
from judgekit.core.errors import UsageError
from judgekit.core.options import AlignOptions, CalibrationOptions, JudgeOptions
from judgekit.core.types import Case
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading import Comparison, Grading, Scores
from judgekit.grading.report import dry_run_report
from judgekit.grading.scores import rubric_of
from judgekit.judges.aligned.saved import Input
from judgekit.models import Runtime
from judgekit.results import GradeTable, JobResult, ResultsWriter
from judgekit.rubrics import Rubric


class ScoresAlignJob:
    """`graded` holds those of the table's judges that are results, which say how they were made."""

    def __init__(
        self,
        table: GradeTable,
        graded: Mapping[str, Scores | Comparison],
        notes: Mapping[int, str],
        options: AlignOptions,
        reading: CalibrationOptions,
        judging: JudgeOptions,
        runtime: Runtime,
        out: Path | None,
    ) -> None:
        self._graded, self.runtime, self._out = graded, runtime, out
        self.inputs = [out] if out else []
        if out:
            check_judge_path(out)
        refuse_system_slices(table.slices)
        first = next(iter(graded.values()), None)
        rubric, criterion = rubric_of(first) if first else (None, None)
        runnable = self._rebuilt(rubric)
        asked = {}
        if judging != JudgeOptions():
            if not (rubric and judging.judge):
                raise UsageError(
                    "To run a judge, name it, and give the result of score or compare."
                )
            judging = replace(judging, judge=named_judges(judging))
            grading = Grading.of(rubric, judging, runtime)
            name = self._graded_by(grading)
            asked[name] = judging
            runnable[name] = saved_input(name, judging, grading)
        cautions = [
            f"Its name does not say how to ask {name} again, so the saved judge reads a column of "
            "that name. If it is a language model, give --judge with the settings that you graded "
            "with, to save one that grades by itself."
            for name in graded.keys() - runnable.keys()
        ]
        cases = first.cases if first else [Case(id=str(row + 1)) for row in range(table.size)]
        self._data = TrainingData(
            study=alignment_study(table, reading, None),
            runnable=runnable,
            rubric=rubric,
            criterion=criterion,
            cases=dict(enumerate(cases)),
            notes=notes,
            asked_measure=options.measure,
        )
        self._procedure = Procedure(options, asked, rubric, runtime, cautions)

    def _rebuilt(self, rubric: Rubric | None) -> dict[str, Input]:
        """The judges whose names say how to ask them again."""
        found = {}
        for name, results in self._graded.items():
            if rubric is None or rubric_of(results)[0].identity != rubric.identity:
                continue
            if rebuilt := rebuilt_input(results.judge, results[0].judge, rubric):
                found[name] = replace(rebuilt, name=name)
        return found

    def _graded_by(self, grading: Grading) -> str:
        for name, results in self._graded.items():
            if results[0].judge == grading.judge_fingerprint:
                return name
        raise UsageError(
            f"{grading.name}, with these settings, did not give these grades. Give align the "
            "judge and the settings that you graded with."
        )

    def run(self, writer: ResultsWriter | None) -> JobResult:
        procedure, data, runtime = self._procedure, self._data, self.runtime
        run_sync(confirm_spending(runtime, lambda: procedure.rehearse(data)))
        outcome = run_sync(procedure.run(data))
        if runtime.dry_run:
            size, usage = data.study.rows.size, procedure.usage
            return JobResult(report=dry_run_report("the alignment", size, usage, runtime))
        result = alignment_result(outcome, procedure.warnings, procedure.usage)
        return replace(result, notices=save_judge(outcome, self._out))
