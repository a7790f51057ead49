"""What an app is asked, and its answer to one row, read from whatever it returned."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Json, Message, to_json
from judgekit.datasets import (
    Row,
    as_messages,
    join_answer,
    no_picture,
    read_chat,
    why_unanswered,
)
from judgekit.models import redact
from judgekit.results.failures import error_in

_KNOWN_KEYS = ("answer", "passages", "messages", "cost", "error")
_SHAPES = 'text, {"answer": …, "passages": […]} or {"messages": […]}'


class AppInput(NamedTuple):
    """What an app is asked. It holds nothing that says what the answer should be."""

    messages: Sequence[Message]
    variables: Json
    """The columns that the body of a request refers to."""


class AppFailed(Exception):
    """The app gave no answer to one row. The other rows go on."""


@dataclass(slots=True)
class Answer:
    value: Any = None
    """Text, or structured data."""
    passages: list[Any] | None = None
    run: list[Json] | None = None
    """The messages, if the app returned its steps."""
    details: Json = field(default_factory=dict)
    """Whatever else it returned."""
    cost: float | None = None
    latency: float | None = None
    error: str | None = None

    def without(self, secrets: Sequence[str]) -> "Answer":
        """An app may repeat a key, and its answers are saved, shown and committed."""
        text = to_json(asdict(self))
        found = [escaped for each in secrets if (escaped := to_json(each)[1:-1]) in text]
        return Answer(**json.loads(redact(text, found))) if found else self


class App:
    """A function, a language model or an HTTP endpoint."""

    name: str
    identity: object
    """What is known of its version. A run resumes only while this stays the same."""
    variables: Collection[str] = ("messages",)
    """What it takes from a row: `messages`, `question`, or other columns."""
    keys: Collection[str] = ()
    """The secrets that it is sent, and so might repeat."""

    async def answer(self, question: AppInput, attempt: int) -> Answer:
        """Raises AppFailed for this row alone. `attempt` tells a run's calls apart."""
        raise NotImplementedError

    async def close(self) -> None:
        """Releases any connections."""


def read_answer(returned: object) -> Answer:
    """Raises AppFailed if it holds no answer.

    >>> read_answer({"answer": "Oslo", "passages": "Oslo is the capital."}).passages
    ['Oslo is the capital.']
    """
    if returned is None:
        raise AppFailed(f"the app returned nothing. It should return {_SHAPES}")
    if isinstance(returned, str | int | float):
        return Answer(returned)
    if hasattr(returned, "model_dump"):
        returned = returned.model_dump()
    if not isinstance(returned, Mapping | list | tuple):
        raise AppFailed(f"the app returned {excerpt(returned)}. It should return {_SHAPES}")
    reply = _as_object(returned)
    if error := error_in(reply.get("error")):
        raise AppFailed(f"the app reported an error: {error}")

    answer = Answer(reply.get("answer"), cost=_dollars(reply.get("cost")))
    answer.details = {key: value for key, value in reply.items() if key not in _KNOWN_KEYS}
    if "passages" in reply:
        answer.passages = as_passages(reply["passages"])
    if reply.get("messages"):
        _add_run(answer, reply["messages"])
    if answer.value is None:
        raise AppFailed(
            f"the app returned no answer, in {excerpt(reply, 120)}. It should return {_SHAPES}"
        )
    return answer


def as_passages(given: object) -> list[Any]:
    if not given:
        return []
    return given if isinstance(given, list) else [given]


def _as_object(returned: Any) -> Json:
    """As plain JSON under the known keys. A chat API's response counts as its message."""
    if isinstance(returned, Mapping) and isinstance(returned.get("choices"), list):
        returned = Row("", dict(returned)).get("choices.0.message") or returned
    if messages := as_messages(returned):
        returned = {"messages": messages}
    elif not isinstance(returned, Mapping):
        returned = {"answer": returned}
    try:
        return dict(json.loads(to_json(returned)))
    except (ValueError, TypeError, RecursionError) as error:
        raise AppFailed(f"what the app returned cannot be saved as JSON: {error}") from error


def _add_run(answer: Answer, returned: Any) -> None:
    try:
        messages = read_chat(returned, no_picture)
    except DataError as error:
        raise AppFailed(f"the app's messages cannot be read: {error}") from error
    answer.run = returned
    if answer.value is not None:
        return
    # A run that ends on a tool call has no reply, and its calls can still be judged.
    answer.value = "" if why_unanswered(messages) else join_answer(messages)[-1].text
    if all(each.role != "assistant" for each in messages):
        raise AppFailed("the app's messages hold none from the assistant")


def _dollars(cost: object) -> float | None:
    if isinstance(cost, int | float) and math.isfinite(cost) and cost >= 0:
        return float(cost)
    return None
