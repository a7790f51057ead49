"""A benchmark in which a model answers from what a memory recalls: Mem-Gallery or LoCoMo."""

from abc import abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any

from judgekit.benchmarks.conversational import ConversationBenchmark
from judgekit.benchmarks.memories.answering import Answerer, ScenarioRun
from judgekit.benchmarks.memories.options import each_k
from judgekit.benchmarks.memories.report import clipped
from judgekit.benchmarks.memories.scores import FORMAT
from judgekit.benchmarks.memories.selection import ScenarioUnit
from judgekit.benchmarks.protocol import Item, ItemContext, Run
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import UsageError
from judgekit.core.options import default_judge
from judgekit.core.types import Case, Json, Usage
from judgekit.execution import Record
from judgekit.grading import Grading
from judgekit.models import gather_all

_NO_JUDGE = ("none", ["none"], ("none",))
_SHAPING = ("memory", "embedder", "memory_model", "note_model", "captioner")
_CLUES_QUOTED = 3


class RecallBenchmark(ConversationBenchmark[ScenarioUnit]):
    _answerer: Answerer | None = None

    def __init__(self, setup: Setup[Any], rubric: str) -> None:
        if setup.predictions:
            _check_imported(setup.options)
        self._runtime = setup.runtime
        self._gradings = _gradings(setup, rubric)

    @abstractmethod
    async def rule_scores(self, data: Json) -> Json:
        """What to add to an answer's record: at least its `scores`."""

    async def answer(self, unit: ScenarioUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        if self._answerer:
            answers = ScenarioRun(self._answerer, unit).answer(wanted)
        else:
            answers = _imported_answers(unit, wanted)
        is_first = True
        async for record in answers:
            scored = await self._scored(record, unit)
            yield _with_history(scored, unit) if is_first else scored
            is_first = False

    @classmethod
    def context(cls, run: Run, item: Item) -> ItemContext:
        data = item.answer.data if item.answer else {}
        history = run.history(item.unit)
        clues = [message for message in history if message.name in data.get("clues", ())]
        return ItemContext(history, run.pictures(filter(None, [data.get("picture")])), clues)

    async def _scored(self, record: Record, unit: ScenarioUnit) -> Record:
        """The record with all that a report needs: its question, and its rule-based scores."""
        question, _ = unit.questions_at_k[record.id]
        evidence = [round_ for round_ in unit.scenario.rounds if round_.id in question.clues]
        picture = unit.scenario.pictures.get(question.id)
        data: Json = record.data | {
            "format": FORMAT,
            "subtask": question.subtask,
            "question": question.text,
            "caption": question.caption,
            "picture": picture and picture.digest,
            "reference": question.reference,
            "clues": question.clues,
            "evidence": {each.id: clipped(each.text) for each in evidence[:_CLUES_QUOTED]},
            **question.details,
        }
        if record.error is None and not self._runtime.dry_run:
            data |= await self.rule_scores(data)
        return replace(record, data=data, pictures=(picture,) if picture else ())

    async def grade(self, unit: ScenarioUnit, answer: Record) -> Record:
        case = case_of(answer.data, answer.id)
        verdicts = await gather_all(grading.run(case) for grading in self._gradings)
        data = {
            grading.rubric.name: verdict.to_dict(usage=False)
            for grading, verdict in zip(self._gradings, verdicts, strict=True)
        }
        error = next((f"judging: {each.error}" for each in verdicts if each.error), None)
        return Record(answer.id, data, error, Usage.total(each.usage for each in verdicts))


def _with_history(record: Record, unit: ScenarioUnit) -> Record:
    """Adds the whole chat, for the pages. Only one record of each scenario holds it."""
    history, pictures = [], list(record.pictures)
    for round_ in unit.scenario.rounds:
        digests = []
        if picture := unit.scenario.pictures.get(round_.id):
            digests.append(picture.digest)
            pictures.append(picture)
        history.append(["round", round_.text, digests, round_.id])
    return replace(record, data=record.data | {"history": history}, pictures=tuple(pictures))


def case_of(data: Json, item: str = "") -> Case:
    return Case(
        id=item,
        question=data["question"],
        prediction=data["prediction"],
        references=(data["reference"],),
    )


async def _imported_answers(unit: ScenarioUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
    for item in wanted:
        if (given := unit.predictions.get(item)) is None:
            yield Record(item, {"absent": True}, "the predictions have no row for it")
        else:
            error = "the predictions hold no answer for it" if given.text is None else None
            yield Record(item, {"prediction": given.text, "retrieved": given.retrieved}, error)


def _check_imported(options: Any) -> None:
    for name in _SHAPING:
        if getattr(options, name, None) != getattr(type(options), name, None):
            raise UsageError(f"{name} shapes new answers, so it cannot go with --predictions.")
    if len(each_k(options.top_k)) > 1:
        raise UsageError("The predictions were made with one k. Give that as top_k.")


def _gradings(setup: Setup[Any], rubric: str) -> list[Grading]:
    if (judge := setup.judging.judge) in _NO_JUDGE:
        return []
    try:
        return [setup.grading(rubric)]
    except UsageError as error:
        if judge is None and not default_judge():
            raise UsageError(f"{error} For the rule-based metrics alone: --judge none.") from error
        raise
