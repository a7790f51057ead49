"""A benchmark's report, built from its stored run alone."""

import os
from collections import Counter
from pathlib import Path

from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.registry import find_benchmark
from judgekit.core.errors import DataError, UsageError
from judgekit.core.keywords import in_python_terms
from judgekit.core.types import Figure, Unscored, Usage, to_json
from judgekit.datasets import Row
from judgekit.execution import RunStore
from judgekit.execution.store import FILE
from judgekit.reports import (
    Block,
    Heading,
    Note,
    Report,
    Table,
    Tile,
    Tiles,
    describe_usage,
    dollars,
    failures_among,
    first_of,
)
from judgekit.results import (
    ROW_SUFFIXES,
    GradedRow,
    JobResult,
    Printable,
    ResultsWriter,
    metrics_of,
    write_results,
)

FORMAT = 1
_CAUSES_SHOWN = 5


class BenchResult(Printable):
    """`metrics` maps each name to a figure with `value`, `ci` and `n`."""

    def __init__(
        self,
        run: str | os.PathLike[str],
        *,
        judge: str | None = None,
        usage: Usage | None = None,
        stopped: str | None = None,
    ) -> None:
        self.run, self.usage, self.stopped = Path(run), usage or Usage(), stopped
        with RunStore(self.run, write=False) as store:
            if store.fact("plan") is None:
                raise DataError(f"The run {self.run} has not started. Run its command again.")
            stored = Run(store, _stage_of(store, judge))
            self._stage = stored.stage
            self.benchmark: str = stored.spec["benchmark"]
            self.model, self.judge = stored.model, stored.judge
            listed = find_benchmark(self.benchmark)
            self.headline = listed.runner.headline(stored)
            self._grader = None if listed.tests_judges else self.judge
            self.report = self._build(stored)

    @property
    def cost(self) -> float | None:
        """Dollars spent by this call. None if a price is unknown."""
        return self.usage.cost

    def _report(self, *, page: bool = False) -> Report:
        return self.report

    def save(self, path: str | os.PathLike[str]) -> Path | None:
        """Write the rows if the name ends in .jsonl, .csv, .tsv or .xlsx, and else the report."""
        if Path(path).suffix.lower() not in ROW_SUFFIXES:
            return super().save(path)
        with in_python_terms():
            return write_results(Path(path), self.rows(), {})

    def rows(self, *, headline_only: bool = False) -> list[GradedRow]:
        """Each item with its verdict, as `--out` writes them."""
        with RunStore(self.run, write=False) as store:
            rubric, exported = find_benchmark(self.benchmark).runner.export(Run(store, self._stage))
            metrics, rows = metrics_of((rubric, self._grader)), []
            for values, verdict, group, in_headline in exported:
                if in_headline or not headline_only:
                    source = Row(f"{self.run}, item {verdict.id}", values)
                    rows.append(GradedRow.of(source, metrics, [verdict], group))
            return rows

    def _build(self, run: Run) -> Report:
        causes: Counter[str] = Counter()
        self.n, whole, unanswered = 0, Usage(), 0
        for item in run.items():
            self.n += 1
            causes.update([item.error] if item.error else [])
            unanswered += not item.answered
            whole += Usage.total(record.usage for record in (item.answer, item.grade) if record)
        self.failed = causes.total()
        unscored = Unscored(self.failed - unanswered, unanswered)
        findings = find_benchmark(self.benchmark).runner.findings(run)
        self.metrics: dict[str, Figure] = dict(findings.metrics)
        self.paper_columns = dict(findings.paper_columns or findings.metrics)
        """The figures of one row in the paper's table, by their headings."""
        self.terms = findings.terms

        blocks: list[Block] = [Note(note, "warning") for note in run.notes]
        if self.failed:
            scored = f"{self.n - self.failed:,} of {self.n:,} scored."
            rest = f"{findings.on_failures} Run the same command to retry what failed."
            blocks.append(Note(f"{scored} {rest}", "warning"))
        if self.failed < self.n or any(
            figure.value is not None for figure in self.metrics.values()
        ):
            blocks += findings.blocks
        tiles = [
            Tile("Scored", f"{self.n - self.failed:,} of {self.n:,}", str(unscored)),
            Tile("Cost of the run", dollars(whole.full_cost), describe_usage(whole)),
        ]
        failures = [(count, cause) for cause, count in causes.most_common(_CAUSES_SHOWN)]
        settings = (
            f"{k} = {to_json(v)}" for k, v in run.options.items() if v not in (None, [], {})
        )
        blocks += [
            Heading("This run"),
            Tiles(tiles),
            Table(
                ["Items", "Cause"],
                failures,
                first_of("Why items are unscored", len(failures), len(causes)),
            ),
            Note(f"Settings: {', '.join(settings) or 'the defaults'}.", "muted"),
        ]
        data = {
            "format": FORMAT,
            "benchmark": self.benchmark,
            "model": self.model,
            "judge": self.judge,
            "run": str(self.run),
            "n": self.n,
            "scored": self.n - self.failed,
            **unscored.to_dict(),
            "metrics": {name: figure.to_dict() for name, figure in self.metrics.items()},
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "run_cost": whole.full_cost,
            "errors": dict(causes.most_common(50)),
            "stopped": self.stopped,
            "notes": run.notes,
            "options": run.options,
        }
        judged = f", judged by {self._grader}" if self._grader else ""
        title, caveat = f"{self.benchmark}: {self.model}{judged}", failures_among(unscored, self.n)
        conclusion = findings.conclusion or "Too little was scored to give a result."
        return Report(title, blocks, data | findings.details, caveat, conclusion, self.terms)


class ReportJob:
    """Rebuilds a run's report."""

    def __init__(self, result: BenchResult) -> None:
        self.result, self.inputs = result, [result.run / FILE]

    def run(self, writer: ResultsWriter | None) -> JobResult:
        result = self.result
        if writer:
            writer.add_all(result.rows(), {})
        scored = result.n - result.failed
        return JobResult(
            report=result.report,
            scored=scored,
            failed=result.failed,
            stopped=result.stopped,
            findings=result,
        )


def _stage_of(store: RunStore, judge: str | None) -> str | None:
    if judge is None:
        return None
    gradings = store.fact("gradings") or {}
    for stage, grading in reversed(gradings.items()):
        if judge in (grading["judge"], grading["judge"].partition("@http")[0]):
            return str(stage)
    known = ", ".join(dict.fromkeys(grading["judge"] for grading in gradings.values())) or "none"
    raise UsageError(f"The run {store.folder} was not graded by {judge}. Its judges: {known}.")
