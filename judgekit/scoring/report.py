"""The report of a grading."""

from collections.abc import Iterator, Sequence

from judgekit.reports import (
    Bars,
    Block,
    Cell,
    Note,
    Report,
    Table,
    Tile,
    Tiles,
    counted,
    describe_usage,
    dollars,
)
from judgekit.scoring.summary import Summary
from judgekit.types import Case, Verdict

_OUTCOMES = {"a": "a wins", "b": "b wins", "tie": "declared tie", "flip": "flip between orders"}
_CAUSES_SHOWN = 5


def grading_report(
    summary: Summary, rows: Sequence[tuple[Case, Verdict]] = (), *, warnings: bool = True
) -> Report:
    """Without `warnings`, it leaves to the caller what belongs on standard error."""
    blocks = list(_figures(summary, warnings))
    if rows:
        blocks.append(_rows(rows, summary.n))
    title = f"{summary.rubric.name} ({summary.rubric.scale}), judged by {summary.judge}"
    return Report(title, blocks, summary.to_dict())


def _figures(summary: Summary, warnings: bool) -> Iterator[Block]:
    headline = "Win rate of a" if summary.positions else "Mean"
    yield Tiles(list(_tiles(summary, headline)))
    if summary.stopped and warnings:
        yield Note(f"The run stopped. {summary.stopped}", "bad")
    if summary.failed and summary.mean.n:
        low, high = summary.possible
        yield Note(
            f"{summary.mean.n:,} of {summary.n:,} scored. The rest are left out of every figure: "
            f"with them, the {headline.lower()} could be anything from {low:.3f} to {high:.3f}. "
            "Run again to retry them.",
            "warning",
        )
    yield from (Note(warning, "warning") for warning in summary.warnings if warnings)
    if summary.mean.n:
        names = _OUTCOMES if summary.positions else {}
        counts = [(names.get(name, name), count) for name, count in summary.distribution.items()]
        yield Bars("Outcomes" if summary.positions else "Grades", counts)
    for kind, parts in summary.parts.items():
        rows = [(name, figure, figure.n) for name, figure in parts.items()]
        noun = "Turn" if kind == "turns" else "Criterion"
        yield Table([noun, headline, "Scored"], rows, f"By {noun.lower()}")
    for column, slices in summary.by.items():
        cells = [(name, s.mean, s.mean.n, s.n - s.mean.n) for name, s in slices.items()]
        yield Table([column, headline, "Scored", "Failed"], cells, f"By {column}")
    # The rows that a stop left out are explained above.
    causes = [
        (n, cause)
        for cause, n in summary.errors.items()
        if cause != f"not graded: {summary.stopped}"
    ]
    if causes:
        yield Table(["Rows", "Cause"], causes[:_CAUSES_SHOWN], "Why rows are unscored")


def _tiles(summary: Summary, headline: str) -> Iterator[Tile]:
    if summary.mean.n:
        yield Tile.of(headline, summary.mean)
    if summary.positions and summary.mean.n:
        yield Tile.of("At equal length", summary.positions.length_controlled)
        yield Tile.of("Position consistency", summary.positions.consistency)
        yield Tile.of("First slot's share", summary.positions.first_slot)
    if summary.spread:
        yield Tile.of("Spread of votes", summary.spread)
    if summary.escalated:
        yield Tile.of("Share escalated", summary.escalated)
    grouped = f", in {counted(summary.groups, 'group')}" if summary.groups else ""
    yield Tile(
        "Scored", f"{summary.mean.n:,} of {summary.n:,}", f"{summary.failed:,} failed{grouped}"
    )
    yield Tile("Cost", dollars(summary.usage.cost), describe_usage(summary.usage))


def _rows(rows: Sequence[tuple[Case, Verdict]], total: int) -> Table:
    records = [
        {"Id": case.id, "Grade": grade_text(verdict)} | case_texts(case) | _why(verdict)
        for case, verdict in rows
    ]
    columns = [name for name in records[0] if any(record[name] for record in records)]
    cells: list[list[Cell]] = [[record[name] for name in columns] for record in records]
    title = "Rows" if len(rows) == total else f"The first {len(rows):,} rows"
    return Table(columns, cells, title, searchable=True)


def _why(verdict: Verdict) -> dict[str, str]:
    parts = [(f"Turn {number}", turn) for number, turn in enumerate(verdict.turns, 1)]
    lines = [verdict.error or verdict.reason, verdict.raw and f"The reply: {verdict.raw}"]
    for name, part in [*(parts if len(parts) > 1 else ()), *verdict.criteria.items()]:
        lines.append(f"{name}: {grade_text(part)}. {part.error or part.reason or ''}".strip())
    return {"Reason": "\n".join(filter(None, lines))}


def grade_text(verdict: Verdict) -> str:
    if verdict.value is None:
        return "unscored"
    return "flip" if verdict.flipped else verdict.label or f"{verdict.value:.3g}"


def case_texts(case: Case) -> dict[str, str]:
    """A case's texts under their headings. A conversation's turns are numbered within each."""

    def text(field: str) -> str:
        if not case.turns:
            return getattr(case, field) or ""
        turns = ((number, getattr(turn, field)) for number, turn in enumerate(case.turns, 1))
        return "\n".join(f"{number}. {said}" for number, said in turns if said is not None)

    headings = {"question": "Question", "prediction": "Answer", "answer_a": "Answer a"}
    headings |= {"answer_b": "Answer b", "reference": "Reference"}
    return {heading: text(field) for field, heading in headings.items()}
