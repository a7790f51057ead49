"""Turns what was found about a case into a verdict on the rubric's own scale."""

from collections.abc import Mapping
from dataclasses import replace

from judgekit.core.types import Case, Verdict, without_reasoning
from judgekit.judges.local.answers import best_finding
from judgekit.judges.local.heads import Heads, confidence
from judgekit.judges.local.limits import warnings_for
from judgekit.judges.local.model import Infer
from judgekit.judges.local.refusals import read_reply
from judgekit.judges.local.support import check_claims, check_list
from judgekit.judges.local.text import tidy
from judgekit.rubrics import Rubric, ability_code

RUBRICS = ("semantic", "mmrc", "memgallery", "refusal")
RUBRICS_OF_THE_MODEL = ("faithfulness", "context-recall", "checklist")
_MEMGALLERY_LEVELS = (0, 0.25, 0.25, 0.5, 0.75, 1)


def verdict_for(rubric: Rubric, case: Case, infer: Infer | None, heads: Heads) -> Verdict:
    if infer and rubric.parts == "checklist":
        verdict = check_list(case, infer, heads)
    elif infer and rubric.parts:
        text = rubric.claimed_text(case)
        may_be_none = rubric.parts == "claims"
        verdict = check_claims(text, case, infer, heads, may_be_none=may_be_none)
    elif rubric.name == "refusal":
        reply = read_reply(reply_in(case), infer, heads)
        label = reply.stance.label
        sure = confidence(reply.chance, label != "answered")
        verdict = _on_the_scale(rubric, label, reply.reason, sure, reply.features)
    elif not any(text.strip() for text in case.references):
        return Verdict(error=f"The case has no reference, which rubric {rubric.name!r} needs.")
    else:
        graded = rubric.name != "semantic"
        unanswerable = rubric.name == "mmrc" and ability_code(case.ability or "") == "AR"
        found = best_finding(case, infer, heads, graded=graded, unanswerable=unanswerable)
        levels = {"mmrc": found.grade, "memgallery": _MEMGALLERY_LEVELS[found.grade]}
        sure = confidence(found.chance or 0, found.grade >= 3 if graded else found.correct)
        grade = levels.get(rubric.name, int(found.correct))
        verdict = _on_the_scale(rubric, grade, found.reason, sure, found.features)
    return replace(verdict, warnings=warnings_for(rubric, case))


def reply_in(case: Case) -> str:
    return tidy(without_reasoning(case.prediction or "", anywhere=True))


def _on_the_scale(
    rubric: Rubric, grade: str | float, reason: str, sure: float, features: Mapping[str, float]
) -> Verdict:
    level = rubric.scale.find(grade)
    assert level is not None, f"{rubric.name} has no level {grade!r}"
    rounded = {name: round(value, 4) for name, value in features.items()}
    return Verdict(level.value, level.label, reason, confidence=sure, features=rounded)
