"""The games' reports: figures by setting, ablations, Memory Gap and the standings of duels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from math import prod
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from judgekit.benchmarks.conversational import figures_to_json
from judgekit.benchmarks.protocol import Findings
from judgekit.benchmarks.rng.episodes import FULL, Episode, EpisodeRecord, Setting
from judgekit.benchmarks.rng.scores import (
    PAIRS_SCORING,
    PERCENT,
    Games,
    GameScoring,
    layouts,
    mean_score,
    memory_gap,
)
from judgekit.core.types import Figure, Json
from judgekit.reports import Block, Cell, Heading, Note, Plot, Table, Tile, Tiles, counted, in_words
from judgekit.stats.intervals import Floats
from judgekit.stats.paired import paired_difference
from judgekit.stats.ratings import Match, elo_ratings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_LAYOUTS = 10
_TERMS = {
    "n": "The number of episodes, or games, that a figure rests on.",
    "Score %": "The share of the pairs that were matched.",
    "responses per pair": "The replies that it took to match a pair. 2 is the fewest possible.",
    "PF": "Parse failures: replies that name no card on the board.",
    "IA": "Invalid actions: replies that name a card that is gone or already face up.",
    "game score": "Reaching the goal, doing so in few steps, and else exploring, from 0 to 100.",
    "success rate": "The share of the mazes in which the goal was reached.",
    "efficiency": "The fewest steps possible, as a share of those taken, in the solved mazes.",
    "explore": "The share of a maze's cells that were visited.",
    "L*": "The fewest steps from the start to the goal.",
    "walls": "How often the player bumped into one, in an average episode.",
    "fallback step": "It follows three unreadable replies, and is played at random or lost.",
    "memory gap": "The share of the score that is lost for want of a reminder of what was seen.",
    "layout": "One board or maze, which a seed fixes.",
    "Elo": "Strength, from wins and losses. A lead of 100 points wins about 64% of the time.",
    "W-T-L": "Wins, ties and losses.",
}


def summarise(games: Games, scoring: GameScoring, *, gap: bool) -> Findings:
    plain = [game for game in games if not game.episode.aid]
    settings = _by_setting(games)
    figures = {setting: _metrics(own, scoring, gap=gap) for setting, own in settings.items()}
    metrics = _metrics(games, scoring, gap=gap)
    titles = dict(scoring.titles)
    if gap:
        titles["memory_gap"] = "Memory Gap %"
    blocks: list[Block] = [
        Tiles([Tile.of(title, metrics[name], _digits(name)) for name, title in titles.items()]),
        *_warnings(games),
    ]
    if len(settings) > 1:
        rows = [[s.label, *(_cell(name, figures[s]) for name in scoring.titles)] for s in settings]
        blocks += [
            Note("The figures above pool every setting, and leave out the memory aid.", "muted"),
            Table(["Setting", *scoring.titles.values()], rows, "By setting", digits=1),
            *_size_plot(figures, *next(iter(scoring.titles.items()))),
        ]
    blocks += [
        _mistakes(games, scoring),
        Note(scoring.legend, "legend"),
        _ablations(plain, scoring),
    ]
    if gap:
        blocks += _gap_blocks(figures)
    columns = {title: metrics[name] for name, title in titles.items()}
    name, opening = scoring.conclusion
    details = {"settings": _settings_to_json(figures)}
    return Findings(metrics, blocks, details, columns, _conclusion(opening, metrics[name]), _TERMS)


def _conclusion(opening: str, percent: Figure) -> str:
    if percent.value is None:
        return ""
    return f"{opening} {in_words(percent.scaled(0.01), '.0%')}."


def _by_setting(games: Games) -> dict[Setting, list[EpisodeRecord]]:
    found = defaultdict(list)
    for game in games:
        found[game.episode.setting].append(game)
    return dict(found)


def _warnings(games: Games) -> list[Block]:
    notes: list[Block] = []
    if cut := sum(game.truncated for game in games):
        text = f"{counted(cut, 'reply was', 'replies were')} cut short by --model-max-tokens."
        notes.append(Note(f"{text} One that lost its action counts as a parse failure.", "warning"))
    if 0 < (count := len({game.episode.layout for game in games})) < _FEW_LAYOUTS:
        text = f"These intervals rest on {counted(count, 'layout')}. To narrow them, add --seeds."
        notes.append(Note(text, "muted"))
    return notes


def _size_plot(
    figures: Mapping[Setting, Mapping[str, Figure]], metric: str, title: str
) -> list[Block]:
    known = {s: own[metric] for s, own in figures.items() if own[metric].value is not None}
    sizes = list(dict.fromkeys(s.size for s in sorted(known, key=lambda s: prod(s.shape))))
    variants = list(dict.fromkeys(setting.variant for setting in known))
    if len(sizes) < 2:
        return []

    def draw(axes: "Axes") -> None:
        for index, variant in enumerate(variants):
            nudge = 0.3 * ((index + 0.5) / len(variants) - 0.5)  # So that intervals do not overlap.
            own = {sizes.index(s.size) + nudge: f for s, f in known.items() if s.variant == variant}
            places = sorted(own)
            style = ("o-", "s--", "^:")[index // 7 % 3]
            values = [own[place].value or 0 for place in places]
            (line,) = axes.plot(places, values, style, label=variant, markersize=4)
            for place, figure in own.items():
                if figure.ci:
                    axes.plot([place, place], figure.ci, color=line.get_color(), alpha=0.4)
        axes.set_xticks(range(len(sizes)), sizes, rotation=45 if len(sizes) > 7 else 0)
        axes.set(xlabel="Size", ylabel=title, ylim=(-3, 103))
        axes.figure.legend(loc="outside lower center", ncols=min(len(variants), legend_columns))

    legend_columns = 2 if max(map(len, variants)) > 14 else 3
    first, last = (
        fmean(figure.value or 0 for setting, figure in known.items() if setting.size == size)
        for size in (sizes[0], sizes[-1])
    )
    summary = f"from {first:.1f} at {sizes[0]} to {last:.1f} at {sizes[-1]}, on average."
    height = 3.3 + 0.2 * len(variants) / legend_columns
    return [Plot(f"{title} against size", summary, draw, (4.8, height))]


def _digits(metric: str) -> int:
    return {"responses_per_pair": 2, "elo": 0}.get(metric, 1)


def _cell(metric: str, figures: Mapping[str, Figure]) -> Cell:
    return figures[metric] if _digits(metric) == 1 else f"{figures[metric]:.{_digits(metric)}f}"


def _paired(games: Games, partner: Callable[[Episode], Episode]) -> tuple[Games, Games]:
    """The episodes whose partner, a different episode, also finished; and those partners."""
    found = {game.episode: game for game in games}
    paired = [g for g in games if partner(g.episode) != g.episode and partner(g.episode) in found]
    return paired, [found[partner(game.episode)] for game in paired]


def _metrics(games: Games, scoring: GameScoring, *, gap: bool) -> dict[str, Figure]:
    """The figures of the episodes without the memory aid, and with `gap`, the Memory Gap."""
    metrics = scoring.metrics([game for game in games if not game.episode.aid])
    if not gap:
        return metrics
    plain, aided = _paired(games, lambda episode: replace(episode, aid=True))
    without = scoring.scores(plain)
    with_aid = scoring.scores(aided)
    groups = layouts(plain)
    return metrics | {
        "memory_gap": memory_gap(without, with_aid, groups),
        "score_without_aid": mean_score(without, groups),
        "score_with_aid": mean_score(with_aid, groups),
    }


def _gap_blocks(figures: Mapping[Setting, Mapping[str, Figure]]) -> list[Block]:
    names = ("score_without_aid", "score_with_aid", "memory_gap")
    rows: list[list[Cell]] = [
        [setting.label, own["memory_gap"].n, *(own[name] for name in names)]
        for setting, own in figures.items()
    ]
    columns = ["Setting", "Paired episodes", "Without aid (S)", "With aid (S*)", "Memory Gap %"]
    meaning = (
        "100 × (1 − S/S*): the share of the aided score that is lost without the aid. An interval "
        "that holds 0 does not show that forgetting is the trouble."
    )
    return [Heading("Memory Gap"), Table(columns, rows, digits=1), Note(meaning, "muted")]


def _ablations(games: Games, scoring: GameScoring) -> Table:
    cut, whole = _paired(games, lambda e: replace(e, setting=e.setting._replace(history=FULL)))
    rows: list[list[Cell]] = []
    for setting, own in _by_setting(cut).items():
        baselines = [w for c, w in zip(cut, whole, strict=True) if c.episode.setting == setting]
        before, after = scoring.scores(baselines), scoring.scores(own)
        change = paired_difference(before, after, PERCENT, layouts(own))
        rows.append([setting.label, len(own), float(before.mean()), float(after.mean()), change])
    columns = ["Setting", "Paired episodes", "Full history", "This history", "Change"]
    headline = next(iter(scoring.titles.values()))
    return Table(columns, rows, f"{headline} with less history", digits=1)


def _mistakes(games: Games, scoring: GameScoring) -> Table:
    rows = []
    for setting, own in _by_setting(games).items():
        for aid in (False, True):
            if alike := [game for game in own if game.episode.aid == aid]:
                label = f"{setting.label}, with aid" if aid else setting.label
                rows.append({"Setting": label, "Episodes": len(alike), **scoring.mistakes(alike)})
    columns = list(rows[0]) if rows else []
    return Table(columns, [list(row.values()) for row in rows], "Mistakes", digits=1)


def standings(finished: Games, tested: str) -> Findings:
    """The report of a round of duels."""
    # Moving first is not neutral, so a game counts only with its mirror image.
    known = {game.episode for game in finished}
    games = [g for g in finished if replace(g.episode, duel=g.episode.duel[::-1]) in known]
    results = _duel_results(games)
    matches = [
        Match(game.episode.duel[0], game.episode.duel[1], result / 100, game.episode.layout)
        for game, result in zip(games, results, strict=True)
    ]
    ratings = elo_ratings(matches)
    sides = {name: _side_of(name, games) for name in ratings}
    figures = {name: _duel_metrics(own) | {"elo": ratings[name]} for name, own in sides.items()}
    unrated = Figure(None, why="no duel was scored")
    metrics = figures.get(tested) or _duel_metrics([]) | {"elo": unrated}
    titles = {"win_rate": "Win %", "score": "Score %", "elo": "Elo"}
    table: list[list[Cell]] = [
        [name, _win_tie_loss(sides[name]), *(_cell(metric, own) for metric in titles)]
        for name, own in figures.items()
    ]
    mistakes = [[name, *PAIRS_SCORING.mistakes(own).values()] for name, own in sides.items()]
    blocks: list[Block] = [
        Tiles([Tile.of(title, metrics[name], _digits(name)) for name, title in titles.items()]),
        *_warnings(games),
        Table(["Player", "W-T-L", *titles.values()], table, "Standings", digits=1),
        Note(
            "Every pairing plays each board twice, with the order swapped. A tie is half a win. "
            f"The first to move won {mean_score(results, layouts(games)):.1f} percent. Elo is a "
            "Bradley-Terry fit that averages 1500.",
            "muted",
        ),
    ]
    if len(sides) > 2:
        blocks.append(_head_to_head(sides))
    blocks.append(Table(["Player", *PAIRS_SCORING.mistakes([])], mistakes, "Mistakes", digits=1))
    if lone := len(finished) - len(games):
        text = f"Left out until the other order has been played: {counted(lone, 'game')}."
        blocks.insert(0, Note(text, "warning"))
    settings = {s: _duel_metrics(own) for s, own in _by_setting(sides.get(tested, [])).items()}
    if len(settings) > 1:
        rows: list[list[Cell]] = [[s.label, f["win_rate"], f["score"]] for s, f in settings.items()]
        blocks.append(Table(["Setting", "Win %", "Score %"], rows, f"{tested} by setting", 1))
        blocks += _size_plot(settings, "score", "Score %")
    details: Json = {
        "players": {name: figures_to_json(own) for name, own in figures.items()},
        "settings": _settings_to_json(settings),
    }
    opening = f"With a tie as half a win, the share of its duels that {tested} won is"
    conclusion = _conclusion(opening, metrics["win_rate"])
    return Findings(metrics, blocks, details, conclusion=conclusion, terms=_TERMS)


def _side_of(name: str, games: Games) -> list[EpisodeRecord]:
    """A player's games, each turned so that the player comes first."""

    def turned(game: EpisodeRecord) -> EpisodeRecord:
        episode = replace(game.episode, duel=game.episode.duel[::-1])
        outcome = game.outcome | {"seats": game.outcome["seats"][::-1]}
        return replace(game, episode=episode, outcome=outcome)

    return [g if g.episode.duel[0] == name else turned(g) for g in games if name in g.episode.duel]


