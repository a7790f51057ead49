"""One run from all the spans of a trace."""

import math
from collections.abc import Iterator
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Json, Message, Unread
from judgekit.datasets.exchanges import why_unanswered
from judgekit.datasets.formats.samples import failure, present
from judgekit.datasets.formats.traces.conventions import FlatHistory, interpret
from judgekit.datasets.formats.traces.payloads import (
    added_items,
    items_in,
    only_text,
    read_items,
    read_payload,
    written,
)
from judgekit.datasets.formats.traces.side_calls import ModelCall, without_side_calls
from judgekit.datasets.formats.traces.span import AgentRun, Span, decoded, mapping
from judgekit.datasets.formats.traces.timeline import Timeline, TimelineEntry
from judgekit.datasets.values import as_text

_SWITCHES = {
    "GenAI": "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY (true in older "
    "releases, whose logs must be exported too), TRACELOOP_TRACE_CONTENT=true for OpenLLMetry, or "
    "include_content=True for Pydantic AI",
    "OpenInference": "Unset OPENINFERENCE_HIDE_INPUTS, OPENINFERENCE_HIDE_OUTPUTS and the other "
    "OPENINFERENCE_HIDE_ variables",
    "Langfuse": "Leave capture_input and capture_output on, set "
    "LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true, and export the input and output fields",
    "LangSmith": "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS, and export the inputs "
    "and outputs fields",
    "Agents SDK": "The Agents SDK exports none for the Responses API, so save "
    "result.to_input_list() as JSON. For other models, set trace_include_sensitive_data=True",
}


class NoMessageText(DataError):
    """A trace was recorded without what was said."""


def assemble(recorded: list[Span]) -> AgentRun | None:
    """The run that a trace records; None if no model or agent had a part in it."""
    spans = _distinct(recorded)
    by_id = {span.id: span for span in spans if span.id}
    above = {id(span): list(_ancestors(span, by_id)) for span in spans}
    scores = {name: score for span in spans for name, score in span.scores.items()}
    # An evaluator is no part of the run, and its prompt may hold the right answer.
    spans = [span for span in spans if not _is_within("evaluator", [span, *above[id(span)]])]
    conventions = [span.convention for span in spans if span.convention]
    if not conventions:
        return None
    outermost = sorted(spans, key=lambda span: len(above[id(span)]))
    roots = [s for s in outermost if s.kind == "agent" or not (s.kind or s.parent in by_id)]
    roots = [span for span in roots if not _is_within("tool", above[id(span)])]
    root = next((span for span in roots if span.input or span.output), None)
    tools = [span for span in spans if span.kind == "tool" and not _is_echo(span, by_id)]
    calls, side_calls = without_side_calls(_model_calls(spans, above), tools, root)

    timeline = Timeline()
    _add_models(timeline, calls, tools)
    has_model_text = _has_text(timeline)
    if root:
        _add_question(timeline, root, has_model_text)
    for span in tools:
        timeline.add_tool(span, _entry(span, above[id(span)]))
    messages = timeline.messages()
    if root and (why_unanswered(messages) or not has_model_text):
        _add_answer(timeline, root, has_model_text)
        messages = timeline.messages()

    models = [call.span for call in calls]
    switch = _SWITCHES[(models[0].convention if models else None) or conventions[0]]
    if not _has_text(timeline):
        raise NoMessageText(f"it holds no message text. {switch}.")
    aside = {id(call.span) for call in side_calls}
    columns = _columns([span for span in (outermost[0], *spans) if id(span) not in aside])
    run = AgentRun({"messages": written(messages), **columns}, scores, side_calls=len(side_calls))
    if timeline.ends_inside_a_call:
        run.error = failure("the trace ends inside a tool's call")
    elif why_unanswered(messages):
        if crash := next((span.error for span in (*roots, *models[-1:]) if span.error), None):
            run.error = failure(crash)
        elif calls and not calls[-1].reply:
            raise NoMessageText(f"it holds no text of the model's last reply. {switch}.")
    return run


def _distinct(recorded: list[Span]) -> list[Span]:
    """Each span once and in order of time, with its logs, and with its attributes read."""
    spans: dict[object, Span] = {}
    for index, span in enumerate(recorded):
        key = span.id or index
        if span.kind != "log" and (key not in spans or span.end >= spans[key].end):
            spans[key] = span
    for log in sorted((span for span in recorded if span.kind == "log"), key=lambda s: s.start):
        spans.setdefault(log.id, Span(log.id, start=log.start)).events += log.events
    # With no times at all, the order of the file is all that there is.
    if not any(span.start for span in spans.values()):
        for index, span in enumerate(spans.values()):
            span.start = span.end = index
    ordered = sorted(spans.values(), key=lambda span: (span.start, span.end, span.id))
    history = FlatHistory()
    for span in ordered:
        if span.attributes or span.events:
            interpret(span, history)
    return ordered


