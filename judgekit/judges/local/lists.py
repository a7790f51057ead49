"""Answers and references that name several things: lists to be matched, and rival guesses."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from judgekit.judges.local.comparison import ASKS_FOR_REASONS, AnswerMatch
from judgekit.judges.local.notation import MONTHS
from judgekit.judges.local.overlap import Target, Text
from judgekit.judges.local.text import any_of, sentences

_ASKS_FOR_ONE = any_of(r"(?:where|when|how (?:many|much|long|old)|(?:name|give) (?:one|an?))\b")
_ASKS_FOR_ORDER = any_of(r"(?:rank|sort|sequence|chronological\w*|(?:in|the|what) order)\b")
_ASKS_FOR_SEVERAL = any_of(
    r"(?:list|all|both|two|three|four|five|are|were)\b", r"(?:which|what) (?:\w+ )?\w+[^\Wsiu]s\b"
)
_NUMBERING = re.compile(r"(?<!\S)\d\d?[.)] ")
_SEPARATOR = re.compile(
    rf"[;\n&→]|,(?!\d{{3}})|\band\b|\bas well as\b| -?[<>] |{_NUMBERING.pattern}"
)
_BULLET_OR_ASIDE = re.compile(r"^[-•] | ?\([^()]{0,200}\)", re.MULTILINE)
_PROSE = re.compile(
    r"^(?:in|with|without|which|who|but|so|because|when|while|then)\b"
    r"|\b(?:it|he|she|they|you|we|is|are|was|were|has|have|had|can|will|not|those|them)\b"
)
_HEDGE = any_of(
    r"(?:either|maybe|perhaps|possibly|(?:could|might|may)(?: also| well)? be|guess(?:es)?)\b",
    r"(?:one|any) of(?: these| the following|(?=:))|possibilities|candidates",
)
_OR = re.compile(r"\bor\b(?! (?:simply|just|so|more|less|older|later|not)\b)| / \b(?!\d)", re.I)
_ANOTHER_NAME = any_of(r"known as|referred to|means|stands for|such as")
_SHORT_ITEM = 3
_BARE_WORDS = 8
_LONGEST_NAME = 5


class ListMatch(NamedTuple):
    found: int
    missing: list[Target]
    added: int
    """Other items, counted only in a bare list. In prose they may be background."""
    misordered: bool


def match_list(pair: AnswerMatch) -> ListMatch | None:
    """How the answer covers a reference that is a list, if it has any item of it."""
    items = _required_items(pair.target)
    counts = Counter(term for item in items for term in set(item.terms))
    missing = [item for item in items if not _names(pair.answer, item, counts)]
    if len(items) < 2 or len(missing) == len(items):
        return None
    given = _items(pair.answer.text, pair.question)
    added = sum(
        not item.in_question and not any(pair.target.added_by(item.reference)) for item in given
    )
    is_bare = all(item.size <= _SHORT_ITEM for item in given[1:])
    misordered = False
    if not missing and _ASKS_FOR_ORDER.search(pair.question.text):
        places = [pair.answer.run.find(item.reference.run) for item in items]
        places = [place for place in places if place >= 0]
        misordered = places != sorted(places)
    return ListMatch(len(items) - len(missing), missing, added * is_bare, misordered)


def _items(text: str, question: Text) -> list[Target]:
    parts = _SEPARATOR.split(_BULLET_OR_ASIDE.sub("", text).rpartition(": ")[2])
    return [Target(part.strip(" ."), question) for part in parts if any(map(str.isalnum, part))]


def _required_items(target: Target) -> list[Target]:
    """The items of a reference that is a list, or none if it is one thing or an explanation."""
    text = target.reference.text
    question = target.question.text
    items = _items(text, target.question)
    if len(items) < 2 or re.search(r"(?i)\b(?:or|between)\b|^(?:yes|no)\b", text):
        return []
    is_one_date = target.is_date and sum(word in MONTHS for word in target.reference.words) == 1
    is_prose = any(len(sentences(line)) > 1 for line in _NUMBERING.sub("", text).splitlines())
    # The first item carries the start of the sentence. After a long one, "and" only adds a detail.
    is_phrase = len(items) == 2 and items[0].size > _longest(items[0]) >= items[1].size
    clauses = sum(i.size > _longest(i) or bool(_PROSE.search(i.reference.text)) for i in items[1:])
    if is_one_date or is_prose or is_phrase or 4 * clauses >= len(items):
        return []
    # A comma alone does not make a list: "Austin, Texas" is one place.
    several = not _ASKS_FOR_ONE.search(question) and (
        len(items) > 2 or _ASKS_FOR_SEVERAL.search(question)
    )
    if ASKS_FOR_REASONS.search(question) or not (several or re.search(r"\band\b|[&;\n<>→]", text)):
        return []
    return [item for item in items if target.in_question or not item.in_question]


def _longest(item: Target) -> int:
    return _SHORT_ITEM if item.reference.text[1:].islower() else _LONGEST_NAME


def _names(answer: Text, item: Target, counts: Counter[str]) -> bool:
    """Whether the answer has the words that tell this item from the others."""
    hits = zip(item.terms, item.terms_in(answer), strict=True)
    own = [hit for term, hit in hits if counts[term] == 1]
    return own[-1] or 2 * sum(own) >= len(own) if own else item.recall(answer) == 1


def offers_guesses(pair: AnswerMatch) -> bool:
    """Whether the answer has the reference only among rival answers."""
    target, answer = pair.target, pair.answer
    if pair.recall <= 0.5 or pair.explanatory or _OR.search(target.reference.text):
        return False
    if target.amounts and len(target.other_amounts(answer)) > max(
        2, target.size, len(answer.terms)
    ):
        return not re.search(r"[=+×/]", answer.text)
    # Further into a long answer, "or" belongs to the background.
    text = _BULLET_OR_ASIDE.sub("", answer.text if len(answer.words) <= 25 else pair.parts[0].text)
    cells = re.split(rf"{_OR.pattern}|,(?!\d{{3}})|[;:?\n]|\. ", _HEDGE.sub(";", text), flags=re.I)
    options = [Target(cell, pair.question) for cell in cells if cell.strip()]
    # In a full sentence, common nouns on both sides of "or" are mostly two words for one thing.
    is_prose = len(text.split()) > _BARE_WORDS and not _HEDGE.search(text)
    is_name = not target.reference.text.islower()
    rivals = sum(
        option.size <= _SHORT_ITEM
        and bool(option.reference.terms or option.reference.amounts)
        and option.in_question == target.in_question
        and bool(option.amounts) == bool(target.amounts)
        and not (option.reference.text.islower() and (is_prose or (is_name and option.size > 1)))
        and not any(target.added_by(option.reference))
        for option in options
    )
    beside_or = (" ".join(a.split()[-4:] + b.split()[:3]) for a, b in pairwise(_OR.split(text)))
    is_offered = any(any(target.added_by(Text(words))) for words in beside_or)
    if (is_offered and not _ANOTHER_NAME.search(text)) or len(_HEDGE.findall(text)) > 1:
        return rivals > 0
    if _HEDGE.search(text):
        return rivals > 1
    # Three names may be a town, its county and its country.
    is_run = all(option.size <= _SHORT_ITEM for option in options) and " and " not in text
    return is_run and rivals > 2 * target.size and not _ASKS_FOR_SEVERAL.search(pair.question.text)
