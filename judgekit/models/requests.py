"""What is asked of a model, and the form of it that an endpoint accepts.

This is instructor's only importer. An endpoint that takes a JSON schema gets one that was built
once. instructor shapes the rest: requests for endpoints that do not, and asking again after an
unreadable reply. It is given no `context`, with which it would render users' text as a template.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from judgekit.errors import ProviderError
from judgekit.models.listing import listing
from judgekit.models.spec import ModelSpec
from judgekit.types import Json, Message, digest
from judgekit.types.image import data_url

if TYPE_CHECKING:
    from pydantic import BaseModel

Route = Literal["chat/completions", "embeddings"]
MAX_RESPONSE_BYTES = 32_000_000
MODES = ("JSON_SCHEMA", "TOOLS", "MD_JSON")
"""instructor's names for the ways to ask for a schema, strictest first."""

_ABOUT_SCHEMAS = re.compile(r"response_?format|json_?schema|structured output|guided|grammar", re.I)
_ABOUT_TOOLS = re.compile(r"tool|function", re.I)
_TOKENS_PER_IMAGE = 800
_PIXELS_PER_TOKEN = 750
# Anthropic's limit on a picture's side, in a request that has many.
_MANY_IMAGES, _SIDE_AMONG_MANY = 20, 2000
_TOP_LOGPROBS, _FEW_TOP_LOGPROBS = 20, 5
_ABOUT_TOP_LOGPROBS = re.compile(rf"top_?logprobs|\b({_TOP_LOGPROBS}|{_FEW_TOP_LOGPROBS})\b")
# Gemini 3 and later can loop at a temperature under 1.
_OWN_TEMPERATURE = re.compile(r"gemini-([3-9]|\d\d|(pro|flash|flash-lite)-latest)")
_MAX_TOKENS, _MAX_TOKENS_TO_REASON, _LEAST_MAX_TOKENS = 1024, 8192, 256
_GROWTH = 4
_LIMIT_AND_REQUESTED = re.compile(r"limit:? (\d+), requested:? ~?(\d+)", re.I)
_SMALLEST_CONTEXT, _MOST_BYTES_PER_TOKEN = 256, 7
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
        """A call starts from what is known by now. Once resized, it goes its own way."""
        return attempt.max_tokens if attempt.too_few or attempt.most < math.inf else self._first

    def answered(self, attempt: Attempt) -> None:
        self._proved = max(self._proved, attempt.max_tokens)
        if attempt.too_few:
            self._first = max(self._first, attempt.max_tokens)

    def grow(self, attempt: Attempt) -> bool:
        """After a reply that was cut off. False if the limit can go no higher."""
        attempt.too_few = attempt.max_tokens
        larger = int(min(attempt.max_tokens * _GROWTH, self._most, attempt.most))
        if larger <= attempt.too_few:
            return False
        attempt.max_tokens = larger
        if not self._proved:  # The calls that are waiting need not find it out for themselves.
            self._first = max(self._first, larger)
        return True

    def shrink(self, attempt: Attempt, complaint: str) -> bool:
        """After a request that was too long. False unless a lower limit may make it fit."""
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


