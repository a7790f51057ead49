"""`rank`, from Python and as a command's job."""

import os
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.analysis.ranking.answers import HUMAN, AnswerPairs
from judgekit.analysis.ranking.board import Ranking
from judgekit.analysis.ranking.graded import GradedTable, SystemFile
from judgekit.analysis.ranking.report import rank_report
from judgekit.analysis.ranking.votes import (
    SIDES,
    VOTE_FIELDS,
    VoteTable,
    share_of_win,
    vote_columns,
)
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import (
    CallOptions,
    JudgeOptions,
    RankOptions,
    refuse_unknown,
    with_keywords,
)
from judgekit.core.types import FIELDS, Json
from judgekit.datasets import by_field, fold, map_columns
from judgekit.execution import run_sync
from judgekit.grading import Grading
from judgekit.grading.api import raise_if_refused
from judgekit.grading.job import ScoringJob, require_kind
from judgekit.grading.report import dry_run_report
from judgekit.models import Runtime
from judgekit.reports import Report, describe_usage, dollars
from judgekit.results import GradedRow, JobResult, ResultsFile, ResultsWriter, name_in
from judgekit.results.labels import OWN_FIELDS, HowToMap, map_by_flag, map_by_keyword
from judgekit.rubrics import RubricChoice, load_rubric
from judgekit.sources import HumanLabels, RunFile, open_grades

_TABLE_KEYS = {fold(name) for name in ("system", "model", *SIDES)}


def open_inputs(
    sources: Sequence[tuple[str | None, Any]], chosen: Mapping[str, str], sheet: str | None = None
) -> list[SystemFile]:
    """Each source comes with its system's name, or None to go by its rows or by its own name."""
    # Each row of votes counts by itself, whoever gave it.
    files = [open_grades(data, {"rater": ""} | dict(chosen), sheet, name) for name, data in sources]
    for file in (file for file in files if not file.is_sheet):
        map_columns(file.table, [*VOTE_FIELDS, *OWN_FIELDS, "value", *chosen], chosen)
    inside = [_systems_in(file) for file in files]
    recurring = Counter(system for systems in inside for system in systems)
    names: list[str | None] = []
    for (given, _), file, systems in zip(sources, files, inside, strict=True):
        # Two files of one model differ in something else, such as the prompt.
        named = len(systems) > 1 or (systems and recurring[min(systems)] == 1)
        names.append(given or (None if named else _short_name(file)))
    repeated = {name for name, count in Counter(names).items() if name and count > 1}
    for place, file in enumerate(files):
        if names[place] in repeated:
            names[place] = (
                file.result.run.resolve().name if isinstance(file, RunFile) else file.name
            )
    if len(set(filter(None, names))) < sum(map(bool, names)):
        names = [name and file.name for name, file in zip(names, files, strict=True)]
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise UsageError(f"{twice[0]} is given twice. Give each system once, under its own name.")
    return list(map(SystemFile, files, names))


def _systems_in(file: ResultsFile) -> set[str]:
    """Up to two of the systems that a file's own column names."""
    found = set[str]()
    for row in file.table if "system" in file.fields else ():
        found |= set(filter(None, [name_in(row.get(file.fields["system"]))]))
        if len(found) > 1:
            break
    return found


def _short_name(file: ResultsFile) -> str:
    if isinstance(file, RunFile):
        return file.result.model.partition("@http")[0]
    return Path(file.name.removesuffix(".gz")).stem


