"""What is asked of a model, and the form of it that an endpoint accepts.

This is instructor's only importer. An endpoint that takes a JSON schema gets one that was built
once. instructor shapes the rest: requests for endpoints that do not, and asking again after an
unreadable reply. It is given no `context`, with which it would render users' text as a template.
"""

import re
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from judgekit.errors import ProviderError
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


class Transport(Protocol):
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


@dataclass(frozen=True, slots=True)
class Request:
    """For embeddings, the texts are the parts of one message."""

    messages: Sequence[Message]
    temperature: float = 0
    schema: Schema | None = None
    logprobs: bool = False
    route: Route = "chat/completions"


@dataclass(slots=True)
class Attempt:
    """A request as it is next to be sent, after what earlier attempts showed."""

    request: Request
    messages: list[Json]
    max_tokens: int
    mode: int = 0
    """An index into `MODES`."""
    corrections: tuple[tuple[str, str], ...] = ()
    """Earlier replies that could not be read, each with what was wrong with it."""
    sent: Json = field(default_factory=dict)


@dataclass
class RequestFormat:
    """The form of request that one endpoint accepts, learnt from what it turns down."""

    spec: ModelSpec
    mode: int = 0
    dropped: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)
    """Fields of requests that were answered. A later complaint about one is that row's alone."""

    def payload(self, attempt: Attempt) -> Json:
        request = attempt.request
        if request.route == "embeddings":
            return {"input": list(request.messages[0].parts)}
        attempt.mode = max(attempt.mode, self.mode)
        payload = _with_schema(attempt)
        if "temperature" not in self.dropped:
            payload["temperature"] = request.temperature
        for name in ("max_tokens", "max_completion_tokens"):
            if name not in self.dropped:
                payload[name] = attempt.max_tokens
                break
        if request.logprobs and "logprobs" not in self.dropped:
            payload |= {"logprobs": True, "top_logprobs": 20}
        return payload

    def answered(self, attempt: Attempt) -> None:
        self.accepted.update(attempt.sent)
        self.mode = max(self.mode, attempt.mode)

    def adapt(self, attempt: Attempt, complaint: str) -> bool:
        """Stop sending what the endpoint complains of. False if there is nothing left to try."""
        untried = attempt.sent.keys() - self.accepted
        if "temperature" in untried and "temperature" in complaint:
            return self._drop("temperature", self.spec.temperature, complaint)
        if "logprobs" in untried and "logprobs" in complaint:
            return self._drop("logprobs", None, complaint)
        if "max_tokens" in untried and "max_tokens" in complaint:
            return self._drop("max_tokens", None, complaint)
        if "max_completion_tokens" in untried and re.search("max_(completion_)?tokens", complaint):
            return self._drop("max_completion_tokens", self.spec.max_tokens, complaint)
        if ("response_format" in untried and _ABOUT_SCHEMAS.search(complaint)) or (
            "tools" in untried and _ABOUT_TOOLS.search(complaint)
        ):
            self.mode = max(self.mode, attempt.mode + 1)
            return True
        # Some servers do not say what they dislike. Until one has answered, try plainer forms.
        if attempt.request.schema is None or self.accepted or attempt.mode + 1 == len(MODES):
            return False
        attempt.mode += 1
        return True

    def _drop(self, name: str, chosen: float | None, complaint: str) -> bool:
        if chosen is not None:
            option = name.replace("_completion", "")
            raise ProviderError(
                f"{self.spec.name} does not accept {option}={chosen:g}. Leave that setting out. "
                f"It said: {complaint}"
            )
        self.dropped.add(name)
        return True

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
