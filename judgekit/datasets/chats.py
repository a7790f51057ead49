"""Chats as providers and libraries log them, read into messages, and written out again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Image, Json, Message, ToolCall, Unread
from judgekit.core.types.image import data_url
from judgekit.datasets.blocks import (
    Loader,
    citations_in,
    first_of,
    read_blocks,
    read_call,
    read_result,
    unread,
)
from judgekit.datasets.values import as_text, nested_in_cell

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "chatgpt", "model", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
}
_MESSAGE_KEYS = ("content", "parts", "tool_calls", "call_id", "kwargs", "from")
_FULL_SIDE = 2**16


def is_chat(value: object) -> bool:
    return isinstance(value, list | tuple) and any(
        isinstance(item, Message)
        or (isinstance(item, Mapping) and ("role" in item or role_and_body(item)))
        for item in value
    )


def as_messages(value: object) -> Sequence[object] | None:
    """The messages in a cell that should hold text; None if it holds other data, or text.

    A list of people who each have a `role` is data, so this asks more than `is_chat` does.
    """
    items: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    dumped = [each.model_dump() if hasattr(each, "model_dump") else each for each in items]
    if not all(isinstance(each, Mapping) for each in dumped):
        return None
    roles = [str(each["role"]).lower() for each in dumped if "role" in each]
    speaks = any(
        role_and_body(each) and not each.keys().isdisjoint(_MESSAGE_KEYS) for each in dumped
    )
    return items if speaks and all(role in _ROLES for role in roles) else None


def read_chat(messages: object, load: Loader) -> tuple[Message, ...]:
    """Reads messages in any provider's shape, and pairs each tool's result with its call.

    Thinking is left out. `load` takes in each picture.
    """
    if not isinstance(messages, list | tuple):
        raise DataError(f"A history is a list of messages, not {excerpt(messages)}.")
    if all(isinstance(item, Message) for item in messages):
        return tuple(messages)
    return _paired([message for item in messages for message in _messages(item, load)])


def no_picture(_: object) -> Image:
    """A loader for a reader who wants only the text."""
    return Image(b"")


def _messages(item: Any, load: Loader) -> Iterator[Message]:
    """Reads one logged message. It may be several, as some providers nest tool results in it."""
    if isinstance(item, Message):
        yield item
        return
    if hasattr(item, "model_dump"):  # A message from an SDK or LangChain.
        item = item.model_dump(exclude_none=True)
    if isinstance(item, Mapping) and (found := role_and_body(item)):
        yield from _read_message(*found, load)
    elif isinstance(item, Mapping) and item.get("type") and not item.get("role"):
        if item["type"] != "reasoning":
            yield Message("system", (unread(item),))
    else:
        raise DataError(
            f"{excerpt(item)} is not a chat message. Each needs a role (system, user, "
            "assistant or tool) and content."
        )


def role_and_body(item: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]] | None:
    """A message's role, and the message with OpenAI's keys; None if it is no message."""
    if item.get("role") is not None:
        role = _ROLES.get(str(item["role"]).lower())
        return (role, item) if role else None
    speaker = str(item.get("from")).lower()
    if speaker in _ROLES and "value" in item:
        return _ROLES[speaker], _from_sharegpt(speaker, item["value"])
    kind = str(item.get("type"))
    if kind.endswith("_call_output"):
        return "tool", item
    if kind.endswith("_call"):
        return "assistant", {"content": _from_responses(item)}
    # LangChain wraps a message in one of these keys when it saves it.
    inner = item.get("data") or item.get("kwargs") or item
    if isinstance(inner, Mapping) and "content" in inner:
        role = _ROLES.get(str(inner.get("type", kind)))
        return (role, inner) if role else None
    return None


def _from_sharegpt(speaker: str, value: object) -> Json:
    call = nested_in_cell(value) if isinstance(value, str) else value
    if speaker == "function_call" and call:
        return {"tool_calls": call}
    return {"content": value}


def _from_responses(item: Mapping[str, Any]) -> list[Json]:
    """The blocks for a call in OpenAI's Responses API. A hosted tool's call carries its result."""
    blocks: list[Json] = [{"function_call": {**item, "error": None}}]
    if first_of(item, "output", "results", "error") is not None:
        blocks.append({"function_response": item})
    return blocks


def _read_message(role: str, body: Mapping[str, Any], load: Loader) -> Iterator[Message]:
    extra = body.get("additional_kwargs")
    if isinstance(extra, Mapping):  # LangChain keeps the provider's own keys here.
        body = {**extra, **{key: value for key, value in body.items() if value not in (None, [])}}
    content = body.get("content")
    if not content and (other := body.get("refusal") or body.get("parts")):
        content = other
    if role == "tool" and not _holds_results(content):
        yield read_result({**body, "content": content}, load)
        return

    messages: list[Message] = []
    parts: list[str | Image] = []
    calls: list[ToolCall] = []
    for block in read_blocks(content, load):
        if isinstance(block, Message):
            if parts or calls:
                messages.append(Message(role, tuple(parts), tuple(calls)))
            messages.append(block)
            parts, calls = [], []
        elif isinstance(block, ToolCall):
            calls.append(block)
        else:
            parts.append(block)
    # LangChain gives the same calls both as blocks and as a list.
    calls = _listed_calls(body) or calls
    if parts or calls or not messages:
        messages.append(Message(role, tuple(parts), tuple(calls)))

    citations = citations_in(body, content)
    name = as_text(body.get("name"))
    if citations:
        messages[-1] = replace(messages[-1], citations=citations)
    for message in messages:
        if message.role == "assistant":
            message = replace(message, parts=_rejoined(message.parts, cited=bool(citations)))
        if name and message.role == role:
            message = replace(message, name=name)
        yield message
        for call in message.tool_calls:
            if call.error is not None:  # It could not be parsed, so its error is its result.
                yield Message("tool", (call.error,), result_of=call)


def _holds_results(content: object) -> bool:
    """Whether a tool's message wraps results that each name their own call."""
    return any(isinstance(block, Message) for block in read_blocks(content, no_picture))