class RankJob:
    """Reads and checks everything when it is made, so that a faulty file costs nothing."""

    def __init__(
        self,
        inputs: Sequence[SystemFile],
        options: RankOptions,
        judging: JudgeOptions,
        rubric: RubricChoice | None,
        runtime: Runtime,
        limit: int | None = None,
        how: HowToMap = map_by_flag,
    ) -> None:
        self.inputs = [given.file.path for given in inputs]
        sheets = [given.file.name for given in inputs if given.file.is_sheet]
        if not (inputs := [given for given in inputs if not given.file.is_sheet]):
            raise UsageError(f"{sheets[0]} holds only labels. Name its results file too.")
        options = replace(options, human=(*options.human, *sheets))
        files, self.runtime = [given.file for given in inputs], runtime
        humans = HumanLabels(options.human, files, options.mapping, how, options.metric)
        self.inputs += [sheet.path for sheet in humans.sheets]
        has_votes = _hold_votes(files)
        _refuse_unused(options, judging, rubric, has_votes=has_votes)
        self._scoring: ScoringJob | None = None
        self._table: GradedTable | VoteTable
        if not judging.judge:
            self._table = (
                VoteTable(files, options, humans, how, limit)
                if has_votes
                else GradedTable(inputs, options, humans, how, limit)
            )
            if isinstance(self._table, GradedTable):
                self._table.require_one_grading()
            self._notices = self._table.notices
            return
        loaded = require_kind(load_rubric(rubric, default="pairwise"), pairwise=True)
        if has_votes:
            if len(files) > 1:
                raise UsageError("With --judge, give the pairs of answers in one file.")
            pairs, notices = files[0], []
        else:
            made = AnswerPairs(inputs, loaded, options, humans, limit)
            pairs, notices, limit = ResultsFile(made.table, {}), made.notices, None
            options = replace(options, human=(HUMAN,) * bool(options.human))
            humans = HumanLabels(options.human, [pairs], {}, how)
        self._table = VoteTable([pairs], options, humans, how, limit, to_judge=True)
        chosen = {f: c for f, c in pairs.chosen.items() if f in (*FIELDS, *loaded.columns)}
        grading = Grading.of(loaded, judging, runtime)
        self._scoring = ScoringJob([grading], pairs.table, chosen, limit=limit)
        self._notices = notices or self._table.notices

    def run(self, writer: ResultsWriter | None) -> JobResult:
        notices, data, warned = list(self._notices), dict[str, Any](), list[str]()
        if scoring := self._scoring:
            table, metric, done = self._table, next(iter(scoring.metrics.values())), 0
            assert isinstance(table, VoteTable)

            def deliver(row: GradedRow, _: object) -> None:
                nonlocal done
                table.judged[done], done = share_of_win(row.verdict.value, metric), done + 1
                if writer:
                    writer.add(row)

            if writer:
                writer.begin(scoring.reader.table.columns, scoring.reader.fields, scoring.total)
            summary = run_sync(scoring.grade(deliver, estimate_first=True))
            usage = summary.usage
            if self.runtime.dry_run:
                report = dry_run_report("the comparisons", scoring.total, usage, self.runtime)
                return JobResult(report=report, notices=notices)
            notices.append(f"Cost: {dollars(usage.cost)} ({describe_usage(usage)}).")
            causes = list(summary.first.causes.items())[:3]
            warned = [*summary.warnings, *(f"{cause} ({n:,} of the pairs)" for cause, n in causes)]
            data = {"judge": summary.first.judge, "cost": usage.cost, "usage": usage.to_dict()}
        self.board = board = self._table.board()
        board.warnings += warned
        if not (board.ranked or scoring):
            raise DataError("No row has a grade or a vote, so there is nothing to rank.")
        data["stopped"] = stopped = str(self.runtime.stopped) if self.runtime.stopped else None
        return JobResult(
            report=rank_report(board, data=data),
            page=lambda: rank_report(board, page=True, data=data),
            notices=notices,
            warnings=board.warnings,
            scored=board.scored,
            # Gaps in recorded grades are reported, and are no failure of this command.
            failed=board.failed if scoring else 0,
            stopped=stopped,
        )


