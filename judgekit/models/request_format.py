"""The form of a request that an endpoint accepts.

This is instructor's only importer. An endpoint that takes a JSON schema gets one that was built
once. instructor shapes the rest: requests for endpoints that do not, and asking again after an
unreadable reply. It is given no `context`, with which it would render users' text as a template.
"""

import re
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from judgekit.core.errors import ProviderError
from judgekit.core.types import Json
from judgekit.core.types.image import data_url
from judgekit.models.listing import listing
from judgekit.models.prompt_caching import OPENAI_SETTING, needs_explicit_caching, without_marks
from judgekit.models.requests import MODES, Attempt
from judgekit.models.spec import ModelSpec

_ABOUT_SCHEMAS = re.compile(r"response_?format|json_?schema|structured output|guided|grammar", re.I)
_ABOUT_TOOLS = re.compile(r"tool|function", re.I)
_TOP_LOGPROBS, _FEW_TOP_LOGPROBS = 20, 5
_ABOUT_TOP_LOGPROBS = re.compile(rf"top_?logprobs|\b({_TOP_LOGPROBS}|{_FEW_TOP_LOGPROBS})\b")
# Gemini 3 and later can loop at a temperature under 1.
_OWN_TEMPERATURE = re.compile(r"gemini-([3-9]|\d\d|(pro|flash|flash-lite)-latest)")


@dataclass
class RequestFormat:
    """The form of request that one endpoint accepts, learnt from what it turns down."""

    spec: ModelSpec
    mode: int = 0
    """The strictest of `MODES` that any schema is sent in."""
    schema_modes: dict[str, int] = field(default_factory=dict)
    """The same for each schema, by fingerprint. An endpoint may take one and refuse the next."""
    top_logprobs: int = _TOP_LOGPROBS
    dropped: set[str] = field(default_factory=set)
    accepted: set[str] = field(default_factory=set)
    """Fields of requests that were answered. A later complaint about one is that row's alone."""
    _accepted_schemas: set[tuple[str, int]] = field(default_factory=set)
    """The same for schemas, each with the mode in which it was answered."""
    _as_user: bool = False
    """Whether the system message is sent as the user's."""

    def for_openai(self) -> None:
        """Start from what litellm's table knows of OpenAI's own model, as litellm would."""
        listed = listing(self.spec.model)
        if listed.reasons:
            self.dropped.add("max_tokens")
        if self.spec.will_reason and self.spec.temperature is None:
            self.dropped.add("temperature")
        self._as_user = not listed.takes_system_message

    def start_as(self, earlier: "RequestFormat") -> None:
        """Leave out what an earlier run found to be refused. What it found accepted may change."""
        self.mode = earlier.mode
        self.top_logprobs = earlier.top_logprobs
        self.schema_modes.update(earlier.schema_modes)
        self.dropped.update(earlier.dropped)

    def payload(self, attempt: Attempt) -> Json:
        request = attempt.request
        if request.route == "embeddings":
            parts = request.messages[0].parts
            side = self.spec.image_side
            return {"input": [p if isinstance(p, str) else data_url(p, side) for p in parts]}
        if request.schema is not None:
            known = self.schema_modes.get(request.schema.fingerprint, 0)
            attempt.mode = max(attempt.mode, self.mode, known)
        payload = _with_schema(attempt)
        if self._caches_explicitly:
            if attempt.unmarked or OPENAI_SETTING in self.dropped:
                payload["messages"] = without_marks(payload["messages"])
            else:
                payload[OPENAI_SETTING] = {"mode": "explicit"}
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

    @cached_property
    def _caches_explicitly(self) -> bool:
        return needs_explicit_caching(self.spec)

    @property
    def limits_length(self) -> bool:
        """False once the endpoint has refused both names for a limit on a reply's tokens."""
        return not {"max_tokens", "max_completion_tokens"} <= self.dropped

    def answered(self, attempt: Attempt) -> None:
        self.accepted.update(attempt.sent)
        if attempt.unmarked:
            self.dropped.add(OPENAI_SETTING)
        if schema := attempt.request.schema:
            self._start_from(attempt.mode, schema.fingerprint)
            self._accepted_schemas.add((schema.fingerprint, attempt.mode))

    def _start_from(self, mode: int, schema: str) -> None:
        """Send a schema in this mode from now on, unless other rows got through in a stricter."""
        if not any((schema, stricter) in self._accepted_schemas for stricter in range(mode)):
            self.schema_modes[schema] = max(self.schema_modes.get(schema, 0), mode)

    def adapt(self, attempt: Attempt, complaint: str) -> bool:
        """Stop sending what the endpoint complains of. False if there is nothing left to try."""
        untried = attempt.sent.keys() - self.accepted
        said = complaint.lower()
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
        if OPENAI_SETTING in untried and "prompt_cache" in said:
            return self._drop(OPENAI_SETTING, None, complaint)
        schema = attempt.request.schema
        if schema and _is_about_schema(attempt.sent, complaint):
            attempt.mode += 1
            self._start_from(attempt.mode, schema.fingerprint)
            return True
        if not self.accepted:
            for name in self.spec.parsed_params():
                if re.search(rf"\b{re.escape(name.lower())}\b", said):
                    raise self._not_accepted(f"the param {name}", complaint)
        return self._try_plainer(attempt)

    def _try_plainer(self, attempt: Attempt) -> bool:
        """Leave out what no reply has proved yet, since some servers do not say what is wrong."""
        schema = attempt.request.schema
        untried = schema and (schema.fingerprint, attempt.mode) not in self._accepted_schemas
        if untried and attempt.mode + 1 < len(MODES):
            attempt.mode += 1
            return True
        if OPENAI_SETTING in attempt.sent and OPENAI_SETTING not in self.accepted:
            attempt.unmarked = True
            attempt.mode = 0
            return True
        return False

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


def _is_about_schema(sent: Json, complaint: str) -> bool:
    if "response_format" in sent:
        return _ABOUT_SCHEMAS.search(complaint) is not None
    return "tools" in sent and _ABOUT_TOOLS.search(complaint) is not None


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
