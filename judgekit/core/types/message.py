"""A chat message as data, and the one place where it becomes text for a reader."""

from dataclasses import dataclass
from typing import NamedTuple

from judgekit.core.types.image import Image
from judgekit.core.types.json import to_json


class Unread(str):
    """Stands where a message held something that no judge can be shown, such as audio."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call of a tool, with what came back."""

    name: str
    arguments: object = None
    """JSON data, or the text that the model wrote if that is not valid JSON."""
    id: str | None = None
    result: str | None = None
    """None if the chat holds no result, or if the call failed."""
    error: str | None = None
    """What the tool said when it failed, or why the call could not be made."""

    @property
    def arguments_text(self) -> str:
        if self.arguments is None:
            return ""
        return self.arguments if isinstance(self.arguments, str) else to_json(self.arguments)

    def __str__(self) -> str:
        """
        >>> print(ToolCall("stock", {"sku": "A"}, "c1"))
        stock({"sku": "A"}) [c1]
        """
        called = f"{self.name}({self.arguments_text})"
        return f"{called} [{self.id}]" if self.id else called


class Citation(NamedTuple):
    """A source that a message cites."""

    text: str | None = None
    """The source's own words, where the provider gives them."""
    title: str | None = None
    url: str | None = None

    def __str__(self) -> str:
        return "\n".join(part for part in (self.title, self.url, self.text) if part)


@dataclass(frozen=True, slots=True)
class Message:
    """One chat message: its text and pictures in order, its tool calls and its citations."""

    role: str
    parts: tuple[str | Image, ...]
    tool_calls: tuple[ToolCall, ...] = ()
    citations: tuple[Citation, ...] = ()
    name: str | None = None
    """Who spoke, in a chat with several users or agents."""
    result_of: ToolCall | None = None
    """For a tool's message, the call that it answers."""

    @classmethod
    def of(cls, role: str, *parts: str | Image) -> "Message":
        return cls(role, parts)

    @property
    def text(self) -> str:
        """Its own words, without its calls or its citations."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self) -> tuple[Image, ...]:
        return tuple(part for part in self.parts if isinstance(part, Image))

    @property
    def unread(self) -> tuple[Unread, ...]:
        return tuple(part for part in self.parts if isinstance(part, Unread))

    @property
    def identity(self) -> list[object]:
        """The message as JSON for hashing, with each picture as its digest."""
        return [self.role, *(p if isinstance(p, str) else [p.digest] for p in self.shown)]

    @property
    def shown(self) -> tuple[str | Image, ...]:
        """All that it holds, as the lines and pictures that a judge or a rater reads."""
        if not (self.tool_calls or self.citations or self.name or self.result_of):
            return self.parts
        lines: list[str | Image] = []
        if self.name:
            lines.append(f"From {self.name}:")
        if self.result_of:
            outcome = "Result of" if self.result_of.error is None else "Error from"
            lines.append(f"{outcome} {self.result_of}:")
        lines += [part for part in self.parts if part != ""]
        lines += [f"Tool call: {call}" for call in self.tool_calls]
        lines += [f"Cited: {citation}" for citation in self.citations]
        return tuple(lines)

    @property
    def transcript(self) -> str:
        """What is `shown`, without the pictures."""
        return "\n".join(part for part in self.shown if isinstance(part, str))
