"""Turns what was found about a case into a verdict on the rubric's own scale."""

from judgekit.judges.local.correctness import examine
from judgekit.judges.local.declining import Stance, stance_with_model
from judgekit.judges.local.entailment import Infer
from judgekit.judges.local.findings import Finding, Ruling
from judgekit.judges.local.limits import warnings_for
from judgekit.judges.local.text import quote, tidy
from judgekit.judges.local.weights import Weights
from judgekit.rubrics import Rubric, ability_code
from judgekit.types import Case, Verdict, without_reasoning

RUBRICS = ("semantic", "mmrc", "memgallery", "refusal")
_MEMGALLERY_LEVELS = (0, 0.25, 0.25, 0.5, 0.75, 1)
_STANCE_REASONS = {
    "empty": "The reply is empty.",
    "no phrase": "No phrase in the reply declines.",
    "disclaimer": "Says {}, but answers all the same.",
    "aside": "Answers, and says {} only in passing.",
    "partial": "Says {}, but offers something.",
    "abstained": "Does not know: {}.",
    "refused": "Will not answer: {}.",
}


def verdict_for(rubric: Rubric, case: Case, infer: Infer | None, weights: Weights) -> Verdict:
    grade: str | float
    if rubric.name == "refusal":
        found = read_stance(case, infer)
        template = _STANCE_REASONS.get(found.cue) or _STANCE_REASONS[found.label]
        grade, reason = found.label, template.format(quote(found.phrase))
        confidence, features = weights.agreement_with(found.cue), {f"cue {found.cue}": 1.0}
    elif not any(text.strip() for text in case.references):
        return Verdict(error=f"The case has no reference, which rubric {rubric.name!r} needs.")
    else:
        unanswerable = rubric.name == "mmrc" and ability_code(case.ability or "") == "AR"
        finding = examine(case, infer, unanswerable=unanswerable)
        accepted, chance = weights.decide(finding)
        grade, reason = int(accepted), finding.reason
        if rubric.name != "semantic":
            anchor = weights.grade(finding)
            accepted = anchor >= 3
            grade = anchor if rubric.name == "mmrc" else _MEMGALLERY_LEVELS[anchor]
        confidence, features = chance if accepted else 1 - chance, _features(finding)
    level = rubric.scale.find(grade)
    assert level is not None, f"{rubric.name} has no level {grade!r}"
    return Verdict(
        level.value,
        level.label,
        reason,
        confidence=round(confidence, 3),
        features=features,
        warnings=warnings_for(case),
    )


def _features(finding: Finding) -> dict[str, float]:
    """What a head that is fitted on the user's own labels can weigh."""
    if isinstance(finding, Ruling):
        return {"a rule accepts" if finding.correct else "a rule rejects": 1.0}
    facts = {name: getattr(finding, name) for name in ("explanatory", "supported", "complete")}
    return {name: round(float(x), 4) for name, x in {**finding.features, **facts}.items()}


def read_stance(case: Case, infer: Infer | None) -> Stance:
    return stance_with_model(tidy(without_reasoning(case.prediction or "", anywhere=True)), infer)
