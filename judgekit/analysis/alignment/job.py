"""Aligning from files, which are read and joined as for a calibration."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from judgekit.analysis.alignment.material import (
    Material,
    check_labels,
    refuse_system_slices,
    study_of,
)
from judgekit.analysis.alignment.outcome import AlignmentOutcome
from judgekit.analysis.alignment.procedure import (
    Procedure,
    prompted_judge,
    rebuilt_input,
    saved_input,
)
from judgekit.analysis.alignment.report import alignment_report
from judgekit.analysis.calibration.job import CalibrationJob, CalibrationRequest, implied_rubric
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import RunStopped, UsageError
from judgekit.core.options import AlignOptions
from judgekit.core.types import Case, Usage
from judgekit.datasets import FileKind, as_text, check_outputs, check_replaceable
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading import Grading
from judgekit.grading.report import dry_run_report
from judgekit.judges.aligned import Input, is_aligned
from judgekit.models import Runtime
from judgekit.reports import Note, Report, describe_usage, dollars
from judgekit.results import JobResult, LabelledRows, ResultsWriter, metrics_of
from judgekit.results.labels import (
    KEY_COLUMN,
    NOTES,
    LabelStore,
    RowNames,
    SheetKey,
    map_by_flag,
    store_path,
)
from judgekit.rubrics import Rubric, Scale


class AlignJob(CalibrationJob):
    # A judge that knew each row's system would learn to favour some of them.
    USUAL_SLICES = ("criterion",)

    def __init__(
        self, request: CalibrationRequest, options: AlignOptions, out: Path | None, runtime: Runtime
    ) -> None:
        if out and out.suffix.lower() != ".json":
            raise UsageError(f"--out is the judge's file, so end it in .json, not {out.name!r}.")
        self._out, self._runnable, self._cautions = out, dict[str, Input](), list[str]()
        for name in filter(is_aligned, request.judging.judge or ()):
            raise UsageError(f"{name} is aligned already. Align the judge that it was made from.")
        super().__init__(request, runtime)
        check_outputs([out], self.inputs)
        if out:
            check_replaceable(out, FileKind.JUDGE)
        self.inputs += [out] if out else []
        for name, grading in self._gradings.items():
            self._runnable[name] = saved_input(name, self._judging[name], grading)
        judges = {n: replace(o, judge=[o.judge]) for n, o in self._judging.items()}
        prompted_judge(judges, self._rubric, options)
        refuse_system_slices(self._checked.rows.slices, self._files[0].fields.get("system"))
        check_labels(self._checked, self._checked.labelled, options.measure)
        self._procedure = Procedure(options, judges, runtime, warnings=self._cautions)

    def _choose_judges(self) -> dict[str, Grading]:
        """A results file's own judge is asked again by the saved one, if its name says how."""
        request, first = self._request, self._files[0]
        self._request = replace(request, rubric=request.rubric or self._recorded_rubric())
        metric = first.metric(self._metric)
        if metric and metric.judge and metric.judge in self._given.judges:
            name, rubric = metric.judge, self._request.rubric
            verdict = next(first.rows(1)).verdicts[metric.name]
            same = rubric and verdict.rubric == rubric.fingerprint
            found = rebuilt_input(name, verdict.judge, rubric) if rubric and same else None
            named = [*(request.judging.judge or ())]
            others = {n: grades for n, grades in self._given.judges.items() if n != name}
            if name in ("local", "lexical") and not (named or request.columns):
                # It is free to run, and its features are not in the file.
                judging = replace(request.judging, judge=[name])
                self._request = replace(self._request, judging=judging)
                self._given = self._given._replace(judges=others)
            elif named or request.columns:  # Those that were named are the ones to align.
                self._given = self._given._replace(judges=others)
            elif found:
                self._runnable[name] = found
                self._cautions += [
                    f"To try examples and guidelines too, which make calls, add --judge {name}."
                ] * (len(found.judge) == 1)
            else:
                judges = others | {"value": self._given.judges[name]}
                self._given = self._given._replace(judges=judges)
                self._cautions.append(
                    f"{first.name} does not say how to ask {name} again, so the saved judge reads "
                    "the column value of a results file. To save one that grades by itself, give "
                    "--judge with the flags that you graded with."
                )
        self._rubric = self._request.rubric
        if self._given.judges and not self._request.judging.judge:
            return {}
        self._request = replace(self._request, rubric=self._rubric or implied_rubric(first, metric))
        return super()._choose_judges()

    def _recorded_rubric(self) -> Rubric | None:
        first = self._files[0]
        return first.builtin_rubric(first.metric(self._metric))

    def _encode(self, given: LabelledRows, scale: Scale | None) -> Study:
        return study_of(given, self._request.options, map_by_flag, scale)

    async def _rehearse_the_rest(self) -> Usage:
        return await self._procedure.rehearse(self._material())

    def run(self, writer: ResultsWriter | None) -> JobResult:
        runtime, procedure = self._runtime, self._procedure

        async def work() -> AlignmentOutcome | None:
            await self._grade()
            try:
                return None if runtime.stopped else await procedure.run(self._material())
            except RunStopped as stop:
                await runtime.scheduler.stop(stop)
                return None

        run_sync(confirm_spending(runtime, self._rehearse))
        outcome = run_sync(work())
        usage = self._usage() + procedure.usage
        if runtime.dry_run:
            report = dry_run_report("the alignment", len(self._rows), usage, runtime)
            return JobResult(report=report, notices=self._notices)
        notices = [*self._notices]
        notices += [f"Cost: {dollars(usage.cost)} ({describe_usage(usage)})."] * bool(usage.calls)
        stopped = str(runtime.stopped) if runtime.stopped else None
        data = {"cost": usage.cost, "stopped": stopped}
        if outcome is None:
            note = Note("Nothing is adopted. The same command goes on from the cached replies.")
            report = Report("The alignment stopped", [note], {"adopted": False} | data)
            return JobResult(report=report, notices=notices, stopped=stopped)
        if outcome.saved and self._out:
            notices.append(f"Wrote {outcome.saved.write(self._out)}. Use it as --judge {self._out}")
        elif outcome.saved:
            notices.append("To save the judge, add --out JUDGE.json.")
        elif self._out and self._out.exists():
            notices.append(f"Left {self._out} as it was.")

        def report_for(*, page: bool) -> Report:
            found = alignment_report(outcome, procedure.warnings, page=page, views=self._views)
            return replace(found, data=found.data | data)

        return JobResult(
            report=report_for(page=False),
            page=lambda: report_for(page=True),
            notices=notices,
            warnings=list(self._warnings()),
            in_report=procedure.warnings,
            scored=outcome.after.n,
        )

    def _material(self) -> Material:
        first, wanted, namer = self._files[0], set(self._rows), RowNames()
        cases, places, notes = (
            dict[int, Case](),
            dict[str, int](),
            defaultdict[int, list[str]](list),
        )
        own_notes = first.find(NOTES) or first.find("note")
        for index, row in enumerate(first.rows(self._join.size)):
            texts = first.texts(row.source)
            name = namer.name(row.id, first.answers(row.source))
            if index in wanted:
                places[name], cases[index] = index, Case(id=row.id, question=texts["question"])
                notes[index].append(as_text(row.source.get(own_notes or "")) or "")
        if self._runnable and self._rubric:
            reader = self._cases if self._gradings else self._case_reader(self._rubric)
            cases = {index: row.cases[0] for index, row in zip(self._rows, reader, strict=True)}
        written = [(e.row, e.note) for e in LabelStore(store_path(first.path)).entries]
        for line in (row.source for file in self._files if file.is_sheet for row in file.rows()):
            key = SheetKey.parse(line.values.get(KEY_COLUMN), line.where)
            written.append((key.row, as_text(line.values.get(NOTES)) or ""))
        for name, note in written:
            notes[places.get(name, -1)].append(note)
        metric = metrics_of((self._rubric, None)).get(self._metric or "")
        return Material(
            study=self._study(),
            runnable=self._runnable,
            rubric=self._rubric,
            criterion=metric.criterion if metric else None,
            cases=cases,
            notes={row: " ".join(filter(None, dict.fromkeys(n))) for row, n in notes.items()},
        )
