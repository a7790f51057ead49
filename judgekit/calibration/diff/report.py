"""The report of a diff."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from judgekit.calibration.diff.difference import Difference
from judgekit.calibration.diff.joining import Diff
from judgekit.reports import Bars, Block, Cell, Note, Plot, Report, Table, Tile, Tiles, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW = 20
_ROWS_SHOWN = 2000


def diff_report(diff: Diff, objections: list[str] | None, *, page: bool = False) -> Report:
    """`objections` are a gate's, if any. A `page` adds warnings, a plot and the changed rows."""
    difference = diff.difference
    scored = difference.figure.n
    grouped = f", in {counted(difference.groups, 'group')}" if difference.groups < scored else ""
    same = scored - difference.improved - difference.worsened
    blocks: list[Block] = [
        _verdict(difference),
        *(Note(warning, "warning") for warning in diff.warnings if page),
        Tiles(
            [
                Tile.of("New − old", difference.figure),
                Tile.of("Old", difference.mean(difference.old)),
                Tile.of("New", difference.mean(difference.new)),
                Tile("Paired", f"{scored:,} of {difference.n:,}", f"rows in both{grouped}"),
            ]
        ),
        Bars(
            "Rows",
            [("improved", difference.improved), ("same", same), ("worsened", difference.worsened)],
        ),
    ]
    changed = difference.improved + difference.worsened
    if changed and min(changed, difference.groups) <= _FEW and difference.exact_p is not None:
        few = "rows changed" if changed <= difference.groups else "groups"
        exact = f"an exact sign-flip test gives p = {difference.exact_p:.2g}"
        blocks.append(Note(f"With so few {few}, {exact}, and the interval allows for it.", "muted"))
    if page:
        if objections:
            blocks.insert(1, Note(f"The gate failed: {'; '.join(objections)}.", "bad"))
        blocks += _details(diff)
    data = diff.to_dict() | {"passed": None if objections is None else not objections}
    return Report(f"{diff.new.path} against {diff.old.path}", blocks, data)


def what_would_settle(difference: Difference) -> str:
    """What an inconclusive difference lacks, as a sentence."""
    if difference.scored_verdict != "inconclusive":
        return "The unscored rows could overturn what the others show: grade them again."
    if difference.figure.ci is None:
        return f"It takes more data: {difference.figure.why}."
    if difference.rows_needed is None:
        return "No number of rows would settle exactly this difference: allow a larger margin."
    return (
        f"If the true difference is the one seen, about {difference.rows_needed:,} rows in all "
        "would settle it four times in five."
    )


def _verdict(difference: Difference) -> Note:
    margin, (low, high) = difference.margin, difference.figure.ci or (0, 0)
    lost = low > 0 if difference.lower_is_better else high < 0
    match difference.verdict:
        case "better":
            return Note("Better: the new answers beat the old by more than chance.", "good")
        case "worse":
            beyond = f"the margin of {margin:g}" if margin else "chance"
            return Note(f"Worse: the new answers lose to the old by more than {beyond}.", "bad")
        case "not worse":
            loss = "there is a loss, but it is" if lost else "any loss is"
            return Note(f"Not worse: {loss} within the margin of {margin:g}.", "good")
    doubt = "these rows do not show which side is ahead"
    if margin:
        doubt = f"these rows neither show nor rule out a loss of more than {margin:g}"
    return Note(f"Inconclusive: {doubt}. {what_would_settle(difference)}", "warning")


def _details(diff: Diff) -> Iterator[Block]:
    difference, figure = diff.difference, diff.difference.figure

    def draw(axes: "Axes") -> None:
        axes.axvline(0, color="#888888")
        if difference.margin:
            limit = difference.margin if difference.lower_is_better else -difference.margin
            axes.axvline(limit, color="C1", linestyle=":", label="margin")
            axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
        axes.plot(figure.ci or (), [0, 0], color="C0", linewidth=2.5)
        axes.plot([figure.value or 0], [0], "o", color="C0")
        axes.set(yticks=[], xlabel="New − old")
        axes.spines["left"].set_visible(False)

    if figure.ci:
        yield Plot("The difference", f"{figure:+.3f}, with its 95% interval.", draw, (4.8, 1.4))
    changed = np.flatnonzero(np.nan_to_num(difference.gains))
    records: list[dict[str, Cell]] = []
    for index in changed[np.argsort(difference.gains[changed], kind="stable")][:_ROWS_SHOWN]:
        key = diff.ids[index]
        old, new = diff.old.rows[key], diff.new.rows[key]
        records.append(
            {
                "Id": key,
                "Grade": f"{old.value:.4g} → {new.value:.4g}",
                "Question": new.question or old.question,
                "Reference": new.reference or old.reference,
                "Old answer": old.prediction,
                "New answer": new.prediction,
                "Reason for the new grade": new.reason,
            }
        )
    if records:
        columns = [name for name in records[0] if any(record[name] for record in records)]
        cells = [[record[name] for name in columns] for record in records]
        yield Table(columns, cells, "Rows that changed, greatest loss first", searchable=True)
