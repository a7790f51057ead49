"""Steps, retries and the budget, and the two ways of reading a reply."""

import random
import re
from collections import Counter
from dataclasses import dataclass, replace

from judgekit.benchmarks.replies import without_thinking
from judgekit.benchmarks.rng.episodes import Episode
from judgekit.benchmarks.rng.maze.rules import ACTIONS, START, Cell, Maze, Pose
from judgekit.benchmarks.rng.options import MazeOptions
from judgekit.benchmarks.rng.play import Moment, Play, last_action
from judgekit.types import Json

_COUNTS = ("walls", "parse_failures", "fallbacks")
_MIN_BUDGET, _BUDGET_PER_SHORTEST_STEP = 80, 4
_ALIASES = {
    "move_forward": "forward|advance",
    "forward": "move_forward|advance",
    "backward": "move_backward",
    "turn_left": "rotate_left|left_turn",
    "turn_right": "rotate_right|right_turn",
}


def read_loosely(reply: str, actions: tuple[str, ...]) -> str | None:
    """The authors' reading. Of several actions it takes the first in `actions`, not in the text.

    >>> read_loosely("Action: turn left then move_forward", ACTIONS["sliding"])
    'move_forward'
    """
    text = without_thinking(reply).lower()
    text = text[max(text.rfind("action"), 0) :]
    named = [action for action in actions if _mentions(text, action)]
    aliased = (action for action in actions if _mentions(text, _ALIASES[action]))
    return named[0] if named else next(aliased, None)


def read_strictly(reply: str, actions: tuple[str, ...]) -> str | None:
    """The action that the last `Action:` line begins with, unless it names another too."""
    line = last_action(reply).lower().lstrip(" \t\r\n*`").partition("\n")[0]
    named = [action for action in actions if _mentions(line, action)]
    return named[0] if len(named) == 1 and line.replace(" ", "_").startswith(named[0]) else None


def _mentions(text: str, names: str) -> bool:
    return re.search(rf"\b(?:{names.replace('_', '[_ ]')})\b", text) is not None


@dataclass(frozen=True, kw_only=True)
class MazeMoment(Moment):
    pose: Pose
    visited: frozenset[Cell]
    possible: tuple[str, ...]
    action: str | None = None
    """What the last step was, if it was anything."""
    entered: tuple[Cell, ...] = ()
    fallback: bool = False
    """No reply could be read for the last step."""


class MazePlay(Play[MazeMoment]):
    options: MazeOptions

    def __init__(self, episode: Episode, options: MazeOptions) -> None:
        super().__init__(episode, options)
        self.actions = ACTIONS[options.actions]
        self.maze = Maze(episode.setting.shape[0], episode.seed, options.maze_type)
        self.route = self.maze.shortest_route(self.actions)
        allowed = max(_MIN_BUDGET, _BUDGET_PER_SHORTEST_STEP * len(self.route))
        self.budget = min(allowed, options.max_steps or allowed)
        self._counts: Counter[str] = Counter()
        self._fallback = random.Random(0)
        self.moments.append(
            MazeMoment(
                turn=1, pose=START, visited=frozenset([START.cell]), possible=self._possible(START)
            )
        )

    @property
    def over(self) -> bool:
        now = self.moments[-1]
        return now.pose.cell == self.maze.goal or now.turn > self.budget

    def _apply(self, reply: str) -> None:
        now, strict = self.moments[-1], self.options.strict
        action = (read_strictly if strict else read_loosely)(reply, self.actions)
        self._counts["parse_failures"] += action is None
        if action is not None:
            self._step(now, action, fallback=False)
        elif now.tries_left > 1:
            self.moments.append(replace(now, problem="unreadable", tries_left=now.tries_left - 1))
        else:
            self._counts["fallbacks"] += 1
            self._step(now, None if strict else self._fallback.choice(now.possible), fallback=True)

    def _step(self, now: MazeMoment, action: str | None, *, fallback: bool) -> None:
        pose, entered = self.maze.act(now.pose, action) if action else (now.pose, [])
        self._counts["walls"] += action is not None and pose == now.pose
        moment = MazeMoment(
            turn=now.turn + 1,
            pose=pose,
            visited=now.visited if now.visited.issuperset(entered) else now.visited.union(entered),
            possible=self._possible(pose),
            action=action,
            entered=tuple(entered),
            fallback=fallback,
        )
        self.moments.append(moment)

    def _possible(self, pose: Pose) -> tuple[str, ...]:
        return tuple(action for action in self.actions if self.maze.act(pose, action)[0] != pose)

    def outcome(self) -> Json:
        end = self.moments[-1]
        return {
            "solved": end.pose.cell == self.maze.goal,
            "steps": end.turn - 1,
            "shortest_path": len(self.route),
            "visited": len(end.visited),
            "cells": self.maze.size**2,
            "responses": len(self.replies),
            **{name: self._counts[name] for name in _COUNTS},
        }

    def idle_action(self) -> str:
        return "turn_left"
