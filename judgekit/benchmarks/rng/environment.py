"""The base classes of both games: states, turn-taking, and the chat that a model is sent."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from judgekit.benchmarks.replies import without_thinking
from judgekit.benchmarks.rng.drawing import ImageCache
from judgekit.benchmarks.rng.episodes import Episode
from judgekit.benchmarks.rng.options import GameOptions
from judgekit.core.types import Image, Json, Message
from judgekit.rubrics import Prompt

RETRIES = 2

PICTURE = "<image>"
Parts = Sequence[str | Image]


@dataclass(frozen=True, kw_only=True)
class GameState:
    """A point in an episode at which a player is shown or told something."""

    turn: int
    """The round or the step, from 1."""
    player: int = 0
    """Whose turn it is."""
    problem: str | None = None
    """Why the last reply was rejected, if this asks again."""
    tries_left: int = RETRIES + 1


StateT = TypeVar("StateT", bound=GameState)


class Environment(ABC, Generic[StateT]):
    """The rules of one episode. Until it is over, its last state waits for a reply.

    The same replies always lead to the same states, so the replies are all that a run stores.
    """

    def __init__(self, episode: Episode, options: GameOptions) -> None:
        self.episode = episode
        self.options = options
        self.states: list[StateT] = []
        self.replies: dict[int, str] = {}
        """By the index of the state that each answers."""

    @property
    @abstractmethod
    def over(self) -> bool: ...

    def take(self, reply: str) -> None:
        self.replies[len(self.states) - 1] = reply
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
        action = f"Action: {self.action}"
        return f"Thought: {self.thought}\n{action}" if cot else action


class Policy(Protocol):
    """The strategy of a built-in player. It reads the states directly, without any prompt."""

    def move(self) -> Move: ...


def last_action(reply: str) -> str:
    """What follows the reply's last `Action:` marker; nothing if it has none."""
    _, *rest = re.split(r"(?i)(?<![a-z])action\**[ \t]*:", without_thinking(reply))
    return rest[-1] if rest else ""


EnvironmentT = TypeVar("EnvironmentT", bound=Environment[Any])


class ChatBuilder(ABC, Generic[EnvironmentT]):
    """Turns an episode's states into the chat that one player is sent, in one view."""

    prompts: ClassVar[tuple[Prompt, ...]]

    def __init__(self, env: EnvironmentT, view: str, images: ImageCache, player: int = 0) -> None:
        self.env = env
        self.view = view
        self.images = images
        self.player = player
        self._log: list[tuple[int, Message]] = []
        self._logged = 0

    @abstractmethod
    def rules(self) -> str: ...

    @abstractmethod
    def observation(self, state: Any) -> Parts:
        """What the player is shown of a state. Empty if it is hidden from this player."""

    def replay_images(self, state: Any) -> Sequence[Image]:
        """Pictures for a replay that no player is shown."""
        return ()

    def chat(self) -> list[Message]:
        """The system message and all since, less only what the episode's window leaves out."""
        states, replies = self.env.states, self.env.replies
        for index in range(self._logged, len(states)):
            if index - 1 in replies and (asked := states[index - 1]).player == self.player:
                reply = replies[index - 1]
                # Some providers refuse a history that holds an empty message.
                said = Message.of("assistant", reply if reply.strip() else "(no reply)")
                self._log.append((asked.turn, said))
            if parts := self.observation(states[index]):
                self._log.append((states[index].turn, Message.of("user", *parts)))
        self._logged = len(states)
        window = self.env.episode.setting.window
        earliest = 0 if window is None else states[-1].turn - window
        return self.with_system_prompt(message for turn, message in self._log if turn >= earliest)

    def with_system_prompt(self, messages: Iterable[Message]) -> list[Message]:
        """Consecutive messages of one role are joined: many chat templates require alternation."""
        system = "\n\n".join(filter(None, [self.env.options.system_prompt, self.rules()]))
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