def _duel_results(games: Games) -> Floats:
    """For the first player: 100 for a win, 50 for a tie and 0 for a loss."""
    players = (game.outcome["seats"] for game in games)
    leads = [own["matched"] - other["matched"] for own, other in players]
    results: Floats = 50.0 + 50 * np.sign(leads)
    return results


def _duel_metrics(games: Games) -> dict[str, Figure]:
    return {
        "win_rate": mean_score(_duel_results(games), layouts(games)),
        **PAIRS_SCORING.metrics(games),
    }


def _win_tie_loss(games: Games) -> str:
    counts = Counter(_duel_results(games).tolist())
    return f"{counts[100]}-{counts[50]}-{counts[0]}"


def _head_to_head(sides: dict[str, list[EpisodeRecord]]) -> Table:
    def against(rival: str, games: Games) -> str | None:
        own = [game for game in games if game.episode.duel[1] == rival]
        return _win_tie_loss(own) if own else None

    rows = [[name, *(against(rival, games) for rival in sides)] for name, games in sides.items()]
    return Table(["W-T-L against", *sides], rows, "Head to head")


def _settings_to_json(figures: Mapping[Setting, Mapping[str, Figure]]) -> list[Json]:
    return [
        setting._asdict() | {"metrics": figures_to_json(own)} for setting, own in figures.items()
    ]
