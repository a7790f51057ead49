"""The form of request that an endpoint accepts, learnt from what it turns down."""

import re
from dataclasses import dataclass, field

from judgekit.errors import ProviderError
from judgekit.models.spec import ModelSpec
from judgekit.models.structured import MODES, Schema, shape
from judgekit.types import Json

_ABOUT_SCHEMAS = re.compile(r"response_?format|json_?schema|structured output|guided|grammar", re.I)
_ABOUT_TOOLS = re.compile(r"tool|function", re.I)


@dataclass(frozen=True, slots=True)
class Request:
    messages: list[Json]
    max_tokens: int
    schema: Schema | None = None
    logprobs: bool = False
    corrections: tuple[tuple[str, str], ...] = ()
    """Earlier replies that could not be read, each with what was wrong with it."""


@dataclass
class Dialect:
    spec: ModelSpec
    default_temperature: float
    mode: int = 0
    """An index into `MODES`: how a schema is asked for."""
    dropped: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)
    """Fields of requests that were answered. A later complaint about one is that row's alone."""

    def payload(self, request: Request, mode: int) -> Json:
        payload: Json = {"messages": request.messages}
        if request.schema is not None:
            payload = shape(request.schema, MODES[mode], request.messages, request.corrections)
        if "temperature" not in self.dropped:
            chosen = self.spec.temperature
            payload["temperature"] = self.default_temperature if chosen is None else chosen
        for name in ("max_tokens", "max_completion_tokens"):
            if name not in self.dropped:
                payload[name] = request.max_tokens
                break
        if request.logprobs and "logprobs" not in self.dropped:
            payload |= {"logprobs": True, "top_logprobs": 20}
        return payload

    def learn(self, payload: Json, mode: int, complaint: str) -> bool:
        """Stop sending what the endpoint complains of. False if it names nothing that was sent."""
        untried = payload.keys() - self.accepted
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
            self.mode = max(self.mode, mode + 1)
            return True
        return False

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
