"""The plain memories: everything, the newest, the best by words or by meaning, and a note."""

import re
import sqlite3
from collections.abc import Sequence

from judgekit.benchmarks.memories.backend import (
    MemoryBackend,
    MemoryTools,
    Query,
    Recalled,
    round_parts,
)
from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.steps import NoteTaker
from judgekit.benchmarks.memories.vectors import best, encodable
from judgekit.core.errors import UsageError
from judgekit.core.types import Message, to_json

# Questions are full of these and chats are not, so their rarity would pass for relevance.
_STOP_WORDS = re.compile(
    r"an?|the|and|or|of|in|on|at|to|for|with|by|from|as|about|is|are|was|were|be|been|do|does|did"
    r"|has|have|had|it|its|this|that|these|those|s|he|she|they|his|her|their"
    r"|what|which|who|whom|whose|when|where|why|how"
)


class FullContext(MemoryBackend):
    ranks = takes_k = False

    async def recall(self, query: Query, k: int) -> Recalled:
        return self.rounds


class Fifo(MemoryBackend):
    async def recall(self, query: Query, k: int) -> Recalled:
        return self.rounds[-k:][::-1]


class Bm25(MemoryBackend):
    """SQLite's full-text index: Okapi BM25 (k1 = 1.2, b = 0.75) over Porter stems."""

    def __init__(self, tools: MemoryTools) -> None:
        super().__init__(tools)
        self._index = sqlite3.connect(":memory:")
        try:
            self._index.execute("CREATE VIRTUAL TABLE rounds USING fts5(text, tokenize=porter)")
        except sqlite3.OperationalError as error:
            raise UsageError(
                f"The bm25 memory needs SQLite's FTS5, which this Python lacks ({error}). "
                "Use --memory dense."
            ) from error

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        rows = enumerate(encodable(round_.text) for round_ in rounds)
        self._index.executemany("INSERT INTO rounds (rowid, text) VALUES (?, ?)", rows)

    async def recall(self, query: Query, k: int) -> Recalled:
        asked = dict.fromkeys(re.findall(r"[^\W_]+", query.words.lower()))
        # Quoted, so that no word of a question is read as an operator.
        words = [f'"{word}"' for word in asked if not _STOP_WORDS.fullmatch(word)]
        search = "SELECT rowid FROM rounds WHERE rounds MATCH ? ORDER BY rank, rowid DESC"
        rows = self._index.execute(search, [" OR ".join(words)]).fetchall() if words else []
        return [self.rounds[place] for (place,) in rows[:k]]

    def close(self) -> None:
        self._index.close()


class Dense(MemoryBackend):
    """The nearest rounds, by the cosine of their embeddings."""

    embeds = True

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        self._vectors = await self.words.of(round_.text for round_ in rounds)

    async def recall(self, query: Query, k: int) -> Recalled:
        cosines = self._vectors @ await self.words.one(query.words)
        return [self.rounds[place] for place in best(cosines, k)]


class Notes(MemoryBackend):
    """A model rewrites one note after each round, and the note is all that is recalled."""

    prompts = (NoteTaker.prompt,)
    takes_k = False
    helper_type = NoteTaker
    helper: NoteTaker

    async def store(self, rounds: Sequence[Round]) -> None:
        for round_ in rounds:
            await self.helper.update(Message("user", round_parts(round_)))

    async def recall(self, query: Query, k: int) -> Recalled:
        # A value on each line, so that a budget can cut between them.
        return [to_json(self.helper.note, indent=0)]
