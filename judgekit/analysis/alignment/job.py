"""The work of `align` on files, which are read and joined as for a calibration."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from judgekit.analysis.alignment.outcome import AlignmentOutcome
from judgekit.analysis.alignment.procedure import Procedure, rebuilt_input, saved_input
from judgekit.analysis.alignment.report import alignment_report
from judgekit.analysis.alignment.training_data import (
    TrainingData,
    alignment_study,
    check_labels,
    refuse_system_slices,
)
from judgekit.analysis.calibration.inputs import LabelledFiles, mark_quoted_rows
from judgekit.analysis.calibration.job import with_cost
from judgekit.analysis.calibration.live_judges import LiveJudges, named_judges
from judgekit.analysis.calibration.study import Study
from judgekit.analysis.notes import raters_notes
from judgekit.core.errors import RunStopped, UsageError
from judgekit.core.options import AlignOptions, CalibrationOptions, JudgeOptions
from judgekit.core.types import Case, Usage
from judgekit.datasets import FileKind, check_outputs, check_replaceable
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading.report import dry_run_report
from judgekit.judges.aligned.saved import Input, RecordedGrades, is_aligned
from judgekit.models import Runtime
from judgekit.reports import Note, Report
from judgekit.results import JobResult, ResultsWriter, metrics_of
from judgekit.rubrics import Rubric

USUAL_SLICES = ("criterion",)
"""A judge that knew each row's system would learn to favour some of them."""


def alignment_result(
    outcome: AlignmentOutcome,
    warnings: Sequence[str],
    usage: Usage,
    stopped: str | None = None,
    *,
    with_curve: bool = False,
) -> JobResult:
    """The report of an alignment. The learning curve is slow, so it is found only on request."""

    def report(*, page: bool) -> Report:
        found = alignment_report(outcome, warnings, page=page, with_curve=page or with_curve)
        return replace(found, data=found.data | {"cost": usage.cost, "stopped": stopped})

    return JobResult(
        report=report(page=False),
        page=partial(report, page=True),
        in_report=warnings,
        scored=outcome.after.n,
        findings=outcome,
    )


def save_judge(outcome: AlignmentOutcome, out: Path | None) -> list[str]:
    """Writes the judge if it was adopted, and returns what the user should know of that."""
    if outcome.saved and out:
        return [f"Wrote {outcome.saved.write(out)}. Use it as --judge {out}"]
    if outcome.saved:
        return ["To save the judge, add --out JUDGE.json."]
    if out and out.exists():
        return [f"Left {out} as it was."]
    return []


def check_judge_path(out: Path, inputs: Sequence[Path] = ()) -> None:
    if out.suffix.lower() != ".json":
        raise UsageError(f"--out is the judge's file, so end it in .json, not {out.name!r}.")
    check_outputs([out], inputs)
    check_replaceable(out, FileKind.JUDGE)


