"""What a call gives back, and the ways in which it can go wrong."""

from dataclasses import dataclass, field
from typing import NamedTuple

from judgekit.models.faults import Fault, FaultKind
from judgekit.types import Cause, Json, Usage, Verdict


class Token(NamedTuple):
    text: str
    alternatives: list[tuple[str, float]]
    """The likeliest tokens at this position, each with its log probability."""


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    usage: Usage = field(default_factory=Usage)
    truncated: bool = False
    tokens: tuple[Token, ...] = ()
    warnings: tuple[str, ...] = ()
    placeholder: bool = False
    """It stands in for a reply in a dry run, and carries the estimated usage."""

    def to_cache(self) -> Json:
        entry: Json = {"text": self.text, "cost": self.usage.cost}
        details = {"truncated": self.truncated, "tokens": self.tokens, "warnings": self.warnings}
        return entry | {name: value for name, value in details.items() if value}

    @classmethod
    def from_cache(cls, entry: Json) -> "Reply":
        cost = entry["cost"]
        return cls(
            entry["text"],
            Usage(cached=1, cost=None if cost is None else 0.0, saved=cost or 0.0),
            entry.get("truncated", False),
            tuple(Token(*token) for token in entry.get("tokens", ())),
            tuple(entry.get("warnings", ())),
        )


class CallFailed(Exception):
    """One call has failed for good. It costs its own row, and the run goes on."""

    def __init__(
        self,
        message: str,
        usage: Usage | None = None,
        raw: str | None = None,
        cause: Cause = Cause.PROVIDER,
    ) -> None:
        super().__init__(message)
        self.usage, self.raw, self.cause = usage or Usage(), raw, cause

    @property
    def verdict(self) -> Verdict:
        return Verdict(error=str(self), cause=self.cause, raw=self.raw, usage=self.usage)


class Unreadable(ValueError):
    """A reply holds no clear answer. The message goes back to the model when it is asked again."""


def read_completion(response: Json) -> Reply | None:
    """The first choice of a chat completion; None if there is none, or it has no content."""
    try:
        choice = response["choices"][0]
        message = choice["message"]
        calls = message.get("tool_calls")
        text = calls[0]["function"]["arguments"] if calls else message.get("content")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if choice.get("finish_reason") in ("content_filter", "error"):
            raise Fault(
                FaultKind.FINAL, f"the provider cut the reply off ({choice['finish_reason']})"
            )
        truncated = choice.get("finish_reason") == "length"
        if not isinstance(text, str):
            text = "" if truncated else message.get("refusal")
        if not isinstance(text, str):
            return None
        return Reply(text, truncated=truncated, tokens=_tokens(choice))
    except (LookupError, TypeError, AttributeError):
        return None


def _tokens(choice: Json) -> tuple[Token, ...]:
    try:
        return tuple(
            Token(
                str(token["token"]),
                [(str(top["token"]), float(top["logprob"])) for top in token["top_logprobs"]],
            )
            for token in (choice.get("logprobs") or {}).get("content") or ()
        )
    except (LookupError, TypeError, ValueError, AttributeError):
        return ()  # The text still stands; the row is marked as unweighted.
