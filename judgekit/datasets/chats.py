"""Chat histories in OpenAI's format."""

from collections.abc import Callable, Mapping
from typing import Any

from judgekit.datasets.values import as_text
from judgekit.errors import DataError, excerpt
from judgekit.types import Image, Message, to_json

_ROLES = {"system": "system", "developer": "system", "user": "user", "human": "user"} | {
    role: role for role in ("assistant", "tool")
}


def is_chat(value: object) -> bool:
    return isinstance(value, list | tuple) and any(
        isinstance(item, Mapping) and "role" in item for item in value
    )


def read_chat(messages: object, load: Callable[[Any], Image]) -> tuple[Message, ...]:
    """Messages from `{"role", "content"}` objects. `load` takes in each picture that they name."""
    if not isinstance(messages, list | tuple):
        raise DataError(f"A history is a list of messages, not {excerpt(messages)}.")
    return tuple(_message(message, load) for message in messages)


def _message(message: object, load: Callable[[Any], Image]) -> Message:
    if isinstance(message, Message):
        return message
    role = str(message.get("role")).lower() if isinstance(message, Mapping) else ""
    if not isinstance(message, Mapping) or role not in _ROLES:
        raise DataError(
            f"{excerpt(message)} is not a chat message. Each needs a role (system, user, "
            "assistant or tool) and content."
        )
    content = message.get("content")
    if not isinstance(content, list | tuple):
        content = [as_text(content) or ""]
    parts = [_part(part, load) for part in content]
    if message.get("tool_calls"):
        parts.append(f"Tool calls: {to_json(message['tool_calls'])}")
    return Message(_ROLES[role], tuple(parts))


def _part(part: object, load: Callable[[Any], Image]) -> str | Image:
    if isinstance(part, str):
        return part
    if isinstance(part, Mapping):
        if isinstance(part.get("text"), str):
            return str(part["text"])
        if (picture := part.get("image_url", part.get("image"))) is not None:
            return load(picture.get("url") if isinstance(picture, Mapping) else picture)
    raise DataError(f"{excerpt(part)} is neither a text part nor an image_url part of a message.")
