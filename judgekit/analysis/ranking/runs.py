"""Several runs of one benchmark side by side, as in its paper's table."""

from collections.abc import Sequence
from dataclasses import replace

from judgekit.analysis.ranking.api import open_inputs
from judgekit.analysis.ranking.board import Ranking
from judgekit.analysis.ranking.graded import GradedTable
from judgekit.analysis.ranking.report import rank_report
from judgekit.benchmarks.results import BenchResult
from judgekit.core.errors import UsageError
from judgekit.core.options import RankOptions
from judgekit.core.types import to_json
from judgekit.execution.store import FILE
from judgekit.reports import Block, Cell, Heading, Note, Report, Table, dollars
from judgekit.results import JobResult, ResultsWriter
from judgekit.results.labels import map_by_flag
from judgekit.sources import HumanLabels


class RunsJob:
    def __init__(self, results: Sequence[BenchResult]) -> None:
        if len(names := {result.benchmark for result in results}) > 1:
            raise UsageError(f"These runs are of different benchmarks: {', '.join(sorted(names))}.")
        self.inputs = [result.run / FILE for result in results]
        self._results = results
        inputs = open_inputs(
            [(None, r) for r in {r.run.resolve(): r for r in results}.values()], {}
        )
        self._runs = {each.system or "": each.file.result for each in inputs}  # type: ignore[attr-defined]
        self._board: Ranking | None = None
        if len(inputs) > 1:
            humans = HumanLabels((), [], {}, map_by_flag)
            self._board = GradedTable(inputs, RankOptions(), humans, map_by_flag, None).board()

    def run(self, writer: ResultsWriter | None) -> JobResult:
        return JobResult(
            report=self._report(page=False),
            page=lambda: self._report(page=True),
            warnings=self._board.warnings if self._board else (),
            scored=sum(result.n - result.failed for result in self._results),
            failed=sum(result.failed for result in self._results),
        )

    def _report(self, *, page: bool) -> Report:
        runs, first = self._runs, self._results[0]
        about: list[list[Cell]] = [
            [name, r.model, r.judge, r.n - r.failed, r.failed, dollars(r.to_dict()["run_cost"])]
            for name, r in runs.items()
        ]
        options = [result.to_dict()["options"] for result in runs.values()]
        names = dict.fromkeys(name for each in options for name in each)
        settings = ([name, *(to_json(each.get(name)) for each in options)] for name in names)
        differences = [row for row in settings if len(set(row[1:])) > 1]
        blocks: list[Block] = [self._paper_table()] if page else []
        blocks += [
            Table(["Run", "Model", "Judge", "Scored", "Failed", "Cost"], about),
            Table(["Option", *runs], differences, "Settings that differ"),
            self._every_metric(),
        ]
        if len({(result.judge, result.n) for result in runs.values()}) > 1:
            blocks.insert(0, Note("These runs differ in their judge or in their items.", "warning"))
        data = {"format": 1, "runs": [result.to_dict() for result in self._results]}
        if self._board:
            ranking = rank_report(self._board, page=page)
            paired = [replace(b, main=False) if isinstance(b, Table) else b for b in ranking.blocks]
            blocks += [Heading("Paired, item by item"), *paired]
            data = ranking.data | data
        return Report(f"{first.benchmark}: {len(self._results)} runs", blocks, data)

    def _paper_table(self) -> Table:
        own = {name: result.paper_columns for name, result in self._runs.items()}
        headings = [h for each in own.values() for h, f in each.items() if f.value is not None]
        headings = list(dict.fromkeys(headings))
        order = list(self._board.standings if self._board else own)
        rows: list[list[Cell]] = [[name, *map(own[name].get, headings)] for name in order]
        small = all(abs(f.value or 0) <= 1 for each in own.values() for f in each.values())
        return Table(["Model", *headings], rows, digits=3 if small else 2, main=True)

    def _every_metric(self) -> Table:
        defined = [
            {name: figure for name, figure in result.metrics.items() if figure.value is not None}
            for result in self._runs.values()
        ]
        names = dict.fromkeys(name for each in defined for name in each)
        rows: list[list[Cell]] = [[name, *(each.get(name) for each in defined)] for name in names]
        return Table(["Metric", *self._runs], rows, "Every metric")
