"""What a rater is asked for a metric, and which labels answer it."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from judgekit.core.types import Case, Json
from judgekit.grading.parts_to_label import PartToLabel, part_words
from judgekit.results import Metric, ResultsFile
from judgekit.results.labels.vocabulary import is_pairwise

_DIGITS = 10
_OTHER_SIDE = {"a": "b", "b": "a"}


class Choice(NamedTuple):
    key: str
    label: str | float
    name: str
    meaning: str = ""


def question_for(file: ResultsFile, metric: Metric, case: Case) -> Json:
    """The rubric's words, and its levels with their keys."""
    guide, rubric = metric.wording.guide, file.builtin_rubric(metric)
    if rubric and (rubric.rule or rubric.multi_turn):
        guide = ""
    elif rubric and metric.is_rubric:  # Its words may depend on the row's ability.
        guide = rubric.messages(Case(ability=case.ability))[1].text.partition("\n<")[0].strip()
    if metric.wording.parts not in ("", "steps"):  # The rest tells a judge how to list them.
        guide = guide.partition("\n\n")[0]
    choices = [
        each._replace(meaning=each.meaning or _meaning(each, guide)) for each in choices_of(metric)
    ]
    return {
        "metric": metric.name,
        "summary": metric.wording.summary,
        "guide": guide,
        "choices": [choice._asdict() for choice in choices],
        "range": str(metric.scale or "any number"),
    }


def question_for_parts(metric: Metric, parts: Sequence[PartToLabel]) -> Json:
    """What takes the place of the rubric's levels, where each part gets a label."""
    if not parts:
        return {"parts": []}
    words = part_words(metric)
    return {
        "summary": f"Choose {words[0]} or {words[1]} for each in turn.",
        "parts": [part._asdict() for part in parts],
        "choices": [Choice(str(value), value, word)._asdict() for value, word in enumerate(words)],
    }


def _meaning(choice: Choice, guide: str) -> str:
    """What the rubric says of a level, in a line such as `3: mostly right` or `- rude = curt`."""
    for name in dict.fromkeys([choice.name, choice.key]):
        line = rf"""^[ \t*-]*["'`]?{re.escape(name)}["'`*]* ?(?::|=|–|—|- |means) *(.+)"""
        if found := re.search(line, guide, re.M | re.I):
            return found[1]
    return ""


def choices_of(metric: Metric) -> list[Choice]:
    """Empty if the levels are too many for a key each, and the grade is typed."""
    scale = metric.scale
    if metric.wording.parts:
        return [Choice("0", 0, "fail", "Not all of them."), Choice("1", 1, "pass", "All of them.")]
    if scale and not scale.ordered:
        free = "1234567890abcdefghijklm".ljust(len(scale.levels))  # N, s and u have other uses.
        return [Choice(key, name, name) for key, name in zip(free, scale.categories, strict=False)]
    if scale is None or len(scale.levels) > _DIGITS:
        return []
    labels = [level.label or level.value for level in scale.levels]
    if is_pairwise(scale):
        labels = [label for label in ("a", "b", "tie") if label in labels]
        return [Choice(str(n), label, str(label)) for n, label in enumerate(labels, 1)]
    levels = sorted(scale.levels, key=lambda level: level.value)
    keys = [f"{level.value % _DIGITS:g}" for level in levels]
    are_digits = scale.low >= 0 and scale.high <= _DIGITS and max(map(len, keys)) == 1
    if not are_digits or len({*keys}) < len(keys):
        keys = [str(place % _DIGITS) for place in range(1, len(levels) + 1)]
    return [
        Choice(key, level.label or level.value, level.label or f"{level.value:g}")
        for key, level in zip(keys, levels, strict=True)
    ]


def fits(label: str | float, metric: Metric) -> bool:
    if choices := choices_of(metric):
        return label in (choice.label for choice in choices)
    low, high = (metric.scale.low, metric.scale.high) if metric.scale else (-math.inf, math.inf)
    return not isinstance(label, str) and math.isfinite(label) and low <= label <= high


def mirrored(label: str | float, metric: Metric) -> str | float:
    """The label of a pair, had its answers stood the other way round."""
    assert metric.scale is not None
    if label in _OTHER_SIDE:
        return _OTHER_SIDE[str(label)]
    level = metric.scale.find(label)
    value = metric.scale.low + metric.scale.high - (level.value if level else float(label))
    found = (each for each in metric.scale.levels if math.isclose(each.value, value))
    return next((each.label or each.value for each in found), value)


def mirrored_fields(fields: dict[str, str], row_values: Json) -> dict[str, str]:
    """Columns of one side, such as `model_a`, with the other side's cell in their place."""
    mirrored_cells = {}
    for name, text in fields.items():
        side = re.fullmatch(r"(.*[\W_])([ab12])", name, re.I)
        if side is None:
            mirrored_cells[name] = text
            continue
        other = side[1] + side[2].translate(str.maketrans("abAB12", "baBA21"))
        if other in row_values:
            mirrored_cells[name] = str(row_values[other])
        else:
            mirrored_cells[other] = text
    return mirrored_cells
