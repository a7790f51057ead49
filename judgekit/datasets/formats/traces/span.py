"""A span as every convention is mapped to it, and a run as every format is read into it."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from judgekit.core.types import Cause, Json
from judgekit.datasets.values import unpacked

REDACTED = "__REDACTED__"


@dataclass(slots=True)
class Span:
    id: str
    parent: str | None = None
    name: str = ""
    start: float = 0
    end: float = 0
    error: str | None = None
    kind: str = ""
    """`model`, `tool`, `agent` or `evaluator`. A `log` adds its events to the span with its id."""
    convention: str | None = None
    """None if the span says nothing about a model or an agent."""
    input: Any = None
    output: Any = None
    system: Any = None
    call_id: str | None = None
    agent: str | None = None
    columns: Json = field(default_factory=dict)
    """What it says of the whole run, such as `model`, `tools` and `session_id`."""
    scores: Json = field(default_factory=dict)
    attributes: Json = field(default_factory=dict)
    """OpenTelemetry's, which are mapped only once the trace's logs have arrived too."""
    events: list[tuple[str, Json]] = field(default_factory=list)


Found = tuple[Any, Callable[[], Span]]
"""A trace's id, and a function that reads one of its spans, so that a fault has its trace."""


@dataclass(slots=True)
class AgentRun:
    values: Json
    scores: Json = field(default_factory=dict)
    error: str | None = None
    cause: Cause = Cause.UPSTREAM
    side_calls: int = 0
    """How many calls of a model were left out, since they are no part of the chat."""


def seconds(time: Any) -> float:
    """A recorded time as a number that sorts. One without a zone is in UTC."""
    if not time:
        return 0
    if isinstance(time, str):
        with suppress(ValueError):
            return float(time)
        time = datetime.fromisoformat(time.removesuffix(" UTC"))
    if isinstance(time, datetime):
        return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    return float(time)


def decoded(value: Any) -> Any:
    """The list or the object that a text holds, or else the value itself. None if it is hidden."""
    if not isinstance(value, str):
        return value
    if value == REDACTED:
        return None
    if value.startswith(("[", "{")):
        try:  # Nearly all are JSON, and this runs several times for each span.
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return unpacked(value)


def mapping(value: Any) -> Mapping[str, Any]:
    """The object that a value holds; an empty one if it holds none."""
    value = decoded(value)
    return value if isinstance(value, Mapping) else {}
