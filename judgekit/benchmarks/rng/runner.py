"""The two games as benchmarks."""

import random
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from typing import Any

from judgekit.benchmarks.protocol import ExportedRow, Findings, Headline, Item, ItemContext, Run
from judgekit.benchmarks.rng.environment import Policy
from judgekit.benchmarks.rng.episodes import (
    FULL,
    NO_ACTION,
    EpisodeRecord,
    Setting,
    histories,
    option_choices,
    option_values,
    outcomes,
    read_record,
)
from judgekit.benchmarks.rng.game import BuiltInSpec, Entrant, Game, player_of
from judgekit.benchmarks.rng.maze.environment import (
    ExplorationPolicy,
    MazeEnvironment,
    ShortestPathPolicy,
)
from judgekit.benchmarks.rng.maze.observations import MazeChatBuilder
from judgekit.benchmarks.rng.options import (
    MAZE_MODALITIES,
    PAIRS_MODALITIES,
    THEMES,
    WALL_STYLES,
    MazeOptions,
    PairsOptions,
)
from judgekit.benchmarks.rng.pairs.environment import MAX_SIDE, PairsEnvironment, PairsPolicy
from judgekit.benchmarks.rng.pairs.faces import face_count
from judgekit.benchmarks.rng.pairs.observations import PairsChatBuilder
from judgekit.benchmarks.rng.replays import every_frame, replays
from judgekit.benchmarks.rng.report import standings, summarise
from judgekit.benchmarks.rng.scores import MAZE_SCORING, PAIRS_SCORING
from judgekit.benchmarks.setup import Setup, name_of
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.types import Json
from judgekit.reports import Note, counted

_MAX_MAZE_SIDE = 41
_SIZE = re.compile(r"([0-9]{1,4})(?:\s*[x×*]\s*([0-9]{1,4}))?")


class ReplayedGame(Game):
    """A game whose episodes `review` can step through."""

    @classmethod
    def context(cls, run: Run, item: Item) -> ItemContext:
        record = read_record(item)
        return ItemContext(frames=every_frame(cls, run, record) if record else ())

    @classmethod
    def text_of(cls, run: Run, unit: str) -> str:
        record = read_record(run.item(unit))
        return "\n".join(record.replies) if record else ""


class Pairs(ReplayedGame):
    options_type = PairsOptions
    environment_type = PairsEnvironment
    builder_type = PairsChatBuilder

    @classmethod
    def settings(cls, options: PairsOptions) -> list[Setting]:
        modalities = option_choices("modality", options.modality, PAIRS_MODALITIES)
        themes = option_choices("theme", options.theme, THEMES)
        pictured = "image" in (*modalities, options.rival_modality)
        if not pictured and themes != list(PairsOptions.theme):
            raise UsageError("A theme needs pictures. Add --modality image, or leave it out.")
        if options.rival and options.memory_gap:
            raise UsageError("The memory aid is for one player. Leave out --memory-gap or --rival.")
        if options.rival_modality and not options.rival:
            raise UsageError("--rival-modality needs a duel. Name the opponent with --rival.")
        if options.rival_modality == "image" and len(themes) > 1:
            raise UsageError("With --rival-modality image, choose one theme.")
        views = []
        for modality in modalities:
            views += themes if modality == "image" else [modality]
        sizes = [
            _board_size(text, options.faces, themes if pictured else [])
            for text in option_values("size", options.size)
        ]
        kept = histories(options.history, [FULL, NO_ACTION])
        return [Setting(*each) for each in product(dict.fromkeys(sizes), views, kept)]

    @classmethod
    def rivals(cls, setup: Setup[Any]) -> Iterable[tuple[str, Entrant]]:
        options: PairsOptions = setup.options
        view: str | None = options.rival_modality
        if view == "image":
            view = option_choices("theme", options.theme, THEMES)[0]
        for given in options.rival:
            choices = [given]
            if isinstance(given, str) and "@http" not in given:
                choices = [part.strip() for part in given.split(",")]
            for choice in choices:
                entrant = Entrant(player_of(choice, setup, options.rival_key_env), view)
                yield name_of(choice) + (f" ({view})" if view else ""), entrant

    @classmethod
    def policy(cls, player: BuiltInSpec, env: PairsEnvironment, rng: random.Random) -> Policy:
        return PairsPolicy(env, rng, forgets=player.forgets, slips=player.slips)

    @classmethod
    def row(cls, record: EpisodeRecord) -> tuple[float, str, Json]:
        pairs = record.outcome["pairs"]
        first, *others = record.outcome["seats"]
        words = f"{first['matched']} of {pairs} pairs in {counted(first['responses'], 'response')}"
        counts = {"solved": record.outcome["solved"], "pairs": pairs, **first}
        if others:
            second = others[0]
            words = f"{first['matched']} to {second['matched']}"
            counts |= {f"second_{name}": count for name, count in second.items()}
        return 100 * first["matched"] / pairs, words, counts

    @classmethod
    def findings(cls, run: Run) -> Findings:
        games = outcomes(run)
        if run.options["rival"]:
            found = standings(games, run.model)
        else:
            found = summarise(games, PAIRS_SCORING, gap=run.options["memory_gap"])
        return replace(found, blocks=[*found.blocks, replays(cls, run, games)])


