"""Answers one scenario: stores every round, then recalls and asks the questions concurrently."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from judgekit.benchmarks.conversational import NoteTaker, require_vision
from judgekit.benchmarks.memgallery.data import (
    UNANSWERABLE,
    RoundOrQuestion,
    Scenario,
    ScenarioQuestion,
)
from judgekit.benchmarks.memgallery.memories import MemoryBackend, Recalled, round_parts
from judgekit.benchmarks.memgallery.memory import Round
from judgekit.benchmarks.memgallery.memory_factory import MemoryFactory, helper_model
from judgekit.benchmarks.memgallery.options import MemGalleryOptions
from judgekit.benchmarks.memgallery.selection import ScenarioUnit
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.models import CallFailed, Chat, Runtime, gather_all
from judgekit.rubrics import role_prompt
from judgekit.rubrics.templates import tagged
from judgekit.runs import Record
from judgekit.types import Image, Json, Message, Usage

_BYTES_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 576  # Upstream's figure for models other than Qwen.

_SYSTEM, _QUESTION = role_prompt("memgallery-system"), role_prompt("memgallery-question")
_CAPTION = role_prompt("captioner")
_TEXT_KEPT = 600
_semaphores: WeakKeyDictionary[Runtime, asyncio.Semaphore] = WeakKeyDictionary()


class RecalledContext(NamedTuple):
    items: list[Round | str]
    cut: bool
    """Whether the budget left anything out."""
    captioned: bool
    """Whether any picture was past the limit, and so went as its caption."""

    @property
    def parts(self) -> list[str | Image]:
        parts: list[str | Image] = []
        for number, item in enumerate(self.items, 1):
            text, *pictures = _parts(item)
            parts += [tagged(text, f"memory_{number}"), *pictures]
        return parts


def fit_context(
    recalled: Recalled, *, keep_end: bool, tokens: int | None, images: int
) -> RecalledContext:
    """Keep the first items, or with `keep_end` the last, that fit. Their order stays.

    One that is too long by itself is cut short, so that the model is never left with nothing.
    """
    left = float("inf") if tokens is None else tokens * _BYTES_PER_TOKEN
    kept: list[Round | str] = []
    cut = captioned = False
    for item in reversed(recalled) if keep_end else recalled:
        over_limit = False
        if isinstance(item, Round) and item.image is not None:
            if over_limit := images <= 0:
                item = replace(item, image=None)
            images -= 1
        text, *pictures = _parts(item)
        encoded = str(text).encode(errors="replace")
        size = len(encoded) + len(pictures) * _TOKENS_PER_IMAGE * _BYTES_PER_TOKEN
        if cut := size > left:
            if not kept:
                whole = item.text if isinstance(item, Round) else item
                kept.append(whole.encode(errors="replace")[: int(left)].decode(errors="ignore"))
            break
        left -= size
        captioned |= over_limit
        kept.append(item)
    return RecalledContext(kept[::-1] if keep_end else kept, cut, captioned)


def _parts(item: Round | str) -> tuple[str] | tuple[str, Image]:
    return (item,) if isinstance(item, str) else round_parts(item)


class Answerer:
    """The models and the memory of a run. It refuses a model that cannot see what it would get."""

    def __init__(self, setup: Setup[MemGalleryOptions], units: Sequence[ScenarioUnit]) -> None:
        self.options, self.runtime = setup.options, setup.runtime
        self.model = setup.tested_model()
        self.memories = MemoryFactory(setup)
        note_model, mode = self.memories.note_model, self.options.images
        self.prompts = [_SYSTEM, _QUESTION, _CAPTION]
        if self.options.memory == "notes":
            self.prompts.append(NoteTaker.prompt)
        self.system = _SYSTEM.render(instruction=self.options.system_prompt)
        rounds = [round_ for unit in units for round_ in unit.scenario.rounds if round_.image]
        questions = [each for unit in units for each in unit.questions.values() if each.image]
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
    def semaphore(self) -> asyncio.Semaphore:
        """Shared by all scenarios. It bounds the prompts held, and calls to the user's function."""
        if self.runtime not in _semaphores:
            _semaphores[self.runtime] = asyncio.Semaphore(self.runtime.options.concurrency)
        return _semaphores[self.runtime]

    async def answer(
        self, scenario: Scenario, questions: Sequence[ScenarioQuestion]
    ) -> AsyncIterator[Record]:
        """A record for each question. After a stop, those that finished come before the error."""
        scenario_run = _ScenarioRun(self)
        try:
            outcomes = await scenario_run.run(scenario, questions)
        finally:
            scenario_run.memory.close()
        shared = scenario_run.captioning + scenario_run.memory.usage
        for record in (each for each in outcomes if isinstance(each, Record)):
            yield replace(record, usage=record.usage + shared)
            shared = Usage()
        for error in (each for each in outcomes if isinstance(each, BaseException)):
            raise error


class _ScenarioRun:
    """One scenario with its own memory."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer, self._options = answerer, answerer.options
        self.memory: MemoryBackend = answerer.memories.make()
        self.captioning = Usage()

    async def run(
        self, scenario: Scenario, questions: Sequence[ScenarioQuestion]
    ) -> Sequence[Record | BaseException]:
        pixels = self._options.images == "pixels"
        try:
            for round_ in await gather_all(map(self._captioned, scenario.rounds)):
                await self.memory.store(round_ if pixels else replace(round_, image=None))
            await self.memory.finish()
        except CallFailed as failure:
            return [Record(question.id, error=str(failure)) for question in questions]
        return await asyncio.gather(*map(self._ask, questions), return_exceptions=True)

    async def _ask(self, question: ScenarioQuestion) -> Record:
        options, memory = self._options, self.memory
        data: Json = {}
        try:
            question = await self._captioned(question)
            query = "\n".join(filter(None, [question.text, question.caption]))
            picture = question.image if options.images == "pixels" else None
            recalled = await memory.recall(query, options.top_k, picture)
            async with self._answerer.semaphore:
                context = fit_context(
                    recalled,
                    keep_end=not memory.ranks,
                    tokens=options.context_tokens,
                    images=options.max_images,
                )
                data = _context_data(context) | {"note_failures": memory.failures}
                if memory.ranks:
                    data["retrieved"] = [each.id for each in recalled if isinstance(each, Round)]
                reply = await self._answerer.model.complete(self._messages(question, context))
        except CallFailed as failure:
            return Record(question.id, data, str(failure), failure.usage)
        data |= {"prediction": answer_in(reply.text), "truncated": reply.truncated}
        return Record(question.id, data, usage=reply.usage)

    def _messages(self, question: ScenarioQuestion, context: RecalledContext) -> list[Message]:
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

    async def _captioned(self, owner: RoundOrQuestion) -> RoundOrQuestion:
        captioner = self._answerer.captioner
        if owner.caption or owner.image is None or captioner is None:
            return owner
        try:
            async with self._answerer.semaphore:
                request = Message.of("user", _CAPTION.render(), owner.image)
                reply = await captioner.complete([request])
        except CallFailed as failure:
            self.captioning += failure.usage
            raise CallFailed(f"captioning: {failure}") from failure
        self.captioning += reply.usage
        return replace(owner, caption=" ".join(answer_in(reply.text).split()))


def _context_data(context: RecalledContext) -> Json:
    rounds = [item.id for item in context.items if isinstance(item, Round)]
    texts = "\n".join(item for item in context.items if isinstance(item, str))
    return {
        "sent": rounds,
        "recalled_text": texts[:_TEXT_KEPT],
        "cut": context.cut,
        "captioned": context.captioned,
    }
