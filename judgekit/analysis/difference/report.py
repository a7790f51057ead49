"""The report of a diff."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from judgekit.analysis.difference.difference import Difference
from judgekit.analysis.difference.pairing import PairedTables
from judgekit.grading.shown import RowViews
from judgekit.reports import (
    NO_GRADE_WORDS,
    Bars,
    Block,
    Cell,
    Note,
    Plot,
    Report,
    RowView,
    Table,
    Tile,
    Tiles,
    counted,
    failures_among,
    first_of,
    level_text,
    listed,
)
from judgekit.reports.glossary import DIFFERENCES
from judgekit.results import GradeColumn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TONES: dict[str, Literal["bad", "warning", "good", "plain"]] = {
    "worse": "bad",
    "inconclusive": "warning",
    "unchanged": "plain",
    "rose": "plain",
    "fell": "plain",
}
_FEW = 20
_ROWS_SHOWN = 2000
_TEXT_SHOWN = 600


def diff_report(diff: PairedTables, *, page: bool = False) -> Report:
    """A `page` adds warnings, a plot and the changed rows."""
    blocks: list[Block] = [verdict_note(diff)]
    if page:
        if diff.objections:
            blocks.append(Note(f"The gate failed: {'; '.join(diff.objections)}.", "bad"))
        blocks += [Note(warning, "warning") for warning in diff.warnings]
    blocks += _several(diff) if diff.has_several else _one(diff.headline)
    blocks += _side_notes(diff)
    by_system: list[list[Cell]] = [
        [system, name, each.verdict, each.figure, each.figure.n]
        for (system, name), each in diff.by_system.items()
    ]
    level = max((each.level for each in diff.by_system.values()), default=0.95)
    title = f"By system, with {level_text(level)} intervals that hold together at 95%"
    blocks.append(Table(["System", "Metric", "Verdict", "New − old", "Rows"], by_system, title))
    names = headings = list(diff.metrics)
    if not diff.has_several:
        names, headings = names[:1], ["New − old"]
    for column, slices in diff.by.items():
        rows: list[list[Cell]] = [
            [value, *(found[name].figure for name in names), found[names[0]].n]
            for value, found in slices.items()
        ]
        blocks.append(Table([column, *headings, "Rows"], rows, f"By {column}"))
    if page:
        blocks += [*_plot(diff, names), changed_rows(diff, names)]
    title = f"{diff.new.name} against {diff.old.name}"
    return Report(title, blocks, diff.to_dict(), _caveat(diff), terms=DIFFERENCES)


def _caveat(diff: PairedTables) -> str:
    most = max(diff.metrics.values(), key=lambda each: each.unscored.failed)
    parts = [failures_among(most.unscored, most.n)]
    if len(diff.only_old):
        parts.append(f"{diff.new.name} lacks {counted(len(diff.only_old), 'row')}")
    return "; ".join(filter(None, parts))


def verdict_note(diff: PairedTables) -> Note:
    """The conclusion, in a sentence or two."""
    if lost := [s for (s, _), each in diff.by_system.items() if each.verdict == "worse"]:
        text = f"Worse: for {listed([*dict.fromkeys(lost)])}, the new answers lose to the old."
        return Note(text, "bad")
    return _overall(diff) if diff.has_several else _verdict(diff.headline)


def _side_notes(diff: PairedTables) -> Iterator[Block]:
    for name, each in diff.metrics.items():
        before, after = each.inapplicable
        if before.value or after.value:
            text = (
                f"The share of rows with nothing for {name} to grade is {before:.2f} in the old "
                f"and {after:.2f} in the new. They are in no mean."
            )
            if each.says_less:
                yield Note(f"{text} That rise is more than chance, so the verdict is worse.")
            else:
                yield Note(text, "muted")
        if diff.new.grades[name].metric.category:
            if name == next(iter(diff.metrics)):
                yield Note("Each category's figure is its share of the rows.", "muted")
        elif each.better == "unstated" and (diff.has_several or each is diff.headline):
            yield Note(
                f"The rubric does not say whether more or less {name} is better. To have that "
                f"judged, add --lower {name} or --higher {name}.",
                "muted",
            )
    for name, each in diff.metrics.items():
        if each.labels:
            yield Note(
                f"The figures for {name} are what people would say, estimated from their labels. "
                f"By the judge alone, the difference is {each.by_judge:+.3f}.",
                "muted",
            )


def _one(difference: Difference) -> Iterator[Block]:
    scored, groups = difference.by_judge.n, difference.scored_groups
    grouped = f", in {counted(groups, 'group')}" if groups < scored else ""
    same = scored - difference.improved - difference.worsened
    yield Tiles(
        [
            Tile.of("New − old", difference.figure, level=difference.level),
            Tile.of("Old", difference.means[0]),
            Tile.of("New", difference.means[1]),
            Tile("Paired", f"{scored:,} of {difference.n:,}", f"rows in both{grouped}"),
        ]
    )
    up, down = ("rose", "fell") if difference.better == "unstated" else ("improved", "worsened")
    if scored:
        yield Bars("Rows", [(up, difference.improved), ("same", same), (down, difference.worsened)])
    changed = difference.improved + difference.worsened
    if 0 < min(changed, groups) <= _FEW and difference.exact_p is not None:
        few = "rows changed" if changed <= groups else "groups"
        exact = f"an exact sign-flip test gives p = {difference.exact_p:.2g}"
        yield Note(f"With so few {few}, {exact}, and the interval allows for it.", "muted")


def _overall(diff: PairedTables) -> Note:
    if diff.verdict == "unchanged":
        return Note("Nothing changed: every question has the same grades on both sides.")
    by_verdict: dict[str, list[str]] = {diff.verdict: []}
    for name, difference in diff.metrics.items():
        by_verdict.setdefault(difference.verdict, []).append(name)
    text = " ".join(
        f"{found.capitalize()}: {', '.join(names)}." for found, names in by_verdict.items()
    )
    return Note(text, _TONES.get(diff.verdict, "good"))


def _several(diff: PairedTables) -> Iterator[Block]:
    rows: list[list[Cell]] = [
        [name, each.verdict, each.figure, *each.means, each.figure.n]
        for name, each in diff.metrics.items()
    ]
    yield Table(["Metric", "Verdict", "New − old", "Old", "New", "Rows"], rows, main=True)
    level = next(iter(diff.metrics.values())).level
    yield Note(
        f"Each difference has a {level_text(level)} interval, so that all hold together at 95%.",
        "muted",
    )


def _verdict(difference: Difference) -> Note:
    margin, (low, high) = difference.margin, difference.figure.ci or (0, 0)
    lost = low > 0 if difference.better == "lower" else high < 0
    if difference.says_less:
        return Note("Worse: the new answers more often say nothing that can be graded.", "bad")
    match difference.verdict:
        case "unchanged":
            return Note("Nothing changed: every question has the same grade on both sides.")
        case "rose" | "fell":
            return Note(f"The mean {difference.verdict} by more than chance.")
        case "better":
            return Note("Better: the new answers beat the old by more than chance.", "good")
        case "worse":
            beyond = f"the margin of {margin:g}" if margin else "chance"
            return Note(f"Worse: the new answers lose to the old by more than {beyond}.", "bad")
        case "not worse":
            loss = "there is a loss, but it is" if lost else "any loss is"
            return Note(f"Not worse: {loss} within the margin of {margin:g}.", "good")
    doubt = "these rows do not show which side is ahead"
    if difference.better == "unstated":
        doubt = "these rows do not show whether the mean rose or fell"
    if margin:
        doubt = f"these rows neither show nor rule out a loss of more than {margin:g}"
    if not difference.changed:
        doubt = f"the answers differ and no grade does, but {doubt}"
    return Note(f"Inconclusive: {doubt}. {difference.what_would_settle()}", "warning")


def _plot(diff: PairedTables, names: Sequence[str]) -> Iterator[Block]:
    shown = {name: diff.metrics[name] for name in names if diff.metrics[name].figure.ci}

    def draw(axes: "Axes") -> None:
        axes.axvline(0, color="#888888")
        for place, each in enumerate(shown.values()):
            if each.margin:
                limit = each.margin if each.better == "lower" else -each.margin
                label = "margin" if place == 0 else None
                axes.plot([limit] * 2, [place - 0.5, place + 0.5], ":", color="C1", label=label)
                axes.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
            axes.plot(each.figure.ci or (), [place, place], color="C0", linewidth=2.5)
            axes.plot([each.figure.value or 0], [place], "o", color="C0")
        axes.set_yticks(range(len(shown)), [name[:24] for name in shown])
        axes.set(xlabel="New − old", ylim=(len(shown) - 0.5, -0.5))
        axes.spines["left"].set_visible(False)

    if shown:
        summary = "; ".join(f"{name}: {each.figure:+.3f}" for name, each in shown.items())
        title = "The difference"
        if diff.has_several:
            title += f", with {level_text(diff.metrics[names[0]].level)} intervals"
        yield Plot(title, f"{summary}.", draw, (4.8, 1.1 + 0.3 * len(shown)))


def _shown(column: GradeColumn, place: int) -> str:
    if why := column.no_grade(place):
        return NO_GRADE_WORDS[why]
    return f"{column.values[place]:.4g}"


def changed_rows(diff: PairedTables, names: Sequence[str], *, only_losses: bool = False) -> Table:
    changed = []
    for name in names:
        difference = diff.metrics[name]
        low, high = difference.old.bounds
        shares = np.nan_to_num(difference.gains) / (high - low)
        shares[difference.lost_its_grade & (diff.new_rows >= 0)] = -1
        if only_losses:
            shares[(shares > 0) | (difference.better == "unstated")] = 0
        changed += [(shares[place], place, name) for place in np.flatnonzero(shares).tolist()]
    shown = [(place, name) for _, place, name in sorted(changed)[:_ROWS_SHOWN]]
    places = [place for place, _ in shown]
    old_rows = dict(diff.old.read(diff.old_rows[places].tolist()))
    new_rows = dict(diff.new.read(diff.new_rows[places].tolist()))
    pairs = [(old_rows[diff.old_rows[p]], new_rows[diff.new_rows[p]]) for p in places]

    records: list[dict[str, Cell]] = []
    for (place, name), (old, new) in zip(shown, pairs, strict=True):
        before, after = diff.old.file.texts(old.source), diff.new.file.texts(new.source)
        texts = {
            "Question": after["question"] or before["question"],
            "Reference": after["reference"] or before["reference"],
            "Old answer": before["prediction"],
            "New answer": after["prediction"],
        }
        rubric = diff.new.grades[name].metric.rubric or ""
        if verdict := new.verdicts.get(name) or new.verdicts.get(rubric):
            texts["Reason for the new grade"] = verdict.error or verdict.reason or ""
        pair = diff.pairs[name]
        records.append(
            {
                "Id": new.id,
                "Metric": name if len(names) > 1 else "",
                "Grade": f"{_shown(pair.old, place)} → {_shown(pair.new, place)}",
                **{heading: text[:_TEXT_SHOWN] for heading, text in texts.items()},
            }
        )
    directed = all(diff.metrics[name].better != "unstated" for name in names)
    heading = "Rows that changed, greatest loss first" if directed else "Rows that changed"
    if only_losses:
        heading = "Rows that got worse"

    def views() -> Iterator[Sequence[RowView]]:
        before, after = RowViews(diff.old.file), RowViews(diff.new.file)
        for old, new in pairs:
            yield (
                before.view(old, title=f"{diff.old.name}, row {old.id}"),
                after.view(new, title=f"{diff.new.name}, row {new.id}"),
            )

    title = first_of(heading, len(records), len(changed))
    rest = ""
    if len(records) < len(changed):
        rest = f"For the others, run: judgekit review {diff.old.name} {diff.new.name}"
    return replace(Table.of_records(records, title), views=views, rest=rest)
