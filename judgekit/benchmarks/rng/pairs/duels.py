"""The standings of a round of duels."""

from collections import Counter
from dataclasses import replace

import numpy as np

from judgekit.benchmarks.protocol import Findings
from judgekit.benchmarks.rng.figures import layouts, mean_score
from judgekit.benchmarks.rng.pairs.scoring import CARD
from judgekit.benchmarks.rng.records import Played
from judgekit.benchmarks.rng.tables import Games, against_size, by_setting, cautions
from judgekit.reports import Block, Cell, Note, Table, Tile, Tiles, counted
from judgekit.stats.intervals import Floats
from judgekit.stats.ratings import Match, elo_ratings
from judgekit.types import Figure, Json


def standings(finished: Games, tested: str) -> Findings:
    # Moving first is not neutral, so a game counts only with its mirror image.
    known = {game.episode for game in finished}
    games = [g for g in finished if replace(g.episode, duel=g.episode.duel[::-1]) in known]
    results = _results(games)
    matches = [
        Match(game.episode.duel[0], game.episode.duel[1], result / 100, game.episode.layout)
        for game, result in zip(games, results, strict=True)
    ]
    ratings = elo_ratings(matches)
    sides = {name: _side_of(name, games) for name in ratings}
    figures = {name: _metrics(own) | {"elo": ratings[name]} for name, own in sides.items()}
    metrics = figures.get(tested) or _metrics([]) | {"elo": Figure(None, why="no duel was scored")}
    titles = {"win_rate": "Win %", "score": "Score %", "elo": "Elo"}
    table: list[list[Cell]] = [
        [name, _record(sides[name]), own["win_rate"], own["score"], f"{own['elo']:.0f}"]
        for name, own in figures.items()
    ]
    slips = {name: CARD.slips(own) for name, own in sides.items()}
    blocks: list[Block] = [
        Tiles(
            [Tile.of(title, metrics[name], int(name != "elo")) for name, title in titles.items()]
        ),
        *cautions(games),
        Table(["Player", "W-T-L", *titles.values()], table, "Standings", digits=1),
        Note(
            "Every pairing plays each board twice, with the order swapped. A tie is half a win. "
            f"The first to move won {mean_score(results, layouts(games)):.1f} percent. Elo is a "
            "Bradley-Terry fit that averages 1500.",
            "muted",
        ),
        *([_head_to_head(sides)] if len(sides) > 2 else []),
        Table(
            ["Player", *CARD.slips([])],
            [[name, *own.values()] for name, own in slips.items()],
            "Mistakes",
            digits=1,
        ),
    ]
    if lone := len(finished) - len(games):
        text = f"Left out until the other order has been played: {counted(lone, 'game')}."
        blocks.insert(0, Note(text, "warning"))
    settings = {s: _metrics(own) for s, own in by_setting(sides.get(tested, [])).items()}
    if len(settings) > 1:
        rows: list[list[Cell]] = [[s.label, f["win_rate"], f["score"]] for s, f in settings.items()]
        blocks.append(
            Table(["Setting", "Win %", "Score %"], rows, f"{tested} by setting", digits=1)
        )
        blocks += against_size(settings, "score", "Score %")
    details: Json = {
        "players": {name: _to_dict(own) for name, own in figures.items()},
        "settings": [s._asdict() | {"metrics": _to_dict(own)} for s, own in settings.items()],
    }
    return Findings(metrics, blocks, details)


def _side_of(name: str, games: Games) -> list[Played]:
    """A player's games, each turned so that the player has the first seat."""

    def turned(game: Played) -> Played:
        episode = replace(game.episode, duel=game.episode.duel[::-1])
        outcome = game.outcome | {"seats": game.outcome["seats"][::-1]}
        return replace(game, episode=episode, outcome=outcome)

    return [g if g.episode.duel[0] == name else turned(g) for g in games if name in g.episode.duel]


def _results(games: Games) -> Floats:
    """For the first seat: 100 for a win, 50 for a tie and 0 for a loss."""
    seats = (game.outcome["seats"] for game in games)
    results: Floats = 50.0 + 50 * np.sign(
        [own["matched"] - other["matched"] for own, other in seats]
    )
    return results


def _metrics(games: Games) -> dict[str, Figure]:
    return {"win_rate": mean_score(_results(games), layouts(games)), **CARD.metrics(games)}


def _record(games: Games) -> str:
    counts = Counter(_results(games).tolist())
    return f"{counts[100]}-{counts[50]}-{counts[0]}"


def _head_to_head(sides: dict[str, list[Played]]) -> Table:
    def against(rival: str, games: Games) -> str | None:
        own = [game for game in games if game.episode.duel[1] == rival]
        return _record(own) if own else None

    rows = [[name, *(against(rival, games) for rival in sides)] for name, games in sides.items()]
    return Table(["W-T-L against", *sides], rows, "Head to head")


def _to_dict(figures: dict[str, Figure]) -> Json:
    return {name: figure.to_dict() for name, figure in figures.items()}
