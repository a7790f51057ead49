"""The figures of Matching Pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judgekit.benchmarks.rng.figures import layouts, mean_score, ratio, share_of_responses
from judgekit.benchmarks.rng.tables import Games, Scorecard
from judgekit.reports import Cell
from judgekit.stats.intervals import Floats
from judgekit.types import Figure

_FEWEST_RESPONSES = 2.0


def _counts(games: Games, name: str) -> Sequence[int]:
    return [game.outcome["seats"][0][name] for game in games]


def _scores(games: Games) -> Floats:
    return 100 * np.divide(_counts(games, "matched"), [game.outcome["pairs"] for game in games])


def _metrics(games: Games) -> dict[str, Figure]:
    groups, responses = layouts(games), _counts(games, "responses")
    effort = ratio(responses, _counts(games, "matched"), groups, undefined="no pair was matched")
    if effort.ci:
        effort = replace(effort, ci=(max(effort.ci[0], _FEWEST_RESPONSES), effort.ci[1]))
    return {
        "score": mean_score(_scores(games), groups),
        "responses_per_pair": effort,
        **{
            name: share_of_responses(_counts(games, name), responses, groups)
            for name in ("parse_failures", "invalid_actions")
        },
    }


def _slips(games: Games) -> dict[str, Cell]:
    responses, unread, invalid, forfeits = (
        sum(_counts(games, name))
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


CARD = Scorecard(
    _metrics,
    _scores,
    {"score": "Score %", "responses_per_pair": "Responses per pair"},
    _slips,
    "Score is the share of pairs matched. A parse failure (PF) names no card on the board, and an "
    "invalid action (IA) a card that is gone or already up. Both are shares of all responses.",
)
"""It reads each episode's first seat."""
