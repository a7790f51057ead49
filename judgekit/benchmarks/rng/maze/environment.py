"""The maze: its generation from a seed, the rules of an episode, and the built-in policies."""

import random
import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from judgekit.benchmarks.replies import without_thinking
from judgekit.benchmarks.rng.environment import Environment, GameState, Move, last_action
from judgekit.benchmarks.rng.episodes import Episode
from judgekit.benchmarks.rng.options import MazeOptions
from judgekit.core.types import Json

Cell = tuple[int, int]
"""Row and column, from the north-west corner."""
Wall = tuple[Cell, Cell]

NORTH, EAST, SOUTH, WEST = range(4)
COMPASS = ("north", "east", "south", "west")
STEPS = ((-1, 0), (0, 1), (1, 0), (0, -1))
ACTIONS = {
    "sliding": ("move_forward", "turn_left", "turn_right"),
    "stepping": ("forward", "backward", "turn_left", "turn_right"),
}
_TURNS = {"turn_left": -1, "turn_right": 1}
_LOOP_RATE = 0.15

_COUNTS = ("walls", "parse_failures", "fallbacks")
_MIN_BUDGET = 80
_BUDGET_PER_SHORTEST_STEP = 4
_ALIASES = {
    "move_forward": "forward|advance",
    "forward": "move_forward|advance",
    "backward": "move_backward",
    "turn_left": "rotate_left|left_turn",
    "turn_right": "rotate_right|right_turn",
}


class Pose(NamedTuple):
    cell: Cell
    heading: int


START = Pose((0, 0), EAST)


def beside(cell: Cell, side: int) -> Cell:
    return cell[0] + STEPS[side % 4][0], cell[1] + STEPS[side % 4][1]


