"""The blocks that a logged message is made of, as each provider and library writes them."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from judgekit.core.types import Citation, Image, Message, ToolCall, Unread, to_json
from judgekit.datasets.values import as_text

Loader = Callable[[Any], Image]
Block = Mapping[str, Any]

THINKING = ("thinking", "redacted_thinking", "reasoning")
_CALL_ENDINGS = ("tool_use", "tool_call", "tool-call", "function_call")
_RESULT_ENDINGS = ("tool_result", "tool-result", "tool_call_response")
# Gemini and Bedrock name a block's kind by its only key.
_CALL_KEYS = ("functionCall", "function_call", "toolUse")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_RESULT_CONTENTS = (
    "content",
    "output",
    "response",
    "results",
    "result",
    "server_tool_call_response",
)
_CALL_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolUseId", "toolCallId")
_BOOKKEEPING = ("type", "id", "status", "name", "output", "results", "result", "error", *_CALL_IDS)


def first_of(block: Block, *keys: str) -> Any:
    """The value of the first of these keys that has one."""
    for key in keys:
        if (value := block.get(key)) is not None:
            return value
    return None


def read_blocks(content: object, load: Loader) -> Iterator[str | Image | ToolCall | Message]:
    """Each text, picture, call and result in a message's content. A result is a tool's message."""
    if not isinstance(content, list | tuple):
        if (text := as_text(content)) is not None:
            yield text
        return
    for block in content:
        if not isinstance(block, Mapping):
            yield as_text(block) or ""
        elif not _is_thinking(block):
            yield _read_block(block, load)


def _is_thinking(block: Block) -> bool:
    return block.get("type") in THINKING or bool(first_of(block, "thought", "reasoningContent"))


def _read_block(block: Block, load: Loader) -> str | Image | ToolCall | Message:
    kind = str(block.get("type") or "")
    if isinstance(call := first_of(block, *_CALL_KEYS), Mapping):
        return read_call(call)
    if isinstance(result := first_of(block, *_RESULT_KEYS), Mapping):
        return read_result(result, load)
    if kind.endswith(_CALL_ENDINGS):
        return read_call(block)
    if kind.endswith(_RESULT_ENDINGS):
        return read_result(block, load)
    part = text_or_picture(block, load)
    return unread(block) if part is None else part


def unread(block: Block) -> Unread:
    kind = block.get("type") or next((key for key in block if block[key] is not None), "empty")
    return Unread(f"[{kind}: this part could not be read]")


def text_or_picture(block: Block, load: Loader) -> str | Image | None:
    kind = block.get("type")
    if isinstance(block.get("text"), str):
        return str(block["text"])
    if kind in ("text", "compaction") and isinstance(block.get("content"), str):
        return str(block["content"])
    if kind in ("blob", "uri") and block.get("modality") == "image":
        return load(block.get("uri") or f"data:;base64,{block.get('content')}")
    if (picture := first_of(block, "image_url", "image")) is not None:
        return load(picture.get("url") if isinstance(picture, Mapping) else picture)
    inline = first_of(block, "inlineData", "inline_data")
    if isinstance(inline, Mapping) and "image/" in str(first_of(inline, "mimeType", "mime_type")):
        data = inline.get("data")
        return load(data if isinstance(data, bytes) else f"data:;base64,{data}")
    source = block["source"] if isinstance(block.get("source"), Mapping) else block
    if kind == "image" and (data := first_of(source, "data", "base64")):
        return load(f"data:;base64,{data}")
    if kind == "image" and source.get("url"):
        return load(source["url"])
    if kind == "document" and source.get("type") == "text":
        return as_text(source.get("data"))
    if kind == "search_result":
        return _as_json(block)
    if isinstance(code := first_of(block, "executableCode", "executable_code"), Mapping):
        return as_text(code.get("code"))
    if isinstance(ran := first_of(block, "codeExecutionResult", "code_execution_result"), Mapping):
        return _as_json(ran)
    return as_text(block.get("refusal"))


def read_call(call: object) -> ToolCall:
    """A call in any provider's shape. An `error` on it says that it could not be made."""
    if not isinstance(call, Mapping):
        return ToolCall(as_text(call) or "a tool")
    function = first_of(call, "function", "custom")
    inner = function if isinstance(function, Mapping) else call
    name = function if isinstance(function, str) else first_of(inner, "name", "toolName")
    arguments = first_of(inner, "arguments", "args", "input", "inputParameters", "parameters")
    if arguments is None:  # A hosted tool, such as a search, has keys of its own.
        arguments = {k: v for k, v in inner.items() if v and k not in _BOOKKEEPING} or None
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    return ToolCall(
        name=as_text(name or call.get("type")) or "a tool",
        arguments=arguments,
        id=as_text(first_of(call, *_CALL_IDS, "id")),
        error=_error_text(first_of(call, "error", "parse_error")),
    )


