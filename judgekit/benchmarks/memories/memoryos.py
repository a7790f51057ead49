"""MemoryOS: pages in topical segments, and a profile mined from busy ones."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from pydantic import BaseModel

from judgekit.benchmarks.memories.backend import (
    AnnotatedRound,
    MemoryBackend,
    Query,
    Recalled,
    undated,
)
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.steps import (
    KEYWORDS,
    SUMMARY,
    folded,
    keywords_of,
    updated_summary,
)
from judgekit.benchmarks.memories.vectors import Vectors, best
from judgekit.models import gather_all
from judgekit.rubrics import role_prompt

_CONTINUES, _TOPICS, _PROFILE = (
    role_prompt(f"memoryos-{name}") for name in ("continues", "topics", "profile")
)
_JOINS = 0.6
_RELEVANT = 0.1
_TOPICS_PER_PAGE = 2
_CHAIN_WORDS = 40
_CAPACITY = 2000
_SEGMENTS_READ = 5
_FACTS_READ = 10
# A page adds 0.8 to its segment's heat, and a segment is mined at 5. Visits would add too, but
# there are none while storing.
_PAGES_TO_MINE = 7


class Continuation(BaseModel):
    continues: bool


class PageTopic(BaseModel):
    summary: str
    keywords: list[str] = []


class PageTopics(BaseModel):
    topics: list[PageTopic]


class UserProfile(BaseModel):
    profile: str
    facts: list[str] = []


@dataclass
class Segment:
    vector: Vectors
    keywords: set[str]
    pages: list[int] = field(default_factory=list)
    mined: int = 0

    def closeness(self, vector: Vectors, keywords: set[str]) -> float:
        shared = len(keywords & self.keywords)
        overlap = shared and (shared / len(keywords) + shared / len(self.keywords)) / 2
        return float(self.vector @ vector) + overlap


class MemoryOS(MemoryBackend):
    prompts = (_CONTINUES, SUMMARY, _TOPICS, _PROFILE, KEYWORDS)
    embeds = True

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._segments: list[Segment] = []
        self._profile = ""
        self._facts: list[str] = []
        self._vectors = await self.words.of(map(undated, rounds))
        self._pages = await self._chained(rounds)
        topics = await gather_all(map(self._topics, rounds))
        await self.words.of(topic.summary for own in topics for topic in own)  # In batches.
        for page, own in enumerate(topics):
            for topic in own:
                segment = await self._segment_for(topic)
                if page not in segment.pages:
                    segment.pages.append(page)
                if len(segment.pages) - segment.mined >= _PAGES_TO_MINE:
                    await self._mine(segment)
        self._fact_vectors = await self.words.of(self._facts)

    async def _chained(self, rounds: Sequence[Round]) -> list[Round]:
        """Each round with a summary of the run of rounds on one subject that it belongs to."""
        follows = await gather_all(
            self.helper.ask(_CONTINUES, Continuation, earlier=earlier.text, later=later.text)
            for earlier, later in pairwise(rounds)
        )
        chains = [[rounds[0]]] if rounds else []
        for round_, answer in zip(rounds[1:], follows, strict=True):
            if answer and answer.continues:
                chains[-1].append(round_)
            else:
                chains.append([round_])
        return [page for chain in await gather_all(map(self._summarised, chains)) for page in chain]

    async def _summarised(self, chain: list[Round]) -> list[Round]:
        summary = ""
        for round_ in chain:
            summary = await updated_summary(self.helper, summary, [round_.text], _CHAIN_WORDS)
        return [AnnotatedRound.of(round_, summary and f"context: {summary}") for round_ in chain]

    async def _topics(self, round_: Round) -> list[PageTopic]:
        found = await self.helper.ask(_TOPICS, PageTopics, round=round_.text, most=_TOPICS_PER_PAGE)
        topics = [topic for topic in found.topics if topic.summary.strip()] if found else []
        return topics[:_TOPICS_PER_PAGE] or [PageTopic(summary=undated(round_))]

    async def _segment_for(self, topic: PageTopic) -> Segment:
        vector = await self.words.one(topic.summary)
        keywords = set(folded(topic.keywords))
        if nearest := self._nearest(vector, keywords, 1, _JOINS):
            return nearest[0]
        if len(self._segments) == _CAPACITY:
            del self._segments[int(np.argmin([len(each.pages) for each in self._segments]))]
        self._segments.append(Segment(vector, keywords))
        return self._segments[-1]

    def _nearest(self, vector: Vectors, keywords: set[str], k: int, least: float) -> list[Segment]:
        scores = np.array([segment.closeness(vector, keywords) for segment in self._segments])
        return [self._segments[place] for place in best(scores, k, least)]

    async def _mine(self, segment: Segment) -> None:
        pages = [self.rounds[page].text for page in segment.pages[segment.mined :]]
        segment.mined = len(segment.pages)
        found = await self.helper.ask(_PROFILE, UserProfile, profile=self._profile, pages=pages)
        if found:
            self._profile = found.profile.strip() or self._profile
            self._facts = list(dict.fromkeys([*self._facts, *filter(str.strip, found.facts)]))

    async def recall(self, query: Query, k: int) -> Recalled:
        keywords = set(await keywords_of(self.helper, query.words))
        asked = await self.words.one(query.words)
        segments = self._nearest(asked, keywords, _SEGMENTS_READ, _RELEVANT)
        pages = sorted({page for segment in segments for page in segment.pages})
        found = [self._pages[pages[n]] for n in best(self._vectors[pages] @ asked, k, _RELEVANT)]
        facts = [self._facts[n] for n in best(self._fact_vectors @ asked, _FACTS_READ, _RELEVANT)]
        known = {"Known facts": "\n".join(facts), "Profile": self._profile}
        return [*found, *(f"{name}:\n{text}" for name, text in known.items() if text)]
