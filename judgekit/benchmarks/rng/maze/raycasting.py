"""The first-person view, ray-cast with no loop over rays or pixels.

The world is a grid of unit squares: cell (r, c) is square (2r+1, 2c+1), and a wall fills a square.
The camera always stands in the middle of a square and looks along an axis, so the squares that
each ray crosses are the same in every frame. A frame only has to find the first solid one.
"""

import colorsys
import math
import random
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgekit.benchmarks.rng.maze.environment import STEPS, Cell, MazeGrid, Pose

WIDTH, HEIGHT = 640, 360
VISION_CELLS = 4
GOAL_COLOUR = (255, 140, 0)
_HALF_VIEW = math.tan(math.radians(66 / 2))
_FADE = 2 * VISION_CELLS
_REACH = 8.5
_BORDER = 10  # Solid squares around the world, so that no ray leaves the array.
_PLAIN = ((110, 115, 150), (160, 165, 200))  # Met going north or south; going east or west.
_STRIPES = (1, 0.6) * 4
_POSTER_BANDS = 6

Pixels = NDArray[np.uint32]
"""Red, green, blue and a spare byte in each element, as Pillow's mode RGBX has them."""


class _Rays(NamedTuple):
    """A row for each column of the picture, listing the squares that its ray enters."""

    distance: NDArray[np.float64]
    ahead: NDArray[np.intp]
    right: NDArray[np.intp]
    head_on: NDArray[np.bool_]
    """Entered through the face that is square to the camera."""


@cache
def _rays() -> _Rays:
    slope = (_HALF_VIEW * ((2 * np.arange(WIDTH) + 1) / WIDTH - 1))[:, None]
    lines = np.arange(_BORDER) + 0.5
    crossings = np.hstack([np.tile(lines, (WIDTH, 1)), lines[:6] / abs(slope)])
    order = crossings.argsort(axis=1)
    distance = np.minimum(np.take_along_axis(crossings, order, axis=1), lines[-1])
    inside = distance + 1e-6
    ahead, right = (np.rint(way).astype(np.intp) for way in (inside, inside * slope))
    return _Rays(distance, ahead, right, order < len(lines))


def pack(colours: NDArray[np.float64] | tuple[int, int, int]) -> Pixels:
    """Colours along the last axis, as pixels. None is 0, which can so stand for "no wall"."""
    channels = np.full((*np.shape(colours)[:-1], 4), 255, np.uint8)
    channels[..., :3] = colours
    return channels.view(np.uint32)[..., 0]


