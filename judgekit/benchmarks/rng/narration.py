"""Turning an episode's moments into the chat that a model is sent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, ClassVar, Generic, TypeVar

from judgekit.benchmarks.rng.drawing import Gallery
from judgekit.benchmarks.rng.play import Play
from judgekit.rubrics import Prompt
from judgekit.types import Image, Message

PICTURE = "<image>"
Parts = Sequence[str | Image]
P = TypeVar("P", bound=Play[Any])


class Narrator(ABC, Generic[P]):
    """Tells one seat what happens, in one view."""

    prompts: ClassVar[tuple[Prompt, ...]]

    def __init__(self, play: P, view: str, gallery: Gallery, seat: int = 0) -> None:
        self.play, self.view, self.gallery, self.seat = play, view, gallery, seat
        self._log: list[tuple[int, Message]] = []
        self._told = 0

    @abstractmethod
    def rules(self) -> str: ...

    @abstractmethod
    def tell(self, moment: Any) -> Parts:
        """Nothing, if the moment is kept from this seat."""

    def backstage(self, moment: Any) -> Sequence[Image]:
        """Pictures for a replay that no player is shown."""
        return ()

    def chat(self) -> list[Message]:
        """The system message and all since, less only what the episode's window leaves out."""
        moments, replies = self.play.moments, self.play.replies
        for index in range(self._told, len(moments)):
            if index - 1 in replies and (asked := moments[index - 1]).seat == self.seat:
                reply = replies[index - 1]
                # Some providers refuse a history that holds an empty message.
                said = Message.of("assistant", reply if reply.strip() else "(no reply)")
                self._log.append((asked.turn, said))
            if parts := self.tell(moments[index]):
                self._log.append((moments[index].turn, Message.of("user", *parts)))
        self._told = len(moments)
        window = self.play.episode.setting.window
        earliest = 0 if window is None else moments[-1].turn - window
        return self.under_rules(message for turn, message in self._log if turn >= earliest)

    def under_rules(self, messages: Iterable[Message]) -> list[Message]:
        """Neighbours of one role are joined, because many chat templates insist on alternation."""
        system = "\n\n".join(filter(None, [self.play.options.system_prompt, self.rules()]))
        chat = [Message.of("system", system)]
        for role, run in groupby(messages, lambda message: message.role):
            chat.append(Message(role, _joined(part for message in run for part in message.parts)))
        return chat


def fill(text: str, views: Parts) -> Parts:
    """A prompt's text, with each `<image>` replaced by the next view: a picture, or more text."""
    first, *rest = text.split(PICTURE)
    parts: list[str | Image] = [first]
    for view, after in zip(views, rest, strict=True):
        if isinstance(view, str):
            parts[-1] = f"{parts[-1]}{view}{after}"
        else:
            parts += [view, after]
    return [part for part in parts if part != ""]


def _joined(parts: Iterable[str | Image]) -> tuple[str | Image, ...]:
    joined: list[str | Image] = []
    for part in parts:
        if isinstance(part, str) and joined and isinstance(joined[-1], str):
            joined[-1] = f"{joined[-1]}\n\n{part}"
        else:
            joined.append(part)
    return tuple(joined)
