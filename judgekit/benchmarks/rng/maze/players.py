"""The built-in players."""

import random
from collections import deque

from judgekit.benchmarks.rng.maze.play import MazePlay
from judgekit.benchmarks.rng.maze.rules import COMPASS, Cell, beside
from judgekit.benchmarks.rng.play import Move


class Navigator:
    """Knows the whole maze, and takes a shortest route."""

    def __init__(self, play: MazePlay) -> None:
        self._play = play

    def move(self) -> Move:
        now = self._play.moments[-1]
        action = self._play.route[now.turn - 1]
        way = {"turn_left": "to my left", "turn_right": "to my right", "backward": "behind me"}
        facing = COMPASS[now.pose.heading]
        return Move(action, f"I face {facing}, and the way on is {way.get(action, 'ahead')}.")


class Explorer:
    """Maps the cells that it enters, and heads for the new cell that promises the shortest trip.

    After each step, every cell on its map is lost with the chance `forgets`. With the chance
    `slips`, a step is any possible action.
    """

    def __init__(
        self, play: MazePlay, rng: random.Random, *, forgets: float = 0, slips: float = 0
    ) -> None:
        self._play, self._rng, self._forgets, self._slips = play, rng, forgets, slips
        self._mapped: list[Cell] = []

    def move(self) -> Move:
        now = self._play.moments[-1]
        kept = [cell for cell in self._mapped if self._rng.random() >= self._forgets]
        aid = sorted(now.visited) if self._play.episode.aid else []
        self._mapped = list(dict.fromkeys([*kept, *now.entered, now.pose.cell, *aid]))
        if self._rng.random() < self._slips:
            return Move(self._rng.choice(now.possible), "I pick an action at random.")
        target, side = self._plan(now.pose.cell)
        ahead = self._play.actions[0]
        action = (ahead, "turn_right", "turn_right", "turn_left")[(side - now.pose.heading) % 4]
        return Move(action, f"I have not been to {target}. The way there is {COMPASS[side]}.")

    def _plan(self, here: Cell) -> tuple[Cell, int]:
        """The cell to make for, and the side by which to leave this one."""
        maze, mapped = self._play.maze, set(self._mapped)
        queue = deque((beside(here, side), 1, side) for side in sorted(maze.exits[here]))
        reached, options = {here}, []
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
