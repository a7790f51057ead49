"""Telling what a model said from what it thought aloud, and from a call that failed."""

from judgekit.judges.reading.objects import split_reply
from judgekit.models import Unreadable
from judgekit.types import without_reasoning

answer_in = without_reasoning


def without_thinking(reply: str) -> str:
    """A reply that is to be parsed, less every reasoning block that is not inside its JSON."""
    try:
        return split_reply(reply)[2]
    except Unreadable:
        return ""


def brought_answer(text: str | None, error: object) -> str | None:
    """None for a failed call. A sheet has no null: there, that is a blank beside an error."""
    return None if error and not (text or "").strip() else text
