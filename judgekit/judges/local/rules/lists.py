"""References that list several things, all of which an answer should give."""

import re
from collections.abc import Sequence

from judgekit.judges.local import questions
from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.entailment import SURE
from judgekit.judges.local.findings import Ruling, partial_grade
from judgekit.judges.local.notation import MONTHS
from judgekit.judges.local.overlap import Passage, Target
from judgekit.judges.local.text import sentences

_NUMBERING = re.compile(r"(?<!\S)\d\d?[.)] ")
_SEPARATOR = re.compile(
    rf"[;\n&→]|,(?!\d{{3}})|\band\b|\bas well as\b| -?[<>] |{_NUMBERING.pattern}"
)
_BULLET_OR_ASIDE = re.compile(r"^[-•] | ?\([^()]*\)", re.MULTILINE)
_NOT_A_LIST = re.compile(r"\b(?:or|between)\b|^(?:yes|no)\b", re.IGNORECASE)
_CLAUSE = re.compile(
    r"^(?:in|with|without|which|who|but|so|because|when|while|then)\b"
    r"|\b(?:it|he|she|they|you|we|is|are|was|were|has|have|had|can|will|not|those|them)\b"
)
_SHORT_ITEM = 3
_LONGEST_NAME = 5
_ITEMS_ASKED_OF_THE_MODEL = 3


def whole_list(pair: Comparison) -> Ruling | None:
    items = _required_items(pair.target)
    missing = [item for item in items if not _names(pair.answer, item, items)]
    if len(items) < 2 or len(missing) == len(items):
        return None
    if 0 < len(missing) <= _ITEMS_ASKED_OF_THE_MODEL:
        # An item may be there under another name.
        checks = [(item, pair.implies(pair.window, item.reference.text)) for item in missing]
        missing = [item for item, check in checks if not check or check.entailment < SURE]
        if not missing:
            return None
    given = _items(pair.answer.text, pair.question)
    short = [item for item in given if item.size <= _SHORT_ITEM and not item.in_question]
    found = len(items) - len(missing)
    added = sum(item.recall(pair.target.reference) == 0 for item in short)
    if missing:
        reason = f"Gives {found} of the reference's {len(items)} items, without {missing[0].shown}."
        return Ruling("partial list", partial_grade(found, max(len(items), found + added)), reason)
    if questions.ASKS_FOR_ORDER.search(pair.question.text) and not _in_order(items, given):
        return Ruling("order", 2, f"Gives all {found} items, but in another order.")
    # In a bare list an extra item is a claim; in prose it may be background.
    if added and all(item.size <= _SHORT_ITEM for item in given[1:]):
        grade = 4 if 2 * added <= found else 3 if added <= found else 2
        reason = f"Gives all {found} items, and {added} more."
        return Ruling("longer list", grade, reason, grade > 2)
    return None


def _items(text: str, question: Passage) -> list[Target]:
    parts = _SEPARATOR.split(_BULLET_OR_ASIDE.sub("", text).rpartition(": ")[2])
    return [Target(part.strip(" ."), question) for part in parts if any(map(str.isalnum, part))]


def _required_items(target: Target) -> list[Target]:
    """The items of a reference that is a list, or none if it is one thing or an explanation."""
    text, question = target.reference.text, target.question.text
    items = _items(text, target.question)
    if len(items) < 2 or _NOT_A_LIST.search(text) or questions.ASKS_FOR_REASONS.search(question):
        return []
    if any(len(sentences(line)) > 1 for line in _NUMBERING.sub("", text).splitlines()):
        return []
    if target.is_date and sum(word in MONTHS for word in target.reference.words) == 1:
        return []
    # The first item carries the start of the sentence, if there is one.
    long_lead = items[0].size > _LONGEST_NAME + 1 and len(items) < 3
    if long_lead or 4 * sum(map(_is_a_clause, items[1:])) >= len(items):
        return []
    # A comma alone does not make a list: "Austin, Texas" is one place.
    joined = re.search(r"\band\b|[&;\n<>→]", text)
    many = len(items) > 2 and not questions.ASKS_FOR_ONE.search(question)
    if not (joined or many or questions.asks_for_several(question)):
        return []
    return [item for item in items if target.in_question or not item.in_question]


def _is_a_clause(item: Target) -> bool:
    """Whether an item reads as part of an explanation, which word matching cannot check off."""
    text = item.reference.text
    longest = _SHORT_ITEM if text.islower() else _LONGEST_NAME
    return item.size > longest or bool(_CLAUSE.search(text))


def _names(answer: Passage, item: Target, items: Sequence[Target]) -> bool:
    """Whether the answer has the words that tell this item from the others."""
    shared = {term for other in items if other is not item for term in other.terms}
    hits = zip(item.terms, item.terms_in(answer), strict=True)
    own = [hit for term, hit in hits if term not in shared]
    if not own:
        return item.recall(answer) == 1
    return own[-1] or 2 * sum(own) >= len(own)


def _in_order(items: Sequence[Target], given: Sequence[Target]) -> bool:
    places = [
        max(range(len(given)), key=lambda i: item.recall(given[i].reference), default=0)
        for item in items
    ]
    return places == sorted(places)
