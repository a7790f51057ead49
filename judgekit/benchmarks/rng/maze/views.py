"""A moment in the maze as a picture: in 3D, as a patch of the map, or as the memory aid."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from judgekit.benchmarks.rng.drawing import MONO, Canvas, Colour, jpeg, lettering, png
from judgekit.benchmarks.rng.maze.play import MazeMoment
from judgekit.benchmarks.rng.maze.rules import COMPASS, START, STEPS, Cell, Maze
from judgekit.benchmarks.rng.maze.scene import GOAL_COLOUR, HEIGHT, WIDTH, Scene, pack

QUALITY = 88
_BAR, _BAR_COLOUR, _BAR_TYPE = 60, (12, 12, 16), 17
_MINIMAP, _MINIMAP_INSET, _EDGE = 140, 8, 4
_LIT, _DIM, _GREEN = (215, 218, 225), (70, 74, 88), (40, 190, 80)
_AMBER, _RED, _WHITE = (255, 190, 40), (225, 40, 40), (255, 255, 255)
_CYAN, _BLUE = (0, 175, 215), (70, 160, 255)


class Painter:
    """Draws one maze in one view: `2d`, `2d-cone`, or `3d-` and a wall style."""

    def __init__(self, maze: Maze, view: str, budget: int) -> None:
        self._maze, self._view, self._budget = maze, view, budget

    def draw(self, moment: MazeMoment, *, minimap: bool = False) -> bytes:
        return jpeg(self.canvas(moment, minimap=minimap), QUALITY)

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
        return jpeg(self._minimap(moment, 2 * _MINIMAP), QUALITY)

    def overview(self, moment: MazeMoment) -> bytes:
        """The whole maze, which only a report's reader sees."""
        pitch = max(8, 260 // self._maze.size)
        plan = _Plan(self._maze, (0, 0), self._maze.size, pitch, "P")
        plan.draw(self._maze.exits, moment, _WHITE, (40, 44, 56), _BLUE, visited=(190, 215, 245))
        return png(plan.canvas)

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
        plan.draw(cells, moment, _LIT, _AMBER, _CYAN, walled=[moment.pose.cell])
        return plan.canvas

    def _cone(self, moment: MazeMoment) -> Canvas:
        row, column = moment.pose.cell
        plan = _Plan(self._maze, (row - 4, column - 4), 9, 50)
        cells = self._maze.with_neighbours(self._scene.cells_in_sight(moment.pose))
        plan.draw(cells, moment, _LIT, _RED, _CYAN)
        canvas = Pillow.new("RGB", (plan.canvas.width, plan.canvas.height + _BAR), _BAR_COLOUR)
        canvas.paste(plan.canvas.rotate(90 * moment.pose.heading))
        return canvas

    def _minimap(self, moment: MazeMoment, side: int) -> Canvas:
        size = self._maze.size
        plan = _Plan(self._maze, (0, 0), size, (side - 2 * _EDGE) / size)
        cells = self._maze.with_neighbours(moment.visited)
        plan.draw(cells, moment, (30, 32, 40), _WHITE, _BLUE, visited=_DIM)
        ImageDraw.Draw(plan.canvas).rectangle((0, 0, side - 1, side - 1), outline=_DIM)
        return plan.canvas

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
        self._pen = ImageDraw.Draw(self.canvas)

    def draw(
        self,
        cells: Collection[Cell],
        moment: MazeMoment,
        floor: Colour,
        wall: Colour,
        marker: Colour,
        *,
        visited: Colour | None = None,
        walled: Collection[Cell] | None = None,
    ) -> None:
        """With a colour for `visited` it is a map of the journey, so it marks the start too."""
        for cell in sorted(cells):
            self._pen.rectangle(
                self._box(cell, 0.5), visited if visited and cell in moment.visited else floor
            )
        if visited:
            self._pen.rectangle(self._box(START.cell, 0.34), _GREEN)
        if self._maze.goal in cells:
            self._pen.rectangle(self._box(self._maze.goal, 0.34), GOAL_COLOUR)
        thickness = int(self._pitch / 18)
        for cell in cells if walled is None else walled:
            left, top, right, bottom = self._box(cell, 0.5)
            sides = [
                (left, top, right, top),
                (right, top, right, bottom),
                (left, bottom, right, bottom),
                (left, top, left, bottom),
            ]
            for side, (x0, y0, x1, y1) in enumerate(sides):
                if side not in self._maze.exits[cell]:
                    box = (x0 - thickness, y0 - thickness, x1 + thickness, y1 + thickness)
                    self._pen.rectangle(box, wall)
        (x, y), (down, across) = self._centre(moment.pose.cell), STEPS[moment.pose.heading]
        reach = max(0.44 * self._pitch, 9)
        self._pen.line((x, y, x + across * reach, y + down * reach), marker, thickness + 2)
        self._pen.ellipse(self._box(moment.pose.cell, max(0.22, 3.5 / self._pitch)), marker)

    def _centre(self, cell: Cell) -> tuple[float, float]:
        row, column = cell[0] - self._corner[0], cell[1] - self._corner[1]
        return _EDGE + (column + 0.5) * self._pitch, _EDGE + (row + 0.5) * self._pitch

    def _box(self, cell: Cell, share: float) -> tuple[int, int, int, int]:
        (x, y), half = self._centre(cell), share * self._pitch
        return round(x - half), round(y - half), round(x + half), round(y + half)