def read_result(result: Block, load: Loader) -> Message:
    """A tool's message. Its call holds only the id and the name, until the chat is paired up."""
    content = first_of(result, *_RESULT_CONTENTS)
    parts = list(_result_parts(content, load))
    error = _error_text(result.get("error"))
    if error and error not in parts:
        parts.append(error)
    text = Message("tool", tuple(parts)).text
    failed = (
        result.get("error")
        or first_of(result, "is_error", "isError")
        or result.get("status") in ("error", "failed")
        or (isinstance(content, Mapping) and str(content.get("type")).endswith("_error"))
    )
    name = as_text(first_of(result, "name", "toolName", "function")) or ""
    id_ = as_text(first_of(result, *_CALL_IDS, "id"))
    if failed:
        call = ToolCall(name, id=id_, error=text or "The tool failed.")
    else:
        call = ToolCall(name, id=id_, result=text)
    return Message("tool", tuple(parts), result_of=call)


def _result_parts(content: object, load: Loader) -> Iterator[str | Image]:
    """The texts and pictures that a tool returned. Any other data becomes JSON text."""
    if isinstance(content, Mapping):
        yield _as_json(content)
        return
    items = content if isinstance(content, list | tuple) else [content]
    for item in items:
        if not isinstance(item, Mapping):
            yield as_text(item) or ""
            continue
        # A record that merely has a key called text or image is data, and is kept whole.
        is_block = item.get("type") in ("text", "image", "image_url", "input_text", "input_image")
        part = text_or_picture(item, load) if is_block or [*item] == ["text"] else None
        yield _as_json(item) if part is None else part


def _as_json(record: Block) -> str:
    """The record as JSON text, without the encrypted copies that only the provider can read."""
    return to_json({k: v for k, v in record.items() if not str(k).startswith("encrypted_")})


def _error_text(error: object) -> str | None:
    if isinstance(error, Mapping):
        error = error.get("message") or error
    return as_text(error) if error and error is not True else None


def citations_in(message: Block, content: object) -> tuple[Citation, ...]:
    """What a message and its blocks cite, each source once."""
    holders = [message]
    if isinstance(content, list | tuple):
        holders += [block for block in content if isinstance(block, Mapping)]
    found: dict[Citation, None] = {}
    for holder in holders:
        listed = first_of(holder, "citations", "annotations")
        if isinstance(listed, list | tuple):
            found |= dict.fromkeys(map(_citation, listed))
    return tuple(citation for citation in found if any(citation))


def _citation(item: object) -> Citation:
    if not isinstance(item, Mapping):
        return Citation(url=as_text(item))
    inner = item.get(str(item.get("type")))  # OpenAI's chat nests it under its own type.
    source = {**item, **inner} if isinstance(inner, Mapping) else item
    return Citation(
        text=as_text(first_of(source, "cited_text", "quote", "content", "text")),
        title=as_text(first_of(source, "title", "document_title", "filename", "file_id")),
        url=as_text(first_of(source, "url", "source")),
    )
