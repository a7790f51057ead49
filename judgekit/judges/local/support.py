"""Whether the passages back each claim of a text."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from judgekit.core.types import Case, Verdict
from judgekit.judges.claims import claim_reason, claims_verdict
from judgekit.judges.local.claims import FRAGMENT_WORDS, Claim, claims_in, states_a_fact
from judgekit.judges.local.comparison import answer_pair
from judgekit.judges.local.declining import stance
from judgekit.judges.local.evidence import Evidence, keys_of
from judgekit.judges.local.features import model_features
from judgekit.judges.local.heads import Head, Heads, confidence
from judgekit.judges.local.history import earlier_question
from judgekit.judges.local.language import ENGLISH, with_english_numbers
from judgekit.judges.local.model import Infer, Pair
from judgekit.judges.local.overlap import Text, share
from judgekit.judges.local.text import FUNCTION_WORDS, fold, tidy, words
from judgekit.judges.parts import REFERENCE_WITHOUT_CLAIM

_CLEARLY_CONTRADICTED = 2
_DOUBTFUL = (-3, 0.5)
"""The log-odds of entailment between which a claim is read again, with more of the passages."""
_RETELLING_KEYS = 6
_RETELLING_SHARE = 0.7


class Statement(NamedTuple):
    """A claim or an item, ready to be weighed."""

    pair: Pair
    evidence: str | None
    features: dict[str, float]
    longer_pair: Callable[[], Pair] | None = None
    """Makes the pair with a longer excerpt, if there is more to show."""

    def measured(self, infer: Infer) -> dict[str, float]:
        reading = model_features(infer(self.pair))
        if self.longer_pair and _DOUBTFUL[0] < reading["entailment"] < _DOUBTFUL[1]:
            again = model_features(infer(self.longer_pair()))
            reading = {name: (value + again[name]) / 2 for name, value in reading.items()}
        return self.features | reading


def statement(
    text: str, evidence: Evidence, subject: str = "", *, answers_question: bool = False
) -> Statement:
    """A fragment that answers the question, such as "In 1911.", is read as its answer."""
    text = with_english_numbers(text, evidence.language)
    length = len(text.split())

    def pair_with(premise: str) -> Pair:
        if answers_question and length <= FRAGMENT_WORDS:
            return answer_pair(subject, premise, text, explanatory=False)
        return premise, f"({subject}) {text}" if subject else text

    def longer_pair() -> Pair:
        budget = min(max(90 + 3 * length, 130), 210)
        return pair_with(evidence.select(text, budget, subject, in_full=True).text)

    premise, best, is_whole = evidence.select(text, min(50 + 2 * length, 130), subject)
    keys = keys_of(text)
    names = keys_of(" ".join(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+", text)))
    known = _letter_runs(premise)
    features = {
        "read_whole": float(is_whole),
        "new_number": float(any(key[0].isdigit() and key not in evidence for key in keys)),
        "new_name": float(any(key not in evidence for key in names)),
        "new_words": math.log1p(len({key for key in keys if key not in evidence})),
        "shared_letters": share(run in known for run in _letter_runs(text)),
    }
    return Statement(pair_with(premise), best, features, None if is_whole else longer_pair)


def _letter_runs(text: str) -> set[str]:
    """Each four letters in a row, which measure overlap alike in any language."""
    folded = fold(text)
    return {folded[start : start + 4] for start in range(len(folded) - 3)}


def claim_statements(
    text: str, case: Case, evidence: Evidence, is_claim: Callable[[str], bool]
) -> dict[Claim, Statement]:
    question = f"{earlier_question(case)} {tidy(case.question or '')}"
    return {
        claim: statement(
            claim.text, evidence, claim.subject, answers_question=claim.answers_question
        )
        for claim in claims_in(text, question, is_claim)
    }


def checkable(
    text: str, case: Case, infer: Infer, language: str = ENGLISH, *, may_be_none: bool = True
) -> dict[Claim, Statement]:
    """The text's claims. If it must have one and the model finds none, each sentence is one."""
    evidence = Evidence(case.passages, language)

    def is_claim(sentence: str) -> bool:
        # To save time, the model is not asked about a whole sentence in the passages' own words.
        # That can only have a sentence checked, and never lets one through.
        keys = set(keys_of(sentence))
        retells = share(key in evidence for key in keys) >= _RETELLING_SHARE
        is_whole = len(keys) >= _RETELLING_KEYS and sentence.endswith(".")
        if is_whole and retells and not stance(sentence).declines:
            return True
        # The multilingual model misses a figure inside a courtesy.
        if language != ENGLISH and any(map(str.isdigit, sentence)) and sentence[-1] != "?":
            return True
        return states_a_fact(sentence, infer)

    found = claim_statements(text, case, evidence, is_claim)
    if found or may_be_none:
        return found
    return claim_statements(text, case, evidence, lambda sentence: True)


def check_claims(
    text: str, case: Case, infer: Infer, heads: Heads, language: str, *, may_be_none: bool
) -> Verdict:
    """Whether the passages support each claim of `text`."""
    parts = []
    chances = []
    failed: list[str] = []
    passages = Text(" ".join(case.passages))
    index = cache(lambda: Evidence(case.passages, language))
    has_passages = any(passage.strip() for passage in case.passages)
    for claim, found in checkable(text, case, infer, language, may_be_none=may_be_none).items():
        label, chance, evidence = "unsupported", 0.0, None
        if has_passages:
            label, chance, evidence = _weigh(found, infer, heads["claim"])
        # "It" takes its subject from an earlier sentence, whose fault is not this claim's own.
        inherits = claim.subject and any(each.startswith(claim.subject) for each in failed)
        if (
            label != "supported"
            and inherits
            and (subject := _true_opening(claim.subject, passages))
        ):
            again = statement(claim.text, index(), subject)
            label, chance, evidence = _weigh(again, infer, heads["claim"])
        if label != "supported":
            failed.append(claim.text)
        chances.append(chance)
        start, end = claim.span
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


def _true_opening(sentence: str, passages: Text) -> str:
    """As many of its first words as the passages have in a row; empty if they name nothing.

    >>> _true_opening("The mixer weighs 3 kg.", Text("Yes. The mixer weighs 2 kg."))
    'The mixer weighs'
    """
    opening = sentence.split()
    while opening and Text(" ".join(opening)).run not in passages.run:
        opening.pop()
    text = " ".join(opening)
    return "" if FUNCTION_WORDS.issuperset(words(text)) else text


def _weigh(found: Statement, infer: Infer, head: Head) -> tuple[str, float, str | None]:
    """The claim's label, the chance that it holds, and the evidence for the label."""
    features = found.measured(infer)
    chance = head.chance(features)
    # Shared words never outweigh a clear contradiction.
    if features["contradiction"] > _CLEARLY_CONTRADICTED:
        chance = min(chance, 0.5)
    elif head.level(features):
        return "supported", chance, found.evidence or found.pair[0]
    if features["contradiction"] > 0 and found.evidence:
        return "contradicted", chance, found.evidence
    return "unsupported", chance, None
