"""Runs Mem-Gallery: answers the questions, scores them by rule and by judge, and exports them."""

import os
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace

from judgekit.benchmarks.conversational import ConversationBenchmark, refusal_grading
from judgekit.benchmarks.memgallery.answering import Answerer
from judgekit.benchmarks.memgallery.metrics import answer_scores
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.memgallery.report import clipped, findings
from judgekit.benchmarks.memgallery.scores import FORMAT, read_rows
from judgekit.benchmarks.memgallery.selection import ScenarioUnit, select
from judgekit.benchmarks.protocol import ExportedRow, Findings, Run
from judgekit.benchmarks.setup import Setup
from judgekit.errors import UsageError
from judgekit.judges.local import LexicalJudge
from judgekit.models import gather_all
from judgekit.rubrics import Rubric, load_rubric
from judgekit.runs import Record
from judgekit.scoring import Grading
from judgekit.types import Case, Json, Usage, Verdict

_NO_JUDGE = ("none", ["none"], ("none",))

_CLUES_QUOTED = 3


class MemGallery(ConversationBenchmark[ScenarioUnit]):
    def __init__(self, setup: Setup[MemGalleryOptions]) -> None:
        _check(setup)
        self._runtime, self._refusal = setup.runtime, load_rubric("refusal")
        self._gradings = _gradings(setup)
        self._units, self.notes = select(setup)
        self._answerer = None
        if not setup.predictions:
            self._answerer = Answerer(setup, self._units)
            self.prompts = self._answerer.prompts

    async def answer(self, unit: ScenarioUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        if self._answerer:
            records = self._answerer.answer(unit.scenario, [unit.questions[i] for i in wanted])
        else:
            records = _imported_answers(unit, wanted)
        async for record in records:
            yield await self._scored(record, unit)

    async def _scored(self, record: Record, unit: ScenarioUnit) -> Record:
        """The record with all that a report needs: its question, and its rule-based scores."""
        question = unit.questions[record.id]
        evidence = [round_ for round_ in unit.scenario.rounds if round_.id in question.clues]
        data: Json = record.data | {
            "format": FORMAT,
            "subtask": question.subtask,
            "question": question.text,
            "caption": question.caption,
            "picture": question.image and question.image.digest,
            "reference": question.reference,
            "clues": question.clues,
            "evidence": {each.id: clipped(each.text) for each in evidence[:_CLUES_QUOTED]},
        }
        if record.error is None and not self._runtime.dry_run:
            data["scores"] = answer_scores(data["prediction"], question.reference)
            data["declined"] = (await LexicalJudge().grade(self._refusal, _case_of(data))).value
        return replace(record, data=data, pictures=(question.image,) if question.image else ())

    async def grade(self, unit: ScenarioUnit, answer: Record) -> Record:
        case = _case_of(answer.data, answer.id)
        verdicts = await gather_all(grading.run(case) for grading in self._gradings)
        data = {
            grading.rubric.name: verdict.to_dict(usage=False)
            for grading, verdict in zip(self._gradings, verdicts, strict=True)
        }
        error = next((f"judging: {each.error}" for each in verdicts if each.error), None)
        return Record(answer.id, data, error, Usage.total(each.usage for each in verdicts))

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[Rubric | None, Iterable[ExportedRow]]:
        rows = []
        for row in read_rows(run):
            names = ("subtask", "question", "prediction", "reference")
            values = {"scenario": row.scenario, **{name: row.data.get(name) for name in names}}
            values |= {"retrieved_ids": row.data.get("retrieved"), "clues": row.data.get("clues")}
            values |= {name: row.scores.get(name) for name in ("exact", "em", "f1", "bleu1")}
            verdict = row.verdict or Verdict(error=row.error, id=row.id)
            if not run.stage and not row.error:
                equal = row.scores["em"]
                verdict = Verdict(equal, "correct" if equal else "incorrect", id=row.id)
            rows.append(ExportedRow(values, verdict, row.scenario))
        return load_rubric("memgallery" if run.stage else "exact-normalized"), rows


async def _imported_answers(unit: ScenarioUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
    for item in wanted:
        if (given := unit.predictions.get(item)) is None:
            yield Record(item, {"absent": True}, "the predictions have no row for it")
        else:
            error = "the predictions hold no answer for it" if given.text is None else None
            yield Record(item, {"prediction": given.text, "retrieved": given.retrieved}, error)


def _check(setup: Setup[MemGalleryOptions]) -> None:
    options = setup.options
    for name in ("memory", "embedder", "note_model", "captioner") if setup.predictions else ():
        if getattr(options, name) != getattr(MemGalleryOptions, name):
            raise UsageError(f"{name} shapes new answers, so it cannot go with --predictions.")


def _gradings(setup: Setup[MemGalleryOptions]) -> list[Grading]:
    judge, refusal_judge = setup.judging.judge, setup.options.refusal_judge
    if judge in _NO_JUDGE:
        if refusal_judge:
            raise UsageError("refusal_judge cannot go with --judge none. Try --judge lexical.")
        return []
    try:
        gradings = [setup.grading("memgallery")]
    except UsageError as error:
        if judge is None and not os.environ.get("JUDGEKIT_JUDGE"):
            raise UsageError(f"{error} For the rule-based metrics alone: --judge none.") from error
        raise
    if refusal_judge:
        gradings.append(refusal_grading(setup, refusal_judge))
    return gradings


def _case_of(data: Json, item: str = "") -> Case:
    return Case(
        id=item,
        question=data["question"],
        prediction=data["prediction"],
        references=(data["reference"],),
    )
