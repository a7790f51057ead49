"""OpenTelemetry's spans, out of the wrappers of OTLP, Tempo, Jaeger and Phoenix."""

import base64
from collections.abc import Iterator
from functools import partial
from typing import Any

from judgekit.core.types import Json
from judgekit.datasets.blocks import first_of
from judgekit.datasets.formats.traces.span import Found, Span, decoded, mapping, seconds

_FAILED = (2, "2", "STATUS_CODE_ERROR", "ERROR")
# Attributes that hold the user's own data, whose keys are no part of the attribute's name.
_WHOLE = (".value", "metadata", ".arguments", ".result", ".json_schema")
_NESTED = ("llm", "gen_ai", "llm.input_messages", "llm.output_messages", "llm.tools")


def is_otlp(record: Json) -> bool:
    batches = record.get("batches")
    if isinstance(batches, list) and batches:
        return not {"scopeSpans", "instrumentationLibrarySpans"}.isdisjoint(mapping(batches[0]))
    return "resourceSpans" in record or "resourceLogs" in record


def otlp(record: Json) -> Iterator[Found]:
    for resource in first_of(record, "resourceSpans", "batches") or ():
        for scope in first_of(resource, "scopeSpans", "instrumentationLibrarySpans") or ():
            for span in scope.get("spans") or ():
                yield _hex(mapping(span).get("traceId")), partial(_otlp_span, span)
    for resource in record.get("resourceLogs") or ():
        for scope in resource.get("scopeLogs") or ():
            for log in scope.get("logRecords") or ():
                if log.get("traceId"):
                    yield _hex(log["traceId"]), partial(_otlp_log, log)


def _otlp_span(raw: Json) -> Span:
    span = Span(_hex(raw["spanId"]), _hex(raw.get("parentSpanId")), raw.get("name", ""))
    span.start = seconds(raw.get("startTimeUnixNano")) / 1e9
    span.end = seconds(raw.get("endTimeUnixNano")) / 1e9
    span.attributes = _pairs(raw.get("attributes"))
    for event in raw.get("events") or ():
        span.events.append((event.get("name", ""), _pairs(event.get("attributes"))))
    status = raw.get("status") or {}
    return _with_status(span, status.get("code"), status.get("message"))


def _otlp_log(raw: Json) -> Span:
    attributes = _pairs(raw.get("attributes"))
    name = raw.get("eventName") or attributes.get("event.name") or ""
    body = {**attributes, **mapping(_value(raw.get("body")))}
    time = seconds(first_of(raw, "timeUnixNano", "observedTimeUnixNano")) / 1e9
    return Span(_hex(raw.get("spanId")), kind="log", start=time, events=[(name, body)])


def _hex(id_: Any) -> str:
    """An id in hex, which Tempo writes in base64."""
    text = str(id_ or "")
    return base64.b64decode(text).hex() if text.endswith("=") else text


def _pairs(attributes: Any) -> Json:
    values = {}
    for pair in attributes or ():
        try:
            values[pair["key"]] = pair["value"]["stringValue"]
        except (KeyError, TypeError):
            values[pair["key"]] = _value(pair.get("value"))
    return values


def _value(typed: Any) -> Any:
    if not typed:
        return None
    if "stringValue" in typed:
        return typed["stringValue"]
    if "intValue" in typed:
        return int(typed["intValue"])
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values") or ()]
    if "kvlistValue" in typed:
        return _pairs(typed["kvlistValue"].get("values"))
    return first_of(typed, "doubleValue", "boolValue", "bytesValue")


def _with_status(span: Span, code: Any, message: Any) -> Span:
    """The span with its error. An exception in a span that is marked as OK was handled."""
    raised = next((body for name, body in span.events if name == "exception"), {})
    kind = span.attributes.get("error.type")
    if code in _FAILED or kind or (raised and code not in (1, "STATUS_CODE_OK", "OK")):
        cause = message or raised.get("exception.message") or raised.get("exception.type")
        span.error = str(cause or kind or "no cause is given")
    return span


def is_jaeger(record: Json) -> bool:
    return "traceID" in record and "spans" in record


def jaeger(record: Json) -> Iterator[Found]:
    for span in record["spans"]:
        yield record["traceID"], partial(_jaeger_span, span)


def _jaeger_span(raw: Json) -> Span:
    parents = [ref["spanID"] for ref in raw.get("references") or () if ref["refType"] == "CHILD_OF"]
    parent = parents[0] if parents else raw.get("parentSpanID")
    span = Span(raw["spanID"], parent, raw.get("operationName", ""))
    span.start = seconds(raw.get("startTime")) / 1e6
    span.end = span.start + seconds(raw.get("duration")) / 1e6
    tags = span.attributes = {tag["key"]: tag.get("value") for tag in raw.get("tags") or ()}
    for log in raw.get("logs") or ():
        fields = {each["key"]: each.get("value") for each in log["fields"]}
        span.events.append((fields.get("event") or "", fields))
    code = "ERROR" if tags.get("error") in (True, "true") else tags.get("otel.status_code")
    return _with_status(span, code, tags.get("otel.status_description"))


def is_phoenix(record: Json) -> bool:
    spans = record.get("spans")
    if isinstance(spans, list) and spans:
        record = dict(mapping(spans[0]))
    has_trace = "context.trace_id" in record or "trace_id" in mapping(record.get("context"))
    return has_trace and "start_time" in record


def phoenix(record: Json) -> Iterator[Found]:
    for span in record.get("spans") or [record]:
        trace = span.get("context.trace_id") or mapping(span.get("context")).get("trace_id")
        yield trace or record.get("traceId"), partial(_phoenix_span, span)


def _phoenix_span(raw: Json) -> Span:
    id_ = raw.get("context.span_id") or mapping(raw.get("context")).get("span_id")
    span = Span(id_ or "", raw.get("parent_id"), raw.get("name") or "")
    span.start, span.end = seconds(raw["start_time"]), seconds(raw.get("end_time"))
    attributes = dict(mapping(raw.get("attributes")))
    for column, value in raw.items():
        if column.startswith("attributes."):
            attributes[column.removeprefix("attributes.")] = value
    for key, value in attributes.items():
        span.attributes.update(_flattened(key, decoded(value) if key in _NESTED else value))
    if raw.get("span_kind") not in (None, "", "UNKNOWN"):
        span.attributes.setdefault("openinference.span.kind", raw["span_kind"])
    for event in decoded(raw.get("events")) or ():
        span.events.append((event.get("name", ""), dict(mapping(event.get("attributes")))))
    status = mapping(raw.get("status"))
    code = raw.get("status_code") or status.get("status_code")
    return _with_status(span, code, raw.get("status_message") or status.get("description"))


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """An attribute under the dotted names that it was sent with, which Phoenix nests."""
    if isinstance(value, list) and key.startswith(("llm.", "gen_ai.prompt", "gen_ai.completion")):
        value = dict(enumerate(value))
    if isinstance(value, dict) and not key.endswith(_WHOLE):
        for inner, item in value.items():
            yield from _flattened(f"{key}.{inner}", item)
    elif value not in (None, ""):
        yield key, value
