"""The messages in what a span was given and gave back, and a run's messages as JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from judgekit.core.errors import DataError
from judgekit.core.types import Image, Json, Message, Unread
from judgekit.core.types.image import LinkedImage
from judgekit.datasets.blocks import first_of, read_call, read_result, unread
from judgekit.datasets.chats import read_chat, role_and_body, write_chat, write_part
from judgekit.datasets.formats.samples import present
from judgekit.datasets.formats.traces.span import REDACTED, decoded, mapping
from judgekit.datasets.images import load_image
from judgekit.datasets.table import field_of
from judgekit.datasets.values import as_text

_CHOICES = ("choices", "generations", "candidates")
_HOLDERS = ("messages", "contents", "message", "input", "output", "prompt", "prompts", "text")
_WRAPPERS = ("args", "kwargs", "inputs", "message", "text", "result", "task")
_BLOCKS = ("text", "input_text", "output_text", "tool_use", "thinking")


def read_payload(payload: Any, role: str) -> list[Message]:
    """The messages in a request or a reply. `role` is for those with none."""
    return read_items(items_in(payload, role), role)


def items_in(payload: Any, role: str) -> list[Any]:
    """The logged messages in a request or a reply. A bare text is one message of `role`."""
    value = decoded(payload)
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], list):  # A batch of one.
            return items_in(value[0], role)
        first = mapping(value[0]) if value else {}
        if first.get("object") in ("response", "chat.completion"):
            return items_in(first, role)
        if first.get("type") in _BLOCKS and "role" not in first:
            return [{"role": role, "content": value}]
        if not value or any(_is_item(item) for item in value):
            return value
    elif isinstance(value, Mapping):
        if _is_item(value):
            return [value]
        if choices := first_of(value, *_CHOICES):
            choice = choices[0][0] if isinstance(choices[0], list) else choices[0]
            return items_in(first_of(choice, "message", "content", "text"), role)
        if (inner := first_of(value, *_HOLDERS)) is not None:
            system = first_of(value, "system", "instructions") if role == "user" else None
            return [*items_in(system, "system"), *items_in(inner, role)]
        if not present(value):
            return []
    if value in (None, ""):
        return []
    return [{"role": role, "content": only_text(value) or as_text(payload)}]


def _is_item(item: Any) -> bool:
    if not isinstance(item, Mapping):
        return False
    return "role" in item or "lc" in item or "tool_calls" in item or bool(role_and_body(item))


def only_text(payload: Any) -> str | None:
    """The one text that a function took or returned; None if there is other data."""
    value = decoded(payload)
    if isinstance(value, Mapping):
        filled = present(value)
        if all(key in _WRAPPERS or field_of(key) in ("question", "prediction") for key in filled):
            value = list(filled.values())
    if isinstance(value, list) and len(value) == 1:
        return only_text(value[0])
    return value if isinstance(value, str) and value.strip() else None


def read_items(items: Sequence[Any], role: str) -> list[Message]:
    """Logged messages, with calls that were made at once in one. `role` is for those with none."""
    logged = [_tool_message(item) or _repaired(item, role) for item in items]
    messages: list[Message] = []
    for message in read_messages(logged):
        only_calls = message.role == "assistant" and message.tool_calls and not message.text
        if only_calls and messages and messages[-1].role == "assistant":
            calls = (*messages[-1].tool_calls, *message.tool_calls)
            messages[-1] = replace(messages[-1], tool_calls=calls)
        elif message.parts or message.tool_calls or message.role == "tool":
            messages.append(message)
    return messages


def _tool_message(item: Any) -> Message | None:
    """A message that is only calls or only one result. Most are, and this reads them faster."""
    if type(item) is not dict or "name" in item:
        return None
    if item.keys() == {"role", "tool_call_id", "content"} and type(item["content"]) is str:
        is_shown = item["role"] == "tool" and item["content"] != REDACTED
        return read_result(item, _picture) if is_shown else None
    if item.keys() == {"role", "tool_calls"} and type(item["tool_calls"]) is list:
        calls = tuple(map(read_call, item["tool_calls"]))
        is_plain = item["role"] == "assistant" and not any(call.error for call in calls)
        return Message("assistant", (), calls) if is_plain else None
    parts = item.get("parts")
    if type(parts) is not list:
        return None
    kinds = [type(part) is dict and part.get("type") for part in parts]
    if kinds == ["tool_call_response"]:
        return read_result(parts[0], _picture)
    if set(kinds) == {"tool_call"} and item.get("role") == "assistant":
        return Message("assistant", (), tuple(map(read_call, parts)))
    return None


def added_items(payload: Any, before: Any) -> list[Any] | None:
    """What a history adds to the one before; None if it does not start with all of that one.

    Reading each history whole would take time that grows with the square of the run.
    """
    if isinstance(payload, str) and isinstance(before, str) and before.endswith("}]"):
        start = before[:-1] + ","
        if payload.startswith(start):
            return items_in("[" + payload[len(start) :], "user")
    if isinstance(payload, list) and before and payload[: len(before)] == before:
        return items_in(payload[len(before) :], "user")
    return None


def _repaired(item: Any, role: str) -> Any:
    """A logged message, with what a tracing library left out or turned to text put back."""
    if not isinstance(item, dict):
        return {"role": role, "content": item}
    if "lc" in item:  # LangChain may give the role only as the name of the class.
        kind = item["id"][-1].removesuffix("Chunk").removesuffix("Message")
        item = {"role": kind, **item["kwargs"]}
    if not (item.get("role") or item.get("type")):
        item = {**item, "role": role}
    content = item.get("content")
    if content == REDACTED:
        return {**item, "content": None}
    if isinstance(content, str) and content.startswith("[{") and item.get("role") != "tool":
        blocks = decoded(content)
        if mapping(blocks[0]).get("type") in (*_BLOCKS, "tool_result", "image_url"):
            return {**item, "content": blocks}
    return item


def read_messages(items: Any) -> tuple[Message, ...]:
    return read_chat(items, _picture)


def _picture(source: Any) -> Image:
    """A picture, or a mark for one that the recording hid or cut short."""
    if str(source).startswith(("http://", "https://")):
        return LinkedImage(source)
    try:
        if str(source).startswith("data:"):
            return load_image(source)
    except DataError:
        pass
    return cast(Image, unread({"type": "image"}))


def written(messages: Sequence[Message]) -> list[Json]:
    """The messages in OpenAI's shape. A part that could not be read stays such a part."""
    rows = write_chat(messages)
    for row, message in zip(rows, messages, strict=True):
        if message.unread:
            row["content"] = [_written_part(part) for part in message.parts]
    return rows


def _written_part(part: str | Image) -> Any:
    if isinstance(part, Unread):
        return {"type": part.removeprefix("[").partition(":")[0]}
    return write_part(part)
