"""The maze, carved from a seed as the benchmark's authors carve it, and movement through it."""

import random
from collections import deque
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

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


class Pose(NamedTuple):
    cell: Cell
    heading: int


START = Pose((0, 0), EAST)


def beside(cell: Cell, side: int) -> Cell:
    return cell[0] + STEPS[side % 4][0], cell[1] + STEPS[side % 4][1]


class Maze:
    """The order of every draw from the generator is the authors', and must stay as it is."""

    def __init__(self, size: int, seed: int, kind: str = "v6") -> None:
        self.size, self.seed, self.goal = size, seed, (size - 1, size - 1)
        self.exits: dict[Cell, set[int]] = {
            (row, column): set() for row in range(size) for column in range(size)
        }
        """The open sides of each cell."""
        rng = random.Random(seed)
        self._carve(rng)
        closed = [wall for wall in self._inner_walls((0, 0), size) if not self._is_open(wall)]
        (self._add_loops if kind == "v6" else self._add_rooms)(closed, rng)

    def act(self, pose: Pose, action: str) -> tuple[Pose, list[Cell]]:
        """Where an action leads, and the cells that it enters: none for a turn or a bump."""
        cell, heading = pose
        if action in _TURNS:
            return Pose(cell, (heading + _TURNS[action]) % 4), []
        way = (heading + 2) % 4 if action == "backward" else heading
        entered = []
        while way in self.exits[cell]:
            entered.append(cell := beside(cell, way))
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
