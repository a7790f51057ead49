"""Runs MMRC: replays a conversation, asks each question on a fresh copy, and judges the answers."""

from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from judgekit.benchmarks.conversational import (
    ConversationBenchmark,
    NoteTaker,
    refusal_grading,
    require_vision,
)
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
from judgekit.benchmarks.mmrc.report import findings
from judgekit.benchmarks.mmrc.scores import ARMS, exported_rows
from judgekit.benchmarks.mmrc.selection import MMRCUnit, QuestionSelector, read_predictions
from judgekit.benchmarks.protocol import ExportedRow, Findings, Run
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.errors import UsageError, excerpt
from judgekit.models import CallFailed, Chat, Reply, gather_all
from judgekit.reports import Report, counted
from judgekit.rubrics import Rubric, load_rubric, role_prompt
from judgekit.runs import Record
from judgekit.types import Case, Image, Json, Message, Usage

WITH_NOTES = role_prompt("mmrc-with-notes")


class ConversationReplay:
    """One conversation's history and note, made once and shared by all its questions."""

    def __init__(
        self, unit: MMRCUnit, options: MMRCOptions, model: Chat, note_model: Chat | None
    ) -> None:
        self._unit, self._options, self._model = unit, options, model
        self.notes = NoteTaker(note_model) if note_model else None
        self.history: list[Utterance] = []
        self._usage = Usage()

    async def prepare(self) -> None:
        """Build the history and the note. Raises `CallFailed` if either would be incomplete."""
        generated = self._options.replay == "generated"
        for utterance in self._unit.conversation.history:
            if generated and utterance.role == "assistant":
                continue
            self.history.append(utterance)
            if generated and utterance.role == "user":
                try:
                    self.history.append(Utterance("assistant", (await self._complete()).text))
                except CallFailed as failure:
                    raise CallFailed(f"replaying the conversation: {failure}") from failure
        if self.notes:
            try:
                for utterance in self.history:
                    if utterance.role == "user":
                        await self.notes.update(as_message(utterance, self._unit.images))
            finally:
                self._usage += self.notes.usage

    async def ask(self, question: str, *, with_notes: bool) -> Reply:
        if with_notes and self.notes:
            question = WITH_NOTES.render(note=self.notes.note, question=question)
        return await self._complete(Utterance("user", question))

    def take_usage(self) -> Usage:
        """What has been spent since this was last asked."""
        usage, self._usage = self._usage, Usage()
        return usage

    async def _complete(self, *more: Utterance) -> Reply:
        system = self._options.system_prompt
        chat = [*([Utterance("system", system)] if system else []), *self.history, *more]
        try:
            reply = await self._model.complete(list(_alternating(chat, self._unit.images)))
        except CallFailed as failure:
            self._usage += failure.usage
            raise
        self._usage += reply.usage
        return replace(reply, text=answer_in(reply.text))


def _alternating(chat: Sequence[Utterance], images: Mapping[str, Image]) -> Iterator[Message]:
    """Many chat templates refuse two messages in a row from one side, so those are joined."""
    for role, run in groupby(chat, lambda utterance: utterance.role):
        yield Message(role, tuple(part for each in run for part in as_message(each, images).parts))


class MMRC(ConversationBenchmark[MMRCUnit]):
    def __init__(self, setup: Setup[MMRCOptions]) -> None:
        self._options = options = setup.options
        _check(options, imported=setup.predictions is not None)
        self._scoring = setup.grading("mmrc")
        self._refusals = refusal_grading(setup, options.refusal_judge or "lexical")
        self._model = None if setup.predictions else setup.tested_model()
        self._note_model: Chat | None = None
        if options.notes != "off" and (choice := options.note_model or setup.model):
            # The cap on answers would cut the note short, so it does not apply here.
            self._note_model = setup.chat(choice)
            self.prompts = (NoteTaker.prompt, WITH_NOTES)

        assert setup.data is not None
        file = find_file(setup.data)
        conversations = read_conversations(file, FieldMapping(options.column))
        given, unmatched = None, list[str]()
        if setup.predictions:
            given, unmatched = read_predictions(setup.predictions, conversations)
        selector = QuestionSelector(file.parent, options, given)
        self._units = selector.units(conversations, setup.limit)
        self.notes = [*selector.notes, *_unmatched_notes(unmatched)]
        if given is None:
            self.notes += _missing_field_notes(conversations, options.replay)
        for model in (self._model, self._note_model):
            if model and any(unit.images for unit in self._units):
                require_vision(model, "the conversations' pictures", "use --images captions")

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
        replay = ConversationReplay(unit, self._options, self._model, self._note_model)
        try:
            await replay.prepare()
        except CallFailed as failure:
            for question in questions:
                yield Record(
                    question.id, _details(unit, question), str(failure), replay.take_usage()
                )
            return
        # In turn, so that a provider's prompt cache has seen the history after the first.
        for question in questions:
            record = await self._ask(replay, unit, question)
            if question is questions[0]:
                record = _with_history(record, unit, replay.history, replay.notes)
            yield record

    async def _ask(self, replay: ConversationReplay, unit: MMRCUnit, question: Question) -> Record:
        data, error = _details(unit, question), None
        data["answers"] = {}
        if replay.notes:
            data["note_failures"] = replay.notes.failures
        try:
            for arm in ARMS[self._options.notes]:
                reply = await replay.ask(question.text, with_notes=arm == "notes")
                data["answers"][arm] = {"text": reply.text, "truncated": reply.truncated}
        except CallFailed as failure:
            error = f"answering: {failure}"
        return Record(question.id, data, error, replay.take_usage())

    async def grade(self, unit: MMRCUnit, answer: Record) -> Record:
        question, grades, usage, error = unit.questions[answer.id], {}, Usage(), None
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
    def preview(cls, setup: Setup[MMRCOptions]) -> Report:
        assert setup.data is not None
        return preview(find_file(setup.data), setup.options.column)


def _check(options: MMRCOptions, *, imported: bool) -> None:
    if options.note_model is not None and options.notes == "off":
        raise UsageError("--note-model has no effect without --notes on or --notes both.")
    if imported and (options.notes != "off" or options.replay != "recorded"):
        raise UsageError(
            "--notes and --replay shape answers that are made here. With --predictions, leave "
            "them out."
        )


def _unmatched_notes(ids: Sequence[str]) -> list[str]:
    count = counted(len(ids), "prediction")
    return [f"No question has the id of {count}, such as {excerpt(name)}." for name in ids[:1]]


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


def _with_history(
    record: Record, unit: MMRCUnit, history: Sequence[Utterance], notes: NoteTaker | None = None
) -> Record:
    """Add the transcript for the HTML page. Only one record of each conversation holds it."""
    if not unit.shown:
        return record
    messages = [as_message(utterance, unit.images) for utterance in history]
    kept = {
        "history": [[m.role, m.text, [image.digest for image in m.images]] for m in messages],
        "note": notes.note if notes else None,
    }
    return replace(record, data=record.data | kept, pictures=tuple(unit.images.values()))