class Maze(ReplayedGame):
    options_type = MazeOptions
    environment_type = MazeEnvironment
    builder_type = MazeChatBuilder

    @classmethod
    def settings(cls, options: MazeOptions) -> list[Setting]:
        modalities = option_choices("modality", options.modality, MAZE_MODALITIES)
        styles = option_choices("wall_style", options.wall_style, WALL_STYLES)
        if "3d" not in modalities and styles != list(MazeOptions.wall_style):
            raise UsageError("A wall style needs the 3D view. Add --modality 3d, or leave it out.")
        views = []
        for modality in modalities:
            views += [f"3d-{style}" for style in styles] if modality == "3d" else [modality]
        sizes = dict.fromkeys(map(_maze_size, option_values("size", options.size)))
        kept = histories(options.history, [FULL])
        return [Setting(*each) for each in product(sizes, views, kept)]

    @classmethod
    def policy(cls, player: BuiltInSpec, env: MazeEnvironment, rng: random.Random) -> Policy:
        if player.optimal:
            return ShortestPathPolicy(env)
        return ExplorationPolicy(env, rng, forgets=player.forgets, slips=player.slips)

    @classmethod
    def row(cls, record: EpisodeRecord) -> tuple[float, str, Json]:
        outcome = record.outcome
        ending = "reached the goal in" if outcome["solved"] else "still lost after"
        words = f"{ending} {counted(outcome['steps'], 'step')} (L* = {outcome['shortest_path']})"
        return 100.0 * outcome["solved"], words, outcome

    @classmethod
    def export(cls, run: Run) -> tuple[None, list[ExportedRow]]:
        """Each episode without the aid also gets its part in the game score."""
        _, rows = super().export(run)
        finished = [row for row in rows if row.in_headline and row.verdict.value is not None]
        parts = MAZE_SCORING.scores([game for game in outcomes(run) if not game.episode.aid])
        for row, part in zip(finished, parts.tolist(), strict=True):
            row.values["game_score"] = part
        return None, rows

    @classmethod
    def headline(cls, run: Run) -> Headline:
        return Headline("game_score")

    @classmethod
    def findings(cls, run: Run) -> Findings:
        games = outcomes(run)
        found = summarise(games, MAZE_SCORING, gap=run.options["memory_gap"])
        blocks = [*found.blocks, replays(cls, run, games)]
        at_random = 0 if run.options["strict"] else sum(g.outcome["fallbacks"] for g in games)
        if at_random:
            steps = counted(sum(game.outcome["steps"] for game in games), "step")
            text = (
                f"Played at random, because no reply could be read: {at_random:,} of {steps}. "
                "They count in these figures, as in the paper's. --strict plays none."
            )
            blocks.insert(0, Note(text, "warning"))
        return replace(found, blocks=blocks)


def _board_size(text: str, faces: int | None, themes: list[str]) -> str:
    match = _SIZE.fullmatch(text)
    rows, columns = (int(match[1]), int(match[2] or 0)) if match else (0, 0)
    pairs, odd = divmod(rows * columns, 2)
    if odd or not pairs or max(rows, columns) > MAX_SIDE:
        raise UsageError(
            f"size cannot be {excerpt(text)}. Give ROWSxCOLUMNS, as in 8x10, with an even number "
            f"of cards and at most {MAX_SIDE} to a side."
        )
    if faces and pairs % faces:
        raise UsageError(
            f"faces must divide the {pairs} pairs of a {text} board. {faces} does not."
        )
    for theme in themes:
        count = face_count(theme)
        if count and (faces or pairs) > count:
            raise UsageError(
                f"The theme {theme} has {count} faces, and a {text} board needs {faces or pairs}. "
                "Choose a smaller board, another theme, or fewer --faces."
            )
    return f"{rows}x{columns}"


def _maze_size(text: str) -> str:
    match = _SIZE.fullmatch(text)
    side = int(match[1]) if match and match[2] in (None, match[1]) else 0
    if not (side % 2 and 3 <= side <= _MAX_MAZE_SIDE):
        raise UsageError(
            f"size cannot be {excerpt(text)}. A maze is square, and its side is an odd number "
            f"from 3 to {_MAX_MAZE_SIDE}, as in 13."
        )
    return f"{side}x{side}"
