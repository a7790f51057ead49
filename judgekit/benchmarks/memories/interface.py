"""What a memory system offers, to be tested on Mem-Gallery, LoCoMo or MMRC."""

from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import Protocol

from judgekit.core.types import Image


@dataclass(frozen=True, kw_only=True)
class Round:
    """One exchange of a chat, with the picture that the user shared in it, if any.

    In LoCoMo it is one message, and `assistant` is empty. In MMRC, `date` is empty.
    """

    id: str
    date: str
    name: str
    """The user's name."""
    user: str
    assistant: str
    image_id: str | None = None
    caption: str | None = None
    image: Image | None = None
    """Set only when the run uses pixels. `image.read()` gives the file's bytes."""

    @property
    def text(self) -> str:
        """The whole round in words: date, both speakers, and the picture's id and caption."""
        speaker = f"user ({self.name})" if self.name else "user"
        lines = [self.date, f"{speaker}: {self.user}"]
        if self.assistant:
            lines.append(f"assistant: {self.assistant}")
        if self.image_id:
            lines.append(f"image {self.image_id}: {self.caption or ''}".rstrip())
        return "\n".join(filter(None, lines))


class Memory(Protocol):
    """Pass the class itself: each scenario gets a new instance, made with no arguments.

    Either method may be async. An instance gets one call at a time, on one thread.
    """

    def store(self, round: Round, /) -> Awaitable[None] | None:
        """Take in the next round. All are stored, in order, before the first question."""

    def recall(
        self, question: str, k: int, image: Image | None, /
    ) -> Sequence[Round | str] | Awaitable[Sequence[Round | str]]:
        """What the model should be shown, best first: rounds, their ids, or text of your own.

        `question` ends with the caption of its picture, if it has one. `image` is that picture,
        when the run uses pixels. The first `k` rounds count towards the retrieval measures.
        """
