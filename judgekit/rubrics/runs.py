"""An agent's whole run as a judge reads it, with its steps numbered."""

from collections.abc import Sequence
from dataclasses import replace

from judgekit.core.types import Case, Message, to_json
from judgekit.rubrics.templates import tagged

TOOLS = "tools"
"""The column that holds the definitions of the tools on offer."""


def steps_of(messages: Sequence[Message]) -> list[Message]:
    """A step is one message of the assistant, with the calls that it makes."""
    return [message for message in messages if message.role == "assistant"]


def run_text(case: Case) -> str:
    """The tools on offer and every message, each in tags that its own text cannot close."""
    fenced, steps, pictures = [], 0, 0
    if tools := case.extra.get(TOOLS):
        listed = tools if isinstance(tools, list) else [tools]
        lines = [each if isinstance(each, str) else to_json(each) for each in listed]
        fenced.append(tagged(lines, "tools_on_offer"))
    for message in case.messages:
        lines = []
        for part in message.shown:
            if isinstance(part, str):
                lines.append(part)
            else:
                pictures += 1
                lines.append(f"[attached image {pictures}]")
        tag = "tool_result" if message.role == "tool" else message.role
        if message.role == "assistant":
            steps += 1
            tag = f"step_{steps}"
        fenced.append(tagged(lines, tag))
    return "\n".join(fenced)


def with_short_results(case: Case, length: int) -> Case:
    """The case with the middle cut out of each longer tool result, and a mark in its place."""
    history = []
    for message in case.history:
        text, start = message.text, (length + 1) // 2
        if message.role == "tool" and (cut := len(text) - length) > 0:
            mark = f"[{cut:,} characters of this result were cut here. The agent saw them.]"
            short = f"{text[:start]}\n{mark}\n{text[start + cut :]}"
            message = replace(message, parts=(short, *message.images))
        history.append(message)
    return replace(case, history=tuple(history))
