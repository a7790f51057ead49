"""MMRC's figures. Every interval is clustered by conversation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from judgekit.benchmarks.conversational import Overlap
from judgekit.benchmarks.mmrc.rows import PATTERNS, Row
from judgekit.benchmarks.mmrc.sets import image_scores, item_scores
from judgekit.rubrics import ABILITIES
from judgekit.stats.averages import mean_of_means
from judgekit.stats.intervals import Codes, group_codes, mean_interval
from judgekit.stats.paired import paired_difference
from judgekit.types import Figure, Interval

Key = TypeVar("Key", str, int)
SCALE = (0.0, 5.0)
_LENGTHS = {"1–3": 4, "4–5": 6, "6–9": 10, "10–13": 14, "14–16": 17, "17–19": 20, "20–22": 23}
LENGTHS = (*_LENGTHS, "23+")


def length_bucket(turns: int) -> str:
    """
    >>> [length_bucket(turns) for turns in (5, 6, 17, 22, 23)]
    ['4–5', '6–9', '17–19', '20–22', '23+']
    """
    return next((label for label, end in _LENGTHS.items() if turns < end), LENGTHS[-1])


def ability_scores(rows: Sequence[Row]) -> dict[str, Figure]:
    """The six means, after `overall`: their mean, however many questions each has."""
    columns = _by_ability(rows, [row.score for row in rows])
    groups = _groups(rows)
    figures = {code: mean_interval(column, SCALE, groups) for code, column in columns.items()}
    return _with_overall(figures, columns, groups)


def gains(without: Sequence[Row], with_notes: Sequence[Row]) -> dict[str, Figure]:
    """What the notes add, on the questions that were scored both ways."""
    old, new = (_by_ability(rows, [row.score for row in rows]) for rows in (without, with_notes))
    groups = _groups(without)
    figures = {code: paired_difference(old[code], new[code], SCALE, groups) for code in ABILITIES}
    return _with_overall(figures, {code: new[code] - old[code] for code in ABILITIES}, groups)


def objective_scores(rows: Sequence[Row]) -> dict[str, Figure]:
    answered = [(row, row.prediction) for row in rows if row.prediction is not None]
    items = [
        (row, item_scores(text, row.facts["items"]))
        for row, text in answered
        if row.ability == "IE" and row.facts["items"]
    ]
    images = [
        (row, image_scores(text, row.facts["image_ids"], row.facts["pictures"]))
        for row, text in answered
        if row.ability == "IM" and row.facts["image_ids"]
    ]
    figures = {}
    for name, scored, why in (
        ("item", items, "no IE question with items was answered"),
        ("image", images, "no IM question with image_ids was answered"),
    ):
        for index, measure in enumerate(Overlap._fields):
            figure = _mean([r for r, _ in scored], [scores[index] for _, scores in scored], (0, 1))
            figures[f"{name}_{measure}"] = figure if scored else Figure(None, why=why)
    for name, unanswerable in (("refusal", True), ("false_refusal", False)):
        chosen = [row for row in rows if (row.ability == "AR") == unanswerable]
        figures[name] = _mean(chosen, [row.refused for row in chosen], (0, 1))
    return figures


def breakdown(rows: Iterable[Row], key: Callable[[Row], Key | None]) -> dict[Key, Figure]:
    """The mean grade of each kind of row. Rows whose key is None are left out."""
    kinds: dict[Key, list[Row]] = defaultdict(list)
    for row in rows:
        if row.score is not None and (kind := key(row)) is not None:
            kinds[kind].append(row)
    return {
        kind: _mean(kinds[kind], [row.score for row in kinds[kind]], SCALE)
        for kind in sorted(kinds)
    }


def by_length(rows: Sequence[Row]) -> dict[str, dict[str, Figure]]:
    """For all questions, and for each of the three abilities that the paper follows by length."""
    found = {}
    for name in ("all", "IE", "IM", "MR"):
        chosen = (row for row in rows if name in ("all", row.ability))
        figures = breakdown(chosen, lambda row: length_bucket(row.facts["turns"]))
        found[name] = {label: figures[label] for label in LENGTHS if label in figures}
    return found


def by_modality(rows: Sequence[Row]) -> dict[str, Figure]:
    def question(row: Row) -> str:
        return (
            "image_questions" if row.ability == "IM" or row.facts["image_ids"] else "text_questions"
        )

    def conversation(row: Row) -> str:
        return "image_conversations" if row.facts["pictures"] else "text_conversations"

    return breakdown(rows, question) | breakdown(rows, conversation)


def failure_patterns(rows: Sequence[Row]) -> dict[str, tuple[int, Figure]]:
    """For each pattern, its wrong answers and their share of all wrong answers."""
    wrong = [row for row in rows if row.pattern]
    counts = Counter(row.pattern for row in wrong)
    return {
        name: (counts[name], _mean(wrong, [row.pattern == name for row in wrong], (0, 1)))
        for name in PATTERNS
    }


def _groups(rows: Sequence[Row]) -> Codes:
    return group_codes(row.facts.get("group", row.unit) for row in rows)


def _mean(rows: Sequence[Row], values: Sequence[float | None], bounds: Interval) -> Figure:
    return mean_interval(np.array(values, dtype=float), bounds, _groups(rows))


def _by_ability(rows: Sequence[Row], values: Sequence[float | None]) -> dict[str, np.ndarray]:
    """A column for each ability, with NaN in the rows of the others."""
    scores, abilities = np.array(values, dtype=float), np.array([r.ability or "" for r in rows])
    return {code: np.where(abilities == code, scores, np.nan) for code in ABILITIES}


def _with_overall(
    figures: dict[str, Figure], columns: dict[str, np.ndarray], groups: Codes
) -> dict[str, Figure]:
    if missing := [code for code, figure in figures.items() if figure.value is None]:
        overall = Figure(None, why=f"no question was scored for {', '.join(missing)}")
    else:
        overall = mean_of_means(list(figures.values()), list(columns.values()), groups)
    return {"overall": overall, **figures}
