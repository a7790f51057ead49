"""What a model is shown in the maze: prompts, the 3D and 2D views, and the memory aid."""

from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from judgekit.benchmarks.rng.drawing import MONO, Canvas, Colour, LazyImage, jpeg, png, text_mask
from judgekit.benchmarks.rng.environment import ChatBuilder, Parts, fill
from judgekit.benchmarks.rng.maze.environment import (
    COMPASS,
    START,
    STEPS,
    Cell,
    MazeEnvironment,
    MazeGrid,
    MazeState,
    Pose,
    beside,
)
from judgekit.benchmarks.rng.maze.raycasting import (
    GOAL_COLOUR,
    HEIGHT,
    VISION_CELLS,
    WIDTH,
    RayCaster,
    pack,
)
from judgekit.core.types import Image
from judgekit.rubrics import role_prompt

QUALITY = 88
_BAR, _BAR_COLOUR, _BAR_TYPE = 60, (12, 12, 16), 17
_MINIMAP, _MINIMAP_INSET, _EDGE = 140, 8, 4
_LIT, _DIM, _GREEN = (215, 218, 225), (88, 92, 106), (40, 190, 80)
_AMBER, _RED, _WHITE = (255, 190, 40), (225, 40, 40), (255, 255, 255)
_SLATE, _TRAIL = (40, 44, 56), (190, 215, 245)
_CYAN, _BLUE = (0, 175, 215), (70, 160, 255)

_RULES, _STEP = role_prompt("maze-rules"), role_prompt("maze-step")


