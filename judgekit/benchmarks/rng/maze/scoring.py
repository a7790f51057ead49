"""The figures of the maze."""

import numpy as np

from judgekit.benchmarks.rng.figures import (
    game_scores,
    layouts,
    mean_count,
    mean_score,
    share_of_responses,
)
from judgekit.benchmarks.rng.tables import Games, Scorecard
from judgekit.reports import Cell
from judgekit.stats.intervals import Floats
from judgekit.types import Figure


def _counts(games: Games, name: str) -> Floats:
    return np.array([game.outcome[name] for game in games], np.float64)


def _shares(games: Games) -> tuple[Floats, Floats, Floats]:
    """Solved or not, efficiency (which means something only if solved), and cells explored."""
    efficiency = _counts(games, "shortest_path") / _counts(games, "steps")
    return _counts(games, "solved"), efficiency, _counts(games, "visited") / _counts(games, "cells")


def _scores(games: Games) -> Floats:
    return game_scores(*_shares(games))


def _metrics(games: Games) -> dict[str, Figure]:
    groups, (solved, efficiency, explore) = layouts(games), _shares(games)
    efficient = mean_score(100 * efficiency[solved > 0], groups[solved > 0])
    if games and not solved.any():
        efficient = Figure(0.0, why="no episode reached the goal")
    unread, responses = _counts(games, "parse_failures"), _counts(games, "responses")
    return {
        "game_score": mean_score(_scores(games), groups),
        "success_rate": mean_score(100 * solved, groups),
        "efficiency": efficient,
        "explore": mean_score(100 * explore, groups),
        "shortest_path": mean_count(_counts(games, "shortest_path"), groups),
        "walls": mean_count(_counts(games, "walls"), groups),
        "parse_failures": share_of_responses(unread, responses, groups),
        "fallbacks": share_of_responses(
            _counts(games, "fallbacks"), _counts(games, "steps"), groups
        ),
    }


def _slips(games: Games) -> dict[str, Cell]:
    totals = {
        "Steps": "steps",
        "Responses": "responses",
        "Parse failures": "parse_failures",
        "Fallback steps": "fallbacks",
    }
    return {
        "Mean L*": float(_counts(games, "shortest_path").mean()),
        **{title: int(_counts(games, name).sum()) for title, name in totals.items()},
        "Walls": float(_counts(games, "walls").mean()),
    }


CARD = Scorecard(
    _metrics,
    _scores,
    {
        "game_score": "Game score %",
        "success_rate": "Success rate %",
        "efficiency": "Efficiency %",
        "explore": "Explore %",
    },
    _slips,
    "L* is the fewest steps to the goal, and efficiency is L* over the steps of a solved maze. "
    "Walls is bumps per episode. A fallback step follows three unreadable replies: it is played "
    "at random, or lost under --strict.",
)
