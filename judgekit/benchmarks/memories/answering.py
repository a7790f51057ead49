"""Answers one scenario: stores every round, then recalls and asks the questions concurrently."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from judgekit.benchmarks.memories.backend import Query
from judgekit.benchmarks.memories.context import RecalledContext, fit_context
from judgekit.benchmarks.memories.factory import MemoryFactory
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.memory_run import MemoryRun
from judgekit.benchmarks.memories.options import RecallOptions
from judgekit.benchmarks.memories.scenarios import RoundOrQuestion, ScenarioQuestion
from judgekit.benchmarks.memories.selection import ScenarioUnit
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.core.types import Json, Message
from judgekit.execution import Record
from judgekit.models import CallFailed, Chat, Runtime, gather_all
from judgekit.rubrics import role_prompt

CAPTION = role_prompt("captioner")
_semaphores: WeakKeyDictionary[Runtime, asyncio.Semaphore] = WeakKeyDictionary()


class Answerer(ABC):
    """The models and the memory of a run. A benchmark supplies the prompt."""

    captioner: Chat | None = None
    max_images = image_tokens = 0

    def __init__(self, setup: Setup[Any], scenarios: int, *, pixels: bool = False) -> None:
        self.options: RecallOptions = setup.options
        self.runtime = setup.runtime
        self.pixels = pixels
        self.model = setup.tested_model()
        self.memories = MemoryFactory(setup, scenarios, pixels=pixels)

    @abstractmethod
    def messages(self, question: ScenarioQuestion, context: RecalledContext) -> list[Message]: ...

    @property
    def semaphore(self) -> asyncio.Semaphore:
        """Bounds the prompts held and the calls to the user's function, over all scenarios."""
        if self.runtime not in _semaphores:
            _semaphores[self.runtime] = asyncio.Semaphore(self.runtime.options.concurrency)
        return _semaphores[self.runtime]


class ScenarioRun(MemoryRun):
    def __init__(self, answerer: Answerer, unit: ScenarioUnit) -> None:
        super().__init__(answerer.memories.make())
        self._answerer = answerer
        self._unit = unit

    async def rounds(self) -> Sequence[Round]:
        rounds = await gather_all(map(self._captioned, self._unit.scenario.rounds))
        return rounds if self._answerer.pixels else [replace(each, image=None) for each in rounds]

    async def ask(self, wanted: Sequence[str]) -> AsyncIterator[Record]:
        answers = (self._ask(item, *self._unit.questions_at_k[item]) for item in wanted)
        errors = []
        for outcome in await asyncio.gather(*answers, return_exceptions=True):
            if isinstance(outcome, Record):
                yield outcome
            else:
                errors.append(outcome)
        if errors:
            raise errors[0]

    async def _ask(self, item: str, question: ScenarioQuestion, k: int) -> Record:
        answerer = self._answerer
        memory = self.memory
        data: Json = {}
        try:
            question = await self._captioned(question)
            picture = question.image if answerer.pixels else None
            recalled = await memory.recall(Query(question.text, question.caption, picture), k)
            async with answerer.semaphore:
                context = fit_context(
                    recalled,
                    keep_end=not memory.ranks,
                    tokens=answerer.options.context_tokens,
                    images=answerer.max_images,
                    image_tokens=answerer.image_tokens,
                )
                data = context.to_dict()
                if memory.ranks:
                    data["retrieved"] = [each.id for each in recalled if isinstance(each, Round)]
                reply = await answerer.model.complete(answerer.messages(question, context))
            prediction = answer_in(reply)
        except CallFailed as failure:
            return Record(item, data, str(failure), failure.usage)
        data |= {"prediction": prediction, "truncated": reply.truncated}
        return Record(item, data, usage=reply.usage)

    async def _captioned(self, owner: RoundOrQuestion) -> RoundOrQuestion:
        captioner = self._answerer.captioner
        if owner.caption or owner.image is None or captioner is None:
            return owner
        try:
            async with self._answerer.semaphore:
                request = Message.of("user", CAPTION.render(), owner.image)
                reply = await captioner.complete([request])
            caption = " ".join(answer_in(reply).split())
            if not caption:
                raise CallFailed("the reply was empty", reply.usage)
        except CallFailed as failure:
            self.usage += failure.usage
            raise CallFailed(f"captioning: {failure}") from failure
        self.usage += reply.usage
        return replace(owner, caption=caption)
