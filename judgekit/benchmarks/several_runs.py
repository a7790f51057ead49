"""Several runs of one benchmark side by side, as in its paper's table."""

import math
from collections.abc import Sequence
from dataclasses import replace

from judgekit.analysis.ranking.graded import GradedSystems
from judgekit.analysis.ranking.job import systems_in
from judgekit.analysis.ranking.report import rank_report
from judgekit.benchmarks.registry import find_benchmark
from judgekit.benchmarks.results import BenchResult
from judgekit.benchmarks.run_file import RunFile
from judgekit.core.errors import UsageError
from judgekit.core.options import RankOptions
from judgekit.core.types import to_json
from judgekit.execution.store import FILE
from judgekit.reports import Block, Cell, Heading, Note, Report, Table, dollars, listed
from judgekit.reports.names import ShortNames
from judgekit.reports.plots import cost_plot
from judgekit.results import JobResult, ResultsWriter, grade_columns, load_table


class RunsJob:
    """The runs are ranked by the benchmark's own main score."""

    def __init__(self, results: Sequence[BenchResult]) -> None:
        if len(names := {result.benchmark for result in results}) > 1:
            raise UsageError(f"These runs are of different benchmarks: {', '.join(sorted(names))}.")
        self.inputs = [result.run / FILE for result in results]
        self._results = results
        self._tests_judges = find_benchmark(results[0].benchmark).tests_judges
        self._has_one_judge = self._tests_judges or len({r.judge for r in results}) == 1
        # A column does not say who graded it, and verdicts of different judges are not compared.
        is_alike = self._has_one_judge and len({result.headline for result in results}) == 1
        column = results[0].headline.column if is_alike else None
        files = [
            RunFile(r, {"value": column} if column else {}, headline_only=True) for r in results
        ]
        tables = [load_table([file], grade_columns(file)) for file in files]
        systems = systems_in(tables, [None for _ in tables])
        self._runs = {system.name: r for system, r in zip(systems, results, strict=True)}
        self._board = GradedSystems(systems, RankOptions()).board()
        # One figure gets one interval, which is the benchmark's own.
        values = dict(self._board.values)
        for name, result in self._runs.items():
            for own in result.paper_columns.values():
                if own.value is not None and math.isclose(own.value, values[name].value or 0):
                    values[name] = own
                    break
        self._board.values = self._board.metrics[self._board.measure] = values

    def run(self, writer: ResultsWriter | None) -> JobResult:
        return JobResult(
            report=self._report(page=False),
            page=lambda: self._report(page=True),
            warnings=self._board.warnings,
            findings=self._board,
            scored=sum(result.n - result.failed for result in self._results),
            failed=sum(result.failed for result in self._results),
        )

    def _report(self, *, page: bool) -> Report:
        runs, first = self._runs, self._results[0]
        short = ShortNames(result.model for result in runs.values())
        about: list[list[Cell]] = []
        for name, r in runs.items():
            cost = dollars(r.to_dict()["run_cost"])
            about.append([name, short(r.model), r.judge, r.n - r.failed, r.failed, cost])
        options = [result.to_dict()["options"] for result in runs.values()]
        names = dict.fromkeys(name for each in options for name in each)
        settings = ([name, *(to_json(each.get(name)) for each in options)] for name in names)
        differences = [row for row in settings if len(set(row[1:])) > 1]
        blocks: list[Block] = [self._paper_table()] if page or self._tests_judges else []
        columns = ["Run", "Model", "Judge", "Scored", "Unscored", "Cost"]
        if self._tests_judges:
            blocks.append(self._against_cost())
            # The model and the judge are both the run's name again.
            columns = [columns[0], *columns[3:]]
            about = [[row[0], *row[3:]] for row in about]
        blocks += [
            Table(columns, about),
            Table(["Option", *runs], differences, "Settings that differ"),
            self._every_metric(),
        ]
        if not self._has_one_judge or len({result.n for result in runs.values()}) > 1:
            blocks.insert(0, Note("These runs differ in their judge or in their items.", "warning"))
        data = {"format": 1, "runs": [result.to_dict() for result in self._results]}
        ranking = rank_report(self._board, page=page)
        paired = [replace(b, main=False) if isinstance(b, Table) else b for b in ranking.blocks]
        blocks += [Heading("Paired, item by item"), *paired]
        data = ranking.data | data
        headline = ranking.blocks[0]
        assert isinstance(headline, Note)
        title, terms = f"{first.benchmark}: {len(runs)} runs", {**ranking.terms, **first.terms}
        return Report(title, blocks, data, conclusion=headline.text, terms=terms)

    def _paper_table(self) -> Table:
        own = {name: result.paper_columns for name, result in self._runs.items()}
        headings = [h for each in own.values() for h, f in each.items() if f.value is not None]
        headings = list(dict.fromkeys(headings))
        # A table that is pasted into a paper must still show that the runs are not alike.
        is_whole = len({r.n for r in self._results}) == 1 and not any(
            r.failed for r in self._results
        )
        rows = []
        for name in self._board.standings:
            result = self._runs[name]
            row: list[Cell] = [name, *map(own[name].get, headings)]
            if not is_whole:
                row.append(f"{result.n - result.failed:,} of {result.n:,}")
            if not self._has_one_judge:
                row.append(result.judge)
            rows.append(row)
        if not is_whole:
            headings.append("Scored")
        if not self._has_one_judge:
            headings.append("Judge")
        small = all(abs(f.value or 0) <= 1 for each in own.values() for f in each.values())
        tested = "Judge" if self._tests_judges else "Model"
        return Table([tested, *headings], rows, digits=3 if small else 2, main=True)

    def _against_cost(self) -> Block:
        points = {}
        for name, result in self._runs.items():
            cost, accuracy = result.to_dict()["cost_per_1000"], result.metrics["accuracy"]
            if cost is not None and accuracy.value is not None:
                points[name] = cost, accuracy
        if not points:
            return Note("No run has a known cost to plot. Give a model's with --price.", "muted")
        summary = "; ".join(
            f"{name} has {accuracy.value:.3f} at {dollars(cost)} for 1,000 questions"
            for name, (cost, accuracy) in points.items()
        )
        if unpriced := [name for name in self._runs if name not in points]:
            summary += f". The cost of {listed(unpriced)} is unknown"
        return cost_plot("Accuracy against cost", f"{summary}.", points, "Accuracy")

    def _every_metric(self) -> Table:
        defined = [
            {name: figure for name, figure in result.metrics.items() if figure.value is not None}
            for result in self._runs.values()
        ]
        names = dict.fromkeys(name for each in defined for name in each)
        rows: list[list[Cell]] = [[name, *(each.get(name) for each in defined)] for name in names]
        return Table(["Metric", *self._runs], rows, "Every metric")
