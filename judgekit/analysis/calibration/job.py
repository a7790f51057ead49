"""The work of `calibrate` on files."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from judgekit.analysis.calibration.advice import advise
from judgekit.analysis.calibration.agreement import analyse
from judgekit.analysis.calibration.inputs import LabelledFiles, mark_quoted_rows
from judgekit.analysis.calibration.live_judges import LiveJudges
from judgekit.analysis.calibration.report import calibration_report
from judgekit.analysis.calibration.saving import write_rows
from judgekit.analysis.calibration.study import Study
from judgekit.core.options import CalibrationOptions, JudgeOptions
from judgekit.core.types import Json, Usage
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading.report import dry_run_report
from judgekit.models import Runtime
from judgekit.reports import Report, describe_usage, dollars
from judgekit.results import JobResult, ResultsWriter
from judgekit.results.by_parts import PartTable, split_into_parts
from judgekit.rubrics import Rubric

USUAL_SLICES = ("ability", "category", "subset", "system")


def calibration_result(study: Study, notes: Sequence[str], data: Json | None = None) -> JobResult:
    """The figures and the advice for some labelled rows. `data` is added to their JSON.

    A terminal shows the `notes` beside the report. A saved page is read alone, so it holds them.
    """
    findings = analyse(study)
    advice = advise(study, findings)

    def report(*, page: bool) -> Report:
        found = calibration_report(study, findings, advice, page=page, notes=notes if page else ())
        return replace(found, data=found.data | (data or {}))

    return JobResult(
        report=report(page=False),
        page=partial(report, page=True),
        in_report=findings.warnings,
        findings=(findings, advice),
    )


def with_cost(notices: Sequence[str], usage: Usage) -> list[str]:
    if not usage.calls:
        return list(notices)
    return [*notices, f"Cost: {dollars(usage.cost)} ({describe_usage(usage)})."]


class CalibrationJob:
    """Reads and checks everything when it is made, so that a faulty file costs nothing.

    `notes` are what the user was told while the files were read, such as the labels left out.
    """

    def __init__(
        self,
        source: LabelledFiles,
        options: CalibrationOptions,
        rubric: Rubric | None,
        judging: JudgeOptions,
        runtime: Runtime,
        *,
        labelled_only: bool,
        notes: Sequence[str],
    ) -> None:
        self._source, self._options, self.runtime = source, options, runtime
        self._notes = notes
        self.inputs = [file.path for file in source.files]
        self._live = LiveJudges(source, rubric, judging, runtime)
        mark_quoted_rows(source.table, self._live.rubric)
        self._parts: PartTable | None = None
        self._checked = self._study()
        if not self._checked.labelled.any():
            source.refuse_no_labels(self._checked.warnings)
        if labelled_only:
            labelled = self._checked.labelled
            if self._parts:
                labelled = np.bincount(self._parts.rows, labelled, source.table.size) > 0
            self._live.keep_to(labelled)
        self._notices = [*source.table.notices(), *self._live.check()]

    def _study(self) -> Study:
        rubric = self._live.rubric
        if self._source.in_parts:
            self._parts = split_into_parts(self._live.table())
            return Study.of(self._parts.table, self._options)
        return Study.of(self._live.table(), self._options, rubric.scale if rubric else None)

    def _study_of_whole_rows(self) -> Study:
        """The verdicts that `--out` saves. Lists of recorded grades are in the rows already."""
        table = self._live.table()
        table.grades = {name: each for name, each in table.grades.items() if each.scale}
        return Study.of(table.without_labels(), self._options)

    async def _rehearse(self) -> Usage:
        await self._live.grade()
        usage = self._live.usage
        self._live.forget()
        return usage

    def run(self, writer: ResultsWriter | None) -> JobResult:
        live, runtime = self._live, self.runtime
        run_sync(confirm_spending(runtime, self._rehearse))
        try:
            run_sync(live.grade())
        finally:  # Even after Ctrl-C, the grades so far are paid for.
            study = self._study() if live.gradings else self._checked
            if writer:
                whole = self._study_of_whole_rows() if self._parts else study
                write_rows(writer, self._source, live, whole)
        if runtime.dry_run:
            report = dry_run_report("the calibration", len(live.rows), live.usage, runtime)
            return JobResult(report=report, notices=self._notices)
        stopped = str(runtime.stopped) if runtime.stopped else None
        on_parts = self._parts.notices if self._parts else []
        asked = [study.judges[name] for name in live.gradings]
        warnings = list(live.warnings())
        data = {"cost": live.usage.cost, "stopped": stopped, "by_parts": bool(on_parts)}
        return replace(
            calibration_result(study, [*self._notes, *on_parts, *warnings], data),
            notices=with_cost([*self._notices, *on_parts], live.usage),
            warnings=warnings,
            scored=sum(int(judge.scored.sum()) for judge in asked),
            failed=sum(judge.failed for judge in asked),
            stopped=stopped,
        )
