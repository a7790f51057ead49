"""The report of a leaderboard."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from judgekit.analysis.ranking.board import Columns, Ranking, SystemRank, level_for_pairs
from judgekit.core.types import Figure, Json
from judgekit.reports import (
    NO_GRADE_HEADINGS,
    Block,
    Cell,
    Note,
    Plot,
    Report,
    Table,
    counted,
    level_text,
    listed,
)
from judgekit.reports.glossary import RANKS
from judgekit.reports.names import ShortNames

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIES_LISTED = 6
_MATRIX_AS_TEXT = 6
_MATRIX_AS_PICTURE = 15
_COLUMNS_IN_A_TERMINAL = 4
_NAME_LENGTH = 26


def rank_report(board: Ranking, *, page: bool = False, data: Json | None = None) -> Report:
    """A `page` adds the warnings and the plots, and keeps every column in one table."""
    digits = 0 if board.from_votes else 3
    blocks: list[Block] = [_headline(board)]
    if page:
        blocks += [Note(warning, "warning") for warning in board.warnings]
    blocks += [*_tables(board, digits, page=page), *_ties(board), Note(_method(board), "muted")]
    if page and board.ranked:
        blocks += [_interval_plot(board), *_matrix_plot(board)]
    if 2 <= len(board.ranked) <= (_MATRIX_AS_TEXT if page else _COLUMNS_IN_A_TERMINAL):
        blocks.append(_matrix(board, digits))
    if page:
        blocks.append(_pairs(board, digits))
    title = f"{counted(len(board.values), 'system')} by {board.measure}"
    return Report(title, blocks, board.to_dict() | (data or {}), terms=RANKS)


def _headline(board: Ranking) -> Note:
    if len(board.ranked) < 2:
        return Note("There is no ranking: fewer than two systems have a figure.", "bad")
    top, *others = board.ranked
    if all(board.beats(top, other) for other in others):
        rest = others[0] if len(others) == 1 else "every other ranked system"
        return Note(f"{top} is first: it beats {rest} by more than chance.", "good")
    if not board.from_votes and all(board.gap(top, other).n == 0 for other in others):
        return Note("No winner: the systems have no rows in common to be compared on.", "warning")
    for other in others:
        gap = board.gap(top, other) if board.lower_is_better else board.gap(other, top)
        if gap.ci and gap.ci[0] > 0 and not board.beats(top, other):
            text = (
                f"No clear winner: {other} beats {top} on the rows that both have, but its "
                "unscored or missing rows could overturn that."
            )
            return Note(text, "warning")
    leaders = [name for name in board.ranked if board.standings[name].rank == 1]
    if len(leaders) > 1:
        return Note(f"No winner: there is a tie between {listed(leaders)}.", "warning")
    close = [other for other in others if not board.beats(top, other)]
    return Note(f"No clear winner: {top} cannot be told apart from {listed(close)}.", "warning")


def _ties(board: Ranking) -> Iterator[Block]:
    if len(board.ranked) < 3:  # The headline has said it.
        return
    if lines := [f"{listed(run)}." for run in board.ties[:_TIES_LISTED]]:
        if hidden := len(board.ties) - len(lines):
            lines.append(f"… and {counted(hidden, 'more set')}. See the possible ranks.")
        yield Note("\n".join(["These cannot be told apart:", *lines]))
    else:
        yield Note("Every system can be told apart from its neighbours.")


def _method(board: Ranking) -> str:
    pairs = math.comb(len(board.ranked), 2)
    if pairs < 2:
        return board.method
    return f"{board.method} The gaps and the possible ranks allow for all {pairs:,} comparisons."


def _tables(board: Ranking, digits: int, *, page: bool) -> Iterator[Table]:
    names = {"judge": "Judge alone", "labels_alone": "Labels alone"}
    extra: Columns = {names[key]: figures for key, figures in board.correction.items()}
    extra |= {name: each for name, each in board.metrics.items() if each is not board.values}
    for column, slices in board.by.items():
        extra |= {f"{column}: {value}": figures for value, figures in slices.items()}
    # A terminal has room for few intervals in a line, so there the other figures run downwards.
    room = 2 if board.from_votes else 1
    beside = extra if page or len(extra) <= room else {}
    rows: list[list[Cell]] = [
        [each.rank, name, board.values[name], _possible(each), each.n]
        for name, each in board.standings.items()
    ]
    lacking = {name: (*counts, board.missing[name]) for name, counts in board.unscored.items()}
    reasons = {
        place: heading
        for place, heading in enumerate((*NO_GRADE_HEADINGS, "Missing"))
        if any(counts[place] for counts in lacking.values())
    }
    for name, row in zip(board.standings, rows, strict=True):
        row += [lacking[name][place] for place in reasons]
        row += [figures.get(name) for figures in beside.values()]
    counted_as = "Votes" if board.from_votes else "Rows"
    if board.correction:
        counted_as = "Labels"
    measure = "Rating" if board.from_votes else board.measure
    headings = ["Rank", "System", measure, "Possible ranks", counted_as, *reasons.values(), *beside]
    yield Table(headings, rows, digits=digits, main=True)
    keys = [key for key in extra if key not in beside]
    for start in range(0, len(keys), _COLUMNS_IN_A_TERMINAL):
        part = keys[start : start + _COLUMNS_IN_A_TERMINAL]
        rows = [[name, *(extra[key].get(name) for key in part)] for name in board.standings]
        yield Table(["System", *part], rows, digits=digits)


def _possible(standing: SystemRank) -> str:
    # Not 1-3, which a spreadsheet would take for a date.
    return " to ".join(map(str, dict.fromkeys(standing.rank_ci or ())))


def _matrix(board: Ranking, digits: int) -> Table:
    def cell(a: str, b: str) -> Figure | None:
        return None if a == b or board.gap(a, b).value is None else board.gap(a, b)

    rows: list[list[Cell]] = [[a, *(cell(a, b) for b in board.ranked)] for a in board.ranked]
    level = level_text(level_for_pairs(len(board.ranked)))
    title = f"Head to head: the row less the column, with {level} intervals"
    return Table(["", *board.ranked], rows, title, digits)


def _pairs(board: Ranking, digits: int) -> Table:
    rows: list[list[Cell]] = [
        [a, b, board.gap(a, b), "yes" if board.apart(a, b) else "no", *board.record(a, b)]
        for a, b in combinations(board.ranked, 2)
    ]
    headings = ["System", "Against", "Gap", "Told apart", "Wins", "Ties", "Losses"]
    title = f"Every pair, with {level_text(level_for_pairs(len(board.ranked)))} intervals"
    return Table(headings, rows, title, digits, searchable=True)


def _short(names: Sequence[str]) -> list[str]:
    names = list(map(ShortNames(names), names))
    return [n if len(n) <= _NAME_LENGTH else f"{n[:11]}…{n[12 - _NAME_LENGTH :]}" for n in names]


def _interval_plot(board: Ranking) -> Plot:
    def draw(axes: "Axes") -> None:
        for place, name in enumerate(board.ranked):
            if interval := board.values[name].ci:
                axes.plot(interval, [place, place], color="C0", linewidth=2)
        series: list[tuple[Mapping[str, Figure], str, str]] = [(board.values, "oC0", "corrected")]
        if board.correction:
            series.append((board.correction["judge"], "xC1", "the judge alone"))
        for figures, style, label in series:
            values = np.array([figures[name].value for name in board.ranked], float)
            axes.plot(values, range(len(values)), style, markersize=5, label=label)
        if board.correction:
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
        axes.set_yticks(range(len(board.ranked)), _short(board.ranked))
        axes.set(ylim=(len(board.ranked) - 0.5, -0.5), xlabel=board.measure)
        axes.grid(axis="x", alpha=0.25)

    summary = "Each line is a 95% interval. Two that overlap may still differ: see the gaps."
    return Plot("Each system", summary, draw, (4.8, 1.1 + 0.22 * len(board.ranked)))


def _matrix_plot(board: Ranking) -> Iterator[Plot]:
    names = board.ranked[:_MATRIX_AS_PICTURE]

    def draw(axes: "Axes") -> None:
        gaps = np.array(
            [[None if a == b else board.gap(a, b).value for b in names] for a in names], float
        )
        reach = float(np.abs(np.nan_to_num(gaps)).max()) or 1
        colours = "RdBu_r" if board.lower_is_better else "RdBu"
        # The darkest shades are left out, so that a black dot shows on every cell.
        picture = axes.pcolormesh(gaps, cmap=colours, vmin=-1.5 * reach, vmax=1.5 * reach)
        down, across = np.nonzero([[a != b and board.apart(a, b) for b in names] for a in names])
        axes.scatter(across + 0.5, down + 0.5, s=min(14, 120 / len(names)), c="black")
        middles = np.arange(len(names)) + 0.5
        numbers = [str(place) for place in range(1, len(names) + 1)]
        axes.set_xticks(middles, numbers, fontsize=8)
        rows = [f"{name} ({place})" for place, name in enumerate(_short(names), 1)]
        axes.set_yticks(middles, rows, fontsize=9)
        axes.set(ylim=(len(names), 0))
        key = axes.figure.colorbar(picture, ax=axes, location="bottom", shrink=0.7)
        key.ax.set_xlim(-reach, reach)
        key.ax.locator_params(axis="x", nbins=4)

    summary = "The row less the column. A dot marks a gap that is more than chance."
    if len(names) < len(board.ranked):
        summary += f" These are the first {len(names)}. The table below has every pair."
    if len(names) > 2:
        yield Plot("Head to head", summary, draw, (4.8, 4.2))
