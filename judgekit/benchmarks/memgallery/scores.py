"""Mem-Gallery's figures, from a stored run. Every interval is clustered by scenario."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from judgekit.benchmarks.memgallery.data import CONFLICT, UNANSWERABLE
from judgekit.benchmarks.memgallery.metrics import retrieval_scores, three_levels, yes_or_no
from judgekit.benchmarks.protocol import Item, Run
from judgekit.errors import DataError
from judgekit.stats.intervals import group_codes, mean_interval
from judgekit.types import Figure, Json, Verdict

FORMAT = 1
"""The version of an answer's stored record."""
METRICS = {
    "f1": "Token F1, by upstream's rule",
    "judge": "The judge's grade, on five levels",
    "em": "Equal after upstream's normalisation",
    "exact": "Equal after trimming and lower-casing",
    "bleu1": "BLEU-1",
    "recall": "Clue rounds that are among the first {k} recalled",
    "precision": "The first {k} recalled that are clue rounds",
    "hit": "Questions with a clue among the first {k}",
    "context_recall": "Clue rounds that reached the model",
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
    **dict.fromkeys(("recall", "precision", "hit"), "A question with no clue scores 0"),
}
"""The metrics that have a variant ending in `_upstream`, and how its rule differs."""
_RETRIEVAL = ("recall", "precision", "hit")


@dataclass(frozen=True)
class MemGalleryRow:
    id: str
    scenario: str
    data: Json
    verdict: Verdict | None
    error: str | None
    scores: dict[str, float]
    """Its value under each metric that applies to it."""

    @property
    def subtask(self) -> str:
        return str(self.data.get("subtask", ""))

    @property
    def answered(self) -> bool:
        return "f1" in self.scores


def read_rows(run: Run) -> list[MemGalleryRow]:
    items = list(run.items())
    answers = [item.answer.data for item in items if item.answer]
    if any(data.get("format") != FORMAT for data in answers):
        raise DataError("This run's records are in a later format. Upgrade judgekit.")
    # A memory that never names a round has no retrieval to measure. That is not a score of 0.
    exposed = {key for key in ("retrieved", "sent") if any(data.get(key) for data in answers)}
    return [_row(item, run, exposed) for item in items]


def _row(item: Item, run: Run, exposed: set[str]) -> MemGalleryRow:
    data = item.answer.data if item.answer else {}
    grades = item.grade.data if item.grade else {}
    verdict = Verdict.from_dict(grades["memgallery"]) if grades else None
    scores: dict[str, float] = dict(data.get("scores", {}))
    if verdict and verdict.value is not None:
        scores |= {"judge": verdict.value, "judge_upstream": three_levels(verdict.value)}
    if scores:
        scores |= {f"{name}_upstream": scores[name] for name in ("f1", "em", "bleu1")}
        judged = run.options["refusal_judge"]
        declined = grades.get("refusal", {}).get("value") if judged else data["declined"]
        # Upstream records a failed call as an empty answer, so that does not count as declining.
        if declined is not None and data["prediction"].strip():
            scores["refusal" if data["subtask"] == UNANSWERABLE else "false_refusal"] = declined
        if data["subtask"] == CONFLICT and (truth := yes_or_no(data["reference"])):
            scores[f"conflict_{truth}"] = float(yes_or_no(data["prediction"]) == truth)
    elif data and not data.get("absent"):
        scores = {f"{name}_upstream": 0.0 for name in UPSTREAM if name not in _RETRIEVAL}
    scores |= _retrieval(data, run.options["top_k"], exposed)
    return MemGalleryRow(item.id, item.unit, data, verdict, item.error, scores)


def _retrieval(data: Json, k: int, exposed: set[str]) -> dict[str, float]:
    scores, clues = {}, data.get("clues")
    if "retrieved" in exposed and data.get("retrieved") is not None:
        found = retrieval_scores(data["retrieved"], data["clues"], k)
        scores = {f"{name}_upstream": value for name, value in found.items()}
        scores |= found if clues else {}
    if "sent" in exposed and "sent" in data and clues:
        scores["context_recall"] = len({*clues} & {*data["sent"]}) / len({*clues})
    return scores


def figure(rows: Sequence[MemGalleryRow], name: str) -> Figure:
    """The mean over all questions, not over subtasks or scenarios."""
    if name == "conflict_accuracy":
        return _balanced(figure(rows, "conflict_yes"), figure(rows, "conflict_no"))
    plain = name.removesuffix("_upstream")
    counted = [row for row in rows if name in row.scores]
    # Upstream's zeros for failed calls do not make a score by themselves.
    if not any(plain in row.scores for row in counted):
        unranked = "the memory ranked no rounds" if plain in _RETRIEVAL else None
        return Figure(None, why=unranked or "no question was scored on it")
    values = [row.scores[name] for row in counted]
    return mean_interval(values, (0, 1), group_codes(row.scenario for row in counted))


def all_figures(rows: Sequence[MemGalleryRow]) -> dict[str, Figure]:
    return {name: figure(rows, name) for name in (*METRICS, *(f"{n}_upstream" for n in UPSTREAM))}


def _balanced(yes: Figure, no: Figure) -> Figure:
    """The ends are averaged too, which is wide enough however the two halves are correlated."""
    if yes.value is None or no.value is None or not (yes.ci and no.ci):
        return Figure(None, why="it needs a conflict and a non-conflict")
    low, high = map(fmean, zip(yes.ci, no.ci, strict=True))
    return Figure(fmean([yes.value, no.value]), (low, high), yes.n + no.n)
