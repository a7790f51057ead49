"""The work of `rank`: telling grades, votes and answers apart, and ranking by each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.analysis.human_labels import HumanLabels
from judgekit.analysis.ranking.answers import HUMAN, AnswerPairs
from judgekit.analysis.ranking.ballots import SIDES, load_votes, share_of_win, vote_columns
from judgekit.analysis.ranking.graded import GradedSystems
from judgekit.analysis.ranking.report import rank_report
from judgekit.analysis.ranking.votes import VotedSystems
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import JudgeOptions, RankOptions
from judgekit.core.types import FIELDS, Json
from judgekit.execution import run_sync
from judgekit.grading import Grading
from judgekit.grading.job import ScoringJob, require_kind
from judgekit.grading.report import dry_run_report
from judgekit.models import Runtime
from judgekit.reports import describe_usage, dollars
from judgekit.results import (
    GradeTable,
    JobResult,
    ResultsFile,
    ResultsWriter,
    System,
    grade_columns,
    load_table,
)
from judgekit.results.systems import split_by_system
from judgekit.rubrics import RubricChoice, load_rubric


def systems_in(tables: Sequence[GradeTable], given: Sequence[str | None]) -> list[System]:
    """The systems, each under the name that it was `given`, or its rows' own, or its file's."""
    inside = [set(filter(None, table.systems)) for table in tables]
    recurring = Counter(system for systems in inside for system in systems)
    names: list[str | None] = []
    for name, table, systems in zip(given, tables, inside, strict=True):
        # Two files of one model differ in something else, such as the prompt.
        is_named = len(systems) > 1 or (systems and recurring[min(systems)] == 1)
        names.append(name or (None if is_named else table.file.short_name))
    for longer_name in (lambda t: Path(t.name).resolve().name, lambda t: t.name):
        repeated = _repeated(names)
        for place, table in enumerate(tables):
            if names[place] in repeated:
                names[place] = longer_name(table)
    if repeated := _repeated(names):
        raise UsageError(
            f"{repeated[0]} is given twice. Give each system once, under its own name."
        )
    return split_by_system(tables, names)


def _repeated(names: Sequence[str | None]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


class RankJob:
    """Reads and checks everything when it is made, so that a faulty file costs nothing.

    `sources` holds each file with its system's name, if it was given one.
    """

    def __init__(
        self,
        sources: Sequence[tuple[str | None, ResultsFile]],
        options: RankOptions,
        judging: JudgeOptions,
        rubric: RubricChoice | None,
        runtime: Runtime,
        limit: int | None = None,
    ) -> None:
        sheets = [file.name for _, file in sources if file.is_sheet]
        self._names = [name for name, file in sources if not file.is_sheet]
        self._files = [file for _, file in sources if not file.is_sheet]
        if not self._files:
            raise UsageError(f"{sheets[0]} holds only labels. Name its results file too.")
        options = replace(options, human=(*options.human, *sheets))
        self._humans = HumanLabels(options.human, self._files, options.metric)
        self._options = replace(options, metric=options.metric or self._humans.metric)
        self._limit, self.runtime = limit, runtime
        self.inputs = [file.path for file in (*self._files, *self._humans.sheets)]
        self._notices: list[str] = []
        self._scoring: ScoringJob | None = None
        has_votes = _hold_votes(self._files)
        _refuse_unused(options, judging, rubric, has_votes=has_votes)
        self._systems: GradedSystems | VotedSystems
        if judging.judge:
            self._systems = self._prepare_comparisons(judging, rubric, has_votes=has_votes)
        elif has_votes:
            self._systems = self._read_votes(judged=True)
        else:
            self._systems = GradedSystems(self._read_systems(graded=True), self._options)
            self._systems.require_one_grading()

    def _read_systems(self, *, graded: bool) -> list[System]:
        options, tables = self._options, []
        for file in self._files:
            files, raters = self._humans.of(file)
            columns = grade_columns(file, options.judge_column) if graded else []
            table = load_table(
                files, columns, raters, by=options.by, mapping=options.mapping, limit=self._limit
            )
            if graded:
                self._notices += table.notices({"systems": [file.fields.get("system")]})
            tables.append(table.by_category())
        return systems_in(tables, self._names)

    def _read_votes(self, *, judged: bool) -> VotedSystems:
        options, humans = self._options, self._humans
        tables = [load_votes(f, options, humans, self._limit, judged=judged) for f in self._files]
        self._notices = self._notices or [text for table in tables for text in table.notices()]
        return VotedSystems(tables, options, humans)

    def _prepare_comparisons(
        self, judging: JudgeOptions, choice: RubricChoice | None, *, has_votes: bool
    ) -> VotedSystems:
        rubric = require_kind(load_rubric(choice, default="pairwise"), pairwise=True)
        if has_votes and len(self._files) > 1:
            raise UsageError("With --judge, give the pairs of answers in one file.")
        if not has_votes:
            systems = self._read_systems(graded=False)
            made = AnswerPairs(systems, rubric, self._options, swap=judging.swap)
            self._files, self._notices = [ResultsFile(made.table, {})], made.notices
            self._options = replace(self._options, human=(HUMAN,) if self._options.human else ())
            self._humans, self._limit = HumanLabels(self._options.human, self._files), None
        votes, pairs = self._read_votes(judged=False), self._files[0]
        chosen = {f: c for f, c in pairs.chosen.items() if f in (*FIELDS, *rubric.columns)}
        grading = Grading.of(rubric, judging, self.runtime)
        self._scoring = ScoringJob([grading], pairs.table, chosen, limit=self._limit)
        return votes

    def run(self, writer: ResultsWriter | None) -> JobResult:
        notices, warnings = list(self._notices), list[str]()
        data: Json = {}
        if scoring := self._scoring:
            summary = run_sync(scoring.grade(writer, estimate_first=True))
            usage, judged = summary.usage, summary.first
            if self.runtime.dry_run:
                report = dry_run_report("the comparisons", scoring.total, usage, self.runtime)
                return JobResult(report=report, notices=notices)
            assert isinstance(self._systems, VotedSystems)
            outcomes = share_of_win(summary.table.column(judged.metric.name))
            self._systems.add_judge(outcomes, in_one_order=judged.in_one_order)
            notices.append(f"Cost: {dollars(usage.cost)} ({describe_usage(usage)}).")
            causes = list(judged.causes.items())[:3]
            warnings = [*summary.warnings, *(f"{text} ({n:,} of the pairs)" for text, n in causes)]
            data = {"judge": judged.judge, "cost": usage.cost, "usage": usage.to_dict()}
        board = self._systems.board()
        board.warnings += warnings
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
            findings=board,
        )


def _hold_votes(files: Sequence[ResultsFile]) -> bool:
    voting = [file for file in files if vote_columns(file).keys() >= set(SIDES)]
    for file in files:
        # Each system's win rate against one baseline is a grade like any other.
        if file in voting or (not voting and file.is_results and len(files) > 1):
            continue
        has_pairs = "winner" in vote_columns(file) or {"answer_a", "answer_b"} <= file.fields.keys()
        if voting or has_pairs:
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
    if not judging.judge and (rubric or options.baseline or judging != JudgeOptions()):
        raise UsageError(
            "--rubric, --baseline and the judge's settings are for comparing answers. Add --judge."
        )
    if judging.judge and options.judge_column:
        raise UsageError("Give --judge or --judge-column, not both.")
    if has_votes and options.baseline:
        raise UsageError("These rows are pairs already. Leave --baseline out.")
    if options.equal_length and not voting:
        raise UsageError("--equal-length is for votes, and these are grades.")
    if voting and (options.lower_is_better or options.lower or options.higher):
        raise UsageError(
            "--lower-is-better, --lower and --higher are for grades, and these are votes."
        )
