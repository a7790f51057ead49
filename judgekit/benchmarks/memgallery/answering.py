"""Playing one scenario: store every round, then ask the questions side by side."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import TypeVar
from weakref import WeakKeyDictionary

from judgekit.benchmarks.conversational import NoteTaker, require_vision
from judgekit.benchmarks.memgallery.choosing import MemoryMaker, helper_model
from judgekit.benchmarks.memgallery.context import Context, fit
from judgekit.benchmarks.memgallery.memories import Backend
from judgekit.benchmarks.memgallery.memory import Round
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.memgallery.scenarios import Question, Scenario
from judgekit.benchmarks.memgallery.selection import Part
from judgekit.benchmarks.memgallery.subtasks import UNANSWERABLE
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.judges.together import together
from judgekit.models import CallFailed, Chat, Runtime
from judgekit.rubrics import role_prompt
from judgekit.runs import Record
from judgekit.types import Image, Json, Message, Usage

_Owner = TypeVar("_Owner", Round, Question)
_SYSTEM, _QUESTION = role_prompt("memgallery-system"), role_prompt("memgallery-question")
_CAPTION = role_prompt("captioner")
_TEXT_KEPT = 600
_turns: WeakKeyDictionary[Runtime, asyncio.Semaphore] = WeakKeyDictionary()


class Answerer:
    """The models and the memory of a run. It refuses a model that cannot see what it would get."""

    def __init__(self, setup: Setup[MemGalleryOptions], parts: Sequence[Part]) -> None:
        self.options, self.runtime = setup.options, setup.runtime
        self.model = setup.tested_model()
        self.memories = MemoryMaker(setup)
        note_model, mode = self.memories.note_model, self.options.images
        self.prompts = [_SYSTEM, _QUESTION, _CAPTION]
        if self.options.memory == "notes":
            self.prompts.append(NoteTaker.prompt)
        self.system = _SYSTEM.render(instruction=self.options.system_prompt)
        rounds = [round_ for part in parts for round_ in part.scenario.rounds if round_.image]
        questions = [each for part in parts for each in part.questions.values() if each.image]
        if questions and mode != "captions-only":
            require_vision(self.model, "the questions' pictures", "use --images captions-only")
        if rounds and mode == "pixels":
            require_vision(
                note_model or self.model, "the chats' pictures", "use --images captions-only"
            )
        self.captioner: Chat | None = None
        if not all(each.caption for each in rounds) or not all(q.caption for q in questions):
            self.captioner = helper_model(setup, self.options.captioner)
            require_vision(
                self.captioner, "the pictures that lack a caption", "give --captioner MODEL"
            )

    @property
    def turn(self) -> asyncio.Semaphore:
        """Shared by all scenarios. It bounds the prompts held, and calls to the user's function."""
        if self.runtime not in _turns:
            _turns[self.runtime] = asyncio.Semaphore(self.runtime.settings.concurrency)
        return _turns[self.runtime]

    async def play(
        self, scenario: Scenario, questions: Sequence[Question]
    ) -> AsyncIterator[Record]:
        """A record for each question. After a stop, those that finished come before the error."""
        sitting = _Sitting(self)
        try:
            outcomes = await sitting.run(scenario, questions)
        finally:
            sitting.memory.close()
        shared = sitting.captioning + sitting.memory.usage
        for record in (each for each in outcomes if isinstance(each, Record)):
            yield replace(record, usage=record.usage + shared)
            shared = Usage()
        for error in (each for each in outcomes if isinstance(each, BaseException)):
            raise error


class _Sitting:
    """One scenario with its own memory."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer, self._options = answerer, answerer.options
        self.memory: Backend = answerer.memories.make()
        self.captioning = Usage()

    async def run(
        self, scenario: Scenario, questions: Sequence[Question]
    ) -> Sequence[Record | BaseException]:
        pixels = self._options.images == "pixels"
        try:
            for round_ in await together(map(self._captioned, scenario.rounds)):
                await self.memory.store(round_ if pixels else replace(round_, image=None))
            await self.memory.finish()
        except CallFailed as failure:
            return [Record(question.id, error=str(failure)) for question in questions]
        return await asyncio.gather(*map(self._ask, questions), return_exceptions=True)

    async def _ask(self, question: Question) -> Record:
        options, memory = self._options, self.memory
        data: Json = {}
        try:
            question = await self._captioned(question)
            query = "\n".join(filter(None, [question.text, question.caption]))
            picture = question.image if options.images == "pixels" else None
            recalled = await memory.recall(query, options.top_k, picture)
            async with self._answerer.turn:
                context = fit(
                    recalled,
                    keep_end=not memory.ranks,
                    tokens=options.context_tokens,
                    images=options.max_images,
                )
                data = _about(context) | {"note_failures": memory.failures}
                if memory.ranks:
                    data["retrieved"] = [each.id for each in recalled if isinstance(each, Round)]
                reply = await self._answerer.model.complete(self._messages(question, context))
        except CallFailed as failure:
            return Record(question.id, data, str(failure), failure.usage)
        data |= {"prediction": answer_in(reply.text), "truncated": reply.truncated}
        return Record(question.id, data, usage=reply.usage)

    def _messages(self, question: Question, context: Context) -> list[Message]:
        hint = self._options.refusal_hint
        picture = None if self._options.images == "captions-only" else question.image
        text = _QUESTION.render(
            remembers=bool(context.items),
            question=question.text,
            subtask=question.subtask,
            may_refuse=hint == "all" or (hint, question.subtask) == ("unanswerable", UNANSWERABLE),
            attached=picture is not None,
            caption=question.caption,
        )
        parts: list[str | Image] = [*context.parts, text, *([picture] if picture else [])]
        return [Message.of("system", self._answerer.system), Message("user", tuple(parts))]

    async def _captioned(self, owner: _Owner) -> _Owner:
        captioner = self._answerer.captioner
        if owner.caption or owner.image is None or captioner is None:
            return owner
        try:
            async with self._answerer.turn:
                request = Message.of("user", _CAPTION.render(), owner.image)
                reply = await captioner.complete([request])
        except CallFailed as failure:
            self.captioning += failure.usage
            raise CallFailed(f"captioning: {failure}") from failure
        self.captioning += reply.usage
        return replace(owner, caption=" ".join(answer_in(reply.text).split()))


def _about(context: Context) -> Json:
    rounds = [item.id for item in context.items if isinstance(item, Round)]
    texts = "\n".join(item for item in context.items if isinstance(item, str))
    return {
        "sent": rounds,
        "recalled_text": texts[:_TEXT_KEPT],
        "cut": context.cut,
        "captioned": context.captioned,
    }
