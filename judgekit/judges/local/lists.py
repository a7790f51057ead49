"""References that list several things, all of which an answer should give."""

import re

from judgekit.judges.local.notation import MONTHS
from judgekit.judges.local.overlap import Passage, Target

_SEPARATOR = re.compile(r"\s*(?:[;\n]|,(?!\d{3})|\band\b|&|\bas well as\b|(?<!\S)\d\d?[.)] )\s*")
_BULLET = re.compile(r"^(?:[-•]|\d\d?[.)]) ", re.MULTILINE)
_ASIDE = re.compile(r" ?\([^()]*\)")
_IDENTIFIER = re.compile(
    r"\b(?=[\w:-]*\d)[A-Za-z][A-Za-z\d]*(?:[:_][A-Za-z\d]+)+\b|\b[A-Z]{2,}-\d{3,}\b"
)
_ASKS_FOR_ONE = re.compile(
    r"\b(?:where|when|why|how|name (?:one|an?)|give (?:one|an?))\b", re.IGNORECASE
)
_ASKS_FOR_SEVERAL = re.compile(
    r"\b(?:list|all|both|two|three|four|five|are|were|(?:which|what) (?:\w+ )?\w+[^\Wsiu]s)\b",
    re.IGNORECASE,
)
_ASKS_FOR_REASONS = re.compile(
    r"\b(?:why|how|explain|define|role|purpose|difference)\b", re.IGNORECASE
)
_CLAUSE = re.compile(
    r"^(?:in|with|without|which|who|but|so|because|when|while|then)\b"
    r"|\b(?:it|he|she|they|you|we|is|are|was|were|has|have|had|can|will|not|those|them)\b"
)
_LONGEST_ITEM = 5
_LONGEST_ADDITION = 3


def identifiers(text: str) -> set[str]:
    """Codes such as D2:IMG_003, which match whole or not at all."""
    return {code.upper() for code in _IDENTIFIER.findall(text)}


def asks_for_several(question: str) -> bool:
    return bool(_ASKS_FOR_SEVERAL.search(question)) and not _ASKS_FOR_ONE.match(question)


def split_items(text: str) -> list[str]:
    parts = _SEPARATOR.split(_ASIDE.sub("", _BULLET.sub("", text)).rpartition(": ")[2])
    return [part.strip(" .") for part in parts if any(map(str.isalnum, part))]


def required_items(target: Target) -> list[Target]:
    """The items of a reference that is a list, or none if it is one thing.

    A comma alone does not make a list: "Austin, Texas" is one place.
    """
    text, question = target.reference.text, target.question.text
    items = [Target(item, target.question) for item in split_items(text)]
    if len(items) < 2 or re.search(r"\b(?:or|between)\b|^(?:yes|no)\b", text, re.IGNORECASE):
        return []
    # The first item carries the start of the sentence, if there is one.
    if any(item.size > _LONGEST_ITEM for item in items[1:]) or items[0].size > _LONGEST_ITEM + 1:
        return []
    if target.is_date and sum(word in MONTHS for word in target.reference.words) == 1:
        return []
    joined = re.search(r"\band\b|[&;\n]", text)
    if _ASKS_FOR_REASONS.search(question) or any(map(_is_a_clause, items[1:])):
        return []
    if (
        joined
        or asks_for_several(question)
        or (len(items) > 2 and not _ASKS_FOR_ONE.search(question))
    ):
        return [item for item in items if not item.in_question] if not target.in_question else items
    return []


def _is_a_clause(item: Target) -> bool:
    """Whether an item reads as part of an explanation, which word matching cannot check off."""
    text = item.reference.text
    return bool(_CLAUSE.search(text)) or (text.islower() and item.size > _LONGEST_ADDITION)


def names_item(item: Target, answer: Passage, others: list[Target]) -> bool:
    """Whether the answer has the words that tell this item from the others."""
    shared = {term for other in others if other is not item for term in other.terms}
    own = [
        hit
        for term, hit in zip(item.terms, item.terms_in(answer), strict=True)
        if term not in shared
    ]
    if not own:
        return item.recall(answer) == 1
    return own[-1] or 2 * sum(own) >= len(own)


def added_items(target: Target, answer: Passage) -> int:
    """How many short items of the answer's list are in neither the reference nor the question."""
    items = [Target(item, target.question) for item in split_items(answer.text)]
    listed = [item for item in items if item.size <= _LONGEST_ADDITION and not item.in_question]
    return sum(item.recall(target.reference) == 0 for item in listed)


def is_bare_list(target: Target, answer: Passage) -> bool:
    """Whether the answer is short items and little else, so that an extra one is a claim."""
    sizes = [Target(item, target.question).size for item in split_items(answer.text)]
    return max(sizes[1:], default=0) <= _LONGEST_ADDITION