def _hold_votes(files: Sequence[ResultsFile]) -> bool:
    voting = [file for file in files if vote_columns(file).keys() >= set(SIDES)]
    for file in (file for file in files if file not in voting):
        if (
            voting
            or "winner" in vote_columns(file)
            or {"answer_a", "answer_b"} <= file.fields.keys()
        ):
            if not voting and file.is_results and len(files) > 1:
                continue  # Each system's win rate against one baseline is a grade like any other.
            raise DataError(
                f"{file.name} does not say which systems were compared. Its columns are "
                f"{', '.join(file.table.columns)}. Choose with --column model_a=NAME and "
                "--column model_b=NAME."
            )
    return bool(voting)


def _refuse_unused(
    options: RankOptions, judging: JudgeOptions, rubric: object, *, has_votes: bool
) -> None:
    voting = has_votes or bool(judging.judge)
    for given, problem in (
        (
            not judging.judge and (rubric or options.baseline or judging != JudgeOptions()),
            "--rubric, --baseline and the judge's settings are for comparing answers. Add --judge",
        ),
        (judging.judge and options.judge_column, "Give --judge or --judge-column, not both"),
        (has_votes and options.baseline, "These rows are pairs already. Leave --baseline out"),
        (options.equal_length and not voting, "--equal-length is for votes, and these are grades"),
        (
            (options.lower_is_better or options.lower or options.higher) and voting,
            "--lower-is-better, --lower and --higher are for grades, and these are votes",
        ),
    ):
        if given:
            raise UsageError(f"{problem}.")


class Leaderboard:
    """`systems` maps each name to its `value`, `ci`, `n`, `rank`, `rank_ci` and `tied_with`."""

    def __init__(self, board: Ranking, result: JobResult) -> None:
        self._board, self._result = board, result
        self.systems, self.warnings, self.stopped = board.standings, board.warnings, result.stopped

    def to_dict(self) -> Json:
        """Everything, as `judgekit rank --json` prints it."""
        return deepcopy(self._result.report.data)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, in the format that the name ends in."""
        return self._page().save(path)

    def _page(self) -> Report:
        assert self._result.page is not None
        return self._result.page()

    def __repr__(self) -> str:
        return self._result.report.text()

    def _repr_html_(self) -> str:
        return self._result.report._repr_html_()


@with_keywords(RankOptions, JudgeOptions, CallOptions)
def rank(
    data: Any,
    *,
    rubric: RubricChoice | None = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> Leaderboard:
    """Rank systems by their graded rows, by votes between them, or by a judge's comparisons.

    `data` is a file, a run or a table; a list of files or runs; or a mapping from each system's
    name to its results or its list of grades.

    >>> board = rank({"small": [0, 1, 0] * 20, "large": [1, 1, 1] * 20})
    >>> board.systems["large"].rank_ci
    (1, 1)
    """
    records = RankOptions, JudgeOptions, CallOptions
    refuse_unknown(options, [n for each in records for n in each.keywords()], "There is no keyword")
    chosen = by_field(columns)
    job = RankJob(
        open_inputs(_sources(data, chosen), chosen),
        RankOptions.among(options),
        JudgeOptions.among(options),
        rubric,
        Runtime(CallOptions.among(options)),
        how=map_by_keyword,
    )
    result = job.run(None)
    board = Leaderboard(job.board, result)
    raise_if_refused(job.runtime, board)
    for warning in [f"The run stopped. {board.stopped}"] * bool(board.stopped) + board.warnings:
        warnings.warn(warning, stacklevel=2)
    return board


def _sources(data: Any, chosen: Mapping[str, str]) -> list[tuple[str | None, Any]]:
    if isinstance(data, Mapping) and not hasattr(data, "usage"):
        names = {fold(str(name)) for name in data}
        if names.isdisjoint({*_TABLE_KEYS, *map(fold, chosen.values())}) and data:
            return [(str(name), each) for name, each in data.items()]
    if isinstance(data, list | tuple) and data and not isinstance(data[0], Mapping):
        return [(None, each) for each in data]
    return [(None, data)]
