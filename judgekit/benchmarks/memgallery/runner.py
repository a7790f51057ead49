"""Runs Mem-Gallery: answers the questions, scores them by rule and by judge, and exports them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from judgekit.benchmarks.conversational import refusal_grading, require_vision
from judgekit.benchmarks.memgallery.data import (
    SUBTASKS,
    UNANSWERABLE,
    find_scenarios,
    has_pictures,
    read_scenario,
    with_pictures,
)
from judgekit.benchmarks.memgallery.metrics import answer_scores
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.memgallery.report import findings
from judgekit.benchmarks.memgallery.scores import read_rows
from judgekit.benchmarks.memories.answering import CAPTION, Answerer
from judgekit.benchmarks.memories.benchmark import RecallBenchmark, case_of
from judgekit.benchmarks.memories.context import RecalledContext
from judgekit.benchmarks.memories.factory import helper_model, memory_type
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.predictions import prediction_tables, read_predictions
from judgekit.benchmarks.memories.scenarios import Scenario, ScenarioQuestion
from judgekit.benchmarks.memories.selection import ScenarioUnit, known_names, select
from judgekit.benchmarks.protocol import ExportedRow, Findings, Headline, Run
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import UsageError
from judgekit.core.types import Image, Json, Message, Verdict
from judgekit.judges.local import LexicalJudge
from judgekit.reports import counted
from judgekit.rubrics import Rubric, load_rubric, role_prompt

_SYSTEM, _QUESTION = role_prompt("memgallery-system"), role_prompt("memgallery-question")


class MemGalleryAnswerer(Answerer):
    """Asks Mem-Gallery's questions. It refuses a model that cannot see what it would get."""

    options: MemGalleryOptions

    def __init__(self, setup: Setup[MemGalleryOptions], units: Sequence[ScenarioUnit]) -> None:
        options = setup.options
        mode = options.images
        rounds = [round_ for unit in units for round_ in unit.scenario.rounds if round_.image]
        questions = [each for unit in units for each in unit.questions if each.image]
        super().__init__(setup, len(units), pixels=mode == "pixels")
        self.max_images, self.image_tokens = options.max_images, options.image_tokens
        self._system = _SYSTEM.render(instruction=options.system_prompt)
        if questions and mode != "captions-only":
            require_vision(self.model, "the questions' pictures", "use --images captions-only")
        if rounds and self.pixels:
            note_model = self.memories.tools.model if options.memory == "notes" else None
            require_vision(
                note_model or self.model, "the chats' pictures", "use --images captions-only"
            )
        if not all(each.caption for each in rounds) or not all(q.caption for q in questions):
            self.captioner = helper_model(setup, options.captioner)
            require_vision(
                self.captioner, "the pictures that lack a caption", "give --captioner MODEL"
            )

    def messages(self, question: ScenarioQuestion, context: RecalledContext) -> list[Message]:
        hint = self.options.refusal_hint
        picture = None if self.options.images == "captions-only" else question.image
        text = _QUESTION.render(
            remembers=bool(context.items),
            question=question.text,
            subtask=question.subtask,
            may_refuse=hint == "all" or (hint, question.subtask) == ("unanswerable", UNANSWERABLE),
            attached=picture is not None,
            caption=question.caption,
        )
        parts: list[str | Image] = [*context.parts, text]
        if picture:
            parts.append(picture)
        return [Message.of("system", self._system), Message("user", tuple(parts))]


class MemGallery(RecallBenchmark):
    def __init__(self, setup: Setup[MemGalleryOptions]) -> None:
        super().__init__(setup, "memgallery")
        self._refusal = load_rubric("refusal")
        if refusal_judge := setup.options.refusal_judge:
            if not self._gradings:
                raise UsageError("refusal_judge cannot go with --judge none. Try --judge lexical.")
            self._gradings.append(refusal_grading(setup, refusal_judge))

        files = find_scenarios(setup.data or Path())
        scenarios = {name: read_scenario(file) for name, file in files.items()}
        setup.options = options = _with_images_chosen(setup.options, scenarios)
        codes = {question.subtask for each in scenarios.values() for question in each.questions}
        known = [*SUBTASKS, *sorted(codes - {"", *SUBTASKS})]
        subtasks = known_names("subtask", [code.upper() for code in options.subtask], known)
        tables = prediction_tables(setup.predictions, scenarios) if setup.predictions else ()
        predictions = read_predictions(tables, scenarios, "SCENARIO/INDEX")
        load = partial(with_pictures, mode=None if setup.predictions else options.images)
        self._units, notes = select(setup, scenarios, subtasks, predictions, load)
        if not setup.predictions:
            notes += _caption_notes(self._units, options)
            self._answerer = MemGalleryAnswerer(setup, self._units)
            self.prompts = [_SYSTEM, _QUESTION, CAPTION, *self._answerer.memories.prompts]
        self.notes = notes

    async def rule_scores(self, data: Json) -> Json:
        declined = await LexicalJudge().grade(self._refusal, case_of(data))
        scores = answer_scores(data["prediction"], data["reference"])
        return {"scores": scores, "declined": declined.value}

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[Rubric | None, Iterable[ExportedRow]]:
        exported = []
        for row in read_rows(run):
            verdict = row.verdict or row.item.failure
            if not run.stage and not row.item.error:
                equal = row.scores["em"]
                verdict = Verdict(equal, "correct" if equal else "incorrect", id=row.item.id)
            own = {name: row.scores.get(name) for name in ("exact", "em", "f1", "bleu1")}
            exported.append(row.exported(run, verdict, own))
        return load_rubric("memgallery" if run.stage else "exact-normalized"), exported

    @classmethod
    def headline(cls, run: Run) -> Headline:
        return Headline() if run.stage else Headline("f1")


def _with_images_chosen(
    options: MemGalleryOptions, scenarios: Mapping[str, Scenario]
) -> MemGalleryOptions:
    """Resolves `images="auto"`. A run stores the result, and refuses to go on in the other way."""
    if options.images != "auto":
        return options
    pixels = memory_type(options.memory).multimodal and any(map(has_pictures, scenarios.values()))
    return replace(options, images="pixels" if pixels else "captions")


def _caption_notes(units: Sequence[ScenarioUnit], options: MemGalleryOptions) -> Iterator[str]:
    mode = options.images
    if memory_type(options.memory).multimodal and mode != "pixels":
        yield (
            f"A departure from the paper: {options.memory} searched by captions, not by pixels. "
            "For those it needs the image files, and --images auto or pixels."
        )
    questions = [question for unit in units for question in unit.questions]
    unseen = sum(
        mode == "captions-only" or question.image is None
        for question in questions
        if question.caption or question.image
    )
    if unseen:
        why = "as was asked" if mode == "captions-only" else "because the image files are missing"
        yield (
            f"A departure from the paper: for {counted(unseen, 'question')}, the model got a "
            f"caption in place of the question's picture, {why}."
        )
    rounds = [round_ for unit in units for round_ in unit.scenario.rounds]
    owners: list[ScenarioQuestion | Round] = [*rounds, *questions]
    if written := sum(owner.image is not None and not owner.caption for owner in owners):
        yield f"A model captioned {counted(written, 'picture')} that had no caption in the data."
