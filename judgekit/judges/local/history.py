"""What a row's earlier messages have to do with its question and its answer."""

import re

from judgekit.core.types import Case
from judgekit.judges.local.text import any_of, tidy

_EARLIER_WORDS = 18
_ELLIPTIC_WORDS = 4
_FOLLOWS_UP = any_of(
    r"^(?:and|but|so|then|what about|how about)\b",
    r"(?:he|she|it|they|him|her|them|his|its|their|those|these|again)\b",
    r"(?:that|this|there|one)\W*$",
)
_POINTS_BACK = any_of(
    r"the (?:former|latter|same)\b(?! [a-z])|(?:same )?as (?:before|above|last time)\b",
    r"(?:the (?:first|second|third|fourth|fifth|last|other|same|previous|earlier)|that|this) "
    r"(?:one|option|choice|item|of (?:them|those|these|the two))\b",
    r"^the (?:first|second|third|fourth|fifth|last|other)\W*$|^(?:both|all|neither) of th\w+\W*$",
    r"^(?:option|number) \d\W*$|^both\W*$",
    r"(?:the one|what|the \w+)(?: that)? (?:you|I|we) (?:just )?"
    r"(?:said|mentioned|named|listed|suggested|chose|picked)(?: \w+)?\W*$",
)
_POINTING_WORDS = 20


def earlier_question(case: Case) -> str:
    """The end of the user's last message, if the question cannot be understood without it."""
    question = case.question or ""
    if len(question.split()) > _ELLIPTIC_WORDS and not _FOLLOWS_UP.search(question):
        return ""
    asked = [message.text for message in case.history if message.role == "user"]
    if not asked:
        return ""
    return " ".join(tidy(asked[-1]).split()[-_EARLIER_WORDS:])


def points_back(text: str) -> bool:
    """Whether a short text names a thing only by its place in what went before.

    >>> points_back("The second one."), points_back("The Second World War.")
    (True, False)
    """
    text = re.sub(r"\s+", " ", text.strip())
    return len(text.split()) <= _POINTING_WORDS and bool(_POINTS_BACK.search(text))
