"""Runs MMRC: replays a conversation, asks each question on a fresh copy, and judges the answers."""

import time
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
from judgekit.benchmarks.memories.spending import Spending
from judgekit.benchmarks.mmrc.data import (
    Conversation,
    FieldMapping,
    Question,
    Utterance,
    as_message,
    find_file,
    read_conversations,
)
from judgekit.benchmarks.mmrc.options import MMRCOptions
from judgekit.benchmarks.mmrc.preview import preview
from judgekit.benchmarks.mmrc.replay import (
    WITH_MEMORY,
    WITH_NOTES,
    ConversationReplay,
    NotesBesideHistory,
)
from judgekit.benchmarks.mmrc.report import findings
from judgekit.benchmarks.mmrc.scores import ARMS, exported_rows
from judgekit.benchmarks.mmrc.selection import MMRCUnit, QuestionSelector, read_predictions
from judgekit.benchmarks.protocol import ExportedRow, Findings, Headline, Run
from judgekit.benchmarks.setup import Setup
from judgekit.core.errors import RunStopped, UsageError, excerpt
from judgekit.core.types import Case, Json, Usage
from judgekit.execution import Record
from judgekit.models import CallFailed, Chat, gather_all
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
        given = None
        unmatched = list[str]()
        if setup.predictions:
            given, unmatched = read_predictions(setup.predictions, conversations)
        selector = QuestionSelector(file.parent, options, given)
        self._units = selector.units(conversations, setup.limit)
        self.notes = notes = selector.notes
        if unmatched:
            count = counted(len(unmatched), "prediction")
            notes.append(f"No question has the id of {count}, such as {excerpt(unmatched[0])}.")
        if given is None:
            notes.extend(_missing_field_notes(conversations, options.replay))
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
        self._whole = not noting and memory_type(options.memory) is FullContext
        if not self._whole:
            self.prompts = (*self._memories.prompts, WITH_NOTES if noting else WITH_MEMORY)
        if memory_type(options.memory).multimodal and options.images != "pixels":
            self.notes = [*self.notes, f"{options.memory} searched by captions, not by pixels."]
        for each in (model, self._memories.tools.model if noting else None):
            if each and pixels:
                require_vision(each, "the conversations' pictures", "use --images captions")

    async def answer(self, unit: MMRCUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        questions = [unit.questions[item] for item in wanted]
        if self._model is None:
            for question in questions:
                text = unit.predictions.get(question.id)
                answers = {} if text is None else {"plain": {"text": text}}
                error = None if answers else "the predictions hold no answer to it"
                record = Record(question.id, _details(unit, question) | {"answers": answers}, error)
                first = question is questions[0]
                yield _with_history(record, unit, unit.conversation.history) if first else record
            return
        replay = ConversationReplay(unit, self._options, self._model)
        spending = Spending()
        records: list[Record] = []
        stop = None
        try:
            started = time.perf_counter()
            await replay.prepare(self._memories)
            spending.stored(replay.shared_usage, time.perf_counter() - started)
            # In turn, so that a provider's prompt cache has seen the history after the first.
            for question in questions:
                with spending.answering():
                    records.append(await self._ask(replay, unit, question))
        except CallFailed as failure:
            records = [Record(each.id, _details(unit, each), str(failure)) for each in questions]
        except RunStopped as error:
            stop = error
        finally:
            if replay.memory:
                replay.memory.close()
        if replay.memory and any("answers" in record.data for record in records):
            try:
                replay.memory.check()  # Some memories ask their model only as they recall.
            except (CallFailed, RunStopped) as failure:
                records = [_without_answer(record, str(failure)) for record in records]
                if isinstance(failure, RunStopped):
                    stop = failure
        if records and "answers" in records[0].data:
            memory = replay.memory
            note = memory.helper.note if isinstance(memory, NotesBesideHistory) else None
            records[0] = _with_history(records[0], unit, replay.history, note)
        for record in spending.added_to(records, replay.shared_usage):
            yield record
        if stop:
            raise stop

    async def _ask(self, replay: ConversationReplay, unit: MMRCUnit, question: Question) -> Record:
        data = _details(unit, question)
        error = None
        usage = Usage()
        data["answers"] = {}
        try:
            for arm in ARMS[self._options.notes]:
                whole = self._whole or (arm, self._options.notes) == ("plain", "both")
                reply, turns = await replay.ask(question.text, whole=whole)
                usage += reply.usage
                data["answers"][arm] = {"text": reply.text, "truncated": reply.truncated}
                if turns is not None and arm == "plain":
                    data["recalled"] = turns
        except CallFailed as failure:
            error = f"answering: {failure}"
            usage += failure.usage
        if replay.memory and not self._whole:
            data |= {"note_failures": replay.memory.failures, "blind": replay.memory.blind}
        return Record(question.id, data, error, usage)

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
    if each_k(options.top_k)[1:]:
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


def _details(unit: MMRCUnit, question: Question) -> Json:
    conversation = unit.conversation
    return {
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


def _without_answer(record: Record, error: str) -> Record:
    """The record of an answer that must not be graded. What it cost is kept."""
    data = {key: value for key, value in record.data.items() if key not in ("answers", "recalled")}
    return replace(record, data=data, error=error)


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
