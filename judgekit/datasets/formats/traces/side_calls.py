"""Calls of a model that an app makes beside its chat, such as one that writes the chat's title.

Left in the run, the last of them would be graded as its answer.
"""

import re
from typing import Any, NamedTuple

from judgekit.core.types import Message
from judgekit.datasets.formats.traces.payloads import items_in, only_text, read_items
from judgekit.datasets.formats.traces.span import Span
from judgekit.datasets.values import as_text

_LONGEST_TITLE = 120
_CHAT = r"(chat|conversation|thread|dialog(ue)?)"
_ASKS_FOR_TITLE = re.compile(
    r"\b(write|generate|create|give|suggest|make|produce|provide|output|return)\b[^.?!\n]{0,60}"
    rf"\b({_CHAT}('s| a)? title\b|title\b[^.?!\n]{{0,80}}\b{_CHAT}\b)"
    rf"|\bsummari[sz]e (this|the) {_CHAT}\b[^.?!\n]{{0,40}}\btitle\b"
    rf"|\btitle (this|the) {_CHAT}\b",
    re.I,
)


class ModelCall(NamedTuple):
    span: Span
    above: list[Span]
    """The spans that it is inside of, the nearest first."""
    reply: list[Message]

    @property
    def text(self) -> str | None:
        """What it said; None if it called a tool."""
        if any(message.tool_calls for message in self.reply):
            return None
        return "".join(message.text for message in self.reply).strip()


def without_side_calls(
    calls: list[ModelCall], tools: list[Span], root: Span | None
) -> tuple[list[ModelCall], list[ModelCall]]:
    """The calls that make up the chat, and the others."""
    if len(calls) < 2:
        return calls, []
    answer = (only_text(root.output) or "").strip() if root else ""
    end = _end_of_chat(calls, tools, root, answer) if root and answer else len(calls)
    # A model that is given only a tool's result has no prompt, and the result may be any data.
    results = [as_text(tool.output) for tool in tools]
    prompted = [call.span for call in calls if call.span.input not in results]
    chat, aside = [], calls[end:]
    for call in calls[:end]:
        is_answer = answer and call.text == answer
        if not is_answer and _writes_title(call, prompted):
            aside.append(call)
        else:
            chat.append(call)
    return (chat, aside) if chat else (calls, [])


def _end_of_chat(calls: list[ModelCall], tools: list[Span], root: Span, answer: str) -> int:
    """How many calls it took to give the answer that the run returned.

    Later ones still count if any used a tool, which a judge must see, or was outside `root`.
    """
    for index, call in reversed(list(enumerate(calls))):
        if call.text == answer:
            return index + 1
        # Langfuse's record of the whole trace has no id, and is above every span.
        is_inside = not root.id or any(span is root for span in call.above)
        since = calls[index - 1].span.start
        if call.text is None or not is_inside or any(tool.start >= since for tool in tools):
            break
    return len(calls)


def _writes_title(call: ModelCall, prompted: list[Span]) -> bool:
    """Whether it was asked for the chat's title, in words that no other call was given."""
    if call.text is None or len(call.text) > _LONGEST_TITLE:
        return False
    if call.span.columns.get("tools") or any(span.kind == "tool" for span in call.above):
        return False
    if not any(span is call.span for span in prompted):
        return False
    # Only its two ends are read, since each call of a long chat repeats all the rest.
    items = _prompt(call.span)
    first, last = read_items(items[:1], "user"), read_items(items[-1:], "user")
    instructions = [message for message in first if message.role == "system"]
    instructions += [message for message in last if message.role == "user"]
    for message in instructions:
        if _ASKS_FOR_TITLE.search(message.text):
            others = (_prompt(span) for span in prompted if span is not call.span)
            return all(message not in read_items(other, "user") for other in others)
    return False


def _prompt(span: Span) -> list[Any]:
    return [*items_in(span.system, "system"), *items_in(span.input, "user")]
