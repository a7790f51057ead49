"""What a call gives back, and the ways in which it can go wrong."""

from dataclasses import dataclass
from typing import NamedTuple

from judgekit.core.types import Cause, Json, Usage, Verdict
from judgekit.core.types.verdict import NO_USAGE
from judgekit.models.charges import Charge
from judgekit.models.faults import Fault, FaultKind

_REASONING_FIELDS = ("reasoning_content", "reasoning")


class Token(NamedTuple):
    text: str
    alternatives: list[tuple[str, float]]
    """The likeliest tokens at this position, each with its log probability."""


@dataclass(slots=True)
class Reply:
    text: str
    usage: Usage = NO_USAGE
    truncated: bool = False
    tokens: tuple[Token, ...] = ()
    warnings: tuple[str, ...] = ()
    placeholder: bool = False
    """It stands in for a reply in a dry run, and carries the estimated usage."""
    charges: tuple[Charge, ...] = ()
    """One for each response that it took. The first release's cache kept none."""
    served_model: str | None = None
    """The model that wrote it, as the provider spelt it. Compare two with `same_model`."""
    time: float = 0
    """When it came, in seconds since the epoch."""

    def to_cache(self) -> Json:
        entry: Json = {"text": self.text, "cost": self.usage.cost}
        details = {
            "truncated": self.truncated,
            "tokens": self.tokens,
            "warnings": self.warnings,
            "charges": [charge.to_cache() for charge in self.charges],
            "served_model": self.served_model,
            "time": self.time,
        }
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
            charges=tuple(map(Charge.from_cache, entry.get("charges", ()))),
            served_model=entry.get("served_model"),
            time=entry.get("time", 0),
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
        self.usage = usage or Usage()
        self.raw = raw
        self.cause = cause

    @property
    def verdict(self) -> Verdict:
        return Verdict(error=str(self), cause=self.cause, raw=self.raw, usage=self.usage)


class BeginAgain(Exception):
    """While a call waited for a batch, its reply was cached, or that batch came to nothing."""


class Unreadable(ValueError):
    """A reply holds no clear answer. The message goes back to the model when it is asked again."""


def read_completion(response: Json, *, free_text: bool) -> Reply | None:
    """The first choice of a chat completion; None if there is none, or it has no content.

    Reasoning is a draft, and never stands in for content: not as a grade, an answer or a move.
    """
    try:
        choice = response["choices"][0]
        message, ending = choice["message"], choice.get("finish_reason")
        if ending == "model_context_window_exceeded":  # Anthropic's, which a gateway may pass on.
            ending = "length"
        calls = message.get("tool_calls")
        text = calls[0]["function"]["arguments"] if calls else message.get("content")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if ending in ("content_filter", "error"):
            raise Fault(FaultKind.FINAL, f"the provider cut the reply off ({ending})")
        if not (isinstance(text, str) and text.strip()):
            # litellm moves the fields that it does not know.
            fields = (message.get("provider_specific_fields") or {}) | {
                name: value for name, value in message.items() if value
            }
            if refusal := fields.get("refusal"):
                if not free_text:
                    raise Fault(FaultKind.FINAL, f"the model refused: {refusal}")
                text = refusal  # It is what a tested model answered.
            elif any(str(fields.get(name) or "").strip() for name in _REASONING_FIELDS):
                if ending == "length":
                    raise Fault(FaultKind.TRUNCATED, "it was still reasoning", reply="")
                raise Fault(FaultKind.REASONING_ONLY, "the reply had reasoning and no content")
            elif ending == "length":
                text = ""
        if not isinstance(text, str):
            return None
        return Reply(text, truncated=ending == "length", tokens=_tokens(choice))
    except (LookupError, TypeError, AttributeError):
        return None


def all_written(response: Json) -> str:
    """All that the model wrote, with any reasoning."""
    try:
        return "".join(str(value) for value in response["choices"][0]["message"].values() if value)
    except (LookupError, TypeError, AttributeError):
        return ""


def read_vectors(response: Json, count: int) -> list[list[float]]:
    try:
        by_index = {row["index"]: row["embedding"] for row in response["data"]}
        return [list(map(float, by_index[index])) for index in range(count)]
    except (LookupError, TypeError, ValueError):
        raise Fault(FaultKind.TRANSIENT, "no embeddings came") from None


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
