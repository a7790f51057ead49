"""A conversation and its questions, as read from the data."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Picture(NamedTuple):
    id: str
    source: str | None
    """A path from the data's folder, or a data URL."""
    caption: str | None


class Said(NamedTuple):
    role: str
    text: str
    pictures: tuple[Picture, ...] = ()


class Question(NamedTuple):
    id: str
    """`CONVERSATION/QUESTION`."""
    ability: str
    text: str
    reference: str
    items: tuple[str, ...]
    image_ids: tuple[str, ...]
    update_count: int | None


@dataclass(frozen=True)
class Conversation:
    id: str
    group: str
    """Its id in the data. Questions that follow different parts of it are clustered as one."""
    category: str | None
    history: tuple[Said, ...]
    questions: list[Question] = field(default_factory=list)

    @property
    def pictures(self) -> list[Picture]:
        return [picture for said in self.history for picture in said.pictures]

    @property
    def turns(self) -> int:
        return sum(said.role == "user" for said in self.history)
