"""From a row's chat, question and answer, which may overlap, to the fields of its case."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from judgekit.core.errors import DataError
from judgekit.core.types import Cause, Json, Message, Unread
from judgekit.datasets import (
    is_chat,
    join_answer,
    nested_in_cell,
    no_picture,
    read_chat,
    split_chat,
    why_unanswered,
)
from judgekit.rubrics import Rubric

NO_ASSISTANT = "the chat holds no message from the assistant"
Said = str | Sequence[Message] | None
"""A question or an answer: as text, as messages, or absent."""


class Ungradable(DataError):
    """One row has nothing that a judge could grade. The other rows are not held up."""

    def __init__(self, why: str, cause: Cause = Cause.UPSTREAM) -> None:
        super().__init__(why)
        self.cause = cause


def conversation_fields(
    rubric: Rubric, history: Sequence[Message], question: Said, answer: Said, *, join: bool = True
) -> Json:
    """The question, prediction, images, history, steps and reply, with nothing shown twice.

    With `join`, an answer that came as several messages is all of them.
    """
    shown = {*rubric.requires, *rubric.prompt.variables}
    if join and "prediction" in shown:
        history, answer = _with_answer_joined(history, answer)
    messages = _whole_chat(history, question, answer)
    if why := why_unanswered(messages):
        if "prediction" not in shown:
            if shown & {"question"} or all(each.role != "assistant" for each in messages):
                messages.append(Message.of("assistant"))  # Retrieval is judged with no answer.
        elif all(each.role != "assistant" for each in messages):
            raise Ungradable(NO_ASSISTANT)
        elif not (rubric.grades_conversations and _last_reply(messages).transcript):
            raise Ungradable(why)
    asked = question if isinstance(question, str) else None
    earlier, last, reply, steps = split_chat(messages, asked, join=False)
    if "prediction" in shown:
        _require_readable(reply, "answer")
    if last and "question" in shown:
        _require_readable(last, "question")

    pictures = list(reply.images)
    # What the template does not place stays in the history, so that the judge sees it all.
    if shown.isdisjoint(("prediction", "question")):
        earlier, steps = tuple(messages), ()
    elif last and ("question" not in shown or asked not in (None, last.text)):
        earlier, steps = (*earlier[: len(earlier) - len(steps)], last, *steps), ()
    elif last:
        pictures[:0] = last.images
    return {
        "question": asked or (last and last.text) or None,
        "prediction": answer if isinstance(answer, str) else answer_text(reply),
        "images": tuple(pictures),
        "history": earlier,
        "steps": len(steps),
        "reply": reply if reply.citations or reply.tool_calls else None,
    }


def whole_run(history: Sequence[Message], question: Said, answer: Said) -> tuple[Message, ...]:
    """Every message of an agent's run, with any question and answer that the row gives apart."""
    messages = list(history)
    if isinstance(question, str):
        if not any(each.role == "user" and question in each.text for each in messages):
            start = next((n for n, each in enumerate(messages) if each.role != "system"), 0)
            messages.insert(start, Message.of("user", question))
    elif question:
        messages += question
    if isinstance(answer, str):
        if not _ends_with(join_answer(messages), answer):
            messages.append(Message.of("assistant", answer))
    elif answer:
        messages += answer
    if all(each.role != "assistant" for each in messages):
        raise Ungradable(NO_ASSISTANT)
    return tuple(messages)


def _with_answer_joined(history: Sequence[Message], answer: Said) -> tuple[Sequence[Message], Said]:
    """Joins within whichever holds the answer, so that no earlier turn becomes a part of it."""
    if answer is None:
        return join_answer(history), None
    if not isinstance(answer, str):
        return history, join_answer(answer)
    joined = join_answer(history)
    if len(joined) < len(history) and _last_reply(joined).text.split() == answer.split():
        reply = _last_reply(joined)
        as_given = replace(reply, parts=(answer, *reply.images))  # Its spacing may differ.
        return [as_given if each is reply else each for each in joined], answer
    return history, answer


def tool_results(messages: Iterable[Message]) -> list[str]:
    """What each tool said. Its arguments are the assistant's own words, and so prove nothing."""
    results = []
    for message in messages:
        if message.role == "tool":
            words = (p for p in message.parts if isinstance(p, str) and not isinstance(p, Unread))
            results.append("\n".join(words))
    return results


def holds_tool_result(cell: object) -> bool:
    """Whether a cell is a chat in which a tool has answered."""
    value = nested_in_cell(cell) if isinstance(cell, str) else cell
    with suppress(DataError):  # A fault is left for the full reading.
        return is_chat(value) and bool(tool_results(read_chat(value, no_picture)))
    return False


def answer_text(reply: Message) -> str:
    """Its words, and its calls if it makes any. Citations reach the judge apart from it."""
    return Message(reply.role, reply.parts, reply.tool_calls).transcript


def final_answer(messages: Sequence[Message]) -> str:
    """The text of an answer that was given as messages."""
    if why := why_unanswered(messages):
        raise Ungradable(why)
    reply = _last_reply(messages)
    _require_readable(reply, "answer")
    return reply.text


def _last_reply(messages: Sequence[Message]) -> Message:
    return next(each for each in reversed(messages) if each.role == "assistant")


def _require_readable(message: Message, what: str) -> None:
    if message.unread:
        raise Ungradable(f"the {what} holds {message.unread[0]}", Cause.UNSUPPORTED)


def _whole_chat(history: Sequence[Message], question: Said, answer: Said) -> list[Message]:
    messages = list(history)
    if question and not isinstance(question, str):
        messages += question
    if isinstance(answer, str):
        said = [] if _ends_with(messages, answer) else [Message.of("assistant", answer)]
    else:
        said = list(answer or ())
    if not isinstance(question, str):
        return messages + said

    asked = Message.of("user", question)
    by_user = [each for each in (*messages, *said) if each.role == "user"]
    if not by_user:  # The chat is then the system prompt, and the steps towards the answer.
        start = next((n for n, each in enumerate(messages) if each.role != "system"), len(messages))
        ends_on_a_reply = said and not why_unanswered(messages)
        messages.insert(len(messages) if ends_on_a_reply else start, asked)
    elif said and all(each.role != "user" for each in said):
        still_open = why_unanswered(messages) and any(each.text == question for each in by_user)
        if not still_open:
            messages.append(asked)
    return messages + said


def _ends_with(messages: Sequence[Message], answer: str) -> bool:
    """Whether the chat holds the answer already. Part of an answer may come before a search."""
    if not messages or why_unanswered(messages):
        return False
    last = _last_reply(messages)
    return last.text.strip() == answer.strip() or bool(
        last.citations and answer.endswith(last.text)
    )
