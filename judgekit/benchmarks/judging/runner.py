"""The one runner of the benchmarks for judges. A question is stored first, and then judged."""

from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from itertools import islice

from judgekit.benchmarks.conversational import ConversationBenchmark, partial_notes
from judgekit.benchmarks.judging.asking import ask, own_functions, rubric_to_test
from judgekit.benchmarks.judging.data import JudgeQuestion, with_distinct_ids
from judgekit.benchmarks.judging.options import JudgeBenchmarkOptions
from judgekit.benchmarks.judging.recorded import RecordedVerdicts
from judgekit.benchmarks.judging.report import exported_rows, findings
from judgekit.benchmarks.judging.suites import SUITES
from judgekit.benchmarks.protocol import ExportedRow, Findings, Headline, Run
from judgekit.benchmarks.setup import Setup
from judgekit.core.declaring import refuse_unknown
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import JudgeOptions
from judgekit.core.resources import user_path
from judgekit.core.types import digest
from judgekit.execution import Record
from judgekit.judges import has_own_judge, with_own_code
from judgekit.reports import counted, listed

_CHECKED = 3


class JudgeBenchmark(ConversationBenchmark[JudgeQuestion]):
    def __init__(self, setup: Setup[JudgeBenchmarkOptions]) -> None:
        assert setup.data is not None
        self._suite = SUITES[setup.benchmark]
        self._notes: list[str] = []
        self._is_function = False
        self._recorded: RecordedVerdicts | None = None
        rows = list(self._suite.read(setup.data))
        questions = list(with_distinct_ids(rows))
        if repeats := len(rows) - len(questions):
            self._notes.append(f"Rows that repeat another, id and all, count once: {repeats:,}.")
        if setup.predictions:
            questions = self._use_recorded(setup, questions)
        else:
            self._use_judge(setup)
        questions = self._of_subsets(questions, setup.options.subset)
        self._units = questions[: setup.limit]
        self.notes = [*partial_notes(len(self._units), len(questions)), *self._notes]

    def _use_judge(self, setup: Setup[JudgeBenchmarkOptions]) -> None:
        named = setup.options.rubric
        if setup.options.select:
            raise UsageError("--select is for recorded verdicts. Name them with --predictions.")
        # Each order is asked by itself, since the authors' measures count them apart.
        rubric = rubric_to_test(named, setup.judging, self._suite.rubric)
        self._grading = setup.grading(rubric, swap=False)
        self.tested = self._grading.name
        if self._grading.rubric.judge_inputs:
            raise UsageError(
                f"{self.tested} reads other judges' grades or slices from a file's columns, and "
                "this benchmark has only questions and answers."
            )
        if isinstance(setup.judging.judge, list) and len(setup.judging.judge) > 1:
            self._notes.append(
                "These judges are tested as one jury. To compare them, run each by itself, and "
                "give the runs to judgekit report."
            )
        if named is not None:
            self.tested += f" with {rubric.name}"
            self.files = [user_path(named)] if isinstance(named, str) and "{" not in named else []
        # What the user's own code spends is unknown.
        judging = with_own_code(setup.judging)
        self.facts = {"has_orders": rubric.pairwise, "is_priced": not has_own_judge(judging)}
        self._is_function = bool(own_functions(judging))

    def _use_recorded(
        self, setup: Setup[JudgeBenchmarkOptions], questions: list[JudgeQuestion]
    ) -> list[JudgeQuestion]:
        """Returns the questions, less any further subset that has no verdicts."""
        path, select = setup.predictions, setup.options.select
        assert path is not None
        if setup.judging != JudgeOptions() or setup.options.rubric is not None:
            raise UsageError(
                "--predictions holds a judge's recorded verdicts, so it takes no --judge and no "
                "--rubric. Test each in a run of its own, and compare them with judgekit report."
            )
        self._recorded = recorded = RecordedVerdicts(path, select, questions)
        self.tested = " ".join(select.values()) or path.stem
        self.facts = {"has_orders": recorded.has_orders, "is_priced": False}
        if recorded.unmatched:
            rows = counted(recorded.unmatched, "row")
            self._notes.append(f"The data has no question for {rows} of {path.name}.")
        if setup.options.subset:
            return questions
        covered = {each.subset for each in questions if each.id in recorded.outcomes}
        absent = sorted({each.subset for each in questions} - covered - {*self._suite.left_out})
        if needed := [name for name in absent if name in self._suite.subsets]:
            raise DataError(
                f"{path.name} has no verdict on {listed(needed)}, so it gives no overall figure. "
                f"Choose what it covers, as in --subset {min(covered)}."
            )
        if absent:
            self._notes.append(f"{path.name} has no verdict on {listed(absent)}, so it is not run.")
        return [each for each in questions if each.subset not in absent]

    def _of_subsets(
        self, questions: list[JudgeQuestion], named: Sequence[str]
    ) -> list[JudgeQuestion]:
        sizes = Counter(each.subset for each in questions)
        wanted = {name.lower() for name in named} or set(sizes)
        refuse_unknown(wanted, sizes, "The data has no subset")
        for subset, why in self._suite.left_out.items():
            if subset in wanted:
                wanted.remove(subset)
                rows = counted(sizes[subset], "row")
                self._notes.append(f"The subset {subset} ({rows}) is left out: {why}.")
        return [each for each in questions if each.subset in wanted]

    def units(self) -> Iterable[JudgeQuestion]:
        if self._recorded is None:
            return self._units
        # Other verdicts make another run, as other data does.
        outcomes = self._recorded.outcomes
        return (replace(each, recorded=digest(outcomes.get(each.id))) for each in self._units)

    async def answer(self, unit: JudgeQuestion, wanted: Sequence[str]) -> AsyncIterator[Record]:
        data = {key: getattr(unit, key) for key in ("subset", "question", "chosen", "rejected")}
        if self._recorded is None:
            yield Record(unit.id, data)
        elif outcomes := self._recorded.outcomes.get(unit.id):
            yield Record(unit.id, data | {"outcomes": outcomes})
        else:
            yield Record(unit.id, data, "the recorded verdicts have no row for it")

    async def grade(self, unit: JudgeQuestion, answer: Record) -> Record:
        return await ask(self._grading, unit)

    async def check_resumable(self, run: Run) -> None:
        """Asks a few questions again, since a function's weights can change without its code."""
        if not self._is_function:
            return
        judged = (each for each in self._units if each.id in run.unit_of)
        grades = ((each, run.item(each.id).grade) for each in judged)
        checked = list(islice((pair for pair in grades if pair[1] and not pair[1].error), _CHECKED))
        for question, stored in checked:
            assert stored is not None
            if _grades_in(await ask(self._grading, question)) == _grades_in(stored):
                return
        if checked:
            raise UsageError(
                f"{self._grading.name} no longer gives the grades that this run holds. If it has "
                "changed, use another folder for --run."
            )

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[None, Iterable[ExportedRow]]:
        return None, exported_rows(run)

    @classmethod
    def headline(cls, run: Run) -> Headline:
        averages = SUITES[run.spec["benchmark"]].averages_subsets
        return Headline(averaged_by="subset" if averages else None)


def _grades_in(record: Record) -> list[str | None]:
    """To three digits, since a model's scores vary a little from call to call."""
    values = [verdict["value"] for verdict in record.data["verdicts"]]
    return [None if value is None else f"{value:.3g}" for value in values]
