"""Telling what a model said from what it thought aloud, and from a call that failed."""

from judgekit.core.types import Cause, without_reasoning
from judgekit.judges.reading.objects import split_reply
from judgekit.models import CallFailed, Reply, Unreadable


def answer_in(reply: Reply) -> str:
    """What the model said, less its leading reasoning.

    Raises `CallFailed` if it never reached its answer, since there is then nothing to grade.
    """
    answer = without_reasoning(reply.text)
    if answer.strip():
        return answer
    if reply.truncated:
        message = "the reply was cut off before any answer: raise --model-max-tokens"
        raise CallFailed(message, reply.usage, cause=Cause.TRUNCATED)
    if reply.text.strip():
        raise CallFailed("the reply had reasoning and no answer", reply.usage)
    return answer


def without_thinking(reply: str) -> str:
    """A reply that is to be parsed, less every reasoning block that is not inside its JSON."""
    try:
        return split_reply(reply)[2]
    except Unreadable:
        return ""


def brought_answer(text: str | None, error: object) -> str | None:
    """None for a failed call. A sheet has no null: there, that is a blank beside an error."""
    return None if error and not (text or "").strip() else text
