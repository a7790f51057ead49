"""The conversations that a page lets the reader browse."""

from collections.abc import Iterator, Sequence

from judgekit.benchmarks.convbench.rows import PARTS, Row
from judgekit.benchmarks.convbench.scores import judged_parts
from judgekit.benchmarks.convbench.units import TRANSCRIPTS
from judgekit.benchmarks.protocol import Run
from judgekit.reports import Block, Entry, Note, Transcript, Transcripts
from judgekit.types import Verdict

_PICTURE_SIDE = 448
_OUTCOMES = {"a": "won", "b": "lost", "tie": "tied"}


def transcripts(run: Run, rows: Sequence[Row]) -> list[Block]:
    conversations = list(dict.fromkeys(row.conversation for row in rows))
    first = set(conversations[:TRANSCRIPTS])
    items = [
        Transcript(
            f"{row.id}: {row.facts['categories'][-1]}",
            ", ".join(f"{part} {_outcome(row.part(part))}" for part in judged_parts(row.setting)),
            list(_entries(run, row)),
        )
        for row in rows
        if row.facts and row.conversation in first
    ]
    blocks: list[Block] = [Transcripts("Conversations", items, image_side=_PICTURE_SIDE)]
    if len(conversations) > TRANSCRIPTS:
        shown = f"the first {TRANSCRIPTS} of {len(conversations):,} conversations"
        blocks.append(Note(f"The page holds {shown}. --out writes them all.", "muted"))
    return blocks


def _outcome(verdict: Verdict) -> str:
    if verdict.value is None:
        return "unscored"
    if verdict.flipped:
        return "flipped with the order"
    return _OUTCOMES.get(verdict.label or "") or f"{verdict.value:.3g} of 10"


def _entries(run: Run, row: Row) -> Iterator[Entry]:
    facts = row.facts
    yield Entry("Caption, for the judge alone", facts["caption"], run.pictures(facts["pictures"]))
    sides = (" (A)", " (B)") if run.options["grading"] == "pairwise" else ("", "")
    if run.options["positions"] == "paper" and facts["position"]:
        sides = sides[::-1]
    for turn, answer in enumerate(facts["answers"]):
        yield Entry(f"Question {turn + 1}: {facts['categories'][turn]}", facts["questions"][turn])
        if turn < row.setting.supplied:
            yield Entry("Reference, supplied as the model's answer", answer)
            continue
        yield Entry(f"Model{sides[0]}", answer)
        yield Entry(f"Reference{sides[1]}", facts["references"][turn])
        if PARTS[turn] == "S3" and facts["demands"] and run.options["focus_points"]:
            yield Entry("Focus points", facts["demands"])
        yield _judgement(f"Turn {turn + 1}", row.part(PARTS[turn]))
    yield _judgement("Overall", row.verdict)


def _judgement(title: str, verdict: Verdict) -> Entry:
    return Entry(f"{title}: {_outcome(verdict)}", verdict.error or verdict.reason or "")
