"""A moment in the maze as a picture: in 3D, as a patch of the map, or as the memory aid."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from judgekit.benchmarks.rng.drawing import MONO, Canvas, Colour, jpeg, lettering, png
from judgekit.benchmarks.rng.maze.play import MazeMoment
from judgekit.benchmarks.rng.maze.rules import COMPASS, START, STEPS, Cell, Maze, Pose
from judgekit.benchmarks.rng.maze.scene import GOAL_COLOUR, HEIGHT, WIDTH, Scene, pack

QUALITY = 88
_BAR, _BAR_COLOUR, _BAR_TYPE = 60, (12, 12, 16), 17
_MINIMAP, _MINIMAP_INSET, _EDGE = 140, 8, 4
_LIT, _DIM, _GREEN = (215, 218, 225), (88, 92, 106), (40, 190, 80)
_AMBER, _RED, _WHITE = (255, 190, 40), (225, 40, 40), (255, 255, 255)
_SLATE, _TRAIL = (40, 44, 56), (190, 215, 245)
_CYAN, _BLUE = (0, 175, 215), (70, 160, 255)


class Painter:
    """Draws one maze in one view: `2d`, `2d-cone`, or `3d-` and a wall style."""

    def __init__(self, maze: Maze, view: str, budget: int, side: int | None = None) -> None:
        self._maze, self._view, self._budget, self._side = maze, view, budget, side
        self._whole: _Plan | None = None
        self._painted: frozenset[Cell] = frozenset()

    def draw(self, moment: MazeMoment, *, minimap: bool = False) -> bytes:
        return jpeg(self.canvas(moment, minimap=minimap), QUALITY, self._side)

    def canvas(self, moment: MazeMoment, *, minimap: bool = False) -> Canvas:
        if self._view == "2d":
            return self._patch(moment)
        canvas = self._cone(moment) if self._view == "2d-cone" else self._corridor(moment)
        if minimap:
            corner = (canvas.width - _MINIMAP - _MINIMAP_INSET, _MINIMAP_INSET)
            canvas.paste(self._minimap(moment, _MINIMAP), corner)
        self._write_status(canvas, moment)
        return canvas

    def aid(self, moment: MazeMoment) -> bytes:
        """The minimap alone, for the views that have no corner to spare."""
        return jpeg(self._minimap(moment, 2 * _MINIMAP), QUALITY, self._side)

    def overview(self, moment: MazeMoment) -> bytes:
        """The whole maze, which only a report's reader sees."""
        # A replay has thousands of these, so only newly visited cells are painted again.
        if self._whole is None or not self._painted <= moment.visited:
            self._whole = _Plan(self._maze, (0, 0), self._maze.size, 280 // self._maze.size, "P")
            self._whole.draw(self._maze.exits, _WHITE, _SLATE, start=True)
            self._painted = frozenset()
        self._whole.draw(moment.visited - self._painted, _TRAIL, _SLATE, start=True)
        self._painted = moment.visited
        return png(self._whole.with_player(moment.pose, _BLUE))

    @cached_property
    def _scene(self) -> Scene:
        style = self._view.removeprefix("3d-") if self._view.startswith("3d") else "plain"
        return Scene(self._maze, style)

    def _corridor(self, moment: MazeMoment) -> Canvas:
        frame = np.empty((HEIGHT + _BAR, WIDTH), np.uint32)
        frame[HEIGHT:] = pack(_BAR_COLOUR)
        self._scene.draw(moment.pose, frame[:HEIGHT])
        return Pillow.frombytes("RGB", (WIDTH, HEIGHT + _BAR), frame.data, "raw", "RGBX")

    def _patch(self, moment: MazeMoment) -> Canvas:
        row, column = moment.pose.cell
        plan = _Plan(self._maze, (row - 1, column - 1), 3, 60)
        cells = self._maze.with_neighbours({moment.pose.cell})
        plan.draw(cells, _LIT, None)
        plan.draw([moment.pose.cell], _LIT, _AMBER)
        return plan.with_player(moment.pose, _CYAN)

    def _cone(self, moment: MazeMoment) -> Canvas:
        row, column = moment.pose.cell
        plan = _Plan(self._maze, (row - 4, column - 4), 9, 50)
        cells = self._maze.with_neighbours(self._scene.cells_in_sight(moment.pose))
        plan.draw(cells, _LIT, _RED)
        canvas = Pillow.new("RGB", (plan.canvas.width, plan.canvas.height + _BAR), _BAR_COLOUR)
        canvas.paste(plan.with_player(moment.pose, _CYAN).rotate(90 * moment.pose.heading))
        return canvas

    def _minimap(self, moment: MazeMoment, side: int) -> Canvas:
        size = self._maze.size
        plan = _Plan(self._maze, (0, 0), size, (side - 2 * _EDGE) / size)
        cells = self._maze.with_neighbours(moment.visited)
        plan.draw(cells - moment.visited, _SLATE, _WHITE)
        plan.draw(moment.visited, _DIM, _WHITE, start=True)
        ImageDraw.Draw(plan.canvas).rectangle((0, 0, side - 1, side - 1), outline=_DIM)
        return plan.with_player(moment.pose, _BLUE)

    def _write_status(self, canvas: Canvas, moment: MazeMoment) -> None:
        (cell, heading), maze = moment.pose, self._maze
        lines = [
            [f"At {cell} ", f"facing {COMPASS[heading]}  ", f"Goal {maze.goal}"],
            [
                "Steps used ",
                *str(moment.turn - 1),
                f"/{self._budget}  Explored ",
                *str(len(moment.visited)),
                f"/{maze.size**2}",
            ],
        ]
        for index, line in enumerate(lines):
            x, y = 10, canvas.height - _BAR + 7 + 25 * index
            for piece in line:
                mask = lettering(piece, MONO, _BAR_TYPE)
                canvas.paste(_LIT, (x, y), mask)
                x += mask.width


class _Plan:
    """A square of cells from above, with north up. What is not drawn stays black."""

    def __init__(self, maze: Maze, corner: Cell, cells: int, pitch: float, mode: str = "RGB"):
        self._maze, self._corner, self._pitch = maze, corner, pitch
        side = round(cells * pitch) + 2 * _EDGE
        self.canvas = Pillow.new(mode, (side, side), (0, 0, 0))
        self._pen, self._thickness = ImageDraw.Draw(self.canvas), int(pitch / 18)

    def draw(
        self, cells: Collection[Cell], floor: Colour, wall: Colour | None, *, start: bool = False
    ) -> None:
        for cell in sorted(cells):
            left, top, right, bottom = self._box(cell, 0.5)
            # The floor keeps clear of the walls, some of which may be drawn already.
            inset = min(self._thickness + 1, (right - left) // 3)
            inset *= wall is not None  # Or its outline would give away walls that are not shown.
            exits = self._maze.exits[cell]
            north, east, south, west = (inset * (side not in exits) for side in range(4))
            self._pen.rectangle((left + west, top + inset, right - east, bottom - inset), floor)
            self._pen.rectangle((left + inset, top + north, right - inset, bottom - south), floor)
            if cell == self._maze.goal or (start and cell == START.cell):
                colour = GOAL_COLOUR if cell == self._maze.goal else _GREEN
                self._pen.rectangle(self._box(cell, 0.34), colour)
        for cell in cells if wall else ():
            left, top, right, bottom = self._box(cell, 0.5)
            corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
            for side in {0, 1, 2, 3} - self._maze.exits[cell]:
                (x0, y0), (x1, y1) = sorted([corners[side], corners[(side + 1) % 4]])
                half = self._thickness
                self._pen.rectangle((x0 - half, y0 - half, x1 + half, y1 + half), wall)

    def with_player(self, pose: Pose, colour: Colour) -> Canvas:
        """A copy, with a dot and a line that points the way ahead."""
        pen = ImageDraw.Draw(canvas := self.canvas.copy())
        (x, y), (down, across) = self._centre(pose.cell), STEPS[pose.heading]
        reach = max(0.44 * self._pitch, 9)
        pen.line((x, y, x + across * reach, y + down * reach), colour, self._thickness + 2)
        pen.ellipse(self._box(pose.cell, max(0.22, 3.5 / self._pitch)), colour)
        return canvas

    def _centre(self, cell: Cell) -> tuple[float, float]:
        row, column = cell[0] - self._corner[0], cell[1] - self._corner[1]
        return _EDGE + (column + 0.5) * self._pitch, _EDGE + (row + 0.5) * self._pitch

    def _box(self, cell: Cell, share: float) -> tuple[int, int, int, int]:
        (x, y), half = self._centre(cell), share * self._pitch
        return round(x - half), round(y - half), round(x + half), round(y + half)
