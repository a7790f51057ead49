"""MMRC's figures, from a stored run. Every interval is clustered by conversation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgekit.benchmarks.conversational import Overlap
from judgekit.benchmarks.mmrc.metrics import image_scores, item_scores
from judgekit.benchmarks.mmrc.options import ARMS
from judgekit.benchmarks.protocol import ExportedRow, Run
from judgekit.core.types import Figure, Interval, Json, Verdict
from judgekit.results.migrations import upgraded_parts
from judgekit.rubrics import ABILITIES
from judgekit.stats.averages import mean_of_means
from judgekit.stats.intervals import Codes, group_codes, mean_interval
from judgekit.stats.paired import paired_difference

PASS = 3
"""The lowest grade at which the main point is right."""
PATTERNS = {
    "memory_degradation": "Memory degradation",
    "poor_updating": "Poor updating of facts",
    "error_propagation": "Error propagation",
    "reluctance_to_refuse": "Reluctance to refuse",
}

SCALE = (0.0, 5.0)
_LENGTHS = {"1–3": 4, "4–5": 6, "6–9": 10, "10–13": 14, "14–16": 17, "17–19": 20, "20–22": 23}
LENGTHS = (*_LENGTHS, "23+")


@dataclass(frozen=True, slots=True)
class MMRCRow:
    """One answer of a stored run."""

    id: str
    unit: str
    arm: str
    record: Json
    """The answer's record. Empty if the question has not been asked yet."""
    prediction: str | None
    verdict: Verdict
    stance: str | None
    refused: bool | None

    @property
    def ability(self) -> str | None:
        return self.record.get("ability")

    @property
    def score(self) -> float | None:
        return self.verdict.value

    @property
    def is_wrong(self) -> bool:
        return self.score is not None and self.score < PASS

    @property
    def pattern(self) -> str | None:
        """How a wrong answer failed, by what the question tests and whether the model declined."""
        if not self.is_wrong:
            return None
        if self.ability == "AR":
            return "reluctance_to_refuse"
        if self.stance == "abstained":
            return "memory_degradation"
        if self.ability == "IU" or self.record["update_count"]:
            return "poor_updating"
        return "error_propagation" if self.ability == "CR" else "memory_degradation"


def read_rows(run: Run) -> Iterator[MMRCRow]:
    for item in run.items():
        record = item.answer.data if item.answer else {}
        for arm in ARMS[run.options["notes"]]:
            grades = item.grade.data.get(arm) if item.grade else None
            verdict = Verdict.from_dict(upgraded_parts(grades["score"])) if grades else item.failure
            refusal = grades["refusal"] if grades else {"label": None, "value": None}
            text = record.get("answers", {}).get(arm, {}).get("text")
            # An empty answer may be a call that failed elsewhere, so it is no sign of declining.
            refused = None
            if refusal["value"] is not None and (text or "").strip():
                refused = refusal["value"] >= 0.5
            yield MMRCRow(item.id, item.unit, arm, record, text, verdict, refusal["label"], refused)


def exported_rows(run: Run) -> Iterator[ExportedRow]:
    headline = ARMS[run.options["notes"]][0]
    for row in read_rows(run):
        record = row.record
        recalled = {"recalled_turns": record["recalled"]} if "recalled" in record else {}
        values = {
            "group": record.get("group", row.unit),
            **{name: record.get(name) for name in ("ability", "question", "reference")},
            "prediction": row.prediction,
            "with_notes": row.arm == "notes",
            **recalled,
            "refusal": row.stance,
            "failure_pattern": row.pattern,
            **{name: record.get(name) for name in ("category", "turns", "update_count")},
        }
        name = row.id if row.arm == headline else f"{row.id}+notes"
        yield ExportedRow(
            values, replace(row.verdict, id=name), values["group"], row.arm == headline
        )


def length_bucket(turns: int) -> str:
    """
    >>> [length_bucket(turns) for turns in (5, 6, 17, 22, 23)]
    ['4–5', '6–9', '17–19', '20–22', '23+']
    """
    return next((label for label, end in _LENGTHS.items() if turns < end), LENGTHS[-1])


def ability_scores(rows: Sequence[MMRCRow]) -> dict[str, Figure]:
    """The six means, after `overall`: their mean, however many questions each has."""
    columns = _by_ability(rows)
    groups = _groups(rows)
    figures = {code: mean_interval(column, SCALE, groups) for code, column in columns.items()}
    return _with_overall(figures, columns, groups)


