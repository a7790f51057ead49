"""NGM and AUGUSTUS: rounds in a graph, and a short walk in it."""

from collections.abc import Iterable, Sequence

import numpy as np

from judgekit.benchmarks.memories.backend import MultimodalMemory, Query, Recalled, undated
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.steps import KEYWORDS, keywords_of
from judgekit.benchmarks.memories.vectors import Vectors, best
from judgekit.models import gather_all

_SEEDS = 3
_HOPS = 2


class RoundGraph:
    """Edges run from older to newer: to each round from the one before, and from similar ones."""

    def __init__(self, vectors: Vectors, neighbours: int, least: float) -> None:
        self.later: list[set[int]] = [set() for _ in vectors]
        for place in range(1, len(vectors)):
            self.link(
                [place - 1, *best(vectors[:place] @ vectors[place], neighbours, least)], place
            )

    def link(self, earlier: Iterable[int], place: int) -> None:
        for each in earlier:
            self.later[each].add(place)

    def degrees(self) -> Vectors:
        ends = [end for start, later in enumerate(self.later) for n in later for end in (start, n)]
        return np.bincount(ends, minlength=len(self.later)).astype(float)

    def walk(self, seeds: Iterable[int]) -> list[int]:
        """The rounds that a walk from each seed reaches, depth first. None is entered twice."""
        visited: dict[int, None] = {}

        def visit(place: int, hops: int) -> None:
            if hops >= 0 and place not in visited:
                visited[place] = None
                for later in sorted(self.later[place]):
                    visit(later, hops - 1)

        for seed in seeds:
            visit(seed, _HOPS)
        return list(visited)


class NGM(MultimodalMemory):
    """Of the rounds that the walk reaches, those that are close and well connected come first."""

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._vectors = await self.fused_rounds()
        self._graph = RoundGraph(self._vectors, neighbours=10, least=0.6)
        self._boost = 1 + 0.1 * self._graph.degrees()

    async def recall(self, query: Query, k: int) -> Recalled:
        cosines = self._vectors @ await self.fused_query(query)
        seeds = best(cosines, _SEEDS)
        kept = sorted({*seeds, *(n for n in self._graph.walk(seeds) if cosines[n] >= 0.4)})
        return [self.rounds[kept[place]] for place in best((cosines * self._boost)[kept], k)]


class Augustus(MultimodalMemory):
    """A model tags each round and each question. Shared tags make edges, seeds and scores."""

    prompts = (KEYWORDS,)

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._vectors = await self.fused_rounds()
        found = await gather_all(keywords_of(self.helper, undated(round_)) for round_ in rounds)
        self._tags = list(map(set, found))
        self._graph = RoundGraph(self._vectors, neighbours=5, least=0.7)
        for place, tags in enumerate(self._tags):
            self._graph.link((n for n in range(place) if tags & self._tags[n]), place)

    async def recall(self, query: Query, k: int) -> Recalled:
        cosines = self._vectors @ await self.fused_query(query)
        asked = set(await keywords_of(self.helper, query.words))
        shared = [len(asked & tags) for tags in self._tags]
        scores = dict.fromkeys(best(cosines, _SEEDS), 1.0)
        scores |= {place: count / len(asked) for place, count in enumerate(shared) if count}
        for place in self._graph.walk(list(scores)):
            overlap = shared[place] / max(len(asked), len(self._tags[place]), 1)
            if (score := (cosines[place] + overlap) / 2) >= 0.5:
                scores[place] = max(score, scores.get(place, 0))
        order = sorted(scores, key=lambda place: (-scores[place], -cosines[place]))
        return [self.rounds[place] for place in order[:k]]
