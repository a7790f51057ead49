"""Turns what was found about a case into a verdict on the rubric's own scale."""

from collections.abc import Iterator, Mapping

from judgekit.core.types import Case, Verdict, without_reasoning
from judgekit.judges.local.answers import best_finding, findings, plain_finding
from judgekit.judges.local.checklists import check_list
from judgekit.judges.local.exact import Finding
from judgekit.judges.local.heads import Heads, confidence
from judgekit.judges.local.limits import Route, compares_answers, declined
from judgekit.judges.local.model import Infer
from judgekit.judges.local.refusals import read_reply
from judgekit.judges.local.support import check_claims
from judgekit.judges.local.text import tidy
from judgekit.rubrics import Rubric, ability_code

RUBRICS = ("semantic", "mmrc", "memgallery", "refusal")
RUBRICS_OF_THE_MODEL = ("faithfulness", "context-recall", "checklist")
_MEMGALLERY_LEVELS = (0, 0.25, 0.25, 0.5, 0.75, 1)


def verdict_for(
    rubric: Rubric, case: Case, route: Route, infer: Infer | None, heads: Heads
) -> Verdict:
    """Grades the row by its route, with that grader's model and heads."""
    if compares_answers(rubric) and not any(text.strip() for text in case.references):
        return Verdict(error=f"The case has no reference, which rubric {rubric.name!r} needs.")
    unanswerable = rubric.name == "mmrc" and ability_code(case.ability or "") == "AR"
    if route.obstacle:
        # Some rows are so plain that nothing in them needs to be understood.
        may_be_plain = compares_answers(rubric) and not (unanswerable or case.focus_points)
        if may_be_plain and (plain := plain_finding(case, route.language)):
            return _of_an_answer(rubric, iter([plain]), heads)
        return declined(route.grader, route.obstacle)
    if infer and rubric.parts == "checklist":
        return check_list(case, infer, heads)
    if infer and rubric.parts:
        text = rubric.claimed_text(case)
        may_be_none = rubric.parts == "claims"
        return check_claims(text, case, infer, heads, route.language, may_be_none=may_be_none)
    if rubric.name == "refusal":
        reply = read_reply(reply_in(case), infer, heads)
        label = reply.stance.label
        sure = confidence(reply.chance, label != "answered")
        return _on_the_scale(rubric, label, reply.reason, sure, reply.features)
    graded = rubric.name != "semantic"
    found = findings(case, infer, heads, route.language, graded=graded, unanswerable=unanswerable)
    return _of_an_answer(rubric, found, heads)


def _of_an_answer(rubric: Rubric, each: Iterator[Finding], heads: Heads) -> Verdict:
    graded = rubric.name != "semantic"
    found = best_finding(each, heads, graded=graded)
    if found.undecided and not graded:
        return declined("local", found.undecided)
    levels = {"mmrc": found.grade, "memgallery": _MEMGALLERY_LEVELS[found.grade]}
    sure = confidence(found.chance or 0, found.grade >= 3 if graded else found.correct)
    grade = levels.get(rubric.name, int(found.correct))
    return _on_the_scale(rubric, grade, found.reason, sure, found.features)


def reply_in(case: Case) -> str:
    return tidy(without_reasoning(case.prediction or "", anywhere=True))


def _on_the_scale(
    rubric: Rubric, grade: str | float, reason: str, sure: float, features: Mapping[str, float]
) -> Verdict:
    level = rubric.scale.find(grade)
    assert level is not None, f"{rubric.name} has no level {grade!r}"
    rounded = {name: round(value, 4) for name, value in features.items()}
    return Verdict(level.value, level.label, reason, confidence=sure, features=rounded)
