"""MemGPT: a queue of recent rounds, a summary, and a store to search."""

from collections.abc import Sequence

from pydantic import BaseModel

from judgekit.benchmarks.memories.backend import MemoryBackend, Query, Recalled, undated
from judgekit.benchmarks.memories.context import size_in_tokens
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.steps import SUMMARY, updated_summary
from judgekit.benchmarks.memories.vectors import best
from judgekit.rubrics import role_prompt

_ORDERS = role_prompt("memgpt-orders")
_QUEUE_TOKENS = 4096
_SEARCHES = 3


class Orders(BaseModel):
    search: list[str]
    keep: list[int] = []
    drop: list[int] = []


class MemGPT(MemoryBackend):
    """For each question, a model sees the summary and the queue, and says what else to fetch."""

    prompts = (SUMMARY, _ORDERS)
    embeds = True

    async def store(self, rounds: Sequence[Round]) -> None:
        self._summary = ""
        flushed = 0
        size = 0.0
        for place, round_ in enumerate(rounds):
            added = size_in_tokens(round_.text)
            if size and size + added > _QUEUE_TOKENS:
                leaving = [each.text for each in rounds[flushed:place]]
                self._summary = await updated_summary(self.helper, self._summary, leaving)
                flushed, size = place, 0
            size += added
        self._stored = rounds[:flushed]
        self._queue = dict(enumerate(rounds[flushed:], 1))
        self._vectors = await self.words.of(map(undated, self._stored))

    async def recall(self, query: Query, k: int) -> Recalled:
        orders = await self.helper.ask(
            _ORDERS,
            Orders,
            summary=self._summary,
            queue=[round_.text for round_ in self._queue.values()],
            stored=len(self._stored),
            searches=_SEARCHES,
            question=query.words,
        ) or Orders(search=[])
        found = []
        if self._stored and (searches := list(filter(str.strip, orders.search))[:_SEARCHES]):
            cosines = (self._vectors @ (await self.words.of(searches)).T).max(axis=1)
            found = [self._stored[place] for place in best(cosines, k)]
        queue = dict(self._queue)
        working = [queue.pop(number) for number in orders.keep if number in queue]
        rest = [round_ for number, round_ in queue.items() if number not in orders.drop]
        summary = [f"Summary of the earlier chats: {self._summary}"] if self._summary else []
        return [*working, *found, *summary, *reversed(rest)]
