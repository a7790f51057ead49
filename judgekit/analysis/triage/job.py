"""The work of `triage`."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from judgekit.analysis.notes import raters_notes
from judgekit.analysis.triage.clusters import TextCluster, clusters_of
from judgekit.analysis.triage.failures import Failures
from judgekit.analysis.triage.features import ANSWER_LENGTH, CHAT_LENGTH, Candidate, Features
from judgekit.analysis.triage.modes import MARK, NO_FAULT, OTHER, FoundModes, ModeFinder
from judgekit.analysis.triage.report import Kind, TriageFindings, triage_report
from judgekit.analysis.triage.slices import Search, failing_slices
from judgekit.core.errors import DataError, RunStopped, UsageError
from judgekit.core.options import JudgeOptions, TriageOptions, default_judge
from judgekit.core.types import Case, Figure, Usage, Verdict
from judgekit.datasets import as_text, check_outputs, keeping_copy, kind_of, write_text
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading.report import dry_run_report, explanation
from judgekit.grading.shown import RowViews
from judgekit.judges.factory import is_llm
from judgekit.models import Runtime
from judgekit.reports import counted
from judgekit.results import (
    GradedRow,
    JobResult,
    ResultsFile,
    ResultsWriter,
    grade_columns,
    known_metric,
    load_table,
    name_in,
)
from judgekit.rubrics.runs import TOOLS
from judgekit.stats.intervals import Codes

_MOST_QUESTIONS, _FEWEST_QUESTIONS, _ROWS_FOR_A_TOPIC, _MOST_TOPICS = 2000, 40, 25, 12
_MOST_REASONS, _FEWEST_REASONS, _MOST_GROUPS = 1000, 10, 8
_EXAMPLES = 5
_PATTERN_COLUMN = "failure_pattern"


class TriageJob:
    """`out` is where the modes are saved as a rubric."""

    def __init__(
        self,
        file: ResultsFile,
        options: TriageOptions,
        judging: JudgeOptions,
        runtime: Runtime,
        limit: int | None,
        out: Path | None,
    ) -> None:
        self._file, self._options, self.runtime, self._out = file, options, runtime, out
        self.inputs = [file.path, *filter(None, [out])]
        recorded = grade_columns(file, options.judge_column)
        table = load_table([file], recorded, limit=limit)
        own = None if recorded else file.metric(options.metric)
        if own is None and options.metric is None and len(table.grades) > 1:
            raise UsageError(f"Choose one of {', '.join(table.grades)} with --judge-column NAME.")
        name = own.name if own else options.metric or next(iter(table.grades))
        if "answer_a" in file.fields:
            raise DataError(f"{file.name} compares pairs of answers, and a loss is no failure.")
        self._failures = Failures.of(table, known_metric(name, table.grades, file.name), options)
        if not self._failures.graded.any():
            raise DataError(f"No row of {file.name} has a grade. Grade them again.")
        self._warnings = table.warnings
        self._rng = np.random.default_rng(options.seed)
        self._notes = raters_notes(table, self._failures.metric if file.is_results else None)
        self._own_inputs = _own_inputs(file)
        self._finder = self._mode_finder(judging)
        if out:
            _check_out(out, file.path)

    def _mode_finder(self, judging: JudgeOptions) -> ModeFinder | None:
        judges = judging.judge or []
        if not judges and is_llm(default_judge()):
            judges = default_judge()
        judges = list(judges) if isinstance(judges, list | tuple) else [judges]
        if not all(map(is_llm, judges)):
            raise UsageError(
                "Only a language model can name modes. Name one, or leave --judge out."
            )
        if not judges and (self._out or self.runtime.dry_run):
            flag = "--out" if self._out else "--dry-run"
            raise UsageError(f"{flag} is for the modes that a language model finds. Add --judge.")
        if not (judges and len(self._failures.rows)):
            return None
        if not self._file.has_answers:
            raise DataError(
                f"{self._file.name} holds no answers to read. Name their column with --column "
                "prediction=NAME."
            )
        views, cases = RowViews(self._file), list[Case]()
        for index, row in self._failures.table.read(self._failures.rows.tolist()):
            case = views.case(row)
            context = "\n".join(
                filter(None, [case.context, self._reason(index, row, in_full=True)])
            )
            extra = {name: as_text(row.source.get(c)) for name, c in self._own_inputs.items()}
            cases.append(replace(case, context=context or None, extra=extra))
        judging = replace(judging, judge=judges)
        return ModeFinder(cases, judging, self.runtime, are_runs=self._file.holds_runs)

    def _reason(self, index: int, row: GradedRow, *, in_full: bool = False) -> str:
        """Why the row failed, by its judge and its raters. For an agent, that is its first slip."""
        metric = self._failures.metric.name
        verdict = row.verdicts.get(metric) or Verdict()
        reason = verdict.reason or self._failures.table.grades[metric].reasons.get(index)
        if not (reason or self._file.is_results):
            reason = as_text(row.source.get(self._file.find("reason") or ""))
        wrong = [part for part in verdict.details if part.value == 0]
        if verdict.first_wrong_step and not in_full:
            reason = wrong[0].reason
        elif wrong and not verdict.first_wrong_step:
            # The reason for a share of claims only names the same claims again.
            whole = None if wrong[0].kind == "claim" else verdict.reason
            reason = explanation(replace(verdict, reason=whole, parts=tuple(wrong)))
        note = self._notes.get(index)
        if not in_full:
            return " ".join(filter(None, [note, reason]))
        said = [reason and f"A grader found: {reason}", note and f"A person noted: {note}"]
        return "\n".join(filter(None, said))

    def run(self, writer: ResultsWriter | None) -> JobResult:
        if self.runtime.dry_run:
            usage = run_sync(self._rehearse()) if self._finder else Usage()
            note = "If many failures fit no mode, more are proposed, and the cost doubles."
            n = len(self._failures.rows)
            return JobResult(report=dry_run_report("triage", n, usage, self.runtime, [note]))
        findings = TriageFindings(self._failures, self._patterns(), has_judge=bool(self._finder))
        searched = self._find_slices(findings)
        stopped = None
        if self._finder:
            try:
                run_sync(confirm_spending(self.runtime, self._rehearse))
                self._add_modes(findings, run_sync(self._finder.find()))
            except RunStopped as stop:
                stopped = str(stop)
        elif self._out:
            self._warnings.append(f"No row failed, so there are no modes to save in {self._out}.")
        else:
            findings.groups = self._group_reasons()
        table, file = self._failures.table, self._file
        reasons = [file.find("notes"), file.find("note")]
        if not file.is_results:
            reasons.insert(0, file.find("reason"))
        if self._finder:
            reasons += [file.fields.get("passages"), *self._own_inputs.values()]
        notices = table.notices({"slices": searched, "reasons": reasons})
        if not self._failures.metric.scale and self._failures.column.bounds != (0, 1):
            low, high = self._failures.column.bounds
            notices.append(f"The scale is taken to run from {low:g} to {high:g}.")
        if findings.rubric_text and self._out:
            with keeping_copy(self._out, lambda _: False):
                write_text(self._out, findings.rubric_text)
            notices.append(f"Wrote {self._out}")
        return JobResult(
            report=triage_report(findings, self._reason),
            page=lambda: triage_report(findings, self._reason, page=True),
            notices=notices,
            warnings=table.warnings,
            scored=len(self._failures.rows) - findings.unsorted,
            failed=findings.unsorted,
            stopped=stopped,
            findings=findings,
        )

    async def _rehearse(self) -> Usage:
        assert self._finder
        return (await self._finder.find()).usage

    def _sample(self, rows: Codes, most: int) -> Codes:
        return np.sort(self._rng.permutation(rows)[:most])

    def _find_slices(self, findings: TriageFindings) -> list[str]:
        """Returns the columns that were searched."""
        failures, size = self._failures, self._failures.table.size
        sampled = self._sample(np.flatnonzero(failures.graded), _MOST_QUESTIONS)
        features = Features(failures.table, sampled)
        searches = [Search(features.candidates(), failures.graded)]
        rows, questions = np.array(list(features.questions), int), [*features.questions.values()]
        distinct = len(set(questions))
        if distinct >= _FEWEST_QUESTIONS and len(failures.rows):
            count = min(distinct // _ROWS_FOR_A_TOPIC, _MOST_TOPICS)
            topics = self._clusters(questions, count, "Topics were not searched.")
            name = "topic of the question"
            candidates = [Candidate(name, each.name, rows[each.members]) for each in topics]
            searches.append(Search(candidates, np.isin(np.arange(size), rows)))
        findings.slices, findings.searched = failing_slices(failures, searches)
        # These follow from a crash, and so would always stand out.
        results = (ANSWER_LENGTH, CHAT_LENGTH, "latency", "cost")
        causes = (each for each in features.candidates() if each.column not in results)
        everywhere = Search(causes, np.ones(size, bool))
        findings.crashes, _ = failing_slices(failures.of_the_system(), [everywhere])
        return features.columns

    def _clusters(self, texts: Sequence[str], most: int, otherwise: str) -> list[TextCluster]:
        """Empty if there are no embeddings. `otherwise` is the warning if they cannot be had."""
        if not self._options.embeddings:
            return []
        try:
            return clusters_of(texts, most, self._options.seed)
        except UsageError as error:
            self._warnings.append(f"{otherwise} {error}")
            return []

    def _kind(
        self, name: str, description: str, rows: Sequence[int], population: Sequence[int]
    ) -> Kind:
        failures = self._failures
        ids = [failures.table.ids[row] for row in rows[:_EXAMPLES]]
        gain = failures.gain(rows, len(failures.rows) / len(population))
        return Kind(name, description, failures.share(rows, population), gain, ids, rows)

    def _mode(self, name: str, definition: str, rows: list[int], sorted_: Collection[int]) -> Kind:
        """Its intervals hold whichever modes the failures that could not be sorted belong to."""
        failed = self._failures.rows.tolist()
        least = self._kind(name, definition, rows, failed)
        most = self._kind(name, definition, [*rows, *(set(failed) - set(sorted_))], failed)
        assert least.share.ci and most.share.ci and least.gain.ci and most.gain.ci
        share = Figure(
            len(rows) / len(sorted_), (least.share.ci[0], most.share.ci[1]), len(sorted_)
        )
        gain = replace(least.gain, ci=(least.gain.ci[0], most.gain.ci[1]))
        return least._replace(share=share, gain=gain)

    def _add_modes(self, findings: TriageFindings, found: FoundModes) -> None:
        labels = {
            row: verdict.label
            for row, verdict in zip(self._failures.rows.tolist(), found.verdicts, strict=True)
            if verdict.value is not None
        }
        findings.rubric_text, findings.usage = found.rubric_text, found.usage
        findings.unsorted = len(found.verdicts) - len(labels)
        if findings.unsorted:
            cause = next(each.error for each in found.verdicts if each.value is None)
            self._warnings.append(
                f"{counted(findings.unsorted, 'failure')} could not be sorted, which widens "
                f"every interval. The first cause: {cause}"
            )
        if not labels:
            return
        for name, definition in found.definitions.items():
            rows = [row for row, label in labels.items() if label == name]
            if rows or name != NO_FAULT:
                findings.modes.append(self._mode(name, definition, rows, labels))
        findings.modes.sort(key=lambda k: (k.name in (OTHER, NO_FAULT), -(k.gain.value or 0)))

    def _group_reasons(self) -> list[Kind]:
        sampled = self._sample(self._failures.rows, _MOST_REASONS).tolist()
        reasons = {n: self._reason(n, row) for n, row in self._failures.table.read(sampled)}
        rows = [row for row, reason in reasons.items() if reason]
        wordings = Counter(reasons[row] for row in rows)
        if len(wordings) < 2:
            return []
        if len(wordings) < _FEWEST_REASONS:  # So few need no model to group them.
            return [
                self._kind(f"group {n}", text, [r for r in rows if reasons[r] == text], sampled)
                for n, (text, _) in enumerate(wordings.most_common(), 1)
            ]
        texts, most = [reasons[row] for row in rows], min(len(rows) // 5, _MOST_GROUPS)
        found = []
        for name, members in self._clusters(texts, most, "The reasons were not grouped."):
            own = [rows[place] for place in members.tolist()]
            found.append(self._kind(name, reasons[own[0]], own, sampled))
        return found

    def _patterns(self) -> list[Kind]:
        """Those that a benchmark has sorted its wrong answers into, as MMRC does."""
        failed = self._failures.rows.tolist()
        if _PATTERN_COLUMN not in self._file.table.columns:
            return []
        by_name: dict[str, list[int]] = {}
        for index, row in self._failures.table.read(failed):
            if name := name_in(row.source.get(_PATTERN_COLUMN)):
                by_name.setdefault(name, []).append(index)
        found = [self._kind(name, "", rows, failed) for name, rows in by_name.items()]
        return sorted(found, key=lambda kind: -len(kind.rows))


def _own_inputs(file: ResultsFile) -> dict[str, str]:
    """The column of each input beside the usual fields: a rubric's own, and an agent's tools."""
    found = {name: file.fields[name] for name in file.own_inputs if name in file.fields}
    if "history" in file.fields and (column := file.find(TOOLS)):
        found.setdefault(TOOLS, column)
    return found


def _check_out(out: Path, results: Path) -> None:
    if out.suffix != ".j2":
        raise UsageError(f"--out saves the modes as a rubric, so {out} should end in .j2.")
    check_outputs([out], [results])
    with suppress(OSError):
        if kind_of(out) and MARK not in out.read_text(encoding="utf-8", errors="replace"):
            raise UsageError(
                f"{out} holds a rubric that triage did not write. Choose another name."
            )
