"""Asking for a reply that fits a pydantic schema. This is instructor's only importer.

An endpoint that takes a JSON schema gets one that was built once. instructor shapes the
rest: requests for endpoints that do not, and asking again after an unreadable reply.
It is given no `context`, with which it would render users' text as a template.
"""

from copy import deepcopy
from functools import cached_property
from typing import TYPE_CHECKING, Any

from judgekit.types import Json, digest

if TYPE_CHECKING:
    from pydantic import BaseModel

MODES = ("JSON_SCHEMA", "TOOLS", "MD_JSON")
"""instructor's names for the ways to ask, strictest first."""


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


def shape(
    schema: Schema, mode: str, messages: list[Json], corrections: tuple[tuple[str, str], ...]
) -> Json:
    """The messages and schema fields of a request."""
    if mode == "JSON_SCHEMA" and not corrections:
        return {"messages": messages, "response_format": schema.response_format}

    from instructor import Mode
    from instructor.processing.response import handle_reask_kwargs, handle_response_model

    payload: Json
    _, payload = handle_response_model(schema.model, mode=Mode[mode], messages=deepcopy(messages))
    for reply, problem in corrections:
        payload = handle_reask_kwargs(payload, Mode[mode], _completion(reply), ValueError(problem))
    return payload


def _completion(text: str) -> Any:
    from openai.types.chat import ChatCompletion

    message = {"role": "assistant", "content": text}
    choice = {"index": 0, "finish_reason": "stop", "message": message}
    return ChatCompletion(id="", object="chat.completion", created=0, model="", choices=[choice])