class AlignJob:
    """Reads and checks everything when it is made, so that a faulty file costs nothing."""

    def __init__(
        self,
        source: LabelledFiles,
        options: AlignOptions,
        reading: CalibrationOptions,
        rubric: Rubric | None,
        judging: JudgeOptions,
        runtime: Runtime,
        out: Path | None,
        *,
        with_curve: bool,
    ) -> None:
        self._with_curve = with_curve
        self._source, self._reading, self.runtime, self._out = source, reading, runtime, out
        self.inputs = [file.path for file in source.files]
        scales = [rubric and rubric.scale, source.graded_metric and source.graded_metric.scale]
        if any(scale and not scale.ordered for scale in scales):
            raise UsageError(
                "align does not improve a rubric of categories. Read the disagreements that "
                "calibrate lists, and edit the categories' definitions."
            )
        if out:
            check_judge_path(out, self.inputs)
            self.inputs.append(out)
        for name in named_judges(judging):
            if isinstance(name, str) and is_aligned(name):
                raise UsageError(
                    f"{name} is aligned already. Align the judge that it was made from."
                )

        self._runnable: dict[str, Input] = {}
        self._cautions: list[str] = []
        self._made_from: RecordedGrades | None = None
        rubric = rubric or source.first.builtin_rubric(source.graded_metric)
        judging = self._adopt_recorded_judge(rubric, judging)
        if judging.judge or not source.table.grades:
            rubric = rubric or source.implied_rubric()
        self._live = live = LiveJudges(source, rubric, judging, runtime)
        mark_quoted_rows(source.table, live.rubric)
        study = self._study()
        if not study.labelled.any():
            source.refuse_no_labels(study.warnings)
        live.keep_to(study.labelled)
        self._notices = [*source.table.notices(), *live.check()]

        for name, grading in live.gradings.items():
            self._runnable[name] = saved_input(name, live.options[name], grading)
        judges = {name: replace(each, judge=[each.judge]) for name, each in live.options.items()}
        self._procedure = Procedure(options, judges, live.rubric, runtime, self._cautions)
        refuse_system_slices(source.table.slices, source.first.fields.get("system"))
        check_labels(study, study.labelled, options.measure)

    def _adopt_recorded_judge(self, rubric: Rubric | None, judging: JudgeOptions) -> JudgeOptions:
        """Decides what becomes of a results file's own judge, and returns the judges to run.

        The saved judge asks it again if its name says how, and otherwise reads its grades.
        """
        source = self._source
        grades, metric = source.table.grades, source.graded_metric
        if metric is None or metric.judge is None or metric.judge not in grades:
            return judging
        name = metric.judge
        if judging.judge or source.options.judge_column:  # Those are the ones to align.
            del grades[name]
            return judging
        if name in ("local", "lexical"):  # It is free to run, and its features are not in the file.
            del grades[name]
            return replace(judging, judge=[name])
        verdict = next(source.first.rows(1)).verdicts[metric.name]
        is_same_rubric = rubric and verdict.rubric == rubric.fingerprint
        if rubric and is_same_rubric and (found := rebuilt_input(name, verdict.judge, rubric)):
            self._runnable[name] = found
            if len(found.judge) == 1:
                self._cautions.append(
                    f"To try examples and guidelines too, which make calls, add --judge {name}."
                )
        else:
            grades["value"] = grades.pop(name)
            self._made_from = RecordedGrades(metric.name, name, verdict.judge)
            self._cautions.append(
                f"{source.first.name} does not say how to ask {name} again, so the saved judge "
                "reads the column value of a results file. If it is a language model, give "
                "--judge with the settings that you graded with, to save one that grades by itself."
            )
        return judging

    def _study(self) -> Study:
        rubric = self._live.rubric
        return alignment_study(self._live.table(), self._reading, rubric.scale if rubric else None)

    async def _rehearse(self) -> Usage:
        await self._live.grade()
        usage = self._live.usage + await self._procedure.rehearse(self._training_data())
        self._live.forget()
        return usage

    async def _align(self) -> AlignmentOutcome | None:
        """None if the run stopped."""
        await self._live.grade()
        if self.runtime.stopped:
            return None
        try:
            return await self._procedure.run(self._training_data())
        except RunStopped as stop:
            await self.runtime.scheduler.stop(stop)
            return None

    def run(self, writer: ResultsWriter | None) -> JobResult:
        runtime, live = self.runtime, self._live
        run_sync(confirm_spending(runtime, self._rehearse))
        outcome = run_sync(self._align())
        usage = live.usage + self._procedure.usage
        if runtime.dry_run:
            report = dry_run_report("the alignment", len(live.rows), usage, runtime)
            return JobResult(report=report, notices=self._notices)
        notices = with_cost(self._notices, usage)
        stopped = str(runtime.stopped) if runtime.stopped else None
        if outcome is None:
            note = Note("Nothing is adopted. The same command goes on from the cached replies.")
            data = {"adopted": False, "cost": usage.cost, "stopped": stopped}
            report = Report("The alignment stopped", [note], data)
            return JobResult(report=report, notices=notices, stopped=stopped)
        notices += save_judge(outcome, self._out)
        warnings = self._procedure.warnings
        result = alignment_result(outcome, warnings, usage, stopped, with_curve=self._with_curve)
        return replace(result, notices=notices, warnings=list(live.warnings()))

    def _training_data(self) -> TrainingData:
        table, live = self._source.table, self._live
        if self._runnable and live.rubric:
            rows = zip(live.rows, live.case_reader(), strict=True)
            cases = {index: row.cases[0] for index, row in rows}
        else:
            cases = {
                index: Case(id=row.id, question=table.file.texts(row.source)["question"])
                for index, row in table.read(live.rows)
            }
        metric = metrics_of((live.rubric, None)).get(self._source.metric or "")
        return TrainingData(
            study=self._study(),
            runnable=self._runnable,
            made_from=self._made_from,
            rubric=live.rubric,
            criterion=metric.criterion if metric else None,
            cases=cases,
            notes=raters_notes(self._source.table, self._source.graded_metric, self._source.files),
            asked_measure=self._procedure.options.measure,
        )
