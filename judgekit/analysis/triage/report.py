"""The report of a triage."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from judgekit.analysis.triage.failures import Failures
from judgekit.analysis.triage.modes import NO_FAULT, OTHER
from judgekit.analysis.triage.slices import FailingSlice
from judgekit.core.types import Figure, Json, Usage
from judgekit.grading.shown import RowViews
from judgekit.reports import (
    Block,
    Cell,
    Heading,
    Note,
    Report,
    RowView,
    Table,
    Tile,
    Tiles,
    counted,
    describe_usage,
    dollars,
    failures_among,
    first_of,
    in_words,
)
from judgekit.reports.glossary import GRADING
from judgekit.results import GradedRow, headed

FORMAT = 1
ReasonOf = Callable[[int, GradedRow], str]
_ROWS_LISTED, _SLICES_SHOWN, _TEXT_SHOWN = 5000, 15, 240
_TERMS = {
    "If mended": "How far the mean grade would move if each of these failures got the best grade.",
    "Share of failures": "Of the rows that failed, the share that are of this kind.",
}


class Kind(NamedTuple):
    """Some of the failures: a named mode, a group of similar reasons, or a benchmark's pattern."""

    name: str
    description: str
    share: Figure
    """Of the failures."""
    gain: Figure
    """How far the mean would move if these were mended."""
    examples: list[str]
    """The ids of a few rows."""
    rows: Sequence[int]

    def to_dict(self) -> Json:
        return {
            "description": self.description,
            "count": len(self.rows),
            "share": self.share.to_dict(),
            "gain": self.gain.to_dict(),
            "examples": self.examples,
        }


@dataclass
class TriageFindings:
    failures: Failures
    patterns: list[Kind]
    has_judge: bool
    slices: list[FailingSlice] = field(default_factory=list)
    searched: int = 0
    crashes: list[FailingSlice] = field(default_factory=list)
    """The slices in which the tested system most often gives no answer."""
    modes: list[Kind] = field(default_factory=list)
    groups: list[Kind] = field(default_factory=list)
    unsorted: int = 0
    """The failures on which the model that sorts them failed in turn."""
    rubric_text: str | None = None
    usage: Usage = field(default_factory=Usage)

    def to_dict(self) -> Json:
        failures = self.failures
        return {
            "format": FORMAT,
            "metric": failures.metric.name,
            "n": failures.table.size,
            "failures": len(failures.rows),
            "rate": failures.rate(failures.graded).to_dict(),
            **failures.column.unscored.to_dict(),
            "searched": self.searched,
            "slices": [each.to_dict() for each in self.slices],
            "crashes": [each.to_dict() for each in self.crashes],
            "modes": {each.name: each.to_dict() for each in self.modes},
            "unsorted": self.unsorted,
            "groups": {each.name: each.to_dict() for each in self.groups},
            "patterns": {each.name: each.to_dict() for each in self.patterns},
            "cost": self.usage.cost,
            "usage": self.usage.to_dict(),
            "warnings": list(failures.table.warnings),
        }


def triage_report(findings: TriageFindings, reason_of: ReasonOf, *, page: bool = False) -> Report:
    """A `page` also lists the failures, and each mode and slice leads to its own."""
    failures = findings.failures
    blocks: list[Block] = [Note(_conclusion(findings))]
    if page:
        blocks += [Note(warning, "warning") for warning in failures.table.warnings]
    if findings.modes:
        blocks.append(_kinds(findings.modes, "What to fix first", "Mode", "Definition"))
    blocks.append(Tiles(list(_tiles(findings))))
    if caveat := failures_among(failures.column.unscored, failures.table.size):
        text = f"{caveat}. A row with no grade is not counted as a failure."
        blocks.append(Note(text, "warning"))
    crashes: list[list[Cell]] = [[c.name, c.rate.n, c.rate, c.rest] for c in findings.crashes]
    headings = ["Slice", "Rows", "No answer", "The rest"]
    blocks.append(Table(headings, crashes[:_SLICES_SHOWN], "Where the system fails", digits=2))
    if len(failures.rows):
        blocks += _slices(findings)
        blocks += _groups(findings)
    if findings.patterns:
        blocks.append(_kinds(findings.patterns, "The benchmark's own patterns", "Pattern", ""))
    if page and len(failures.rows):
        blocks.append(_failed_rows(findings, reason_of))
    title = f"What goes wrong in {failures.table.name}, on {failures.metric.name}"
    return Report(title, blocks, findings.to_dict(), caveat, terms={**GRADING, **_TERMS})


