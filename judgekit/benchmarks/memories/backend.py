"""One scenario's memory as a runner drives it, and the pieces that built-in ones are made of."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple

from judgekit.benchmarks.memories.interface import Round
from judgekit.benchmarks.memories.steps import Helper, HelperHealth
from judgekit.benchmarks.memories.vectors import Content, Embedder, Embeddings, Vectors, fused
from judgekit.core.types import Image, Usage
from judgekit.models import CallFailed, Chat, Runtime
from judgekit.rubrics import Prompt

Recalled = Sequence[Round | str]


class Query(NamedTuple):
    text: str
    caption: str | None = None
    image: Image | None = None
    """Set only when the run uses pixels."""

    @property
    def words(self) -> str:
        return "\n".join(filter(None, [self.text, self.caption]))


@dataclass(frozen=True, kw_only=True)
class AnnotatedRound(Round):
    """A round that is shown with what a memory wrote about it."""

    annotation: str

    @classmethod
    def of(cls, round_: Round, annotation: str) -> Round:
        return cls(**vars(round_), annotation=annotation) if annotation else round_

    @property
    def text(self) -> str:
        return f"{super().text}\n{self.annotation}"


class MemoryTools(NamedTuple):
    """What a run's memories share. Each is there only if the memory needs it."""

    runtime: Runtime
    model: Chat | None = None
    words: Embedder | None = None
    joint: Embedder | None = None
    """For pictures and texts together. It is `words` too, if one model does both."""
    health: HelperHealth | None = None


class MemoryBackend(ABC):
    """Trouble with it raises `CallFailed`.

    Recalling never changes a memory, so questions can be asked in any order, or at once.
    """

    prompts: ClassVar[tuple[Prompt, ...]] = ()
    """What it asks of a language model."""
    embeds: ClassVar[bool] = False
    multimodal: ClassVar[bool] = False
    ranks: ClassVar[bool] = True
    """False if it recalls the same rounds for every question, oldest first."""
    takes_k: ClassVar[bool] = True
    helper_type: ClassVar[type[Helper]] = Helper

    def __init__(self, tools: MemoryTools) -> None:
        self._tools = tools
        self.rounds: Sequence[Round] = ()
        self.blind = False
        """Whether it was given pixels, and had to search by captions all the same."""

    async def store(self, rounds: Sequence[Round]) -> None:
        """Take in the whole history, oldest first."""
        self.rounds = rounds

    async def fill(self, rounds: Sequence[Round]) -> None:
        """Store the history, and make sure that the memory's model did its part."""
        try:
            await self.store(rounds)
        except CallFailed:
            if self._tools.model:
                self.helper.report_failed_calls()
            raise
        self.check()

    def check(self) -> None:
        """Raises if too few replies of the memory's model could be used."""
        if self._tools.model:
            self.helper.report_failed_calls()
            self.helper.check()

    @abstractmethod
    async def recall(self, query: Query, k: int) -> Recalled: ...

    def close(self) -> None:  # noqa: B027
        """Nothing more will be asked."""

    @cached_property
    def helper(self) -> Helper:
        assert self._tools.model is not None
        return self.helper_type(self._tools.model, self._tools.health)

    @cached_property
    def words(self) -> Embeddings:
        assert self._tools.words is not None
        return Embeddings(self._tools.words, self._tools.runtime)

    @property
    def failures(self) -> int:
        """Replies of its model that could not be used."""
        return self.helper.failures if self._tools.model else 0

    @property
    def usage(self) -> Usage:
        spending = {each for each in vars(self).values() if isinstance(each, Helper | Embeddings)}
        return Usage.total(each.usage for each in spending)


class MultimodalMemory(MemoryBackend):
    """Searches by text and pixels together. Without pixels, captions stand in for them."""

    embeds = multimodal = True

    def __init__(self, tools: MemoryTools) -> None:
        super().__init__(tools)
        self.joint: Embeddings | None = None
        """Set if it searches by pixels."""

    async def store(self, rounds: Sequence[Round]) -> None:
        await super().store(rounds)
        tools = self._tools
        if tools.joint is not None and any(round_.image for round_ in rounds):
            hosted = tools.joint is tools.words
            joint = self.words if hosted else Embeddings(tools.joint, tools.runtime)
            self.blind = hosted and not await joint.reads_pictures()
            self.joint = None if self.blind else joint

    def content(self, item: Round | Query) -> Content:
        """What is embedded of a round or a question: a picture or its caption, but never both."""
        if isinstance(item, Query):
            return (item.text, item.image) if self.joint and item.image else (item.words, None)
        if self.joint and item.image:
            return undated(replace(item, caption=None)), item.image
        return undated(item), None

    async def fused_rounds(self) -> Vectors:
        contents = list(map(self.content, self.rounds))
        return await fused(self.words, self.joint or self.words, contents)

    async def fused_query(self, query: Query) -> Vectors:
        contents = [self.content(query)]
        return (await fused(self.words, self.joint or self.words, contents, query=True)).ravel()


def undated(round_: Round) -> str:
    """What the paper's memories embed."""
    return replace(round_, date="").text


def round_parts(round_: Round) -> tuple[str] | tuple[str, Image]:
    """A round as a model gets it. A picture comes as pixels or as a caption, never as both."""
    if round_.image is None:
        return (round_.text,)
    return replace(round_, caption=None).text, round_.image