def gains(without: Sequence[MMRCRow], with_notes: Sequence[MMRCRow]) -> dict[str, Figure]:
    """What the notes add, on the questions that were scored both ways."""
    old, new = _by_ability(without), _by_ability(with_notes)
    groups = _groups(without)
    figures = {code: paired_difference(old[code], new[code], SCALE, groups) for code in ABILITIES}
    return _with_overall(figures, {code: new[code] - old[code] for code in ABILITIES}, groups)


def objective_scores(rows: Sequence[MMRCRow]) -> dict[str, Figure]:
    """The measures that need no grade: of the items and pictures named, and of refusals."""
    items, images = [], []
    for row in rows:
        record, text = row.record, row.prediction
        if text is None:
            continue
        if row.ability == "IE" and record["items"]:
            items.append((row, item_scores(text, record["items"])))
        if row.ability == "IM" and record["image_ids"]:
            images.append((row, image_scores(text, record["image_ids"], record["pictures"])))
    figures = _set_figures("item", items, "no IE question with items was answered")
    figures |= _set_figures("image", images, "no IM question with image_ids was answered")
    for name, unanswerable in (("refusal", True), ("false_refusal", False)):
        chosen = [row for row in rows if (row.ability == "AR") == unanswerable]
        figures[name] = _mean(chosen, [row.refused for row in chosen], (0, 1))
    return figures


def _set_figures(name: str, scored: list[tuple[MMRCRow, Overlap]], why: str) -> dict[str, Figure]:
    rows = [row for row, _ in scored]
    figures = {}
    for measure in Overlap._fields:
        figure = _mean(rows, [getattr(overlap, measure) for _, overlap in scored], (0, 1))
        figures[f"{name}_{measure}"] = figure if scored else Figure(None, why=why)
    return figures


def breakdown(rows: Iterable[MMRCRow], key: Callable[[MMRCRow], str | None]) -> dict[str, Figure]:
    """The mean grade of each kind of row. Rows whose key is None are left out."""
    kinds: dict[str, list[MMRCRow]] = defaultdict(list)
    for row in rows:
        if row.score is not None and (kind := key(row)) is not None:
            kinds[kind].append(row)
    return {
        kind: _mean(kinds[kind], [row.score for row in kinds[kind]], SCALE)
        for kind in sorted(kinds)
    }


def by_length(rows: Sequence[MMRCRow]) -> dict[str, dict[str, Figure]]:
    """For all questions, and for each of the three abilities that the paper follows by length."""
    found = {}
    for name in ("all", "IE", "IM", "MR"):
        chosen = (row for row in rows if name in ("all", row.ability))
        figures = breakdown(chosen, lambda row: length_bucket(row.record["turns"]))
        found[name] = {label: figures[label] for label in LENGTHS if label in figures}
    return found


def by_modality(rows: Sequence[MMRCRow]) -> dict[str, Figure]:
    def question(row: MMRCRow) -> str:
        about_pictures = row.ability == "IM" or row.record["image_ids"]
        return "image_questions" if about_pictures else "text_questions"

    def conversation(row: MMRCRow) -> str:
        return "image_conversations" if row.record["pictures"] else "text_conversations"

    return breakdown(rows, question) | breakdown(rows, conversation)


def failure_patterns(rows: Sequence[MMRCRow]) -> dict[str, tuple[int, Figure]]:
    """For each pattern, its wrong answers and their share of all wrong answers."""
    wrong = [row for row in rows if row.is_wrong]
    counts = Counter(row.pattern for row in wrong)
    return {
        name: (counts[name], _mean(wrong, [row.pattern == name for row in wrong], (0, 1)))
        for name in PATTERNS
    }


def _groups(rows: Sequence[MMRCRow]) -> Codes:
    return group_codes(row.record.get("group", row.unit) for row in rows)


def _mean(rows: Sequence[MMRCRow], values: Sequence[float | None], bounds: Interval) -> Figure:
    return mean_interval(np.array(values, dtype=float), bounds, _groups(rows))


def _by_ability(rows: Sequence[MMRCRow]) -> dict[str, np.ndarray]:
    """A column for each ability, with NaN in the rows of the others."""
    scores = np.array([row.score for row in rows], dtype=float)
    abilities = np.array([row.ability or "" for row in rows])
    return {code: np.where(abilities == code, scores, np.nan) for code in ABILITIES}


def _with_overall(
    figures: dict[str, Figure], columns: dict[str, np.ndarray], groups: Codes
) -> dict[str, Figure]:
    if missing := [code for code, figure in figures.items() if figure.value is None]:
        overall = Figure(None, why=f"no question was scored for {', '.join(missing)}")
    else:
        overall = mean_of_means(list(figures.values()), list(columns.values()), groups)
    return {"overall": overall, **figures}
