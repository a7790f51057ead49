"""Answers one scenario: stores every round, then recalls and asks the questions concurrently."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from judgekit.benchmarks.memories.backend import Query
from judgekit.benchmarks.memories.context import RecalledContext, fit_context
from judgekit.benchmarks.memories.factory import MemoryFactory
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.options import RecallOptions
from judgekit.benchmarks.memories.scenarios import RoundOrQuestion, ScenarioQuestion
from judgekit.benchmarks.memories.selection import ScenarioUnit
from judgekit.benchmarks.memories.spending import Spending
from judgekit.benchmarks.replies import answer_in
from judgekit.benchmarks.setup import Setup
from judgekit.core.types import Json, Message, Usage
from judgekit.execution import Record
from judgekit.models import CallFailed, Chat, Runtime, gather_all
from judgekit.rubrics import Prompt, role_prompt

CAPTION = role_prompt("captioner")
_semaphores: WeakKeyDictionary[Runtime, asyncio.Semaphore] = WeakKeyDictionary()


class Answerer(ABC):
    """The models and the memory of a run. A benchmark supplies the prompt."""

    prompts: Sequence[Prompt]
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

    async def answer(self, unit: ScenarioUnit, wanted: Sequence[str]) -> AsyncIterator[Record]:
        """A record for each item. After a stop, those that finished come before the error."""
        run = _ScenarioRun(self)
        try:
            outcomes = await run.run(unit, wanted)
        finally:
            run.memory.close()
        records = [each for each in outcomes if isinstance(each, Record)]
        for record in run.spending.added_to(records, run.shared_usage):
            yield record
        if errors := [each for each in outcomes if isinstance(each, BaseException)]:
            raise errors[0]


class _ScenarioRun:
    """One scenario with its own memory."""

    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer
        self._captioning = Usage()
        self.memory = answerer.memories.make()
        self.spending = Spending()

    @property
    def shared_usage(self) -> Usage:
        return self._captioning + self.memory.usage

    async def run(self, unit: ScenarioUnit, wanted: Sequence[str]) -> list[Record | BaseException]:
        started = time.perf_counter()
        try:
            rounds = await gather_all(map(self._captioned, unit.scenario.rounds))
            pixels = self._answerer.pixels
            await self.memory.fill(
                [each if pixels else replace(each, image=None) for each in rounds]
            )
        except CallFailed as failure:
            return [Record(item, error=str(failure)) for item in wanted]
        self.spending.stored(self.shared_usage, time.perf_counter() - started)
        with self.spending.answering():
            answers = (self._ask(item, *unit.questions_at_k[item]) for item in wanted)
            outcomes = await asyncio.gather(*answers, return_exceptions=True)
        try:
            self.memory.check()  # Some memories ask their model only as they recall.
        except CallFailed as failure:
            return [
                Record(it.id, {}, str(failure), it.usage) if isinstance(it, Record) else it
                for it in outcomes
            ]
        state = {"note_failures": self.memory.failures, "blind": self.memory.blind}
        return [
            replace(it, data=it.data | state) if isinstance(it, Record) else it for it in outcomes
        ]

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
            self._captioning += failure.usage
            raise CallFailed(f"captioning: {failure}") from failure
        self._captioning += reply.usage
        return replace(owner, caption=caption)
