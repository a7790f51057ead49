"""Rubrics that ask whether a text backs each of several statements: claims and checklist items."""

import math
import re
from dataclasses import replace
from typing import NamedTuple

from judgekit.core.types import Case, Verdict, without_reasoning
from judgekit.core.types.reasoning import blank_out, reasoning_spans
from judgekit.core.types.sentences import Span
from judgekit.judges.claims import claim_reason, claims_verdict
from judgekit.judges.local.comparison import answer_pair
from judgekit.judges.local.declining import stance
from judgekit.judges.local.evidence import Evidence, keys_of
from judgekit.judges.local.features import model_features
from judgekit.judges.local.heads import Heads, confidence
from judgekit.judges.local.model import ITEM_KINDS, Infer, Pair, log_odds
from judgekit.judges.local.phrases import FILLER
from judgekit.judges.local.text import pieces, quote, tidy
from judgekit.judges.parts import REFERENCE_WITHOUT_CLAIM, checklist_verdict

_CLAIM_WORDS = 70
_FRAGMENT_WORDS = 4
_MARKER = re.compile(r"(?:[-•*+>]|#{1,6}|\(?\d{1,2}[.)])\s+")
_CITATION = re.compile(r" ?[(\[](?:see )?(?:passage|source|doc\w*)s? \d[\w ,&]{0,30}[)\]]", re.I)
_COURTESY = re.compile(
    r"(?:I )?hope (?:this|that) \w+|(?:please )?(?:let me know|feel free|don't hesitate)"
    r"|if you (?:have|need|'d like|would like) (?:any|more|further|additional|anything)\b"
    r"|thanks?(?: you)?(?: so much)? for (?:asking|your|reaching|contacting|the question)",
    re.IGNORECASE,
)
_FRAMING = frozenset(keys_of(" ".join(FILLER)))
_REPORTING = re.compile(
    r"(?:(?:the )?(?:answer|response|reply|summary|model|assistant|it) )?(?:should |must )?"
    r"(?P<negated>(?:does|do|should|must)?(?: ?not|n't|never) )?"
    r"(?:correctly |clearly |explicitly )?"
    r"(?:mention|state|say|note|claim|indicate|explain|specif(?:y|ie)|report|confirm)s? "
    r"(?:that )?(?P<fact>.+)",
    re.IGNORECASE | re.DOTALL,
)


class Statement(NamedTuple):
    """A claim or an item, ready to be weighed."""

    pair: Pair
    evidence: str | None
    features: dict[str, float]

    def measured(self, infer: Infer) -> dict[str, float]:
        return self.features | model_features(infer(self.pair))


def statement(text: str, evidence: Evidence, question: str = "") -> Statement:
    """Given a question, a fragment such as "In 1911." is read as the answer to it."""
    length = len(text.split())
    is_fragment = bool(question) and length <= _FRAGMENT_WORDS
    query = f"{question} {text}" if is_fragment else text
    premise, best, is_whole = evidence.select(query, min(max(55 + 3 * length, 90), 170))
    names = keys_of(" ".join(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", text)))
    features = {
        "read_whole": float(is_whole),
        "new_number": float(any(k[0].isdigit() and k not in evidence for k in keys_of(text))),
        "new_name": float(any(key not in evidence for key in names)),
    }
    pair = answer_pair(question, premise, text, False) if is_fragment else (premise, text)
    return Statement(pair, best, features)


def claims_in(text: str, question: str, *, every_sentence: bool = False) -> dict[Span, str]:
    """Each sentence that asserts something: where it stands in the text, and its tidied words."""
    text = blank_out(text, reasoning_spans(text, anywhere=True))
    asked = set(keys_of(question))
    claims = {}
    for start, end in pieces(text, _CLAIM_WORDS):
        start = marker.end() if (marker := _MARKER.match(text, start, end)) else start
        claim = " ".join(_CITATION.sub("", tidy(text[start:end])).split())
        is_heading = marker and marker[0].startswith("#")
        if any(map(str.isalnum, claim)) and (
            every_sentence or (not is_heading and _asserts(claim, asked))
        ):
            claims[start, end] = claim
    return claims


def _asserts(sentence: str, asked: set[str]) -> bool:
    if sentence.endswith("?") or _COURTESY.match(sentence) or stance(sentence).declines:
        return False
    if sentence.endswith(":"):
        return len(set(keys_of(sentence)) - _FRAMING - asked) > 2
    keys = set(keys_of(sentence))
    return bool(keys - _FRAMING) or not (keys or len(sentence) > 3)


def claim_statements(text: str, case: Case, *, may_be_none: bool) -> dict[Span, Statement | str]:
    """A claim that a passage has word for word is given as that sentence of the passage."""
    question = tidy(case.question or "")
    evidence = Evidence(case.passages)
    claims = claims_in(text, question)
    if not (claims or may_be_none):
        claims = claims_in(text, question, every_sentence=True)
    return {
        span: evidence.verbatim(claim) or statement(claim, evidence, "" if index else question)
        for index, (span, claim) in enumerate(claims.items())
    }


def check_claims(
    text: str, case: Case, infer: Infer, heads: Heads, *, may_be_none: bool
) -> Verdict:
    """Whether the passages support each sentence of `text`."""
    head = heads["claim"]
    parts = []
    chances = []
    has_passages = any(passage.strip() for passage in case.passages)
    for (start, end), claim in claim_statements(text, case, may_be_none=may_be_none).items():
        label, chance, evidence = "unsupported", 0.0, None
        if isinstance(claim, str):
            label, chance, evidence = "supported", 0.99, claim
        elif has_passages:
            features = claim.measured(infer)
            chance = head.chance(features)
            if head.level(features):
                label, evidence = "supported", claim.evidence or claim.pair[0]
            elif features["contradiction"] > 0 and claim.evidence:
                label, evidence = "contradicted", claim.evidence
        chances.append(chance)
        parts.append(
            Verdict(
                float(label == "supported"),
                label,
                claim_reason(label, evidence),
                name=text[start:end],
                kind="claim",
                start=start,
                end=end,
                evidence=evidence,
                confidence=confidence(chance, label == "supported"),
            )
        )
    if not (parts or may_be_none):
        return REFERENCE_WITHOUT_CLAIM
    # The head was fitted so that this product is the chance that every claim holds.
    all_hold = math.prod(chances) if parts else 0.9
    return replace(
        claims_verdict(parts),
        confidence=confidence(all_hold, all(part.value for part in parts)),
        features={
            "all_claims_hold": round(all_hold, 4),
            "weakest_claim": round(min(chances, default=1), 4),
        },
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


def answer_as_evidence(case: Case) -> Evidence:
    return Evidence([without_reasoning(case.prediction or "", anywhere=True)])


def check_list(case: Case, infer: Infer, heads: Heads) -> Verdict:
    """Whether the answer states each item. One item that is no fact leaves the row ungraded."""
    answer = answer_as_evidence(case)
    head = heads["item"]
    parts = []
    for item in case.checklist:
        criterion = " ".join(tidy(item.criterion).split())
        if log_odds(infer(item_pair(criterion)), "style", ITEM_KINDS) > 0:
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
            parts=tuple(parts),
        )
    least_sure = min(part.confidence or 0 for part in parts)
    return replace(checklist_verdict(case.checklist, parts), confidence=least_sure)