def _ancestors(span: Span, by_id: dict[str, Span]) -> Iterator[Span]:
    seen = {span.id}
    while span.parent in by_id and span.parent not in seen:
        span = by_id[span.parent]
        seen.add(span.id)
        yield span


def _is_within(kind: str, spans: list[Span]) -> bool:
    return any(span.kind == kind for span in spans)


def _is_echo(tool: Span, by_id: dict[str, Span]) -> bool:
    parent = by_id.get(tool.parent or "")
    return parent is not None and parent.kind == "tool" and parent.name == tool.name


def _entry(span: Span, above: list[Span]) -> TimelineEntry:
    """An empty message with a span's time and agent. A tool that calls a model is an agent too."""
    owner = next((each for each in above if each.kind in ("agent", "tool")), None)
    agent = span.agent
    if owner and not agent:
        agent = owner.agent if owner.kind == "agent" and owner.agent else owner.name
    tools = [each for each in above if each.kind == "tool"]
    return TimelineEntry(Message.of("assistant"), span.start, agent, False, tools)


def _model_calls(spans: list[Span], above: dict[int, list[Span]]) -> list[ModelCall]:
    models = [span for span in spans if span.kind == "model"]
    # Two libraries may each record the same call, one span inside the other.
    wrappers = {span.parent for span in models if span.input or span.output}
    return [
        ModelCall(span, above[id(span)], read_payload(span.output, "assistant"))
        for span in models
        if not (span.id and span.id in wrappers)
    ]


def _add_models(timeline: Timeline, calls: list[ModelCall], tools: list[Span]) -> None:
    results = [as_text(tool.output) for tool in tools]
    before = prompt = None
    for span, above, reply in calls:
        entry = _entry(span, above)
        history = entry.saying(entry.message)
        history.is_history = True
        if span.system != prompt:
            prompt = span.system
            timeline.add(read_payload(prompt, "system"), history)
        items = added_items(span.input, before)
        if items is None:
            items = [] if span.input in results else items_in(span.input, "user")
        timeline.add(read_items(items, "user"), history)
        timeline.add(reply, entry)
        before = span.input


def _add_question(timeline: Timeline, root: Span, has_model_text: bool) -> None:
    """Adds what the run was given, unless a model's input shows it."""
    entry = TimelineEntry(Message.of("user"), -math.inf, None, True)
    if not has_model_text:
        timeline.add(read_payload(root.system, "system"), entry)
        timeline.add(read_payload(root.input, "user"), entry)
        return
    text = only_text(root.input)
    if text and not any(text.strip() in each.message.text for each in timeline.entries):
        timeline.add([Message.of("user", text)], entry)


def _add_answer(timeline: Timeline, root: Span, has_model_text: bool) -> None:
    """Adds what the run returned, which may repeat the whole chat."""
    entry = TimelineEntry(Message.of("assistant"), math.inf, root.agent, True)
    if not has_model_text:
        timeline.add(read_payload(root.output, "assistant"), entry)
    elif not root.error and (text := only_text(root.output)):
        timeline.add([Message.of("assistant", text)], entry)


def _has_text(timeline: Timeline) -> bool:
    said = (each.message for each in timeline.entries if each.message.role in ("user", "assistant"))
    return any(part and not isinstance(part, Unread) for each in said for part in each.parts)


def _columns(spans: list[Span]) -> Json:
    """What the spans say of the whole run. The first to say a thing is believed."""
    columns: Json = {}
    tools: Json = {}
    offers: list[Any] = []
    # What a model was offered is fuller than what a tool says of itself.
    for span in sorted(spans, key=lambda span: span.kind == "tool"):
        for name, value in span.columns.items():
            if value not in (None, "", [], {}) and name != "tools":
                columns.setdefault(name, value)
        offered = span.columns.get("tools")
        if not offered and span.kind == "model" and not _is_listed(span.input):
            offered = mapping(span.input).get("tools")
        if offered and offered not in offers:
            offers.append(offered)
    for offered in map(decoded, offers):
        if not isinstance(offered, list):
            continue
        for tool in filter(None, offered):
            described = mapping(mapping(tool).get("function") or tool)
            tools.setdefault(str(described.get("name") or tool), tool)
    for name in ("task_id", "trial"):
        columns.setdefault(name, mapping(columns.get("metadata")).get(name))
    return present({"tools": list(tools.values()), **dict(sorted(columns.items()))})


def _is_listed(payload: Any) -> bool:
    """Whether it is a list as text, which need not be parsed to look for a request's keys."""
    return isinstance(payload, str) and payload.startswith("[")