def _listed_calls(body: Mapping[str, Any]) -> list[ToolCall]:
    calls = [read_call(call) for call in _as_list(body.get("tool_calls"))]
    for logged in _as_list(body.get("invalid_tool_calls")):
        call = read_call(logged)
        calls = [each for each in calls if each.id is None or each.id != call.id]
        calls.append(replace(call, error=call.error or "The call is not valid."))
    return calls or [read_call(call) for call in _as_list(body.get("function_call"))]


def _as_list(value: object) -> Sequence[object]:
    if isinstance(value, list | tuple):
        return value
    return [value] if value else []


def _rejoined(parts: Sequence[str | Image], *, cited: bool) -> tuple[str | Image, ...]:
    """Joins a reply's blocks of text, which providers cut wherever a citation starts."""
    joined: list[str | Image] = []
    for part in parts:
        before = joined[-1] if joined else None
        if not (_is_words(before) and _is_words(part)):
            joined.append(part)
        elif not cited and f"{before}"[-1:].strip() and f"{part}"[:1].isalnum():
            joined.append(part)  # Two texts that were written apart, which must not fuse.
        else:
            joined[-1] = f"{before}{part}"
    return tuple(joined)


def _is_words(part: object) -> bool:
    return isinstance(part, str) and not isinstance(part, Unread)


def _paired(messages: list[Message]) -> tuple[Message, ...]:
    """The messages, with each result and its call holding the same whole `ToolCall`."""
    waiting: dict[tuple[int, int], ToolCall] = {}
    for index, message in enumerate(messages):
        for place, call in enumerate(message.tool_calls):
            waiting[index, place] = call
        if (outcome := message.result_of) is None:
            continue
        if (key := _call_answered(outcome, waiting)) is None:
            if not (outcome.id or outcome.name or outcome.error):
                messages[index] = replace(message, result_of=None)
            elif not outcome.name:
                messages[index] = replace(message, result_of=replace(outcome, name="a tool"))
            continue
        whole = replace(waiting.pop(key), result=outcome.result, error=outcome.error)
        caller, place = key
        calls = list(messages[caller].tool_calls)
        calls[place] = whole
        messages[caller] = replace(messages[caller], tool_calls=tuple(calls))
        messages[index] = replace(message, result_of=whole)
    return tuple(messages)


def _call_answered(
    outcome: ToolCall, waiting: dict[tuple[int, int], ToolCall]
) -> tuple[int, int] | None:
    """The latest call with that id, since logs reuse ids. With no ids, results come in order."""
    if outcome.id:
        for key in reversed(waiting):
            if waiting[key].id == outcome.id:
                return key
    fitting = [
        key
        for key, call in waiting.items()
        if not (outcome.id and call.id) and outcome.name in ("", call.name)
    ]
    return min(fitting, key=lambda key: (-key[0], key[1]), default=None)


def write_chat(messages: Sequence[Message]) -> list[Json]:
    """The messages in OpenAI's shape, which `read_chat` reads back the same."""
    return [_written(message) for message in messages]


def _written(message: Message) -> Json:
    data: Json = {"role": message.role, "content": message.text if message.parts else None}
    if message.images:
        data["content"] = [write_part(part) for part in message.parts if part != ""]
    if message.name:
        data["name"] = message.name
    if message.tool_calls:
        data["tool_calls"] = [_written_call(call) for call in message.tool_calls]
    if message.citations:
        data["citations"] = [citation._asdict() for citation in message.citations]
    if call := message.result_of:
        data |= {"tool_call_id": call.id, "name": call.name}
        if call.error is not None:
            data["status"] = "error"
    return data


def write_part(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": data_url(part, _FULL_SIDE)}}


def _written_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments_text or None}
    return {"id": call.id, "type": "function", "function": function}
