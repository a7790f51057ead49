"""Mem-Gallery's figures, from a stored run. Every interval is clustered by scenario."""

from collections.abc import Sequence
from statistics import fmean

from judgekit.benchmarks.memgallery.data import CONFLICT, UNANSWERABLE
from judgekit.benchmarks.memgallery.metrics import three_levels, yes_or_no
from judgekit.benchmarks.memories.scores import (
    RANKED,
    RETRIEVAL,
    RecallRow,
    mean_figure,
    recall_rows,
)
from judgekit.benchmarks.protocol import Run
from judgekit.core.types import Figure

METRICS = {
    "f1": "Token F1, by upstream's rule",
    "judge": "The judge's grade, on five levels",
    "em": "Equal after upstream's normalisation",
    "exact": "Equal after trimming and lower-casing",
    "bleu1": "BLEU-1",
    **RETRIEVAL,
    "refusal": "Unanswerable questions that were declined",
    "false_refusal": "Answerable questions that were declined",
    "bleu2": "BLEU-2",
    "bleu4": "BLEU-4",
    "f1_corrected": "F1 with whole image ids, whole dates and plain punctuation",
    "image_precision": "Image ids given that are right",
    "image_recall": "Right image ids that were given",
    "image_f1": "F1 over whole image ids",
    "conflict_accuracy": "Mean of the accuracy on conflicts and on non-conflicts",
}
UPSTREAM = {
    **dict.fromkeys(("f1", "em", "bleu1"), "A failed call scores 0"),
    "judge": "0.25 and 0.75 round up; a failed call scores 0",
    **dict.fromkeys(RANKED, "A question with no clue scores 0"),
}
"""The metrics that have a variant ending in `_upstream`, and how its rule differs."""


def read_rows(run: Run) -> list[RecallRow]:
    rows = recall_rows(run, "memgallery")
    for row in rows:
        row.scores.update(_own_scores(row, judged=bool(run.options["refusal_judge"])))
    return rows


def _own_scores(row: RecallRow, *, judged: bool) -> dict[str, float]:
    """`judged` says whether a judge was asked which answers are refusals."""
    data = row.data
    grades = row.item.grade.data if row.item.grade else {}
    scores: dict[str, float] = {}
    if row.retrieved is not None:
        scores |= {f"{name}_upstream": row.scores.get(name, 0) for name in RANKED}
    if "judge" in row.scores:
        scores["judge_upstream"] = three_levels(row.scores["judge"])
    if row.answered:
        scores |= {f"{name}_upstream": row.scores[name] for name in ("f1", "em", "bleu1")}
        declined = grades.get("refusal", {}).get("value") if judged else data["declined"]
        # Upstream records a failed call as an empty answer, so that does not count as declining.
        if declined is not None and data["prediction"].strip():
            scores["refusal" if data["subtask"] == UNANSWERABLE else "false_refusal"] = declined
        if data["subtask"] == CONFLICT and (truth := yes_or_no(data["reference"])):
            scores[f"conflict_{truth}"] = float(yes_or_no(data["prediction"]) == truth)
    elif data and not data.get("absent"):
        scores |= {f"{name}_upstream": 0.0 for name in UPSTREAM if name not in RANKED}
    return scores


def all_figures(rows: Sequence[RecallRow]) -> dict[str, Figure]:
    names = (*METRICS, *(f"{name}_upstream" for name in UPSTREAM))
    conflicts = _balanced(mean_figure(rows, "conflict_yes"), mean_figure(rows, "conflict_no"))
    return {name: mean_figure(rows, name) for name in names} | {"conflict_accuracy": conflicts}


def _balanced(yes: Figure, no: Figure) -> Figure:
    """The mean of two figures and of their ends, which is wide enough at any correlation."""
    if yes.value is None or no.value is None or not (yes.ci and no.ci):
        return Figure(None, why="it needs a conflict and a non-conflict")
    low, high = map(fmean, zip(yes.ci, no.ci, strict=True))
    return Figure(fmean([yes.value, no.value]), (low, high), yes.n + no.n)
