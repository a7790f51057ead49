"""MuRAG and UniversalRAG: search over text and pixels."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

from judgekit.benchmarks.memories.backend import MultimodalMemory, Query, Recalled
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.vectors import best
from judgekit.rubrics import role_prompt

_ROUTER = role_prompt("universal-rag-router")


class MuRAG(MultimodalMemory):
    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._vectors = await self.fused_rounds()

    async def recall(self, query: Query, k: int) -> Recalled:
        cosines = self._vectors @ await self.fused_query(query)
        return [self.rounds[place] for place in best(cosines, k)]


class Routing(BaseModel):
    route: Annotated[
        Literal["none", "document", "image"], BeforeValidator(lambda it: str(it).strip().lower())
    ]


class UniversalRAG(MultimodalMemory):
    """A model chooses where to look: nowhere, in the rounds' texts, or in their pictures."""

    prompts = (_ROUTER,)

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._texts = await self.words.of(self.content(round_)[0] for round_ in rounds)
        self._pictured = [round_ for round_ in rounds if round_.image_id]
        self._pictures = await (self.joint or self.words).of(
            self.content(round_)[1] or round_.caption or round_.user for round_ in self._pictured
        )

    async def recall(self, query: Query, k: int) -> Recalled:
        routing = await self.helper.ask(_ROUTER, Routing, question=query.text)
        route = routing.route if routing else "document"
        text, picture = self.content(query)
        if route == "document":
            return [self.rounds[n] for n in best(self._texts @ await self.words.one(text), k)]
        if route == "none" or not self._pictured:
            return []
        asked = await (self.joint or self.words).one(picture or query.caption or text)
        return [self._pictured[place] for place in best(self._pictures @ asked, k)]
