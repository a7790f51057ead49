"""MMRC: replay a conversation, ask each question on a fresh copy of it, and judge the answers."""

from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from dataclasses import replace

from judgekit.benchmarks.conversational import NoteTaker, refusal_grading, require_vision
from judgekit.benchmarks.mmrc.conversation import Conversation, Question, Said
from judgekit.benchmarks.mmrc.data import find_file, read_conversations
from judgekit.benchmarks.mmrc.layout import Layout
from judgekit.benchmarks.mmrc.options import MMRCOptions
from judgekit.benchmarks.mmrc.predictions import read_predictions
from judgekit.benchmarks.mmrc.preview import preview
from judgekit.benchmarks.mmrc.replay import WITH_NOTES, Replay, as_message
from judgekit.benchmarks.mmrc.report import findings
from judgekit.benchmarks.mmrc.rows import ARMS, exported_rows
from judgekit.benchmarks.mmrc.units import Selection, Unit
from judgekit.benchmarks.protocol import Benchmark, ExportedRow, Findings, Run
from judgekit.benchmarks.setup import Setup
from judgekit.errors import UsageError, excerpt
from judgekit.judges.together import together
from judgekit.models import CallFailed, Chat
from judgekit.reports import Report, counted
from judgekit.rubrics import Rubric, load_rubric
from judgekit.runs import Record
from judgekit.types import Case, Json, Usage


class MMRC(Benchmark[Unit]):
    def __init__(self, setup: Setup[MMRCOptions]) -> None:
        self._options = options = setup.options
        _check(options, brought=setup.predictions is not None)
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
        conversations = read_conversations(file, Layout(options.column))
        given, strays = None, list[str]()
        if setup.predictions:
            given, strays = read_predictions(setup.predictions, conversations)
        selection = Selection(file.parent, options, given)
        self._units = selection.units(conversations, setup.limit)
        self.notes = [*selection.notes, *_about_strays(strays)]
        if given is None:
            self.notes += _about_unread_keys(conversations, options.replay)
        for model in (self._model, self._note_model):
            if model and any(unit.images for unit in self._units):
                require_vision(model, "the conversations' pictures", "use --images captions")

    def __getstate__(self) -> Json:
        return self.__dict__ | {"_units": []}  # A worker is sent its units one at a time.

    def units(self) -> Iterable[Unit]:
        return self._units

    async def answer(self, unit: Unit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        questions = [unit.questions[item] for item in wanted]
        if self._model is None:
            for question in questions:
                text = unit.predictions.get(question.id)
                answers = {} if text is None else {"plain": {"text": text}}
                error = None if answers else "the predictions hold no answer to it"
                record = Record(question.id, _facts(unit, question) | {"answers": answers}, error)
                first = question is questions[0]
                yield _with_history(record, unit, unit.conversation.history) if first else record
            return
        replay = Replay(unit, self._options, self._model, self._note_model)
        try:
            await replay.prepare()
        except CallFailed as failure:
            for question in questions:
                yield Record(question.id, _facts(unit, question), str(failure), replay.take_usage())
            return
        # In turn, so that a provider's prompt cache has seen the history after the first.
        for question in questions:
            record = await self._ask(replay, unit, question)
            if question is questions[0]:
                record = _with_history(record, unit, replay.history, replay.notes)
            yield record

    async def _ask(self, replay: Replay, unit: Unit, question: Question) -> Record:
        data, error = _facts(unit, question), None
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

    async def grade(self, unit: Unit, answer: Record) -> Record:
        question, grades, usage, error = unit.questions[answer.id], {}, Usage(), None
        for arm, given in answer.data["answers"].items():
            said = Case(id=question.id, question=question.text, prediction=given["text"])
            case = replace(said, references=(question.reference,), ability=question.ability)
            score, refusal = await together([self._scoring.run(case), self._refusals.run(said)])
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


def _check(options: MMRCOptions, *, brought: bool) -> None:
    if options.note_model is not None and options.notes == "off":
        raise UsageError("--note-model has no effect without --notes on or --notes both.")
    if brought and (options.notes != "off" or options.replay != "recorded"):
        raise UsageError(
            "--notes and --replay shape answers that are made here. With --predictions, leave "
            "them out."
        )


def _about_strays(ids: Sequence[str]) -> list[str]:
    count = counted(len(ids), "prediction")
    return [f"No question has the id of {count}, such as {excerpt(name)}." for name in ids[:1]]


def _about_unread_keys(conversations: Sequence[Conversation], replay: str) -> Iterator[str]:
    """Optional fields under unknown keys would be dropped in silence, so their lack is told."""
    bare = (conversation for conversation in conversations if not conversation.pictures)
    if asked := sum(question.ability == "IM" for each in bare for question in each.questions):
        yield (
            f"No picture was found in the conversations of {counted(asked, 'IM question')}. "
            "If the data has them, name their key with --column images=KEY."
        )
    roles = {said.role for conversation in conversations for said in conversation.history}
    if replay == "recorded" and "assistant" not in roles:
        yield (
            "No assistant turn was found. Name their key with --column assistant=KEY, or have "
            "the model write them: --replay generated."
        )


def _facts(unit: Unit, question: Question) -> Json:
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
    record: Record, unit: Unit, history: Sequence[Said], notes: NoteTaker | None = None
) -> Record:
    """One record of a conversation carries what the page shows of it."""
    if not unit.shown:
        return record
    messages = [as_message(said, unit.images) for said in history]
    kept = {
        "history": [[m.role, m.text, [image.digest for image in m.images]] for m in messages],
        "note": notes.note if notes else None,
    }
    return replace(record, data=record.data | kept, pictures=tuple(unit.images.values()))
