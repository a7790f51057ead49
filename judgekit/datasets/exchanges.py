"""Finding the question and the answer in a chat."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from judgekit.core.errors import DataError
from judgekit.core.types import Image, Message
from judgekit.datasets.chats import read_chat


class SplitChat(NamedTuple):
    history: tuple[Message, ...]
    """Every message but the question and the answer, in order."""
    question: Message | None
    """None if no user spoke before the answer."""
    answer: Message
    steps: tuple[Message, ...]
    """The end of `history` that came after the question, such as tool calls and their results."""


def why_unanswered(messages: Sequence[Message]) -> str | None:
    """Says how a chat ends, unless that is with the assistant's answer.

    An empty text is an answer. A message with no content at all, or one that still waits for a
    tool, is a reply that never came.
    """
    last = next((each for each in reversed(messages) if each.role != "system"), None)
    if last is None or last.role == "user":
        return "the chat ends on the user's message"
    if last.role == "tool":
        return "the chat ends on a tool's result"
    if last.tool_calls:
        return "the chat ends on a tool call"
    if not last.parts:
        return "the assistant's last message has no content"
    return None


def join_answer(messages: Sequence[Message]) -> tuple[Message, ...]:
    """The chat, with the assistant's closing messages as one. What calls a tool is a step.

    >>> join_answer([Message.of("assistant", "Oslo."), Message.of("assistant", "More?")])[0].text
    'Oslo.\\n\\nMore?'
    """
    if why_unanswered(messages):
        return tuple(messages)
    end = 1 + max(index for index, each in enumerate(messages) if each.role == "assistant")
    start = end - 1
    while start and messages[start - 1].role == "assistant" and not messages[start - 1].tool_calls:
        start -= 1
    closing = messages[start:end]
    if not any(each.text.strip() for each in closing[:-1]):
        return tuple(messages)
    text = "\n\n".join(each.text for each in closing if each.text.strip())
    if any(each.unread for each in closing):  # They must stay marked, so that none is graded.
        parts = tuple(part for each in closing for part in each.parts)
    else:
        parts = (text, *(image for each in closing for image in each.images))
    citations = tuple(citation for each in closing for citation in each.citations)
    answer = replace(closing[-1], parts=parts, citations=citations)
    return (*messages[:start], answer, *messages[end:])


def split_chat(
    messages: Sequence[Message], question: str | None = None, *, join: bool = True
) -> SplitChat:
    """The assistant's answer, the user's message that it answers, and all the rest.

    That is the user's last message before it, unless `question` is the text of an earlier one.
    Without `join`, the answer is the last assistant message alone.
    """
    if join:
        messages = join_answer(messages)
    roles = [message.role for message in messages]
    if "assistant" not in roles:
        raise DataError(
            "its messages hold no answer from the assistant. Add the answer as the last message, "
            "or name its column with --column prediction=NAME."
        )
    answer = max(index for index, role in enumerate(roles) if role == "assistant")
    by_user = [index for index in range(answer) if roles[index] == "user"]
    named = [index for index in by_user if messages[index].text == question]
    asked = max(named or by_user, default=None)
    history = tuple(m for index, m in enumerate(messages) if index not in (asked, answer))
    if asked is None:
        return SplitChat(history, None, messages[answer], ())
    return SplitChat(history, messages[asked], messages[answer], history[asked:])


def exchanges(messages: Sequence[object]) -> tuple[list[str], list[str]]:
    """A chat's questions and its answers, turn by turn. An answer holds its tool steps."""

    def refuse_picture(_: object) -> Image:
        raise DataError("a conversation's pictures go in its images, not in its messages.")

    questions: list[str] = []
    answers: list[str] = []
    for message in read_chat(messages, refuse_picture):
        is_answer = message.role in ("assistant", "tool")
        is_answer_due = len(questions) > len(answers)
        side = answers if is_answer else questions
        text = message.transcript
        if message.role == "tool" and not message.result_of:
            text = f"Tool result: {text}"
        if is_answer == is_answer_due:
            side.append(text)
        elif side:  # Neighbouring messages from one side make one turn.
            side[-1] += f"\n\n{text}"
        else:
            raise DataError("a conversation must start with the user's message.")
    return questions, answers
