"""The conversations and the wrong answers that a page lets the reader browse."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from statistics import fmean

from judgekit.benchmarks.mmrc.rows import PASS, PATTERNS, Row
from judgekit.benchmarks.mmrc.units import TRANSCRIPTS
from judgekit.benchmarks.protocol import Run
from judgekit.reports import Block, Cell, Entry, Note, Table, Transcript, Transcripts, counted
from judgekit.types import to_json

_WRONG_SHOWN = 300
_PICTURE_SIDE = 320


def wrong_answers(rows: Sequence[Row]) -> list[Block]:
    wrong = [row for row in rows if row.pattern]
    shown = wrong[:: -(-len(wrong) // _WRONG_SHOWN) or 1]
    cells: list[list[Cell]] = [
        [
            row.id,
            PATTERNS[row.pattern or ""],
            row.facts["question"],
            row.facts["reference"],
            (row.prediction or "")[:1000],
            f"{row.score:g}",
        ]
        for row in shown
    ]
    title = "Wrong answers"
    if len(shown) < len(wrong):
        title += f": {len(shown):,} of {len(wrong):,}, evenly spaced (--out writes all)"
    columns = ["Id", "Pattern", "Question", "Reference", "Answer", "Grade"]
    return [Table(columns, cells, title, searchable=True, preview=3)]


def transcripts(run: Run, rows: Sequence[Row]) -> list[Block]:
    items, conversations = list[Transcript](), 0
    for unit, grouped in groupby(rows, lambda row: row.unit):
        conversations += 1
        asked = list(grouped)
        if len(items) < TRANSCRIPTS and any("history" in row.facts for row in asked):
            scores = [row.score for row in asked if row.score is not None]
            outcome = "not scored"
            if scores:
                wrong = sum(score < PASS for score in scores)
                outcome = f"mean {fmean(scores):.2f}; {wrong} of {len(scores)} wrong"
            items.append(Transcript(unit, outcome, list(_entries(run, asked))))
    blocks: list[Block] = [Transcripts("Conversations", items, image_side=_PICTURE_SIDE)]
    if len(items) < conversations:
        shown = f"{len(items)} of {counted(conversations, 'conversation')}"
        blocks.append(Note(f"The page holds {shown}. --out writes every answer.", "muted"))
    return blocks


def _entries(run: Run, rows: Sequence[Row]) -> Iterator[Entry]:
    kept = next(row.facts for row in rows if "history" in row.facts)
    for role, text, digests in kept["history"]:
        yield Entry(role.capitalize(), text, run.pictures(digests))
    if kept["note"] is not None:
        yield Entry("Note", to_json(kept["note"], indent=2))
    for name, grouped in groupby((row for row in rows if row.facts), lambda row: row.id):
        arms = list(grouped)
        question, reference = arms[0].facts["question"], arms[0].facts["reference"]
        yield Entry(f"Question {name} ({arms[0].ability})", f"{question}\nReference: {reference}")
        for row in arms:
            grade = "unscored" if row.score is None else f"{row.score:g} of 5"
            speaker = f"Answer{' with notes' * (row.arm == 'notes')}: {grade}"
            why = f"Judge: {row.verdict.reason}" if row.verdict.reason else row.verdict.error
            yield Entry(speaker, "\n\n".join(filter(None, [row.prediction, why])))