class MazeGrid:
    """A maze, carved from a seed as the benchmark's authors carve it.

    The order of every draw from the generator is theirs, and must stay as it is.
    """

    def __init__(self, size: int, seed: int, kind: str = "v6") -> None:
        self.size = size
        self.seed = seed
        self.goal = (size - 1, size - 1)
        self.exits: dict[Cell, set[int]] = {
            (row, column): set() for row in range(size) for column in range(size)
        }
        """The open sides of each cell."""
        rng = random.Random(seed)
        self._carve(rng)
        closed = [wall for wall in self._inner_walls((0, 0), size) if not self._is_open(wall)]
        if kind == "v6":
            self._add_loops(closed, rng)
        else:
            self._add_rooms(closed, rng)

    def act(self, pose: Pose, action: str) -> tuple[Pose, list[Cell]]:
        """Where an action leads, and the cells that it enters: none for a turn or a bump."""
        cell, heading = pose
        if action in _TURNS:
            return Pose(cell, (heading + _TURNS[action]) % 4), []
        way = (heading + 2) % 4 if action == "backward" else heading
        entered = []
        while way in self.exits[cell]:
            cell = beside(cell, way)
            entered.append(cell)
            branches = any((side - way) % 2 for side in self.exits[cell])
            if action != "move_forward" or branches or cell == self.goal:
                break
        return Pose(cell, heading), entered

    def shortest_route(self, actions: tuple[str, ...]) -> list[str]:
        """The fewest actions from the start to the goal, turns included. Its length is L*."""
        came_from: dict[Pose, tuple[Pose, str] | None] = {START: None}
        queue = deque([START])
        while (pose := queue.popleft()).cell != self.goal:
            for action in actions:
                if (after := self.act(pose, action)[0]) not in came_from:
                    came_from[after] = (pose, action)
                    queue.append(after)
        route = []
        while link := came_from[pose]:
            pose, action = link
            route.append(action)
        return route[::-1]

    def with_neighbours(self, cells: frozenset[Cell] | set[Cell]) -> set[Cell]:
        """These cells, and those that they open onto."""
        return {*cells, *(beside(cell, side) for cell in cells for side in self.exits[cell])}

    def _carve(self, rng: random.Random) -> None:
        stack, reached = [START.cell], {START.cell}
        while stack:
            around = (beside(stack[-1], side) for side in (NORTH, SOUTH, WEST, EAST))
            if fresh := [cell for cell in around if cell in self.exits and cell not in reached]:
                cell = rng.choice(fresh)
                self._open((stack[-1], cell))
                reached.add(cell)
                stack.append(cell)
            else:
                stack.pop()

    def _add_loops(self, closed: list[Wall], rng: random.Random) -> None:
        margin = max(1, self.size // 4)
        central = [w for w in closed if all(margin <= n < self.size - margin for n in w[0])]
        rng.shuffle(central)
        wanted = rng.randint(1, 2)
        for wall in central:
            if wanted and not self._would_make_room(wall):
                self._open(wall)
                wanted -= 1

    def _add_rooms(self, closed: list[Wall], rng: random.Random) -> None:
        for wall in closed:
            if rng.random() < _LOOP_RATE:
                self._open(wall)
        for _ in range(max(1, self.size**2 // 25)):
            row, column = rng.randint(1, self.size - 2), rng.randint(1, self.size - 2)
            for wall in self._inner_walls((row - 1, column - 1), 3):
                self._open(wall)

    def _would_make_room(self, wall: Wall) -> bool:
        """Whether it is the last wall standing inside some block of 2×2 cells."""
        row, column = wall[0]
        for corner in product((row - 1, row), (column - 1, column)):
            walls = self._inner_walls((corner[0], corner[1]), 2)
            if [other for other in walls if not self._is_open(other)] == [wall]:
                return True
        return False

    @staticmethod
    def _inner_walls(corner: Cell, side: int) -> Iterator[Wall]:
        """Those inside a square block, cell by cell, with the east wall before the south one."""
        for down, across in product(range(side), repeat=2):
            cell = (corner[0] + down, corner[1] + across)
            if across + 1 < side:
                yield cell, beside(cell, EAST)
            if down + 1 < side:
                yield cell, beside(cell, SOUTH)

    def _is_open(self, wall: Wall) -> bool:
        return _side_of(wall) in self.exits.get(wall[0], ())

    def _open(self, wall: Wall) -> None:
        self.exits[wall[0]].add(_side_of(wall))
        self.exits[wall[1]].add((_side_of(wall) + 2) % 4)


def _side_of(wall: Wall) -> int:
    (row, column), (next_row, next_column) = wall
    return STEPS.index((next_row - row, next_column - column))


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
class MazeState(GameState):
    pose: Pose
    visited: frozenset[Cell]
    possible: tuple[str, ...]
    action: str | None = None
    """What the last step was, if it was anything."""
    entered: tuple[Cell, ...] = ()
    fallback: bool = False
    """No reply could be read for the last step."""


class MazeEnvironment(Environment[MazeState]):
    options: MazeOptions

    def __init__(self, episode: Episode, options: MazeOptions) -> None:
        super().__init__(episode, options)
        self.actions = ACTIONS[options.actions]
        self.maze = MazeGrid(episode.setting.shape[0], episode.seed, options.maze_type)
        self.route = self.maze.shortest_route(self.actions)
        allowed = max(_MIN_BUDGET, _BUDGET_PER_SHORTEST_STEP * len(self.route))
        self.budget = min(allowed, options.max_steps or allowed)
        self._counts: Counter[str] = Counter()
        self._fallback = random.Random(0)
        self.states.append(
            MazeState(
                turn=1, pose=START, visited=frozenset([START.cell]), possible=self._possible(START)
            )
        )

    @property
    def over(self) -> bool:
        now = self.states[-1]
        return now.pose.cell == self.maze.goal or now.turn > self.budget

    def _apply(self, reply: str) -> None:
        now = self.states[-1]
        strict = self.options.strict
        read = read_strictly if strict else read_loosely
        if action := read(reply, self.actions):
            self._step(now, action, fallback=False)
            return
        self._counts["parse_failures"] += 1
        if now.tries_left > 1:
            self.states.append(replace(now, problem="unreadable", tries_left=now.tries_left - 1))
        else:
            self._counts["fallbacks"] += 1
            self._step(now, None if strict else self._fallback.choice(now.possible), fallback=True)

    def _step(self, now: MazeState, action: str | None, *, fallback: bool) -> None:
        pose, entered = self.maze.act(now.pose, action) if action else (now.pose, [])
        if action and pose == now.pose:
            self._counts["walls"] += 1
        state = MazeState(
            turn=now.turn + 1,
            pose=pose,
            visited=now.visited if now.visited.issuperset(entered) else now.visited.union(entered),
            possible=self._possible(pose),
            action=action,
            entered=tuple(entered),
            fallback=fallback,
        )
        self.states.append(state)

    def _possible(self, pose: Pose) -> tuple[str, ...]:
        return tuple(action for action in self.actions if self.maze.act(pose, action)[0] != pose)

    def outcome(self) -> Json:
        end = self.states[-1]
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


class ShortestPathPolicy:
    """Knows the whole maze, and takes a shortest route."""

    def __init__(self, env: MazeEnvironment) -> None:
        self._env = env

    def move(self) -> Move:
        now = self._env.states[-1]
        action = self._env.route[now.turn - 1]
        way = {"turn_left": "to my left", "turn_right": "to my right", "backward": "behind me"}
        facing = COMPASS[now.pose.heading]
        return Move(action, f"I face {facing}, and the way on is {way.get(action, 'ahead')}.")


class ExplorationPolicy:
    """Maps the cells that it enters, and heads for the new cell that promises the shortest trip.

    After each step, every cell on its map is lost with the chance `forgets`. With the chance
    `slips`, a step is any possible action.
    """

    def __init__(
        self, env: MazeEnvironment, rng: random.Random, *, forgets: float = 0, slips: float = 0
    ) -> None:
        self._env = env
        self._rng = rng
        self._forgets = forgets
        self._slips = slips
        self._mapped: list[Cell] = []

    def move(self) -> Move:
        now = self._env.states[-1]
        kept = [cell for cell in self._mapped if self._rng.random() >= self._forgets]
        aid = sorted(now.visited) if self._env.episode.aid else []
        self._mapped = list(dict.fromkeys([*kept, *now.entered, now.pose.cell, *aid]))
        if self._rng.random() < self._slips:
            return Move(self._rng.choice(now.possible), "I pick an action at random.")
        target, side = self._plan(now.pose.cell)
        ahead = self._env.actions[0]
        action = (ahead, "turn_right", "turn_right", "turn_left")[(side - now.pose.heading) % 4]
        return Move(action, f"I have not been to {target}. The way there is {COMPASS[side]}.")

    def _plan(self, here: Cell) -> tuple[Cell, int]:
        """The cell to make for, and the side by which to leave this one."""
        maze = self._env.maze
        mapped = set(self._mapped)
        queue = deque((beside(here, side), 1, side) for side in sorted(maze.exits[here]))
        reached = {here}
        options = []
        while queue:
            cell, distance, first = queue.popleft()
            if cell in reached:
                continue
            reached.add(cell)
            if cell in mapped:
                queue += ((beside(cell, s), distance + 1, first) for s in sorted(maze.exits[cell]))
            else:
                options.append((distance + sum(maze.goal) - sum(cell), cell, first))
        return min(options)[1:]
