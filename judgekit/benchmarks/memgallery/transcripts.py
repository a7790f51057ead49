"""Each question with its answer and its evidence, within what a page can carry."""

from collections.abc import Sequence

from judgekit.benchmarks.memgallery.figures import Row
from judgekit.benchmarks.memgallery.records import clipped
from judgekit.benchmarks.protocol import Run
from judgekit.reports import Entry, Transcript, Transcripts
from judgekit.types import Image

_QUESTIONS, _PICTURES, _PICTURE_SIDE = 2000, 60, 256
_TEXT_LENGTH, _TITLE_LENGTH, _IDS_LISTED = 2000, 90, 20


def transcripts(run: Run, rows: Sequence[Row]) -> Transcripts:
    """The worst come first, so they are the ones that keep their pictures."""
    ordered = sorted((row for row in rows if row.data), key=_merit)
    shown = ordered[:_QUESTIONS]
    digests = list(dict.fromkeys(row.data["picture"] for row in shown if row.data["picture"]))
    pictures = {digest: run.pictures([digest]) for digest in digests[:_PICTURES]}
    title = "Worst first"
    if len(shown) < len(ordered):
        title += f" ({len(shown):,} of {len(ordered):,}; --out writes them all)"
    items = [_transcript(row, pictures.get(row.data["picture"], [])) for row in shown]
    return Transcripts(title, items, image_side=_PICTURE_SIDE)


def _merit(row: Row) -> tuple[bool, float, float]:
    return not row.error, row.scores.get("judge", 0), row.scores.get("f1_corrected", 0)


def _transcript(row: Row, pictures: list[Image]) -> Transcript:
    data = row.data
    caption = f"\n[picture: {clipped(data['caption'])}]" if data["caption"] and not pictures else ""
    texts = {
        "Answer": (data["prediction"].strip() or "(empty)") if row.answered else None,
        "Reference": data["reference"],
        "Judge": row.verdict and row.verdict.reason,
        "Unscored": row.error,
        "Recalled": _recalled(row),
        **{f"Clue {name}{_fate(row, name)}": text for name, text in data["evidence"].items()},
        "Further clues": ", ".join(clue for clue in data["clues"] if clue not in data["evidence"]),
    }
    entries = [Entry(f"Question {row.id}", data["question"] + caption, pictures)]
    entries += [Entry(name, clipped(text, _TEXT_LENGTH)) for name, text in texts.items() if text]
    scores = [f"{name} {row.scores[name]:.2f}" for name in ("f1", "judge") if name in row.scores]
    question = " ".join(data["question"].split())
    title = question if len(question) <= _TITLE_LENGTH else f"{question[: _TITLE_LENGTH - 1]}…"
    outcome = ", ".join([row.subtask, *scores, *(["unscored"] if row.error else [])])
    return Transcript(title, outcome, entries)


def _recalled(row: Row) -> str:
    ids = row.data.get("sent", row.data.get("retrieved")) or []
    many = len(ids) > _IDS_LISTED
    listed = f"{len(ids):,} rounds, from {ids[0]} to {ids[-1]}" if many else ", ".join(ids)
    return "\n".join(filter(None, [listed, row.data.get("recalled_text")]))


def _fate(row: Row, clue: str) -> str:
    ids = row.data.get("sent", row.data.get("retrieved"))
    return "" if not ids else ", recalled" if clue in ids else ", missed"
