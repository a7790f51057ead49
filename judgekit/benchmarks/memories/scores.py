"""The rows of a stored run, their retrieval, and means that are clustered by scenario."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from judgekit.benchmarks.conversational import Overlap
from judgekit.benchmarks.memories.options import each_k
from judgekit.benchmarks.memories.selection import item_suffixes
from judgekit.benchmarks.protocol import ExportedRow, Item, Run
from judgekit.core.errors import DataError
from judgekit.core.types import Figure, Json, Verdict
from judgekit.results.migrations import upgraded_parts
from judgekit.stats.intervals import group_codes, mean_interval

FORMAT = 1
"""The version of an answer's stored record."""
RANKED = ("recall", "precision", "hit")
RETRIEVAL = {
    "recall": "Clue rounds that are among the first {k} recalled",
    "precision": "The first {k} recalled that are clue rounds",
    "hit": "Questions with a clue among the first {k}",
    "context_recall": "Clue rounds that reached the model",
}


@dataclass(frozen=True)
class RecallRow:
    item: Item
    k: int
    data: Json
    verdict: Verdict | None
    retrieved: list[str] | None
    """The first k rounds. None if the memory ranks none."""
    scores: dict[str, float]
    """Its value under each metric that applies to it."""

    @property
    def subtask(self) -> str:
        return str(self.data.get("subtask", ""))

    @property
    def answered(self) -> bool:
        return "f1" in self.scores

    def exported(self, run: Run, verdict: Verdict, own: Json) -> ExportedRow:
        """The row for `--out`, with a benchmark's `own` columns last."""
        ks = each_k(run.options["top_k"])
        values: Json = {"scenario": self.item.unit}
        for name in ("subtask", "question", "prediction", "reference"):
            values[name] = self.data.get(name)
        if len(ks) > 1:
            values["top_k"] = self.k
        values["retrieved_ids"] = self.data.get("retrieved")
        values["clues"] = self.data.get("clues")
        values |= {name: self.scores.get(name) for name in RETRIEVAL}
        return ExportedRow(values | own, verdict, self.item.unit, self.k == ks[0])


def recall_rows(run: Run, rubric: str) -> list[RecallRow]:
    """With the stored scores, the judge's and those of retrieval. A benchmark adds its own."""
    items = list(run.items())
    answers = [item.answer.data for item in items if item.answer]
    if any(data.get("format") != FORMAT for data in answers):
        raise DataError("This run's records are in a later format. Upgrade judgekit.")
    # A memory that recalls only text of its own has no retrieval to measure, nor have answers
    # made elsewhere that name no round. One that recalls nothing at all has missed every clue.
    exposed = {key for key in ("retrieved", "sent") if any(data.get(key) for data in answers)}
    if any("sent" in data for data in answers) and not any(d.get("recalled_text") for d in answers):
        exposed = {"retrieved", "sent"}
    suffixes = item_suffixes(run.options["top_k"])
    rows = []
    for item in items:
        # The first k's suffix is empty, and so is tried last.
        k = next(k for k in reversed(suffixes) if item.id.endswith(suffixes[k]))
        rows.append(_row(item, k, rubric, exposed))
    return rows


def _row(item: Item, k: int, rubric: str, exposed: set[str]) -> RecallRow:
    data = item.answer.data if item.answer else {}
    graded = item.grade.data.get(rubric) if item.grade else None
    verdict = Verdict.from_dict(upgraded_parts(graded)) if graded else None
    scores: dict[str, float] = dict(data.get("scores", {}))
    if verdict and verdict.value is not None:
        scores["judge"] = verdict.value
    retrieved = data.get("retrieved") if "retrieved" in exposed else None
    clues = data.get("clues")
    if retrieved is not None and clues:
        scores |= retrieval_scores(retrieved, clues, k)
    if "sent" in exposed and "sent" in data and clues:
        scores["context_recall"] = len({*clues} & {*data["sent"]}) / len({*clues})
    return RecallRow(item, k, data, verdict, retrieved and retrieved[:k], scores)


def retrieval_scores(retrieved: Sequence[str], clues: Collection[str], k: int) -> dict[str, float]:
    """
    >>> retrieval_scores(["D1:2", "D1:2", "D1:3"], ["D1:2"], k=3)
    {'precision': 0.5, 'recall': 1.0, 'hit': 1.0}
    """
    precision, recall, _ = Overlap.of(set(retrieved[:k]), set(clues))
    return {"precision": precision, "recall": recall, "hit": float(recall > 0)}


def token_f1(ours: Iterable[str], theirs: Iterable[str]) -> float:
    """Over Porter stems, in NLTK's variant."""
    stem = _stemmer()
    return Overlap.of(map(stem, ours), map(stem, theirs)).f1


@cache
def _stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer

    return lru_cache(50_000)(PorterStemmer().stem)


def mean_figure(rows: Sequence[RecallRow], name: str) -> Figure:
    """The mean over all questions, not over subtasks or scenarios."""
    plain = name.removesuffix("_upstream")
    counted = [row for row in rows if name in row.scores]
    # Upstream's zeros for failed calls do not make a score by themselves.
    if not any(plain in row.scores for row in counted):
        why = "the memory ranked no rounds" if plain in RANKED else "no question was scored on it"
        return Figure(None, why=why)
    values = [row.scores[name] for row in counted]
    return mean_interval(values, (0, 1), group_codes(row.item.unit for row in counted))
