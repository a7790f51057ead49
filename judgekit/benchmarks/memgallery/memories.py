"""The built-in memories."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from judgekit.benchmarks.conversational import NoteTaker
from judgekit.benchmarks.memgallery.memory import Round
from judgekit.errors import UsageError
from judgekit.models import CallFailed, Chat, Runtime
from judgekit.types import Image, Message, Usage, to_json

Recalled = Sequence[Round | str]
_BATCH = 32
# Questions are full of these and chats are not, so their rarity would pass for relevance.
_STOP_WORDS = re.compile(
    r"an?|the|and|or|of|in|on|at|to|for|with|by|from|as|about|is|are|was|were|be|been|do|does|did"
    r"|has|have|had|it|its|this|that|these|those|s|he|she|they|his|her|their"
    r"|what|which|who|whom|whose|when|where|why|how"
)


class MemoryBackend(ABC):
    """One scenario's memory as the runner drives it. Trouble with it raises `CallFailed`.

    Once `finish` has run, `recall` may be called for several questions at once.
    """

    ranks = True
    """False if it recalls the same rounds for every question, oldest first."""
    failures = 0
    """Rounds that it failed to take in through the fault of the model under test."""

    def __init__(self) -> None:
        self.rounds: list[Round] = []
        self.usage = Usage()

    async def store(self, round_: Round) -> None:
        self.rounds.append(round_)

    async def finish(self) -> None:  # noqa: B027
        """The last round has been stored."""

    @abstractmethod
    async def recall(self, question: str, k: int, image: Image | None) -> Recalled: ...

    def close(self) -> None:  # noqa: B027
        """Nothing more will be asked."""


class FullContext(MemoryBackend):
    ranks = False

    async def recall(self, question: str, k: int, image: Image | None) -> Recalled:
        return self.rounds


class Fifo(MemoryBackend):
    async def recall(self, question: str, k: int, image: Image | None) -> Recalled:
        return self.rounds[-k:][::-1]


class Bm25(MemoryBackend):
    """SQLite's full-text index: Okapi BM25 (k1 = 1.2, b = 0.75) over Porter stems."""

    def __init__(self) -> None:
        super().__init__()
        self._index = sqlite3.connect(":memory:")
        try:
            self._index.execute("CREATE VIRTUAL TABLE rounds USING fts5(text, tokenize=porter)")
        except sqlite3.OperationalError as error:
            raise UsageError(
                f"The bm25 memory needs SQLite's FTS5, which this Python lacks ({error}). "
                "Use --memory dense."
            ) from error

    async def store(self, round_: Round) -> None:
        row = (len(self.rounds), _encodable(round_.text))
        self._index.execute("INSERT INTO rounds (rowid, text) VALUES (?, ?)", row)
        await super().store(round_)

    async def recall(self, question: str, k: int, image: Image | None) -> Recalled:
        asked = dict.fromkeys(re.findall(r"[^\W_]+", question.lower()))
        # Quoted, so that no word of a question is read as an operator.
        words = [f'"{word}"' for word in asked if not _STOP_WORDS.fullmatch(word)]
        query = "SELECT rowid FROM rounds WHERE rounds MATCH ? ORDER BY rank, rowid DESC"
        rows = self._index.execute(query, [" OR ".join(words)]).fetchall() if words else []
        return [self.rounds[place] for (place,) in rows[:k]]

    def close(self) -> None:
        self._index.close()


class Embedder(Protocol):
    async def embed(self, texts: Sequence[str]) -> tuple[list[list[float]], Usage]: ...


class Dense(MemoryBackend):
    """Cosine similarity of embeddings. Rounds are embedded as they come, a batch at a time."""

    def __init__(self, embedder: Embedder, runtime: Runtime) -> None:
        super().__init__()
        self._embedder, self._dry_run = embedder, runtime.dry_run
        self._vectors: list[NDArray[np.float64]] = []

    async def store(self, round_: Round) -> None:
        await super().store(round_)
        if len(self.rounds) % _BATCH == 0:
            await self.finish()

    async def finish(self) -> None:
        if waiting := self.rounds[len(self._vectors) :]:
            self._vectors += await self._embed([round_.text for round_ in waiting])

    async def recall(self, question: str, k: int, image: Image | None) -> Recalled:
        (asked,) = await self._embed([question])
        if any(len(vector) != len(asked) for vector in self._vectors):
            if self._dry_run:  # Placeholders beside cached vectors.
                return self.rounds[:k]
            raise CallFailed("embedding: the vectors differ in length")
        order = np.argsort(-(np.array(self._vectors) @ asked), kind="stable")
        return [self.rounds[place] for place in order[:k]]

    async def _embed(self, texts: list[str]) -> list[NDArray[np.float64]]:
        try:
            vectors, usage = await self._embedder.embed(list(map(_encodable, texts)))
        except CallFailed as failure:
            self.usage += failure.usage
            raise CallFailed(f"embedding: {failure}") from failure
        self.usage += usage
        return [vector / (np.linalg.norm(vector) or 1) for vector in map(np.array, vectors)]


class Notes(MemoryBackend):
    """A model rewrites one note after each round, and the note is all that is recalled."""

    def __init__(self, model: Chat) -> None:
        super().__init__()
        self._taker = NoteTaker(model)

    async def store(self, round_: Round) -> None:
        try:
            await self._taker.update(Message("user", round_parts(round_)))
        except CallFailed as failure:
            raise CallFailed(str(failure)) from failure  # Its cost is in `usage` already.
        finally:
            self.usage, self.failures = self._taker.usage, self._taker.failures

    async def recall(self, question: str, k: int, image: Image | None) -> Recalled:
        # A value on each line, so that a budget can cut between them.
        return [to_json(self._taker.note, indent=0)]


def round_parts(round_: Round) -> tuple[str] | tuple[str, Image]:
    """A round as a model gets it. A picture comes as pixels or as a caption, never as both."""
    if round_.image is None:
        return (round_.text,)
    return replace(round_, caption=None).text, round_.image


def _encodable(text: str) -> str:
    """JSON can hold half of a surrogate pair, which SQLite and tokenizers refuse."""
    return text.encode(errors="replace").decode()