def _conclusion(findings: TriageFindings) -> str:
    failures = findings.failures
    graded = counted(int(failures.graded.sum()), "graded row")
    text = f"{len(failures.rows) or 'None'} of {graded} failed."
    if crashed := failures.column.unscored.system_failed:
        where = ""
        if findings.crashes:
            where = f", above all where {findings.crashes[0].column} is {findings.crashes[0].value}"
        text += f" In {crashed:,} more, the system gave no answer{where}."
    named = [each for each in findings.modes if each.rows and each.name not in (OTHER, NO_FAULT)]
    counts = [*(len(each.rows) for each in named), 0]
    if named and findings.unsorted > max(counts[0] - counts[1], 0):
        text += f" {findings.unsorted:,} could not be sorted, so it is not known what to fix first."
    elif named:
        first, *others = named
        if others and first.share.ci and first.share.ci[0] <= (others[0].share.value or 0):
            text += f" {first.name} leads {others[0].name}, but that may be chance."
        else:
            text += f" Fix {first.name} first."
        text += (
            f" It is {in_words(first.share, '.0%')} of the failures, and mending it would move "
            f"the mean by {first.gain.value:.3f}."
        )
    if findings.slices:
        worst = findings.slices[0]
        text += (
            f" Failures gather where {worst.column} is {worst.value}: {worst.rate.value:.0%} of "
            f"those rows fail, and {worst.rest.value:.0%} of the rest."
        )
    return text


def _tiles(findings: TriageFindings) -> Iterator[Tile]:
    failures = findings.failures
    yield Tile.of("Mean", failures.column.mean(failures.table.groups))
    yield Tile.of(f"Share graded {failures.rule}", failures.rate(failures.graded))
    if findings.modes:
        yield Tile("Cost", dollars(findings.usage.cost), describe_usage(findings.usage))


def _kinds(kinds: Sequence[Kind], title: str, noun: str, about: str) -> Table:
    """`about` heads the descriptions. Without it, they and the examples are left out."""
    headings = [noun, "Rows", "Share of failures", "If mended"]
    rows: list[list[Cell]] = [[kind.name, len(kind.rows), kind.share, kind.gain] for kind in kinds]
    if about:
        headings += [about, "Examples"]
        for row, kind in zip(rows, kinds, strict=True):
            row += [kind.description[:_TEXT_SHOWN], ", ".join(kind.examples[:3])]
    links = {kind.name: (noun, kind.name) for kind in kinds if kind.rows}
    return Table(headings, rows, title, digits=2, main=noun == "Mode", filters=links)


def _slices(findings: TriageFindings) -> Iterator[Block]:
    yield Heading("Where failures gather")
    searched = counted(findings.searched, "slice")
    if not findings.searched:
        yield Note("No slice of the rows is large enough to search.")
        return
    if not findings.slices:
        yield Note(f"Of {searched} searched, none fails more often than chance allows.")
        return
    shown = findings.slices[:_SLICES_SHOWN]
    rows: list[list[Cell]] = [
        [each.name, each.rate.n, each.rate, each.rest, each.gain, "; ".join(each.same_as)]
        for each in shown
    ]
    headings = ["Slice", "Rows", "Fail", "The rest fail", "If mended", "Nearly the same rows"]
    width = len(headings) if any(each.same_as for each in shown) else -1
    title = first_of("Slices", len(shown), len(findings.slices))
    links = {each.name: (each.name, "yes") for each in shown}
    table = Table(headings[:width], [row[:width] for row in rows], title, digits=2, filters=links)
    yield replace(table, main=not findings.modes)
    yield Note(
        f"These stand out among {searched} by more than chance. Having been picked as the worst, "
        "their rates are likely to be a little high. A slice shows where failures are, not why.",
        "muted",
    )


def _groups(findings: TriageFindings) -> Iterator[Block]:
    if findings.has_judge:
        return
    yield Heading("Why they fail")
    advice = "To have the modes named and counted, add --judge with a language model."
    if not findings.groups:
        yield Note(advice)
        return
    yield Note(
        "These are groups of reasons that are worded alike. They are not named modes, and one "
        f"fault may be spread over several. {advice}"
    )
    yield _kinds(findings.groups, "Groups of reasons", "Group", "A typical reason")


def _failed_rows(findings: TriageFindings, reason_of: ReasonOf) -> Table:
    failures = findings.failures
    # An even spread, so that every mode and slice has its part of a list that is cut.
    listed = failures.rows[:: math.ceil(len(failures.rows) / _ROWS_LISTED)]
    cells: dict[int, dict[str, Cell]] = {row: {} for row in listed.tolist()}
    kinds = {"Mode": findings.modes, "Group": findings.groups, "Pattern": findings.patterns}
    for heading, own in kinds.items():
        for kind in own:
            for row in cells.keys() & set(kind.rows):
                cells[row][heading] = kind.name
    for each in findings.slices[:_SLICES_SHOWN]:
        for row in np.intersect1d(each.rows, listed).tolist():
            cells[row][each.name] = "yes"
    rows, file = dict(failures.table.read(listed.tolist())), failures.table.file
    records = [
        {
            "Id": row.id,
            "Grade": f"{failures.column.values[index]:.3g}",
            **headed(file.texts(row.source)),
            "Reason": reason_of(index, row),
            **cells[index],
        }
        for index, row in rows.items()
    ]

    def views() -> Iterator[list[RowView]]:
        maker = RowViews(file)
        return ([maker.view(row)] for row in rows.values())

    title = "Failures"
    if len(records) < len(failures.rows):
        title += f" ({len(records):,} of {len(failures.rows):,}, evenly spread)"
    return replace(Table.of_records(records, title), views=views)
