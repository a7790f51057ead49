"""The games' metrics, in the units of the paper's tables, each with its interval."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from judgekit.benchmarks.rng.episodes import EpisodeRecord
from judgekit.core.types import Figure
from judgekit.reports import Cell
from judgekit.stats.averages import ratio_interval
from judgekit.stats.intervals import Codes, Floats, group_codes, mean_interval

Games = Sequence[EpisodeRecord]
PERCENT = (0, 100)
_UNSEEN = 0.5
"""Without it, five mazes' Memory Gap interval held the true gap only three times in four."""

_FEWEST_RESPONSES = 2.0


@dataclass(frozen=True)
class GameScoring:
    """How the episodes of one game are scored and labelled in a report."""

    metrics: Callable[[Games], dict[str, Figure]]
    scores: Callable[[Games], Floats]
    """A value for each episode, whose mean is the first of `titles`."""
    titles: Mapping[str, str]
    """The main metrics' names for a reader."""
    mistakes: Callable[[Games], Mapping[str, Cell]]
    """Counts of what went wrong, by column."""
    legend: str
    conclusion: tuple[str, str]
    """A metric in percent, and the plain words that go before it."""


def layouts(games: Games) -> Codes:
    return group_codes(game.episode.layout for game in games)


def share_of_responses(counts: ArrayLike, responses: ArrayLike, groups: Codes) -> Figure:
    """In percent. The responses of one layout count as a group."""
    times = np.concatenate([counts, np.subtract(responses, counts)]).astype(np.intp)
    values = np.repeat(np.repeat([100, 0], len(groups)), times)
    return mean_interval(values, PERCENT, np.repeat(np.tile(groups, 2), times))


def ratio(
    top: ArrayLike, bottom: ArrayLike, groups: Codes, *, undefined: str, unseen: float = 0
) -> Figure:
    """sum(top) / sum(bottom), for values of 0 or more, with `ratio_interval` over the groups."""
    x, y = (np.bincount(groups, np.asarray(side, np.float64)) for side in (top, bottom))
    n, count = len(groups), len(x)
    if not y.sum():
        return Figure(None, n=n, why=undefined)
    value = float(x.sum() / y.sum())
    if count < 2:
        return Figure(value, None, n, "an interval needs two or more seeds")
    if not (value or unseen):
        return Figure(value, None, n, "every episode gave 0")
    interval = ratio_interval(x.astype(np.float64), y.astype(np.float64), unseen)
    return Figure(value, interval, n, None if interval else "too few seeds to bound it")


def mean_count(counts: ArrayLike, groups: Codes) -> Figure:
    """The mean of a count that has no upper bound."""
    return ratio(counts, np.ones(len(groups)), groups, undefined="no episode was scored")


def memory_gap(plain: ArrayLike, aided: ArrayLike, groups: Codes) -> Figure:
    """100 × (1 − S/S*), from the scores of the same episodes without and with the memory aid.

    >>> round(memory_gap([38.3], [78.7], np.array([0])).value, 1)
    51.3
    """
    if not len(groups):
        return Figure(None, why="no episode was finished both with and without the aid")
    kept = ratio(plain, aided, groups, undefined="the score is 0 even with the aid", unseen=_UNSEEN)
    if kept.value is None:
        return kept
    ci = kept.ci and (100 * (1 - kept.ci[1]), 100 * (1 - kept.ci[0]))
    return Figure(100 * (1 - kept.value), ci, kept.n, kept.why)


def game_scores(solved: ArrayLike, efficiency: ArrayLike, explore: ArrayLike) -> Floats:
    """Each episode's part in the maze's game score, from shares between 0 and 1.

    The score, (SR + SR × Eff + (1 − SR) × Explore) / 2, is made from means, so no episode has one
    of its own. These are its first-order terms: their mean is the score, and their spread gives
    its interval.
    """
    won, explored = np.asarray(solved, np.float64), np.asarray(explore, np.float64)
    if not len(won):
        return won
    mean = explored.mean()
    exploring = (1 - won) * mean + (1 - won.mean()) * (explored - mean)
    parts: Floats = 50 * (won + won * np.asarray(efficiency) + exploring)
    return parts


def mean_score(scores: Floats, groups: Codes) -> Figure:
    """The mean of scores in percent, of which a term of the game score can stray past 100."""
    figure = mean_interval(scores.clip(*PERCENT), PERCENT, groups)
    if figure.ci is None:
        return figure
    value = float(scores.mean())
    return Figure(value, (min(figure.ci[0], value), max(figure.ci[1], value)), figure.n)


