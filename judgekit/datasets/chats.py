"""Chats as providers and libraries log them, and the question and answer in one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from judgekit.datasets.values import as_text
from judgekit.errors import DataError, excerpt
from judgekit.types import Image, Message, to_json

Loader = Callable[[Any], Image]

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "chatgpt", "model", "function_call"), "assistant"),
    **dict.fromkeys(("tool", "function", "observation"), "tool"),
}
_THINKING = ("thinking", "redacted_thinking", "reasoning")


class SplitChat(NamedTuple):
    history: tuple[Message, ...]
    """Every message but the question and the answer, in order."""
    question: Message | None
    """None if no user spoke before the answer."""
    answer: Message
    steps: tuple[Message, ...]
    """The end of `history` that came after the question, such as tool calls and their results."""


def is_chat(value: object) -> bool:
    return isinstance(value, list | tuple) and any(
        isinstance(item, Message)
        or (isinstance(item, Mapping) and ("role" in item or _role_and_content(item)))
        for item in value
    )


def read_chat(messages: object, load: Loader, *, whole: bool = False) -> tuple[Message, ...]:
    """Messages as OpenAI, Anthropic, LangChain or ShareGPT write them. Thinking is left out.

    `load` takes in each picture. Recordings are keyed by these values, so a chat that one release
    reads must give the same ones in every later release. That is why a message's `refusal`,
    `function_call` and `parts` are read only with `whole`, for uses that no recording predates.
    """
    if not isinstance(messages, list | tuple):
        raise DataError(f"A history is a list of messages, not {excerpt(messages)}.")
    return tuple(message for item in messages for message in _messages(item, load, whole))


def split_chat(messages: Sequence[Message]) -> SplitChat:
    """The last assistant message, the last user message before it, and all the rest."""
    roles = [message.role for message in messages]
    if "assistant" not in roles:
        raise DataError(
            "its messages hold no answer from the assistant. Add the answer as the last message, "
            "or name its column with --column prediction=NAME."
        )
    answer = max(index for index, role in enumerate(roles) if role == "assistant")
    asked = max((index for index in range(answer) if roles[index] == "user"), default=None)
    history = tuple(m for index, m in enumerate(messages) if index not in (asked, answer))
    if asked is None:
        return SplitChat(history, None, messages[answer], ())
    return SplitChat(history, messages[asked], messages[answer], history[asked:])


def exchanges(messages: Sequence[object]) -> tuple[list[str], list[str]]:
    """A chat's questions and its answers, turn by turn. An answer holds its tool steps."""

    def no_picture(_: object) -> Image:
        raise DataError("a conversation's pictures go in its images, not in its messages.")

    questions: list[str] = []
    answers: list[str] = []
    for message in read_chat(messages, no_picture):
        side = answers if message.role in ("assistant", "tool") else questions
        text = f"Tool result: {message.text}" if message.role == "tool" else message.text
        if (side is answers) == (len(questions) > len(answers)):
            side.append(text)
        elif side:  # Neighbouring messages from one side make one turn.
            side[-1] += f"\n\n{text}"
        else:
            raise DataError("a conversation must start with the user's message.")
    return questions, answers


def _messages(item: Any, load: Loader, whole: bool) -> Iterator[Message]:
    """One logged message may be several, since Anthropic puts tool results inside others."""
    if isinstance(item, Message):
        yield item
        return
    if hasattr(item, "model_dump"):  # A message from an SDK or LangChain.
        item = item.model_dump(exclude_none=True)
    if isinstance(item, Mapping) and item.get("type") == "reasoning" and not item.get("role"):
        return
    found = _role_and_content(item) if isinstance(item, Mapping) else None
    if found is None:
        raise DataError(
            f"{excerpt(item)} is not a chat message. Each needs a role (system, user, "
            "assistant or tool) and content."
        )
    role, message = found
    content, listed = message.get("content"), message.get("tool_calls")
    if whole:
        if content is None:
            content = message.get("refusal") or message.get("parts")
        if not listed and message.get("function_call"):
            listed = [message["function_call"]]

    blocks = _blocks(content)
    parts: list[str | Image] = []
    calls: list[object] = []
    has_results = False
    for block in blocks:
        kind = str(block.get("type")) if isinstance(block, Mapping) else ""
        if (part := _part(block, load)) is not None:
            parts.append(part)
        elif kind.endswith(("tool_use", "tool_call")):
            calls.append({key: value for key, value in block.items() if value is not None})
        elif kind.endswith("tool_result"):
            if parts or calls:
                yield _message(role, parts, calls)
            yield _tool_result(block, load)
            parts, calls, has_results = [], [], True
        elif kind not in _THINKING:
            raise DataError(
                f"{excerpt(block)} is neither a text part nor an image_url part of a message, nor "
                "a tool's call or result. Replace it with its text, or leave it out."
            )
    # LangChain gives the same calls both as blocks and as a list.
    if parts or calls or listed or not has_results:
        yield _message(role, parts, listed or calls)


def _role_and_content(item: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]] | None:
    """A message's role, and the message with OpenAI's keys; None if it is no message."""
    if item.get("role") is not None:
        role = _ROLES.get(str(item["role"]).lower())
        return (role, item) if role else None
    if (role := _ROLES.get(str(item.get("from")).lower())) and "value" in item:
        return role, {"content": item["value"]}
    kind = str(item.get("type"))
    if kind.endswith("_call_output"):
        return "tool", {"content": item.get("output")}
    if kind.endswith("_call"):
        return "assistant", {"tool_calls": [{k: v for k, v in item.items() if v is not None}]}
    # LangChain wraps a message in one of these keys when it saves it.
    inner = item.get("data") or item.get("kwargs") or item
    if isinstance(inner, Mapping) and "content" in inner:
        role = _ROLES.get(str(inner.get("type", kind)))
        return (role, inner) if role else None
    return None


def _blocks(content: object) -> Sequence[Any]:
    return content if isinstance(content, list | tuple) else [as_text(content) or ""]


def _message(role: str, parts: Sequence[str | Image], calls: object) -> Message:
    return Message(role, (*parts, f"Tool calls: {to_json(calls)}") if calls else tuple(parts))


def _tool_result(block: Mapping[str, Any], load: Loader) -> Message:
    # A tool may return any data, such as search results, which a judge reads as JSON.
    parts = [
        to_json(item) if (part := _part(item, load)) is None else part
        for item in _blocks(block.get("content"))
    ]
    return Message("tool", ("The tool failed.", *parts) if block.get("is_error") else tuple(parts))


def _part(block: object, load: Loader) -> str | Image | None:
    """The text or the picture in a block; None if it is of another kind."""
    if not isinstance(block, Mapping):
        return block if isinstance(block, str) else None
    if isinstance(block.get("text"), str):
        return str(block["text"])
    for picture in (block.get("image_url"), block.get("image")):
        if picture is not None:
            return load(picture.get("url") if isinstance(picture, Mapping) else picture)
    source = block["source"] if isinstance(block.get("source"), Mapping) else block
    if block.get("type") == "image":
        if data := source.get("data") or source.get("base64"):
            return load(f"data:;base64,{data}")
        return load(source["url"]) if source.get("url") else None
    if block.get("type") == "document" and source.get("type") == "text":
        return as_text(source.get("data"))
    return as_text(block.get("refusal"))
