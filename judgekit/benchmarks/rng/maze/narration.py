"""What a model is told in the maze."""

from collections.abc import Sequence
from functools import cached_property, partial

from judgekit.benchmarks.rng.drawing import Drawn
from judgekit.benchmarks.rng.maze.play import MazeMoment, MazePlay
from judgekit.benchmarks.rng.maze.rules import COMPASS, beside
from judgekit.benchmarks.rng.maze.scene import VISION_CELLS
from judgekit.benchmarks.rng.maze.views import Painter
from judgekit.benchmarks.rng.narration import Narrator, Parts, fill
from judgekit.rubrics import role_prompt
from judgekit.types import Image

_RULES, _STEP = role_prompt("maze-rules"), role_prompt("maze-step")


class MazeNarrator(Narrator[MazePlay]):
    prompts = (_RULES, _STEP)

    def rules(self) -> str:
        play = self.play
        return _RULES.render(
            size=play.maze.size,
            goal=play.maze.goal,
            budget=play.budget,
            actions=play.actions,
            sliding=play.options.actions == "sliding",
            view="3d" if self.view.startswith("3d") else self.view,
            vision=VISION_CELLS,
            aid=play.episode.aid,
            cot=play.options.cot,
            ask_map=play.options.ask_map,
        )

    def tell(self, moment: MazeMoment) -> Parts:
        views = [] if moment.problem else self._views(moment)
        text = _STEP.render(
            problem=moment.problem,
            tries_left=moment.tries_left,
            actions=self.play.actions,
            fallback=moment.fallback,
            action=moment.action,
            moved=len(moment.entered),
            aid=len(views) == 2,
            step=moment.turn,
            cell=moment.pose.cell,
            heading=COMPASS[moment.pose.heading],
            goal=self.play.maze.goal,
            budget=self.play.budget,
            explored=len(moment.visited),
            possible=moment.possible,
        )
        return fill(text, views)

    def backstage(self, moment: MazeMoment) -> Sequence[Image]:
        return [Drawn(partial(self._painter.overview, moment), "the whole maze")]

    @cached_property
    def _painter(self) -> Painter:
        return Painter(self.play.maze, self.view, self.play.budget, self.play.options.image_side)

    def _views(self, moment: MazeMoment) -> Parts:
        aid, picture = self.play.episode.aid, self.gallery.picture
        if self.view == "text":
            return [self._sides(moment), *([self._journey(moment)] if aid else [])]
        inset = aid and self.view.startswith("3d")
        draw = partial(self._painter.draw, moment, minimap=inset)
        views = [picture(f"{self.view} view", moment.turn, draw)]
        if aid and not inset:
            views.append(picture("memory aid", moment.turn, partial(self._painter.aid, moment)))
        return views

    def _sides(self, moment: MazeMoment) -> str:
        (cell, heading), maze = moment.pose, self.play.maze
        lines = []
        for side, name in enumerate(COMPASS):
            if side in maze.exits[cell]:
                state = "open, to the goal" if beside(cell, side) == maze.goal else "open"
            else:
                state = "wall" if beside(cell, side) in maze.exits else "out of bounds"
            lines.append(f"{name}{' (ahead)' if side == heading else ''}: {state}")
        return "\n".join(lines)

    def _journey(self, moment: MazeMoment) -> str:
        exits = self.play.maze.exits
        return "\n".join(
            f"{cell}: {', '.join(COMPASS[side] for side in sorted(exits[cell]))}"
            for cell in sorted(moment.visited)
        )
