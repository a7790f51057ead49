"""The parts of a report that both games have: figures by setting, ablations and Memory Gap."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import TYPE_CHECKING

from judgekit.benchmarks.protocol import Findings
from judgekit.benchmarks.rng.episodes import FULL, Episode, Setting
from judgekit.benchmarks.rng.figures import PERCENT, layouts, mean_score, memory_gap
from judgekit.benchmarks.rng.records import Played
from judgekit.reports import Block, Cell, Heading, Note, Plot, Table, Tile, Tiles, counted
from judgekit.stats.intervals import Floats
from judgekit.stats.paired import paired_difference
from judgekit.types import Figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Games = Sequence[Played]
_FEW_LAYOUTS = 10


@dataclass(frozen=True)
class Scorecard:
    """How a game is summed up."""

    metrics: Callable[[Games], dict[str, Figure]]
    scores: Callable[[Games], Floats]
    """A value for each episode, whose mean is the first of `titles`."""
    titles: Mapping[str, str]
    """The main metrics' names for a reader."""
    slips: Callable[[Games], Mapping[str, Cell]]
    """Counts of what went wrong, by column."""
    legend: str


def summarise(games: Games, card: Scorecard, *, gap: bool) -> Findings:
    plain = [game for game in games if not game.episode.aid]
    settings = by_setting(games)
    figures = {
        setting: card.metrics([game for game in own if not game.episode.aid])
        | (_gap(own, card) if gap else {})
        for setting, own in settings.items()
    }
    metrics = card.metrics(plain) | (_gap(games, card) if gap else {})
    titles = {**card.titles, **({"memory_gap": "Memory Gap %"} if gap else {})}
    blocks: list[Block] = [
        Tiles([Tile.of(title, metrics[name], _digits(name)) for name, title in titles.items()]),
        *cautions(games),
    ]
    if len(settings) > 1:
        rows = [[s.label, *(_cell(name, figures[s]) for name in card.titles)] for s in settings]
        blocks += [
            Note("The figures above pool every setting, and leave out the memory aid.", "muted"),
            Table(["Setting", *card.titles.values()], rows, "By setting", digits=1),
            *against_size(figures, *next(iter(card.titles.items()))),
        ]
    blocks += [_slips(games, card), Note(card.legend, "muted"), _ablations(plain, card)]
    if gap:
        blocks += _gap_blocks(figures)
    details = [
        setting._asdict() | {"metrics": {name: each.to_dict() for name, each in own.items()}}
        for setting, own in figures.items()
    ]
    return Findings(metrics, blocks, {"settings": details})


def by_setting(games: Games) -> dict[Setting, list[Played]]:
    found = defaultdict(list)
    for game in games:
        found[game.episode.setting].append(game)
    return dict(found)


def cautions(games: Games) -> list[Block]:
    notes: list[Block] = []
    if cut := sum(game.truncated for game in games):
        text = f"{counted(cut, 'reply was', 'replies were')} cut short by --model-max-tokens."
        notes.append(Note(f"{text} One that lost its action counts as a parse failure.", "warning"))
    if 0 < (count := len({game.episode.layout for game in games})) < _FEW_LAYOUTS:
        text = f"These intervals rest on {counted(count, 'layout')}. More --seeds narrow them."
        notes.append(Note(text, "muted"))
    return notes


def against_size(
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
            places, style = sorted(own), ("o-", "s--", "^:")[index // 7 % 3]
            values = [own[place].value or 0 for place in places]
            (line,) = axes.plot(places, values, style, label=variant, markersize=4)
            for place, figure in own.items():
                if figure.ci:
                    axes.plot([place, place], figure.ci, color=line.get_color(), alpha=0.4)
        axes.set_xticks(range(len(sizes)), sizes, rotation=45 * (len(sizes) > 7))
        axes.set(xlabel="Size", ylabel=title, ylim=(-3, 103))
        axes.figure.legend(loc="outside lower center", ncols=min(len(variants), 3 - wordy))

    wordy = max(map(len, variants)) > 14
    ends = [
        sum(values := [f.value or 0 for s, f in known.items() if s.size == size]) / len(values)
        for size in (sizes[0], sizes[-1])
    ]
    summary = f"from {ends[0]:.1f} at {sizes[0]} to {ends[1]:.1f} at {sizes[-1]}, on average."
    height = 3.3 + 0.2 * len(variants) / (3 - wordy)
    return [Plot(f"{title} against size", summary, draw, (4.8, height))]


def _digits(metric: str) -> int:
    return 2 if metric == "responses_per_pair" else 1


def _cell(metric: str, figures: Mapping[str, Figure]) -> Cell:
    return figures[metric] if _digits(metric) == 1 else f"{figures[metric]:.{_digits(metric)}f}"


def _twins(games: Games, twin_of: Callable[[Episode], Episode]) -> tuple[Games, Games]:
    """The episodes whose twin, a different one, also finished; and those twins."""
    found = {game.episode: game for game in games}
    paired = [g for g in games if twin_of(g.episode) != g.episode and twin_of(g.episode) in found]
    return paired, [found[twin_of(game.episode)] for game in paired]


def _gap(games: Games, card: Scorecard) -> dict[str, Figure]:
    plain, aided = _twins(games, lambda episode: replace(episode, aid=True))
    without, with_aid, groups = card.scores(plain), card.scores(aided), layouts(plain)
    return {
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


def _ablations(games: Games, card: Scorecard) -> Table:
    cut, whole = _twins(games, lambda e: replace(e, setting=e.setting._replace(history=FULL)))
    rows: list[list[Cell]] = []
    for setting, own in by_setting(cut).items():
        twins = [w for c, w in zip(cut, whole, strict=True) if c.episode.setting == setting]
        before, after = card.scores(twins), card.scores(own)
        change = paired_difference(before, after, PERCENT, layouts(own))
        rows.append([setting.label, len(own), float(before.mean()), float(after.mean()), change])
    columns = ["Setting", "Paired episodes", "Full history", "This history", "Change"]
    return Table(columns, rows, f"{next(iter(card.titles.values()))} with less history", digits=1)


def _slips(games: Games, card: Scorecard) -> Table:
    rows = []
    for setting, own in by_setting(games).items():
        for aid in (False, True):
            if alike := [game for game in own if game.episode.aid == aid]:
                label = setting.label + ", with aid" * aid
                rows.append({"Setting": label, "Episodes": len(alike), **card.slips(alike)})
    columns = list(rows[0]) if rows else []
    return Table(columns, [list(row.values()) for row in rows], "Mistakes", digits=1)