class MazeRenderer:
    """Draws one maze in one view: `2d`, `2d-cone`, or `3d-` and a wall style."""

    def __init__(self, maze: MazeGrid, view: str, budget: int, side: int | None = None) -> None:
        self._maze = maze
        self._view = view
        self._budget = budget
        self._side = side
        self._whole: _GridMap | None = None
        self._painted: frozenset[Cell] = frozenset()

    def draw(self, state: MazeState, *, minimap: bool = False) -> bytes:
        return jpeg(self.canvas(state, minimap=minimap), QUALITY, self._side)

    def canvas(self, state: MazeState, *, minimap: bool = False) -> Canvas:
        if self._view == "2d":
            return self._patch(state)
        canvas = self._cone(state) if self._view == "2d-cone" else self._corridor(state)
        if minimap:
            corner = (canvas.width - _MINIMAP - _MINIMAP_INSET, _MINIMAP_INSET)
            canvas.paste(self._minimap(state, _MINIMAP), corner)
        self._write_status(canvas, state)
        return canvas

    def aid(self, state: MazeState) -> bytes:
        """The minimap alone, for the views that have no corner to spare."""
        return jpeg(self._minimap(state, 2 * _MINIMAP), QUALITY, self._side)

    def overview(self, state: MazeState) -> bytes:
        """The whole maze, which only a report's reader sees."""
        # A replay has thousands of these, so only newly visited cells are painted again.
        if self._whole is None or not self._painted <= state.visited:
            self._whole = _GridMap(self._maze, (0, 0), self._maze.size, 280 // self._maze.size, "P")
            self._whole.draw(self._maze.exits, _WHITE, _SLATE, start=True)
            self._painted = frozenset()
        self._whole.draw(state.visited - self._painted, _TRAIL, _SLATE, start=True)
        self._painted = state.visited
        return png(self._whole.with_player(state.pose, _BLUE))

    @cached_property
    def _ray_caster(self) -> RayCaster:
        style = self._view.removeprefix("3d-") if self._view.startswith("3d") else "plain"
        return RayCaster(self._maze, style)

    def _corridor(self, state: MazeState) -> Canvas:
        frame = np.empty((HEIGHT + _BAR, WIDTH), np.uint32)
        frame[HEIGHT:] = pack(_BAR_COLOUR)
        self._ray_caster.draw(state.pose, frame[:HEIGHT])
        return Pillow.frombytes("RGB", (WIDTH, HEIGHT + _BAR), frame.data, "raw", "RGBX")

    def _patch(self, state: MazeState) -> Canvas:
        row, column = state.pose.cell
        plan = _GridMap(self._maze, (row - 1, column - 1), 3, 60)
        cells = self._maze.with_neighbours({state.pose.cell})
        plan.draw(cells, _LIT, None)
        plan.draw([state.pose.cell], _LIT, _AMBER)
        return plan.with_player(state.pose, _CYAN)

    def _cone(self, state: MazeState) -> Canvas:
        row, column = state.pose.cell
        plan = _GridMap(self._maze, (row - 4, column - 4), 9, 50)
        cells = self._maze.with_neighbours(self._ray_caster.cells_in_sight(state.pose))
        plan.draw(cells, _LIT, _RED)
        canvas = Pillow.new("RGB", (plan.canvas.width, plan.canvas.height + _BAR), _BAR_COLOUR)
        canvas.paste(plan.with_player(state.pose, _CYAN).rotate(90 * state.pose.heading))
        return canvas

    def _minimap(self, state: MazeState, side: int) -> Canvas:
        size = self._maze.size
        plan = _GridMap(self._maze, (0, 0), size, (side - 2 * _EDGE) / size)
        cells = self._maze.with_neighbours(state.visited)
        plan.draw(cells - state.visited, _SLATE, _WHITE)
        plan.draw(state.visited, _DIM, _WHITE, start=True)
        ImageDraw.Draw(plan.canvas).rectangle((0, 0, side - 1, side - 1), outline=_DIM)
        return plan.with_player(state.pose, _BLUE)

    def _write_status(self, canvas: Canvas, state: MazeState) -> None:
        cell, heading = state.pose
        maze = self._maze
        lines = [
            [f"At {cell} ", f"facing {COMPASS[heading]}  ", f"Goal {maze.goal}"],
            [
                "Steps used ",
                *str(state.turn - 1),
                f"/{self._budget}  Explored ",
                *str(len(state.visited)),
                f"/{maze.size**2}",
            ],
        ]
        for index, line in enumerate(lines):
            x, y = 10, canvas.height - _BAR + 7 + 25 * index
            for piece in line:
                mask = text_mask(piece, MONO, _BAR_TYPE)
                canvas.paste(_LIT, (x, y), mask)
                x += mask.width


class _GridMap:
    """A square of cells from above, with north up. What is not drawn stays black."""

    def __init__(self, maze: MazeGrid, corner: Cell, cells: int, pitch: float, mode: str = "RGB"):
        self._maze = maze
        self._corner = corner
        self._pitch = pitch
        side = round(cells * pitch) + 2 * _EDGE
        self.canvas = Pillow.new(mode, (side, side), (0, 0, 0))
        self._pen = ImageDraw.Draw(self.canvas)
        self._thickness = int(pitch / 18)

    def draw(
        self, cells: Collection[Cell], floor: Colour, wall: Colour | None, *, start: bool = False
    ) -> None:
        for cell in sorted(cells):
            left, top, right, bottom = self._box(cell, 0.5)
            # The floor keeps clear of the walls, some of which may be drawn already.
            # With no walls it has no inset, or its outline would give them away.
            inset = min(self._thickness + 1, (right - left) // 3) if wall else 0
            exits = self._maze.exits[cell]
            north, east, south, west = (0 if side in exits else inset for side in range(4))
            self._pen.rectangle((left + west, top + inset, right - east, bottom - inset), floor)
            self._pen.rectangle((left + inset, top + north, right - inset, bottom - south), floor)
            if cell == self._maze.goal or (start and cell == START.cell):
                colour = GOAL_COLOUR if cell == self._maze.goal else _GREEN
                self._pen.rectangle(self._box(cell, 0.34), colour)
        if wall is None:
            return
        for cell in cells:
            left, top, right, bottom = self._box(cell, 0.5)
            corners = [(left, top), (right, top), (right, bottom), (left, bottom)]
            for side in {0, 1, 2, 3} - self._maze.exits[cell]:
                (x0, y0), (x1, y1) = sorted([corners[side], corners[(side + 1) % 4]])
                half = self._thickness
                self._pen.rectangle((x0 - half, y0 - half, x1 + half, y1 + half), wall)

    def with_player(self, pose: Pose, colour: Colour) -> Canvas:
        """A copy, with a dot and a line that points the way ahead."""
        pen = ImageDraw.Draw(canvas := self.canvas.copy())
        x, y = self._centre(pose.cell)
        down, across = STEPS[pose.heading]
        reach = max(0.44 * self._pitch, 9)
        pen.line((x, y, x + across * reach, y + down * reach), colour, self._thickness + 2)
        pen.ellipse(self._box(pose.cell, max(0.22, 3.5 / self._pitch)), colour)
        return canvas

    def _centre(self, cell: Cell) -> tuple[float, float]:
        row, column = cell[0] - self._corner[0], cell[1] - self._corner[1]
        return _EDGE + (column + 0.5) * self._pitch, _EDGE + (row + 0.5) * self._pitch

    def _box(self, cell: Cell, share: float) -> tuple[int, int, int, int]:
        x, y = self._centre(cell)
        half = share * self._pitch
        return round(x - half), round(y - half), round(x + half), round(y + half)


class MazeChatBuilder(ChatBuilder[MazeEnvironment]):
    prompts = (_RULES, _STEP)

    def rules(self) -> str:
        env = self.env
        return _RULES.render(
            size=env.maze.size,
            goal=env.maze.goal,
            budget=env.budget,
            actions=env.actions,
            sliding=env.options.actions == "sliding",
            view="3d" if self.view.startswith("3d") else self.view,
            vision=VISION_CELLS,
            aid=env.episode.aid,
            cot=env.options.cot,
            ask_map=env.options.ask_map,
        )

    def observation(self, state: MazeState) -> Parts:
        views = [] if state.problem else self._views(state)
        text = _STEP.render(
            problem=state.problem,
            tries_left=state.tries_left,
            actions=self.env.actions,
            fallback=state.fallback,
            action=state.action,
            moved=len(state.entered),
            aid=len(views) == 2,
            step=state.turn,
            cell=state.pose.cell,
            heading=COMPASS[state.pose.heading],
            goal=self.env.maze.goal,
            budget=self.env.budget,
            explored=len(state.visited),
            possible=state.possible,
        )
        return fill(text, views)

    def replay_images(self, state: MazeState) -> Sequence[Image]:
        return [LazyImage(partial(self._renderer.overview, state), "the whole maze")]

    @cached_property
    def _renderer(self) -> MazeRenderer:
        return MazeRenderer(self.env.maze, self.view, self.env.budget, self.env.options.image_side)

    def _views(self, state: MazeState) -> Parts:
        aid = self.env.episode.aid
        picture = self.images.picture
        if self.view == "text":
            return [self._sides(state), self._visited_cells(state)] if aid else [self._sides(state)]
        inset = aid and self.view.startswith("3d")
        draw = partial(self._renderer.draw, state, minimap=inset)
        views = [picture(f"{self.view} view", state.turn, draw)]
        if aid and not inset:
            views.append(picture("memory aid", state.turn, partial(self._renderer.aid, state)))
        return views

    def _sides(self, state: MazeState) -> str:
        cell, heading = state.pose
        maze = self.env.maze
        lines = []
        for side, name in enumerate(COMPASS):
            if side in maze.exits[cell]:
                status = "open, to the goal" if beside(cell, side) == maze.goal else "open"
            else:
                status = "wall" if beside(cell, side) in maze.exits else "out of bounds"
            lines.append(f"{name}{' (ahead)' if side == heading else ''}: {status}")
        return "\n".join(lines)

    def _visited_cells(self, state: MazeState) -> str:
        exits = self.env.maze.exits
        return "\n".join(
            f"{cell}: {', '.join(COMPASS[side] for side in sorted(exits[cell]))}"
            for cell in sorted(state.visited)
        )
