"""Generative Agents: relevance, recency and importance, added up."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from judgekit.benchmarks.memories.backend import MemoryBackend, Query, Recalled, undated
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.vectors import best
from judgekit.models import gather_all
from judgekit.rubrics import role_prompt

_IMPORTANCE = role_prompt("generative-agents-importance")
_DECAY = 0.995
_UNRATED = 5.5


class Importance(BaseModel):
    importance: float = Field(ge=1, le=10)


class GenerativeAgents(MemoryBackend):
    prompts = (_IMPORTANCE,)
    embeds = True

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._vectors = await self.words.of(map(undated, rounds))
        rated = await gather_all(
            self.helper.ask(_IMPORTANCE, Importance, round=round_.text) for round_ in rounds
        )
        importance = np.array([each.importance if each else _UNRATED for each in rated])
        self._standing = _DECAY ** np.arange(len(rounds), 0, -1) + importance / 10

    async def recall(self, query: Query, k: int) -> Recalled:
        scores = self._vectors @ await self.words.one(query.words) + self._standing
        return [self.rounds[place] for place in best(scores, k)]
