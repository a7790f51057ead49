"""Spans as Langfuse, LangSmith and the OpenAI Agents SDK export them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from judgekit.core.types import Json
from judgekit.datasets.blocks import first_of
from judgekit.datasets.formats.samples import present
from judgekit.datasets.formats.traces.conventions import KINDS
from judgekit.datasets.formats.traces.span import Found, Span, decoded, mapping, seconds
from judgekit.datasets.values import as_text

_OBSERVATIONS = (
    *("GENERATION", "SPAN", "EVENT", "TOOL", "AGENT", "CHAIN"),
    *("RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"),
)
# LangChain's own names for the chains inside one agent.
_PLUMBING = re.compile("agent|model|model_request|call_model|tools|LangGraph|Runnable.*")


def is_langfuse(record: Json) -> bool:
    observations = decoded(record.get("observations"))
    if isinstance(observations, list):
        return any(is_langfuse(each) for each in observations if isinstance(each, dict))
    has_trace = "traceId" in record or "trace_id" in record
    return has_trace and "id" in record and record.get("type") in _OBSERVATIONS


def is_langfuse_trace(record: Json) -> bool:
    """Whether it is a trace that has its observations elsewhere, or has none."""
    has_project = not record.keys().isdisjoint(("projectId", "project_id", "htmlPath"))
    is_trace = "observations" in record or (has_project and "timestamp" in record)
    return is_trace and "id" in record and record.keys().isdisjoint(("traceId", "trace_id"))


def langfuse(record: Json) -> Iterator[Found]:
    if trace := record.get("traceId") or record.get("trace_id"):
        yield trace, partial(_observation, record)
        return
    yield record.get("id"), partial(_langfuse_trace, record)
    for each in decoded(record.get("observations")) or ():
        if not isinstance(each, str):
            yield record.get("id"), partial(_observation, each)


def _langfuse_trace(raw: Json) -> Span:
    span = _langfuse_span("", raw)
    span.columns["metadata"] = decoded(raw.get("metadata"))
    for score in decoded(raw.get("scores")) or ():
        if isinstance(score, dict) and score.get("name") and not score.get("observationId"):
            span.scores[score["name"]] = first_of(score, "value", "stringValue")
    return span


def _observation(raw: Json) -> Span:
    raw = present(raw)
    span = _langfuse_span(str(raw["id"]), raw)
    span.parent = first_of(raw, "parentObservationId", "parent_observation_id")
    span.kind = KINDS.get(raw["type"].lower(), "")
    span.start = seconds(first_of(raw, "startTime", "start_time"))
    span.end = seconds(first_of(raw, "endTime", "end_time"))
    if raw.get("level") == "ERROR":
        span.error = first_of(raw, "statusMessage", "status_message") or "no cause is given"
    if span.kind == "model":
        span.columns["model"] = first_of(raw, "model", "providedModelName", "provided_model_name")
    return span


def _langfuse_span(id_: str, raw: Json) -> Span:
    """What a trace and an observation have in common."""
    span = Span(id_, name=raw.get("name") or "", convention="Langfuse")
    span.input, span.output = _unquoted(raw.get("input")), _unquoted(raw.get("output"))
    span.columns = {
        "session_id": first_of(raw, "sessionId", "session_id"),
        "user_id": first_of(raw, "userId", "user_id"),
        "tags": decoded(raw.get("tags")),
        "release": raw.get("release"),
    }
    return span


def _unquoted(value: Any) -> Any:
    """A text without the quotes that it got when a whole column was written as JSON."""
    if isinstance(value, str) and (value.startswith('"') or value == "null"):
        with suppress(ValueError):
            return json.loads(value)
    return value


def is_langsmith(record: Json) -> bool:
    marks = ("trace_id", "dotted_order", "parent_run_id", "child_runs")
    return "run_type" in record and not record.keys().isdisjoint(marks)


def langsmith(record: Json, trace: Any = None, parent: Any = None) -> Iterator[Found]:
    id_ = record.get("id") or record.get("run_id")
    root = str(record.get("dotted_order") or "").partition(".")[0].partition("Z")[2]
    trace = trace or record.get("trace_id") or root or record.get("parent_run_id") or id_
    yield trace, partial(_langsmith_run, record, id_, parent)
    for child in decoded(record.get("child_runs")) or ():
        yield from langsmith(child, trace, id_)


def _langsmith_run(raw: Json, id_: Any, parent: Any) -> Span:
    parent = as_text(raw.get("parent_run_id") or parent)
    span = Span(str(id_ or ""), parent, raw.get("name") or "", convention="LangSmith")
    stamp = str(raw.get("dotted_order") or "").rpartition(".")[2].partition("Z")[0]
    span.start = seconds(f"{stamp[:15]}.{stamp[15:]}" if stamp[15:] else raw.get("start_time"))
    span.end = seconds(raw.get("end_time"))
    # A traceback follows the error's own line.
    if error := raw.get("error"):
        span.error = str(error).partition("Traceback (most")[0].strip() or error
    span.input = decoded(raw.get("inputs")) or None
    span.output = decoded(raw.get("outputs")) or None
    extra = mapping(raw.get("extra"))
    metadata = mapping(extra.get("metadata"))
    span.kind = KINDS.get(raw["run_type"], "")
    span.agent = metadata.get("lc_agent_name")
    span.columns["session_id"] = first_of(metadata, "session_id", "thread_id", "conversation_id")
    if raw["run_type"] == "chain" and not _PLUMBING.fullmatch(span.name):
        span.kind = "agent"
    elif span.kind == "tool" and [*mapping(span.output)] == ["output"]:
        span.output = span.output["output"]
    elif span.kind == "model":
        settings = mapping(extra.get("invocation_params"))
        span.columns["model"] = metadata.get("ls_model_name") or settings.get("model")
        span.columns["tools"] = settings.get("tools")
    if not parent:
        own = {key: value for key, value in metadata.items() if not key.startswith("ls_")}
        span.columns |= {"metadata": own, "tags": decoded(raw.get("tags"))}
    return span


def is_agents_sdk(record: Json) -> bool:
    return record.get("object") in ("trace", "trace.span")


def agents_sdk(record: Json) -> Iterator[Found]:
    yield record.get("trace_id") or record.get("id"), partial(_agents_span, record)


def _agents_span(raw: Json) -> Span:
    if raw["object"] == "trace":
        columns = {name: raw.get(name) for name in ("workflow_name", "metadata")}
        columns["session_id"] = raw.get("group_id")
        return Span("", convention="Agents SDK", columns=columns)
    data = decoded(raw["span_data"])
    span = Span(raw["id"], raw.get("parent_id"), data.get("name") or "", convention="Agents SDK")
    span.kind = KINDS.get(data["type"], "")
    span.start, span.end = seconds(raw.get("started_at")), seconds(raw.get("ended_at"))
    span.input, span.output = data.get("input"), first_of(data, "output", "response")
    if error := decoded(raw.get("error")):
        detail = mapping(mapping(error).get("data")).get("error")
        message = mapping(error).get("message") or error
        span.error = f"{message}: {detail}" if detail else str(message)
    if span.kind == "model":
        response = mapping(data.get("response"))
        span.system = response.get("instructions")
        span.columns = {name: data.get(name) or response.get(name) for name in ("model", "tools")}
    return span
