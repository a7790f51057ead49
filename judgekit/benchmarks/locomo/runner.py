"""Runs LoCoMo on the machinery that Mem-Gallery uses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from judgekit.benchmarks.locomo.data import (
    ADVERSARIAL,
    CATEGORIES,
    ID_FORM,
    TEMPORAL,
    answer_tables,
    read_conversations,
    read_key_errors,
    unknown_evidence,
)
from judgekit.benchmarks.locomo.metrics import official_score, spelt_out
from judgekit.benchmarks.locomo.options import LoCoMoOptions
from judgekit.benchmarks.locomo.report import RUBRIC, findings, read_rows
from judgekit.benchmarks.memories.answering import Answerer
from judgekit.benchmarks.memories.benchmark import RecallBenchmark
from judgekit.benchmarks.memories.context import RecalledContext
from judgekit.benchmarks.memories.factory import memory_type
from judgekit.benchmarks.memories.predictions import read_predictions
from judgekit.benchmarks.memories.scenarios import ScenarioQuestion
from judgekit.benchmarks.memories.selection import ScenarioUnit, known_names, select
from judgekit.benchmarks.protocol import ExportedRow, Findings, Run
from judgekit.benchmarks.setup import Setup
from judgekit.core.resources import user_path
from judgekit.core.types import Json, Message, Verdict
from judgekit.execution import Record
from judgekit.reports import counted
from judgekit.rubrics import Rubric, load_rubric, role_prompt

_SYSTEM, _QUESTION = role_prompt("locomo-system"), role_prompt("locomo-question")


class LoCoMoAnswerer(Answerer):
    def messages(self, question: ScenarioQuestion, context: RecalledContext) -> list[Message]:
        text = _QUESTION.render(
            remembers=bool(context.items),
            question=question.text,
            temporal=question.subtask == TEMPORAL,
            choices=question.details.get("choices"),
        )
        system = _SYSTEM.render(instruction=self.options.system_prompt)
        return [Message.of("system", system), Message("user", (*context.parts, text))]


class LoCoMo(RecallBenchmark):
    def __init__(self, setup: Setup[LoCoMoOptions]) -> None:
        super().__init__(setup, RUBRIC)
        options = setup.options
        scenarios = read_conversations(setup.data or Path())
        wanted = [CATEGORIES.get(name, name.lower()) for name in options.subtask]
        categories = known_names("subtask", wanted, list(CATEGORIES.values()))
        tables = answer_tables(setup.predictions, scenarios) if setup.predictions else []
        predictions = read_predictions(tables, scenarios, ID_FORM)
        notes = []
        if predictions and not wanted:  # Most published answers leave out the adversarial ones.
            questions = (each for scenario in scenarios.values() for each in scenario.questions)
            if all(q.subtask != ADVERSARIAL for q in questions if q.id in predictions):
                categories = [name for name in categories if name != ADVERSARIAL]
                notes.append("The predictions answer no adversarial question, so none is counted.")
        if any("llm_judgments" in table.columns for table in tables):
            notes.append("The verdicts that are recorded in the predictions are not used.")
        self._units, chosen = select(setup, scenarios, categories, predictions)
        self.notes = [*chosen, *notes, *_recall_notes(setup, self._units)]
        if options.key_errors is not None:
            path = user_path(options.key_errors).resolve()
            wrong, miscited = read_key_errors(path, scenarios)
            setup.options = replace(options, key_errors=path)
            self.facts = {"wrong_keys": wrong}
            self.files = [path]
            if miscited:
                listed = counted(miscited, "question")
                note = f"Counted as sound: {listed} whose only listed fault is the evidence."
                self.notes = [*self.notes, note]
        if not setup.predictions:
            self._answerer = LoCoMoAnswerer(setup, len(self._units))
            self.prompts = [_SYSTEM, _QUESTION, *self._answerer.memories.prompts]

    async def rule_scores(self, data: Json) -> Json:
        answer = spelt_out(data["prediction"], data.get("choices", ()))
        score = official_score(answer, data["reference"], data["subtask"])
        return {"prediction": answer, "scores": {"f1": score}}

    async def grade(self, unit: ScenarioUnit, answer: Record) -> Record:
        judged = answer.data["subtask"] != ADVERSARIAL
        return await super().grade(unit, answer) if judged else Record(answer.id)

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[Rubric | None, Iterable[ExportedRow]]:
        """With a judge, the value is its verdict, or the rule's for an adversarial question."""
        wrong_keys = run.facts.get("wrong_keys")
        exported = []
        for row in read_rows(run):
            item = row.item
            score = row.scores.get("f1")
            verdict = row.verdict or item.failure
            if not (row.verdict or item.error):
                label = "correct" if score else "incorrect"
                verdict = Verdict(
                    score, label if run.stage else None, "By the official rule.", id=item.id
                )
            own: Json = {"f1": score}
            if wrong_keys is not None:
                own["wrong_key"] = item.id.partition("+")[0] in wrong_keys
            exported.append(row.exported(run, verdict, own))
            # The judge's score leaves out the adversarial questions, and F1 does not.
            if run.stage and row.subtask == ADVERSARIAL:
                exported[-1] = exported[-1]._replace(in_headline=False)
        return load_rubric(RUBRIC) if run.stage else None, exported


def _recall_notes(setup: Setup[LoCoMoOptions], units: Sequence[ScenarioUnit]) -> Iterator[str]:
    if memory_type(setup.options.memory).multimodal:
        yield f"LoCoMo ships no pictures, so {setup.options.memory} searched by captions."
    lost = sum(unknown_evidence(unit.scenario, unit.questions) for unit in units)
    given = (each for unit in units for each in unit.predictions.values())
    if lost and (not setup.predictions or any(each.retrieved for each in given)):
        entries = counted(lost, "entry", "entries")
        yield f"Left out of recall for naming no message: {entries} of evidence."
