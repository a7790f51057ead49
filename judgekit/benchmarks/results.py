"""A benchmark's report, built from its stored run alone."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from judgekit.benchmarks.protocol import Run
from judgekit.benchmarks.registry import find_benchmark
from judgekit.datasets import Row
from judgekit.errors import DataError, UsageError
from judgekit.reports import (
    Block,
    Cell,
    Heading,
    Note,
    Plot,
    Report,
    Table,
    Tile,
    Tiles,
    describe_usage,
    dollars,
)
from judgekit.results import ROW_SUFFIXES, GradedRow, JobResult, ResultsWriter, metrics_of
from judgekit.runs import RunStore
from judgekit.runs.store import FILE
from judgekit.types import Figure, Json, Usage, to_json

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = 1
_CAUSES_SHOWN = 5
_METRICS_PLOTTED = 6


class BenchResult:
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
            self.report = self._build(stored)

    @property
    def cost(self) -> float | None:
        """Dollars spent by this call. None if a price is unknown."""
        return self.usage.cost

    def to_dict(self) -> Json:
        """The figures, as `--json` prints them."""
        return self.report.data

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the rows if the name ends in .jsonl, .csv, .tsv or .xlsx, and else the report."""
        if Path(path).suffix.lower() in ROW_SUFFIXES:
            return self.export(Path(path))
        return self.report.save(path)

    def export(self, path: Path) -> Path:
        writer = ResultsWriter(path)
        self._write(writer)
        writer.finish()
        return path

    def _write(self, writer: ResultsWriter) -> None:
        with RunStore(self.run, write=False) as store:
            runner, run = find_benchmark(self.benchmark).runner, Run(store, self._stage)
            rubric, rows = runner.export(run)
            columns = dict.fromkeys(name for row in rows for name in row.values)
            metrics = metrics_of((rubric, self.judge))
            writer.begin(columns, {}, 0)
            for values, verdict, group in runner.export(run)[1]:
                writer.add(GradedRow.of(Row("", values), metrics, [verdict], group))

    def _build(self, run: Run) -> Report:
        causes: Counter[str] = Counter()
        self.n, whole = 0, Usage()
        for item in run.items():
            self.n += 1
            causes.update([item.error] if item.error else [])
            whole += Usage.total(record.usage for record in (item.answer, item.grade) if record)
        self.failed = causes.total()
        findings = find_benchmark(self.benchmark).runner.findings(run)
        self.metrics: dict[str, Figure] = dict(findings.metrics)

        blocks: list[Block] = [Note(note, "warning") for note in run.notes]
        if self.failed:
            scored = f"{self.n - self.failed:,} of {self.n:,} scored."
            rest = "What failed is left out of the figures. Run the same command to retry it."
            blocks.append(Note(f"{scored} {rest}", "warning"))
        if self.failed < self.n or any(
            figure.value is not None for figure in self.metrics.values()
        ):
            blocks += findings.blocks
        tiles = [
            Tile("Scored", f"{self.n - self.failed:,} of {self.n:,}", f"{self.failed:,} failed"),
            Tile("Cost of the run", dollars(whole.full_cost), describe_usage(whole)),
        ]
        failures = [(count, cause) for cause, count in causes.most_common(_CAUSES_SHOWN)]
        settings = (f"{k} = {to_json(v)}" for k, v in run.options.items() if v not in (None, []))
        blocks += [
            Heading("This run"),
            Tiles(tiles),
            Table(["Items", "Cause"], failures, "Why items are unscored"),
            Note(f"Settings: {', '.join(settings)}.", "muted"),
        ]
        data = {
            "format": FORMAT,
            "benchmark": self.benchmark,
            "model": self.model,
            "judge": self.judge,
            "run": str(self.run),
            "n": self.n,
            "scored": self.n - self.failed,
            "failed": self.failed,
            "metrics": {name: figure.to_dict() for name, figure in self.metrics.items()},
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "run_cost": whole.full_cost,
            "errors": dict(causes.most_common(50)),
            "stopped": self.stopped,
            "notes": run.notes,
            "options": run.options,
        }
        judged = f", judged by {self.judge}" if self.judge else ""
        return Report(f"{self.benchmark}: {self.model}{judged}", blocks, data | findings.details)

    def __repr__(self) -> str:
        return self.report.text()

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


class ReportJob:
    """Rebuilds one run's report, or sets several runs side by side."""

    def __init__(self, results: Sequence[BenchResult]) -> None:
        self._results = results
        self.inputs = [result.run / FILE for result in results]

    def run(self, writer: ResultsWriter | None) -> JobResult:
        first, *others = results = self._results
        if writer:
            first._write(writer)
        return JobResult(
            report=_side_by_side(results) if others else first.report,
            scored=sum(result.n - result.failed for result in results),
            failed=sum(result.failed for result in results),
            stopped=first.stopped,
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


def _side_by_side(results: Sequence[BenchResult]) -> Report:
    if len(names := {result.benchmark for result in results}) > 1:
        raise UsageError(f"These runs are of different benchmarks: {', '.join(sorted(names))}.")
    labels = [result.run.resolve().name for result in results]
    if len(set(labels)) < len(labels):
        labels = [str(result.run) for result in results]
    defined = [{k: f for k, f in r.metrics.items() if f.value is not None} for r in results]
    metrics = list(dict.fromkeys(name for each in defined for name in each))
    about: list[list[Cell]] = [
        [label, r.model, r.judge, r.n - r.failed, r.failed, dollars(r.to_dict()["run_cost"])]
        for label, r in zip(labels, results, strict=True)
    ]
    options = [result.to_dict()["options"] for result in results]
    settings = ([name, *(to_json(each.get(name)) for each in options)] for name in options[0])
    differences = [row for row in settings if len(set(row[1:])) > 1]
    figures = [[name, *(each.get(name) for each in defined)] for name in metrics]
    blocks: list[Block] = [
        Table(["Run", "Model", "Judge", "Scored", "Failed", "Cost"], about),
        Table(["Option", *labels], differences, "Settings that differ"),
        Table(["Metric", *labels], figures, main=True),
        Note("Intervals that overlap are no test. To pair the rows, use judgekit diff.", "muted"),
    ]
    if len({(result.judge, result.n) for result in results}) > 1:
        blocks.insert(0, Note("These runs differ in their judge or in their items.", "warning"))
    blocks += [
        _dot_plot(name, {k: r.metrics.get(name) for k, r in zip(labels, results, strict=True)})
        for name in metrics[:_METRICS_PLOTTED]
    ]
    data = {"format": FORMAT, "runs": [result.to_dict() for result in results]}
    return Report(f"{results[0].benchmark}: {len(results)} runs", blocks, data)


def _dot_plot(metric: str, figures: dict[str, Figure | None]) -> Plot:
    known = {label: f for label, f in figures.items() if f and f.value is not None}

    def draw(axes: "Axes") -> None:
        for place, figure in enumerate(known.values()):
            axes.plot(figure.ci or [], [place] * len(figure.ci or ()), color="C0")
            axes.plot([figure.value or 0], [place], "o", color="C0")
        axes.set_yticks(range(len(known)), [label[-28:] for label in known])
        axes.set_ylim(len(known) - 0.5, -0.5 - (not known))

    best = max(known, key=lambda label: known[label].value or 0, default=None)
    summary = f"highest in {best}." if best else "undefined in every run."
    return Plot(metric, summary, draw, (4.8, 0.7 + 0.35 * len(figures)))
