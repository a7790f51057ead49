"""What is asked of a model, and how long its reply may be."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Protocol

from judgekit.core.types import Json, Message, digest
from judgekit.core.types.image import data_url
from judgekit.models.listing import listing
from judgekit.models.spec import ModelSpec

if TYPE_CHECKING:
    from pydantic import BaseModel

Route = Literal["chat/completions", "embeddings"]
MAX_RESPONSE_BYTES = 32_000_000
MODES = ("JSON_SCHEMA", "TOOLS", "MD_JSON")
"""instructor's names for the ways to ask for a schema, strictest first."""

_TOKENS_PER_IMAGE = 800
_PIXELS_PER_TOKEN = 750
# Anthropic's limit on a picture's side, in a request that has many.
_MANY_IMAGES, _SIDE_AMONG_MANY = 20, 2000
_MAX_TOKENS = 1024
_MAX_TOKENS_TO_REASON = 8192
_LEAST_MAX_TOKENS = 256
_GROWTH = 4
_LIMIT_AND_REQUESTED = re.compile(r"limit:? (\d+), requested:? ~?(\d+)", re.I)
_SMALLEST_CONTEXT = 256
_MOST_BYTES_PER_TOKEN = 7
# About the most that a tokenizer puts in one token: of Latin letters, of CJK, and of other scripts.
_LONGEST_TOKEN = re.compile(r"(?a:\w){1,12}|[\u3040-\u9fff\uac00-\ud7af]{1,2}|[^\W\x00-\x7f]{1,6}")


class Transport(Protocol):
    threaded: bool
    """Whether it prepares requests in threads."""

    async def send(self, route: Route, payload: Json) -> Json:
        """Make exactly one request, in OpenAI's format. Raise `Fault` if it brings no reply.

        A transport that knows what the request cost adds it to the response as `_cost`.
        """

    async def close(self) -> None:
        """Drop its connections. A later request opens new ones."""


class Schema:
    """A pydantic model, with what is derived from it kept for reuse."""

    def __init__(self, model: type["BaseModel"]) -> None:
        self.model = model

    @cached_property
    def json(self) -> Json:
        return self.model.model_json_schema() | {"additionalProperties": False}

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.json)

    @cached_property
    def response_format(self) -> Json:
        schema = {"name": self.model.__name__, "strict": True, "schema": self.json}
        return {"type": "json_schema", "json_schema": schema}


@dataclass(slots=True)
class Request:
    """For embeddings, the inputs are the parts of one message."""

    messages: Sequence[Message]
    temperature: float = 0
    schema: Schema | None = None
    logprobs: bool = False
    route: Route = "chat/completions"
    like: Callable[[], str] | None = None
    """Gives another prompt of the same rubric, to show which part of this one is shared."""
    batched: bool = False


@dataclass(slots=True)
class Attempt:
    """A request as it is next to be sent, after what earlier attempts showed."""

    request: Request
    messages: list[Json]
    max_tokens: int = 0
    too_few: int = 0
    """The highest token limit that has cut this call's reply off."""
    most: float = math.inf
    """The highest token limit that may still be accepted with this prompt."""
    mode: int = 0
    """An index into `MODES`."""
    unmarked: bool = False
    """Whether it goes without OpenAI's marks for its prompt cache."""
    corrections: tuple[tuple[str, str], ...] = ()
    """Earlier replies that could not be read, each with what was wrong with it."""
    sent: Json = field(default_factory=dict)


class TokenLimit:
    """The limit on a reply's length that suits one endpoint, learnt from its faults."""

    def __init__(self, spec: ModelSpec) -> None:
        listed = listing(spec.model)
        self._least = spec.max_tokens or _LEAST_MAX_TOKENS
        self._first = spec.max_tokens or (_MAX_TOKENS_TO_REASON if listed.reasons else _MAX_TOKENS)
        self._most = min(self._first * _GROWTH**2, listed.max_output_tokens or math.inf)
        self._proved = 0
        """The highest limit with which a whole reply has come."""

    def next_for(self, attempt: Attempt) -> int:
        """The next attempt's limit: the best that is known, unless this call has been resized."""
        return attempt.max_tokens if attempt.too_few or attempt.most < math.inf else self._first

    def answered(self, attempt: Attempt) -> None:
        self._proved = max(self._proved, attempt.max_tokens)
        if attempt.too_few:
            self._first = max(self._first, attempt.max_tokens)

    def grow(self, attempt: Attempt) -> bool:
        """Raise the limit after a reply that was cut off. False if it can go no higher."""
        attempt.too_few = attempt.max_tokens
        larger = int(min(attempt.max_tokens * _GROWTH, self._most, attempt.most))
        if larger <= attempt.too_few:
            return False
        attempt.max_tokens = larger
        if not self._proved:  # The calls that are waiting need not find it out for themselves.
            self._first = max(self._first, larger)
        return True

    def shrink(self, attempt: Attempt, complaint: str) -> bool:
        """Lower the limit after a request that was too long. False if that cannot make it fit."""
        refused = attempt.max_tokens
        if counts := _LIMIT_AND_REQUESTED.search(complaint):
            attempt.most = refused - max(1, int(counts[2]) - int(counts[1]))
        elif re.search(rf"\b{refused}\b", complaint):
            attempt.most = refused // 2
        else:
            return False
        if attempt.most < self._least or attempt.most <= attempt.too_few:
            return False
        smaller = attempt.most if attempt.too_few else max(refused // _GROWTH, self._least)
        attempt.max_tokens = int(min(smaller, attempt.most))
        if refused > self._proved:  # Otherwise it is this prompt that is long.
            self._first = min(self._first, attempt.max_tokens)
        return True


def chat_messages(messages: Sequence[Message], image_side: int) -> list[Json]:
    if sum(len(message.images) for message in messages) > _MANY_IMAGES:
        image_side = min(image_side, _SIDE_AMONG_MANY)
    return [
        {"role": message.role, "content": _content(message, image_side)} for message in messages
    ]


def estimate_tokens(messages: Sequence[Message], image_side: int) -> int:
    """A rough count that needs no tokenizer: four bytes to a token, and a flat rate a picture."""
    picture = min(_TOKENS_PER_IMAGE, image_side**2 // _PIXELS_PER_TOKEN)
    return sum(
        len(part.encode(errors="replace")) // 4 + 4 if isinstance(part, str) else picture
        for message in messages
        for part in message.parts
    )


def was_cut(messages: Sequence[Message], tokens_read: int) -> bool:
    """Whether a server says that it read far fewer tokens than any tokenizer would make of these.

    A count too low to be anyone's context is a placeholder. The model's own turns are left out,
    since a chat template may drop their reasoning.
    """
    if tokens_read < _SMALLEST_CONTEXT:
        return False
    text = " ".join(message.text for message in messages if message.role != "assistant")
    if len(text.encode(errors="replace")) < tokens_read * _MOST_BYTES_PER_TOKEN:
        return False
    return tokens_read < 0.75 * len(_LONGEST_TOKEN.findall(text))


def _content(message: Message, image_side: int) -> str | list[Json]:
    if not message.images:
        return message.text
    return [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": data_url(part, image_side)}}
        for part in message.parts
        if part != ""
    ]