@cache
def _backdrop() -> Pixels:
    ceiling = np.linspace((22, 28, 50), (8, 10, 22), HEIGHT // 2)
    floor = np.linspace((18, 15, 12), (55, 48, 38), HEIGHT // 2)
    return np.repeat(pack(np.vstack([ceiling, floor]))[:, None], WIDTH, axis=1)


class RayCaster:
    def __init__(self, maze: MazeGrid, style: str = "plain") -> None:
        self._maze = maze
        self._side = side = 2 * maze.size + 1 + 2 * _BORDER
        self._solid = np.ones(side * side, np.bool_)
        self._strides = [down * side + across for down, across in STEPS]
        for cell, exits in maze.exits.items():
            square = self._square(cell)
            self._solid[[square, *(square + self._strides[way] for way in exits)]] = False
        rays = _rays()
        self._paths = [
            rays.ahead * self._strides[way] + rays.right * self._strides[(way + 1) % 4]
            for way in range(4)
        ]
        self._paint = _paint(style, side * side, maze.seed)

    def draw(self, pose: Pose, frame: Pixels) -> None:
        """Fill a frame of HEIGHT rows and WIDTH columns."""
        rays = _rays()
        squares, stops = self._cast(pose)
        hit = (np.arange(WIDTH), stops)
        distance = rays.distance[hit]
        east_west = rays.head_on[hit] == bool(pose.heading % 2)
        light = np.maximum(0, 1 - distance / _FADE)
        colours = pack(self._paint[squares[hit], east_west.astype(np.intp)] * light[:, None, None])

        # Each column is a run of ceiling, a run for each band of its wall, and a run of floor.
        height = np.where(distance > _REACH, 0, HEIGHT / distance)
        bands = colours.shape[1]
        edges = np.zeros((WIDTH, bands + 3), np.intp)
        tops = HEIGHT / 2 + height[:, None] * (np.arange(bands + 1) / bands - 0.5)
        edges[:, 1:-1], edges[:, -1] = np.rint(tops).clip(0, HEIGHT), HEIGHT
        runs = np.zeros((WIDTH, bands + 2), np.uint32)
        runs[:, 1:-1] = colours
        frame[:] = np.repeat(runs, np.diff(edges).ravel()).reshape(WIDTH, HEIGHT).T
        np.copyto(frame, _backdrop(), where=frame == 0)
        self._mark_goal(pose, distance, frame)

    def cells_in_sight(self, pose: Pose) -> set[Cell]:
        squares, stops = self._cast(pose)
        passed = np.unique(squares[np.arange(squares.shape[1]) < stops[:, None]])
        rows, columns = (axis - _BORDER for axis in np.divmod(passed, self._side))
        places = zip(rows.tolist(), columns.tolist(), strict=True)
        return {pose.cell, *((r // 2, c // 2) for r, c in places if r % 2 and c % 2)}

    def _square(self, cell: Cell) -> int:
        return (2 * cell[0] + 1 + _BORDER) * self._side + 2 * cell[1] + 1 + _BORDER

    def _cast(self, pose: Pose) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The squares along each ray, and at which of them it stops."""
        squares = self._paths[pose.heading] + self._square(pose.cell)
        return squares, (self._solid[squares] | (_rays().distance > _REACH)).argmax(axis=1)

    def _mark_goal(self, pose: Pose, walls: NDArray[np.float64], frame: Pixels) -> None:
        """An orange diamond that hangs in the goal's cell, wherever no wall is nearer."""
        offset = 2 * np.subtract(self._maze.goal, pose.cell)
        ahead, right = (int(offset @ STEPS[(pose.heading + turn) % 4]) for turn in (0, 1))
        if not 0 < ahead <= _REACH:
            return
        radius = 0.42 * HEIGHT / ahead
        across = abs(np.arange(WIDTH) + 0.5 - WIDTH / 2 * (1 + right / ahead / _HALF_VIEW))
        columns = np.flatnonzero((across < radius) & (walls > ahead))
        rows = abs(np.arange(HEIGHT) + 0.5 - HEIGHT / 2)[:, None]
        inside = rows + across[columns] < radius
        frame[:, columns] = np.where(inside, pack(GOAL_COLOUR), frame[:, columns])


def _paint(style: str, squares: int, seed: int) -> NDArray[np.float64]:
    """Colours by square, orientation and horizontal band."""
    rng = random.Random(f"walls {seed}")
    colours = np.broadcast_to(np.array(_PLAIN, np.float64), (squares, 2, 3))
    if style in ("color_tag", "unique_poster"):
        hues = [colorsys.hsv_to_rgb(_wall_hue(rng), 0.6, 1) for _ in range(2 * squares)]
        colours = np.reshape(hues, (squares, 2, 3)) * np.array([[175.0], [230.0]])
    bands = np.array(_STRIPES if style == "repetitive" else [1.0])
    if style == "unique_poster":
        levels = [rng.uniform(0.35, 1) for _ in range(2 * squares * _POSTER_BANDS)]
        bands = np.reshape(levels, (squares, 2, _POSTER_BANDS))
    painted: NDArray[np.float64] = colours[:, :, None] * bands[..., None]
    return painted


def _wall_hue(rng: random.Random) -> float:
    return rng.uniform(0.16, 1)  # Any but orange, which is the goal's.
