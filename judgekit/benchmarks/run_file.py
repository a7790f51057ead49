"""A benchmark's run, read as the results file that it would export."""

import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.benchmarks.results import BenchResult
from judgekit.core.resources import user_path
from judgekit.datasets import as_table
from judgekit.execution.store import FILE
from judgekit.reports import counted
from judgekit.reports.names import ShortNames
from judgekit.results import ResultsFile, as_records
from judgekit.results.history import path_or_past_run

_log = logging.getLogger("judgekit")


class RunFile(ResultsFile):
    """With `headline_only`, it leaves out further arms, such as those with notes."""

    def __init__(
        self, result: BenchResult, chosen: Mapping[str, str], *, headline_only: bool = False
    ) -> None:
        table = as_table(as_records(result.rows(headline_only=headline_only), {}))
        super().__init__(replace(table, path=result.run / FILE), chosen)
        self.result, self.name, self._given = result, str(result.run), chosen
        self.averaged_by = result.headline.averaged_by

    def headline_rows(self) -> "RunFile":
        """The same run, less the rows that its overall figure leaves out. The user is told."""
        kept = RunFile(self.result, self._given, headline_only=True)
        if others := sum(1 for _ in self.table) - sum(1 for _ in kept.table):
            _log.warning(
                "The overall figure of %s leaves out %s, and so does this. To compare them, "
                "write them with report --out.",
                self.name,
                counted(others, "row"),
            )
        return kept

    @property
    def short_name(self) -> str:
        return ShortNames([self.result.model])(self.result.model)


def run_folder(path: Path) -> Path | None:
    """The folder of the run that a path names; None if it names a file of rows, or traces."""
    found = user_path(path)
    if found.name == FILE:
        return found.parent
    return found if os.path.exists(found / FILE) else None  # noqa: PTH110 (Path raises on a long name)


def open_path(
    path: Path,
    chosen: Mapping[str, str],
    sheet: str | None = None,
    humans: Sequence[str] = (),
    judges: Sequence[str] = (),
) -> ResultsFile:
    """A file of rows, a benchmark's run, or a project's past run by its name."""
    path = path_or_past_run(path)
    if folder := run_folder(path):
        return RunFile(BenchResult(folder), chosen)
    return ResultsFile.open(path, chosen, sheet, humans, judges)
