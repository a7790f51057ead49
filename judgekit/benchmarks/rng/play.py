"""What the two games' turn-taking has in common. Nothing here draws, writes or calls a model."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

from judgekit.benchmarks.replies import without_thinking
from judgekit.benchmarks.rng.episodes import Episode
from judgekit.benchmarks.rng.options import GameOptions
from judgekit.types import Json

RETRIES = 2


@dataclass(frozen=True, kw_only=True)
class Moment:
    """A point in an episode at which a player is shown or told something."""

    turn: int
    """The round or the step, from 1."""
    seat: int = 0
    """Whose turn it is."""
    problem: str | None = None
    """Why the last reply was turned down, if this asks again."""
    tries_left: int = RETRIES + 1


M = TypeVar("M", bound=Moment)


class Play(ABC, Generic[M]):
    """An episode under way. Until it is over, its last moment waits for a reply.

    The same replies always lead to the same moments, so the replies are all that a run stores.
    """

    def __init__(self, episode: Episode, options: GameOptions) -> None:
        self.episode, self.options = episode, options
        self.moments: list[M] = []
        self.replies: dict[int, str] = {}
        """By the index of the moment that each answers."""

    @property
    @abstractmethod
    def over(self) -> bool: ...

    def take(self, reply: str) -> None:
        self.replies[len(self.moments) - 1] = reply
        self._apply(reply)

    @abstractmethod
    def _apply(self, reply: str) -> None: ...

    @abstractmethod
    def outcome(self) -> Json:
        """The counts that every figure is made from. `solved` is one of them."""

    @abstractmethod
    def idle_action(self) -> str:
        """A legal action that gains nothing, with which a dry run uses up the whole budget."""


class Move(NamedTuple):
    action: str
    thought: str

    def reply(self, *, cot: bool) -> str:
        return f"Thought: {self.thought}\n" * cot + f"Action: {self.action}"


class Simulated(Protocol):
    """A built-in player. It reads the moments themselves, so needs no words and no pictures."""

    def move(self) -> Move: ...


def last_action(reply: str) -> str:
    """What follows the reply's last `Action:` marker; nothing if it has none."""
    _, *rest = re.split(r"(?i)(?<![a-z])action\**[ \t]*:", without_thinking(reply))
    return rest[-1] if rest else ""
