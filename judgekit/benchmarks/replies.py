"""Telling what a model said from what it thought aloud, and from a call that failed."""

import re

from judgekit.judges.reading.objects import split_reply
from judgekit.models import Unreadable

_TAG = "(?:think|thinking|reasoning)>"
# Some servers send only the closing tag.
_LEADING_THOUGHT = re.compile(rf"\s*+(?:<{_TAG}.*?|(?:(?!</?{_TAG}).)*+)</{_TAG}\s*", re.I | re.S)


def answer_in(reply: str) -> str:
    """A free answer, less the reasoning block before it. Tags further on are part of the answer.

    >>> answer_in("<think>Sand?</think> Clay."), answer_in("Write <think>a</think> in XML.")
    ('Clay.', 'Write <think>a</think> in XML.')
    """
    thought = _LEADING_THOUGHT.match(reply)
    return reply[thought.end() :] if thought else reply


def without_thinking(reply: str) -> str:
    """A reply that is to be parsed, less every reasoning block, even one that never ends."""
    try:
        return split_reply(reply)[2]
    except Unreadable:
        return ""


def brought_answer(text: str | None, error: object) -> str | None:
    """None for a failed call. A sheet has no null: there, that is a blank beside an error."""
    return None if error and not (text or "").strip() else text