def _outcomes(games: Games, name: str) -> Floats:
    return np.array([game.outcome[name] for game in games], np.float64)


def _pairs_counts(games: Games, name: str) -> Sequence[int]:
    return [game.outcome["seats"][0][name] for game in games]


def _pairs_scores(games: Games) -> Floats:
    return 100 * np.divide(_pairs_counts(games, "matched"), _outcomes(games, "pairs"))


def _pairs_metrics(games: Games) -> dict[str, Figure]:
    groups = layouts(games)
    responses = _pairs_counts(games, "responses")
    matched = _pairs_counts(games, "matched")
    effort = ratio(responses, matched, groups, undefined="no pair was matched")
    if effort.ci:
        effort = replace(effort, ci=(max(effort.ci[0], _FEWEST_RESPONSES), effort.ci[1]))
    return {
        "score": mean_score(_pairs_scores(games), groups),
        "responses_per_pair": effort,
        **{
            name: share_of_responses(_pairs_counts(games, name), responses, groups)
            for name in ("parse_failures", "invalid_actions")
        },
    }


def _pairs_mistakes(games: Games) -> dict[str, Cell]:
    responses, unread, invalid, forfeits = (
        sum(_pairs_counts(games, name))
        for name in ("responses", "parse_failures", "invalid_actions", "forfeits")
    )
    return {
        "Responses": responses,
        "Parse failures": unread,
        "PF %": 100 * unread / max(responses, 1),
        "Invalid actions": invalid,
        "IA %": 100 * invalid / max(responses, 1),
        "Rounds forfeited": forfeits,
    }


PAIRS_SCORING = GameScoring(
    _pairs_metrics,
    _pairs_scores,
    {"score": "Score %", "responses_per_pair": "Responses per pair"},
    _pairs_mistakes,
    "Score is the share of pairs matched. A parse failure (PF) names no card on the board, and an "
    "invalid action (IA) a card that is gone or already up. Both are shares of all responses.",
    ("score", "The share of the pairs that the player matched is"),
)
"""It scores the first player of each episode."""


def _maze_shares(games: Games) -> tuple[Floats, Floats, Floats]:
    """Solved or not, efficiency (which means something only if solved), and cells explored."""
    efficiency = _outcomes(games, "shortest_path") / _outcomes(games, "steps")
    return (
        _outcomes(games, "solved"),
        efficiency,
        _outcomes(games, "visited") / _outcomes(games, "cells"),
    )


def _maze_scores(games: Games) -> Floats:
    return game_scores(*_maze_shares(games))


def _maze_metrics(games: Games) -> dict[str, Figure]:
    groups = layouts(games)
    solved, efficiency, explore = _maze_shares(games)
    efficient = mean_score(100 * efficiency[solved > 0], groups[solved > 0])
    if games and not solved.any():
        efficient = Figure(0.0, why="no episode reached the goal")
    unread, responses = _outcomes(games, "parse_failures"), _outcomes(games, "responses")
    return {
        "game_score": mean_score(_maze_scores(games), groups),
        "success_rate": mean_score(100 * solved, groups),
        "efficiency": efficient,
        "explore": mean_score(100 * explore, groups),
        "shortest_path": mean_count(_outcomes(games, "shortest_path"), groups),
        "walls": mean_count(_outcomes(games, "walls"), groups),
        "parse_failures": share_of_responses(unread, responses, groups),
        "fallbacks": share_of_responses(
            _outcomes(games, "fallbacks"), _outcomes(games, "steps"), groups
        ),
    }


def _maze_mistakes(games: Games) -> dict[str, Cell]:
    totals = {
        "Steps": "steps",
        "Responses": "responses",
        "Parse failures": "parse_failures",
        "Fallback steps": "fallbacks",
    }
    return {
        "Mean L*": float(_outcomes(games, "shortest_path").mean()),
        **{title: int(_outcomes(games, name).sum()) for title, name in totals.items()},
        "Walls": float(_outcomes(games, "walls").mean()),
    }


MAZE_SCORING = GameScoring(
    _maze_metrics,
    _maze_scores,
    {
        "game_score": "Game score %",
        "success_rate": "Success rate %",
        "efficiency": "Efficiency %",
        "explore": "Explore %",
    },
    _maze_mistakes,
    "L* is the fewest steps to the goal, and efficiency is L* over the steps of a solved maze. "
    "Walls is bumps per episode. A fallback step follows three unreadable replies: it is played "
    "at random, or lost under --strict.",
    ("success_rate", "The share of the mazes in which the player reached the goal is"),
)
