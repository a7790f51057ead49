"""Rubrics that a comparison of strings decides."""

import re
import string

from judgekit.errors import RubricError
from judgekit.rubrics import Rubric
from judgekit.types import Case, Verdict

_FILLERS = re.compile(r"\b(?:a|an|the|and)\b")
_PUNCTUATION = re.compile(
    rf"(?<!\d)\.|\.(?!\d)|[{re.escape(string.punctuation.replace('_', '').replace('.', ''))}]"
)


def normalize(text: str) -> str:
    """Mem-Gallery's normalisation: no case, articles, `and` or ASCII punctuation.

    >>> normalize("The salt, and 3.50 kg of D1:IMG_002.")
    'salt 3.50 kg of d1 img_002'
    """
    return " ".join(_PUNCTUATION.sub(" ", _FILLERS.sub(" ", text.lower())).split())


class RuleJudge:
    name = "rule"
    fingerprint = "rule-1"

    def check(self, rubric: Rubric) -> None:
        if rubric.rule is None:
            raise RubricError(f"No rule can apply the rubric {rubric.name!r}. Name a judge.")

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        form = normalize if rubric.rule == "exact-normalized" else lambda text: text.strip().lower()
        equal = form(case.prediction or "") in map(form, case.references)
        level = (max if equal else min)(rubric.scale.levels, key=lambda level: level.value)
        reason = "Equal to a reference." if equal else "Equal to no reference."
        return Verdict(level.value, level.label, reason)
