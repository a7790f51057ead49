"""The settings of the two games."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from annotated_types import Ge

from judgekit.benchmarks.options import ModelOptions
from judgekit.core.options import Count

THEMES = (
    "noise",
    "textures",
    "abstract",
    "similar_colors",
    "composite",
    "poker",
    "perlin",
    "voronoi",
    "bezier",
    "rorschach",
    "ascii",
)
WALL_STYLES = ("plain", "repetitive", "color_tag", "unique_poster")
PAIRS_MODALITIES = ("text", "image")
MAZE_MODALITIES = ("text", "2d", "2d-cone", "3d")

_SWEPT = ("size", "seeds", "modality", "history", "memory_gap")


@dataclass(frozen=True, kw_only=True)
class GameOptions(ModelOptions):
    image_side: Annotated[
        int, Ge(16), "Scale pictures down to this many pixels on the long side."
    ] = 512
    seeds: Annotated[tuple[str, ...], "Which layouts to play, as in 0-4 or 1,7."] = ("0-4",)
    memory_gap: Annotated[bool, "Play each episode again with the memory aid."] = False
    cot: Annotated[bool, "Ask for a Thought line before each action."] = True
    max_steps: Annotated[Count | None, "End an episode this early, whatever its budget."] = None


@dataclass(frozen=True, kw_only=True)
class PairsOptions(GameOptions):
    SELECTING: ClassVar[tuple[str, ...]] = (*_SWEPT, "theme", "rival", "rival_key_env")

    size: Annotated[tuple[str, ...], "The board, as ROWSxCOLUMNS."] = ("10x10",)
    modality: Annotated[tuple[str, ...], "text, image or all."] = ("image",)
    theme: Annotated[tuple[str, ...], f"The cards: {', '.join(THEMES)} or all."] = ("noise",)
    history: Annotated[
        tuple[str, ...], "What the model keeps: full, no-action, or a number of past rounds."
    ] = ("full",)
    budget: Annotated[Count, "Responses allowed for each pair on the board."] = 5
    faces: Annotated[Count | None, "Use only this many faces, each for several pairs."] = None
    rival: Annotated[
        tuple[str | Callable[..., Any], ...], "Play duels: every player meets every other."
    ] = ()
    rival_modality: Annotated[
        Literal["text", "image"] | None, "How rivals see the board, if not as the model does."
    ] = None
    rival_key_env: Annotated[str | None, "The variable that holds the rivals' key."] = None


@dataclass(frozen=True, kw_only=True)
class MazeOptions(GameOptions):
    SELECTING: ClassVar[tuple[str, ...]] = (*_SWEPT, "wall_style")

    size: Annotated[tuple[str, ...], "Cells along a side: an odd number."] = ("13",)
    modality: Annotated[tuple[str, ...], f"{', '.join(MAZE_MODALITIES)} or all."] = ("3d",)
    wall_style: Annotated[tuple[str, ...], f"In 3D: {', '.join(WALL_STYLES)} or all."] = ("plain",)
    history: Annotated[
        tuple[str, ...], "What the model keeps: full, or a number of past steps."
    ] = ("full",)
    maze_type: Annotated[Literal["v6", "v5"], "v6 has a loop or two; v5 has many, and rooms."] = (
        "v6"
    )
    actions: Annotated[
        Literal["sliding", "stepping"], "A move runs to the next junction, or goes one cell."
    ] = "sliding"
    strict: Annotated[bool, "Read only a clear Action line, and play no random move."] = False
    ask_map: Annotated[bool, "Have the model draw its map at every step."] = False
