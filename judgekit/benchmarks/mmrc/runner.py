"""Runs MMRC: replays a conversation, asks each question on a fresh copy, and judges the answers."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import replace

from judgekit.benchmarks.conversational import (
    ConversationBenchmark,
    refusal_grading,
    require_vision,
)
from judgekit.benchmarks.memories.baselines import FullContext
from judgekit.benchmarks.memories.factory import MemoryFactory, memory_type
from judgekit.benchmarks.memories.options import each_k
from judgekit.benchmarks.mmrc.data import (
    Conversation,
    Utterance,
    as_message,
    find_file,
    read_conversations,
)
from judgekit.benchmarks.mmrc.fields import FieldMapping
from judgekit.benchmarks.mmrc.options import MMRCOptions
from judgekit.benchmarks.mmrc.preview import preview
from judgekit.benchmarks.mmrc.replay import WITH_MEMORY, WITH_NOTES, ConversationReplay
from judgekit.benchmarks.mmrc.report import findings
from judgekit.benchmarks.mmrc.scores import exported_rows
from judgekit.benchmarks.mmrc.selection import MMRCUnit, QuestionSelector, read_predictions
from judgekit.benchmarks.protocol import ExportedRow, Findings, Headline, Run
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import UsageError
from judgekit.core.types import Case, Json, Usage
from judgekit.execution import Record
from judgekit.models import Chat, gather_all
from judgekit.reports import Report, counted
from judgekit.rubrics import Rubric, load_rubric


class MMRC(ConversationBenchmark[MMRCUnit]):
    def __init__(self, setup: Setup[MMRCOptions]) -> None:
        options = setup.options
        if options.memory == "notes" and options.notes == "off":
            setup.options = options = replace(options, notes="on")
        self._options = options
        _check_options(options, imported=setup.predictions is not None)
        self._scoring = setup.grading("mmrc")
        self._refusals = refusal_grading(setup, options.refusal_judge or "lexical")
        self._model = None if setup.predictions else setup.tested_model()

        assert setup.data is not None
        file = find_file(setup.data)
        conversations = read_conversations(file, FieldMapping(options.column))
        if setup.predictions:
            given, notes = read_predictions(setup.predictions, conversations)
        else:
            given, notes = None, list(_missing_field_notes(conversations, options.replay))
        selector = QuestionSelector(file.parent, options, given)
        self._units = selector.units(conversations, setup.limit)
        self.notes = selector.notes + notes
        if self._model:
            self._choose_memory(setup, self._model)

    def _choose_memory(self, setup: Setup[MMRCOptions], model: Chat) -> None:
        options = self._options
        pixels = any(unit.images for unit in self._units)
        noting = options.notes != "off"
        chosen = replace(options, memory="notes") if noting else options
        self._memories = MemoryFactory(
            replace(setup, options=chosen), len(self._units), pixels=pixels
        )
        if memory_type(chosen.memory) is not FullContext:
            self.prompts = (*self._memories.prompts, WITH_NOTES if noting else WITH_MEMORY)
        if memory_type(options.memory).multimodal and options.images != "pixels":
            self.notes = [*self.notes, f"{options.memory} searched by captions, not by pixels."]
        for each in (model, self._memories.tools.model if noting else None):
            if each and pixels:
                require_vision(each, "the conversations' pictures", "use --images captions")

    async def answer(self, unit: MMRCUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        if self._model is None:
            for item in wanted:
                record = _with_question(_imported_answer(unit, item), unit)
                if item == wanted[0]:
                    record = _with_history(record, unit, unit.conversation.history)
                yield record
            return
        replay = ConversationReplay(unit, self._options, self._model, self._memories)
        async for answer in replay.answer(wanted):
            record = _with_question(answer, unit)
            if record.id == wanted[0] and "answers" in record.data:
                record = _with_history(record, unit, replay.history, replay.note)
            yield record

    async def grade(self, unit: MMRCUnit, answer: Record) -> Record:
        question = unit.questions[answer.id]
        grades = {}
        usage = Usage()
        error = None
        for arm, given in answer.data["answers"].items():
            answered = Case(id=question.id, question=question.text, prediction=given["text"])
            case = replace(answered, references=(question.reference,), ability=question.ability)
            score, refusal = await gather_all(
                [self._scoring.run(case), self._refusals.run(answered)]
            )
            grades[arm] = {"score": score.to_dict(), "refusal": refusal.to_dict(usage=False)}
            usage += score.usage + refusal.usage
            error = error or score.error or (refusal.error and f"refusal check: {refusal.error}")
        return Record(answer.id, grades, error, usage)

    @classmethod
    def findings(cls, run: Run) -> Findings:
        return findings(run)

    @classmethod
    def export(cls, run: Run) -> tuple[Rubric, Iterable[ExportedRow]]:
        return load_rubric("mmrc"), exported_rows(run)

    @classmethod
    def headline(cls, run: Run) -> Headline:
        return Headline(averaged_by="ability")

    @classmethod
    def preview(cls, setup: Setup[MMRCOptions]) -> Report:
        assert setup.data is not None
        return preview(find_file(setup.data), setup.options.column)


def _check_options(options: MMRCOptions, *, imported: bool) -> None:
    if options.note_model is not None and options.notes == "off":
        raise UsageError("--note-model has no effect without --notes on or --notes both.")
    if options.notes != "off" and options.memory not in ("full", "notes"):
        raise UsageError(
            "--notes is a memory of its own, so it cannot go with another --memory. To compare "
            "two, run each and give both folders to judgekit report."
        )
    if len(each_k(options.top_k)) > 1:
        raise UsageError("MMRC takes one top_k for each run.")
    shaping = ("notes", "replay", "memory", "embedder", "memory_model")
    if imported and any(getattr(options, name) != getattr(MMRCOptions, name) for name in shaping):
        raise UsageError(
            "--memory, --notes and --replay shape answers that are made here. With --predictions, "
            "leave them out."
        )


def _missing_field_notes(conversations: Sequence[Conversation], replay: str) -> Iterator[str]:
    """Warn of absent optional fields, which may be in the data under keys that were not read."""
    bare = (conversation for conversation in conversations if not conversation.pictures)
    if asked := sum(question.ability == "IM" for each in bare for question in each.questions):
        yield (
            f"No picture was found in the conversations of {counted(asked, 'IM question')}. "
            "If the data has them, name their key with --column images=KEY."
        )
    roles = {utterance.role for conversation in conversations for utterance in conversation.history}
    if replay == "recorded" and "assistant" not in roles:
        yield (
            "No assistant turn was found. Name their key with --column assistant=KEY, or have "
            "the model write them: --replay generated."
        )


def _imported_answer(unit: MMRCUnit, item: str) -> Record:
    if item not in unit.predictions:
        return Record(item, {"answers": {}}, "the predictions hold no answer to it")
    return Record(item, {"answers": {"plain": {"text": unit.predictions[item]}}})


def _with_question(record: Record, unit: MMRCUnit) -> Record:
    """Adds all that a report needs of the question and its conversation."""
    conversation = unit.conversation
    question = unit.questions[record.id]
    details = {
        "group": conversation.group,
        "category": conversation.category,
        "turns": conversation.turns,
        "pictures": list(dict.fromkeys(picture.id for picture in conversation.pictures)),
        "ability": question.ability,
        "question": question.text,
        "reference": question.reference,
        "items": question.items,
        "image_ids": question.image_ids,
        "update_count": question.update_count,
    }
    return replace(record, data=details | record.data)


def _with_history(
    record: Record, unit: MMRCUnit, history: Sequence[Utterance], note: Json | None = None
) -> Record:
    """Adds the conversation, for the pages. Only one record of each conversation holds it."""
    messages = []
    for utterance in history:
        digests = [unit.kept[each.id].digest for each in utterance.pictures if each.id in unit.kept]
        messages.append([utterance.role, as_message(utterance, unit.images).text, digests])
    data = record.data | {"history": messages, "note": note}
    return replace(record, data=data, pictures=tuple(unit.kept.values()))
