"""Running the probes: the rows as they are, and then as each probe alters them."""

from collections.abc import Sequence

from judgekit.analysis.probes.alterations import Original, foreign_answers
from judgekit.analysis.probes.catalogue import Probe
from judgekit.analysis.probes.findings import ProbeResult, Probing, Trial
from judgekit.analysis.probes.report import probe_report
from judgekit.core.errors import DataError, RunStopped
from judgekit.core.options import CallOptions, JudgeOptions
from judgekit.core.types import Case, Cause, FailedCase, Usage, Verdict
from judgekit.datasets import Row
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading import Grading
from judgekit.grading.columns import CaseReader
from judgekit.grading.job import check_rows
from judgekit.grading.report import dry_run_report
from judgekit.judges import build_judge
from judgekit.models import Runtime
from judgekit.results import GradedRow, JobResult, ResultsWriter, load_rows, metrics_of
from judgekit.results.groups import group_names
from judgekit.rubrics import load_rubric


class ProbeJob:
    def __init__(self, grading: Grading, probes: Sequence[Probe], reader: CaseReader) -> None:
        self._grading, self._probes = grading, probes
        self.inputs = [reader.table.path] if reader.table.path else []
        self.runtime = grading.runtime
        total = check_rows(reader, [grading])
        rows = list(reader)
        groups = group_names(load_rows(reader.as_file(), total).groups, (row.group for row in rows))
        self._groups: list[str | None] = []
        self._cases: list[Case] = []
        self._unanswered = 0
        for row, group in zip(rows, groups, strict=True):
            if not isinstance(row.cases[0], FailedCase):
                self._cases.append(row.cases[0])
                self._groups.append(group)
            elif row.cases[0].cause is Cause.UPSTREAM:
                self._unanswered += 1
        if not self._cases:
            raise DataError(f"{reader.table.name} records a failure, and no answer, in every row.")
        self._notices = [reader.describe_columns()[0], *reader.notices()]
        if left := total - len(self._cases):
            self._notices.append(f"Rows that record a failure, and are not probed: {left:,}.")
        self._originals: list[Original] = []
        self._planned: dict[tuple[str, str], tuple[Probe, Original, Case]] = {}
        self._verdicts: dict[str, Verdict] = {}
        """By the fingerprint of each altered case."""

    def run(self, writer: ResultsWriter | None) -> JobResult:
        run_sync(confirm_spending(self.runtime, self._rehearse))
        try:
            run_sync(self._grade())
        finally:  # Even after Ctrl-C, the grades so far are paid for.
            probing = self._probing()
            if writer:
                self._write(writer, probing)
        failed, report = probing.errors.total(), probe_report(probing)
        if self.runtime.dry_run:
            title = f"the probes of {probing.judge} on {probing.rubric.name}"
            report = dry_run_report(title, len(self._cases), probing.usage, self.runtime)
        return JobResult(
            report=report,
            page=lambda: probe_report(probing, page=True),
            notices=self._notices,
            warnings=probing.warnings,
            scored=len(probing.trials) - failed,
            failed=failed,
            stopped=probing.stopped,
            findings=probing,
        )

    async def _rehearse(self) -> Usage:
        """The usage of a dry run, whose placeholders are then forgotten."""
        await self._grade()
        usage = self._probing().usage
        self._originals, self._planned, self._verdicts = [], {}, {}
        return usage

    async def _grade(self) -> None:
        cases, groups = self._cases, self._groups
        verdicts = await self._grading.collect(cases)
        columns = (cases, groups, verdicts, await _unanswerable(cases), foreign_answers(cases))
        self._originals = [Original(n, *row) for n, row in enumerate(zip(*columns, strict=True))]
        # Row by row, so that a run which stops early has tried every probe a little.
        for row in self._originals:
            for probe in self._probes:
                if (case := probe.alter(row)) is not None:
                    # Rows that come out the same are one piece of evidence, not several.
                    self._planned.setdefault((probe.name, case.fingerprint), (probe, row, case))
        known = {case.fingerprint for case in cases}
        asked = {key: case for (_, key), (_, _, case) in self._planned.items() if key not in known}

        def keep(case: Case, verdict: Verdict) -> None:
            self._verdicts[case.fingerprint] = verdict

        await self._grading.stream(asked.values(), len(asked), keep)

    def _probing(self) -> Probing:
        grading, runtime = self._grading, self.runtime
        known = {row.case.fingerprint: row.verdict for row in self._originals} | self._verdicts
        interrupted = RunStopped("The run was interrupted.")
        trials = [
            Trial(probe, row, case, known.get(key) or grading.stopped(interrupted, case))
            for (_, key), (probe, row, case) in self._planned.items()
        ]
        paid = [*(row.verdict for row in self._originals), *self._verdicts.values()]
        values = [verdict.value for verdict in paid if verdict.value is not None]
        one_grade = len(values) > len(self._originals) and len(set(values)) == 1
        results = []
        for probe in self._probes:
            own = [trial for trial in trials if trial.probe is probe]
            results.append(ProbeResult(probe, grading.rubric, own, one_grade))
        usage = runtime.total_usage(Usage.total(verdict.usage for verdict in paid))
        stopped = str(runtime.stopped) if runtime.stopped else None
        return Probing(
            grading.rubric, grading.name, self._originals, results, usage, stopped, self._unanswered
        )

    def _write(self, writer: ResultsWriter, probing: Probing) -> None:
        answers = ("answer_a", "answer_b") if probing.rubric.pairwise else ("prediction",)
        fields = ["question", "reference", *answers]
        metrics = metrics_of((probing.rubric, probing.judge))
        writer.begin(["probe", "fooled", *fields], {}, len(probing.trials))
        for trial in probing.trials:
            texts, name = trial.case.texts(), trial.probe.name
            values = {"probe": name, "fooled": trial.fooled} | {f: texts[f] for f in fields}
            row = GradedRow.of(Row("", values), metrics, [trial.verdict], trial.original.group)
            row.id = f"{name}/{trial.case.id}"
            writer.add(row)


async def _unanswerable(cases: Sequence[Case]) -> list[bool]:
    """For each case, whether its reference itself declines, going by the free lexical judge."""
    refusal = load_rubric("refusal")
    reader = build_judge(JudgeOptions(judge="lexical"), refusal, Runtime(CallOptions(cache=False)))

    async def declines(text: str) -> bool:
        return bool((await reader.grade(refusal, Case(prediction=text))).value)

    return [
        case.ability == "AR" or any([await declines(text) for text in case.references])
        for case in cases
    ]
