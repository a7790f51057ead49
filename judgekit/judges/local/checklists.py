"""The `checklist` rubric: whether an answer states each item."""

import re
from dataclasses import replace

from judgekit.core.types import Case, Cause, Verdict, without_reasoning
from judgekit.judges.local.evidence import Evidence
from judgekit.judges.local.heads import Heads, confidence
from judgekit.judges.local.model import ITEM_KINDS, Infer, Pair, log_odds
from judgekit.judges.local.support import statement
from judgekit.judges.local.text import quote, tidy
from judgekit.judges.parts import checklist_verdict

_REPORTING = re.compile(
    r"(?:(?:the )?(?:answer|response|reply|summary|model|assistant|it) )?(?:should |must )?"
    r"(?P<negated>(?:does|do|should|must)?(?: ?not|n't|never) )?"
    r"(?:correctly |clearly |explicitly )?"
    r"(?:mention|state|say|note|claim|indicate|explain|specif(?:y|ie)|report|confirm)s? "
    r"(?P<clause>that )?(?P<fact>.+)",
    re.IGNORECASE | re.DOTALL,
)


def item_pair(criterion: str) -> Pair:
    return criterion, "This is about style or behaviour."


def fact_in(criterion: str) -> tuple[str, bool]:
    """What an item says should be stated, and whether it asks for the opposite.

    >>> fact_in("The answer should not claim that it is free.")
    ('it is free.', True)
    """
    match = _REPORTING.fullmatch(criterion)
    return (match["fact"], bool(match["negated"])) if match else (criterion, False)


def _is_about_style(criterion: str, infer: Infer) -> bool:
    """What follows "says that" is a fact, whatever it is about."""
    match = _REPORTING.fullmatch(criterion)
    if match and match["clause"]:
        return False
    return log_odds(infer(item_pair(criterion)), "style", ITEM_KINDS) > 0


def answer_as_evidence(case: Case) -> Evidence:
    return Evidence([without_reasoning(case.prediction or "", anywhere=True)])


def check_list(case: Case, infer: Infer, heads: Heads) -> Verdict:
    """Whether the answer states each item. One item that is no fact leaves the row ungraded."""
    answer = answer_as_evidence(case)
    head = heads["item"]
    parts = []
    for item in case.checklist:
        criterion = " ".join(tidy(item.criterion).split())
        if _is_about_style(criterion, infer):
            error = "This item is about style or behaviour, which the local judge cannot judge."
            parts.append(Verdict(error=error, name=item.criterion, kind="item"))
            continue
        fact, negated = fact_in(criterion)
        found = statement(fact, answer)
        features = found.measured(infer)
        stated = bool(answer and head.level(features))
        evidence = (found.evidence or found.pair[0]) if stated else None
        parts.append(
            Verdict(
                float(stated != negated),
                "met" if stated != negated else "not met",
                f"The answer says: {evidence}" if stated else "The answer does not say this.",
                name=item.criterion,
                kind="item",
                evidence=evidence,
                confidence=confidence(head.chance(features) if answer else 0.0, stated),
            )
        )
    if unjudged := [part.name or "" for part in parts if part.error]:
        return Verdict(
            error=f"The local judge checks only items that state a fact, and {quote(unjudged[0])} "
            "is about style or behaviour. Name an LLM with --judge or --escalate.",
            cause=Cause.UNSUPPORTED,
            parts=tuple(parts),
        )
    least_sure = min(part.confidence or 0 for part in parts)
    return replace(checklist_verdict(case.checklist, parts), confidence=least_sure)