@dataclass
class RequestFormat:
    """The form of request that one endpoint accepts, learnt from what it turns down."""

    spec: ModelSpec
    mode: int = 0
    top_logprobs: int = _TOP_LOGPROBS
    dropped: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)
    """Fields of requests that were answered. A later complaint about one is that row's alone."""
    _as_user: bool = False
    """Whether the system message is sent as the user's."""

    def for_openai(self) -> None:
        """Start from what litellm's table knows of OpenAI's own model, as litellm would."""
        listed = listing(self.spec.model)
        self.dropped |= {"max_tokens"} if listed.reasons else set()
        if listed.always_reasons and self.spec.temperature is None:
            self.dropped.add("temperature")
        self._as_user = not listed.takes_system_message

    def payload(self, attempt: Attempt) -> Json:
        request = attempt.request
        if request.route == "embeddings":
            parts, side = request.messages[0].parts, self.spec.image_side
            return {"input": [p if isinstance(p, str) else data_url(p, side) for p in parts]}
        attempt.mode = max(attempt.mode, self.mode)
        payload = _with_schema(attempt)
        if self._as_user:
            user = {"role": "user"}
            payload["messages"] = [
                m | user if m["role"] == "system" else m for m in payload["messages"]
            ]
        if self._sets_temperature and "temperature" not in self.dropped:
            payload["temperature"] = request.temperature
        for name in ("max_tokens", "max_completion_tokens"):
            if name not in self.dropped:
                payload[name] = attempt.max_tokens
                break
        if request.logprobs and "logprobs" not in self.dropped:
            payload |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        return payload

    @cached_property
    def _sets_temperature(self) -> bool:
        return self.spec.temperature is not None or not _OWN_TEMPERATURE.search(self.spec.model)

    def answered(self, attempt: Attempt) -> None:
        self.accepted.update(attempt.sent)
        self.mode = max(self.mode, attempt.mode)

    def adapt(self, attempt: Attempt, complaint: str) -> bool:
        """Stop sending what the endpoint complains of. False if there is nothing left to try."""
        untried, said = attempt.sent.keys() - self.accepted, complaint.lower()
        if "temperature" in untried and "temperature" in said:
            return self._drop("temperature", self.spec.temperature, complaint)
        if "logprobs" in untried and "logprobs" in said:
            if attempt.sent["top_logprobs"] == _TOP_LOGPROBS and _ABOUT_TOP_LOGPROBS.search(said):
                self.top_logprobs = _FEW_TOP_LOGPROBS
                return True
            return self._drop("logprobs", None, complaint)
        if "max_tokens" in untried and re.search("max_?tokens", said):
            return self._drop("max_tokens", None, complaint)
        if "max_completion_tokens" in untried and re.search("max_?(completion_?)?tokens", said):
            return self._drop("max_completion_tokens", self.spec.max_tokens, complaint)
        if ("response_format" in untried and _ABOUT_SCHEMAS.search(complaint)) or (
            "tools" in untried and _ABOUT_TOOLS.search(complaint)
        ):
            self.mode = max(self.mode, attempt.mode + 1)
            return True
        for name in () if self.accepted else json.loads(self.spec.params or "{}"):
            if re.search(rf"\b{re.escape(name.lower())}\b", said):
                raise self._not_accepted(f"the param {name}", complaint)
        # Some servers do not say what they dislike. Until one has answered, try plainer forms.
        if attempt.request.schema is None or self.accepted or attempt.mode + 1 == len(MODES):
            return False
        attempt.mode += 1
        return True

    def drop_schema(self, attempt: Attempt) -> bool:
        """Ask in plain words from now on. False if this attempt already did."""
        if attempt.request.schema is None or attempt.mode + 1 == len(MODES):
            return False
        self.mode = len(MODES) - 1
        return True

    def _drop(self, name: str, chosen: float | None, complaint: str) -> bool:
        if chosen is not None:
            raise self._not_accepted(f"{name.replace('_completion', '')}={chosen:g}", complaint)
        self.dropped.add(name)
        return True

    def _not_accepted(self, setting: str, complaint: str) -> ProviderError:
        return ProviderError(
            f"{self.spec.name} does not accept {setting}. Leave that setting out. "
            f"It said: {complaint}"
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"{self.spec.model} refuses {name.replace('_completion', '')}, so it was not sent."
            for name in ("temperature", "max_completion_tokens")
            if name in self.dropped
        )


def _with_schema(attempt: Attempt) -> Json:
    """The messages and schema fields of a request."""
    schema, messages = attempt.request.schema, attempt.messages
    if schema is None:
        return {"messages": messages}
    if MODES[attempt.mode] == "JSON_SCHEMA" and not attempt.corrections:
        return {"messages": messages, "response_format": schema.response_format}

    from instructor import Mode
    from instructor.processing.response import handle_reask_kwargs, handle_response_model

    mode = Mode[MODES[attempt.mode]]
    payload: Json
    _, payload = handle_response_model(schema.model, mode=mode, messages=deepcopy(messages))
    for reply, problem in attempt.corrections:
        payload = handle_reask_kwargs(payload, mode, _completion(reply), ValueError(problem))
    return payload


def _completion(text: str) -> Any:
    from openai.types.chat import ChatCompletion

    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    return ChatCompletion(id="", object="chat.completion", created=0, model="", choices=[choice])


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
