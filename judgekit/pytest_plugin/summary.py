"""A whole run's assertions: a few lines for the terminal, and a page."""

from collections import Counter
from collections.abc import Sequence

from judgekit.core.types import Json
from judgekit.reports import (
    Block,
    Cell,
    Note,
    Report,
    Table,
    Tile,
    Tiles,
    counted,
    dollars,
    first_of,
)

FORMAT = 1
_DOUBTS_SHOWN = 10
_ROWS_SHOWN = 20_000
_HEADINGS = ("id", "grade", "question", "answer", "answer_a", "answer_b", "reference", "reason")
_PUBLIC = ("test", "assertion", "passed", "finding", "value", "ci", "rubric", "judge", "message")


def summary_lines(assertions: Sequence[Json], superseded: Sequence[Json]) -> list[str]:
    """`superseded` are the assertions of tries that were run again."""
    totals = _totals([*assertions, *superseded])
    free = f", {totals['free']:,} free" if totals["free"] else ""
    lines = [
        f"{counted(len(assertions), 'assertion')}; verdicts: {totals['replayed']:,} replayed, "
        f"{totals['paid']:,} paid{free}; cost {dollars(totals['cost'])}"
    ]
    if totals["older"]:
        lines.append(_older(assertions, totals["older"]))
    if any(each["finding"] != "passed" for each in assertions):
        lines.append(f"Findings: {_findings(assertions)}")
    # A failure is explained above. These would otherwise pass without a word.
    doubts = [
        f"{each['test']}: {each['message']}"
        for each in assertions
        if each["passed"] and (each["finding"] != "passed" or each["unscored"])
    ]
    doubts += [f"{each['test']}: {_result(each)}." for each in assertions if each["reruns"]]
    lines += doubts[:_DOUBTS_SHOWN]
    if len(doubts) > _DOUBTS_SHOWN:
        lines.append(f"… and {len(doubts) - _DOUBTS_SHOWN:,} more, which --judge-report lists.")
    return lines + [f"Warning: {text}" for text in _warnings(assertions)]


def session_report(assertions: Sequence[Json], superseded: Sequence[Json]) -> Report:
    totals = _totals([*assertions, *superseded])
    ordered = sorted(assertions, key=lambda each: (each["passed"], each["finding"] == "passed"))
    failed = sum(not each["passed"] for each in assertions)
    verdict = Note(f"{failed:,} of {counted(len(assertions), 'assertion')} did not pass.", "bad")
    tiles = [
        Tile("Assertions", f"{len(assertions):,}", _findings(assertions)),
        Tile("Verdicts replayed", f"{totals['replayed']:,}", f"{totals['free']:,} more were free"),
        Tile("Cost", dollars(totals["cost"]), f"{counted(totals['paid'], 'verdict')} paid for"),
    ]
    checks: list[list[Cell]] = [
        [each["test"], _result(each), each["message"], f"{each['judge']}, on {each['rubric']}"]
        for each in ordered
    ]
    blocks: list[Block] = [
        verdict if failed else Note("Every assertion passed.", "good"),
        *(Note(text, "warning") for text in _warnings(assertions)),
        Tiles(tiles),
        Table(["Test", "Result", "Detail", "Judge"], checks, "Assertions", searchable=True),
    ]
    every = [(each["test"], row) for each in ordered for row in each["rows"]]
    if rows := every[:_ROWS_SHOWN]:
        names = [name for name in _HEADINGS if any(row.get(name) for _, row in rows)]
        cells = [[test, *(row.get(name, "") for name in names)] for test, row in rows]
        headings = ["Test", *(name.replace("_", " ").capitalize() for name in names)]
        title = first_of("Verdicts", len(rows), len(every))
        blocks.append(Table(headings, cells, title, searchable=True))
    listed = [{name: each[name] for name in (*_PUBLIC, "reruns")} for each in assertions]
    return Report("Judged assertions", blocks, {"format": FORMAT, **totals, "assertions": listed})


def _totals(assertions: Sequence[Json]) -> Json:
    costs = [each["cost"] for each in assertions]
    names = ("replayed", "older", "paid", "free")
    counts = {name: sum(each[name] for each in assertions) for name in names}
    return counts | {"cost": None if None in costs else sum(costs)}


def _older(assertions: Sequence[Json], count: int) -> str:
    modules = sorted({each["test"].partition("::")[0] for each in assertions if each["older"]})
    return (
        f"{counted(count, 'replayed verdict is', 'replayed verdicts are')} older than this "
        "judgekit's local judge or prompts. To renew them, run pytest --judge-record=all on "
        f"{', '.join(modules)}."
    )


def _result(assertion: Json) -> str:
    finding: str = assertion["finding"]
    if finding == "inconclusive":
        finding = f"inconclusive, and {'passed' if assertion['passed'] else 'failed'}"
    reruns = assertion["reruns"]
    return f"{finding} after {counted(reruns, 'rerun')}" if reruns else finding


def _findings(assertions: Sequence[Json]) -> str:
    counts = Counter(each["finding"] for each in assertions)
    return ", ".join(f"{count:,} {finding}" for finding, count in counts.most_common())


def _warnings(assertions: Sequence[Json]) -> list[str]:
    return sorted({text for each in assertions for text in each["warnings"]})
