"""What a span's attributes mean, in the conventions of GenAI, OpenInference and Langfuse."""

from functools import lru_cache
from itertools import chain, filterfalse
from typing import Any

from judgekit.core.types import Json
from judgekit.datasets.blocks import first_of
from judgekit.datasets.formats.traces.span import REDACTED, Span, decoded, mapping

KINDS = {
    **dict.fromkeys(("chat", "generate_content", "text_completion", "completion"), "model"),
    **dict.fromkeys(("llm", "generation", "response"), "model"),
    **dict.fromkeys(("execute_tool", "tool", "function"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    "evaluator": "evaluator",
}
"""The kind of span that each convention's own word stands for."""
_ROLE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_INPUTS = "llm.input_messages."
_COLUMNS = {
    **dict.fromkeys(("gen_ai.conversation.id", "session.id", "langfuse.session.id"), "session_id"),
    **dict.fromkeys(("user.id", "langfuse.user.id"), "user_id"),
    **dict.fromkeys(("metadata", "langfuse.trace.metadata"), "metadata"),
    **dict.fromkeys(("tag.tags", "langfuse.trace.tags"), "tags"),
    **dict.fromkeys(("task_id", "langfuse.trace.metadata.task_id"), "task_id"),
    **dict.fromkeys(("trial", "langfuse.trace.metadata.trial"), "trial"),
}


class FlatHistory:
    """Reads the OpenInference inputs of one trace, each of which tends to repeat the last."""

    def __init__(self) -> None:
        self._inputs: Json = {}
        self._numbers: set[str] = set()
        self._messages: list[Json] = []

    def take(self, attributes: Json) -> tuple[list[Json], Json]:
        """The input's messages, and the other attributes, among which look-ups are then quick."""
        added, others = {}, {}
        for key in filterfalse(self._inputs.__contains__, attributes):
            if key.startswith(_INPUTS):
                added[key] = attributes[key]
            else:
                others[key] = attributes[key]
        numbers = {key.split(".", 3)[2] for key in added}
        # An added attribute that belongs to an earlier message has changed that message.
        if numbers & self._numbers or not self._inputs.items() <= attributes.items():
            self._inputs, self._numbers, self._messages = {}, set(), []
            return self.take(attributes)
        self._inputs |= added
        self._numbers |= numbers
        self._messages = self._messages + _openinference_messages(added, "llm.input_messages")
        return self._messages, others


def interpret(span: Span, history: FlatHistory) -> None:
    """Fills in a span from its attributes and events."""
    if "openinference.span.kind" in span.attributes:
        _openinference(span, history)
    elif span.attributes.keys() & {"langfuse.observation.type", "langfuse.observation.input"}:
        _langfuse(span)
    attributes = span.attributes
    has_text = span.input is not None or span.output is not None
    names = chain(attributes, (name for name, _ in span.events))
    if not has_text and any(name.startswith(("gen_ai.", "traceloop.")) for name in names):
        _genai(span)
    for key, column in _COLUMNS.items():
        if key in attributes:
            span.columns.setdefault(column, decoded(attributes[key]))


def _genai(span: Span) -> None:
    attributes = span.attributes
    # Pydantic AI once kept its events in an attribute.
    listed = decoded(attributes.get("events"))
    if isinstance(listed, list):
        span.events += [(event.get("event.name", ""), event) for event in listed]
    for name, body in span.events:
        if name.startswith(("gen_ai.client.inference", "gen_ai.content.")):
            attributes = body | attributes
    get = attributes.get
    operation = first_of(
        attributes, "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type"
    )
    span.convention = span.convention or "GenAI"
    span.kind = KINDS.get(str(operation), span.kind)
    span.agent = get("gen_ai.agent.name")
    span.name = get("traceloop.entity.name") or span.name
    if span.kind == "tool":
        span.name = get("gen_ai.tool.name") or span.name.removeprefix("execute_tool ")
        span.call_id = get("gen_ai.tool.call.id")
        span.input = first_of(
            attributes, "gen_ai.tool.call.arguments", "tool_arguments", "traceloop.entity.input"
        )
        span.output = first_of(
            attributes, "gen_ai.tool.call.result", "tool_response", "traceloop.entity.output"
        )
        return
    span.name = span.name.removeprefix("invoke_agent ")
    said, choices = _event_messages(span.events)
    span.system = get("gen_ai.system_instructions")
    span.input = get("gen_ai.input.messages") or _under(attributes, "gen_ai.prompt") or said or None
    output = get("gen_ai.output.messages") or _under(attributes, "gen_ai.completion") or choices
    span.output = decoded(output) or None
    if operation is None and (span.input or span.output or get("gen_ai.request.model")):
        span.kind = "model"
    if span.kind == "model":
        span.columns["model"] = get("gen_ai.response.model") or get("gen_ai.request.model")
        if isinstance(span.output, list):  # Further outputs are choices that were not taken.
            span.output = span.output[:1]
    span.input = span.input or get("traceloop.entity.input")
    span.output = span.output or get("traceloop.entity.output")
    tools = get("gen_ai.tool.definitions") or _under(attributes, "llm.request.functions")
    span.columns["tools"] = tools


def _event_messages(events: list[tuple[str, Json]]) -> tuple[list[Json], list[Json]]:
    """The messages that were sent and the choices that came back, from an event for each."""
    said, choices = [], []
    for name, fields in events:
        body = {**fields, **mapping(fields.get("gen_ai.event.content"))}
        calls = decoded(body.get("tool_calls"))
        if name in _ROLE_EVENTS:
            message = {"role": _ROLE_EVENTS[name], "content": body.get("content")}
            said.append(message | {"id": body.get("id"), "tool_calls": calls})
        elif name == "gen_ai.choice":
            reply = mapping(body.get("message")) or {"content": body.get("message")}
            calls = decoded(reply.get("tool_calls")) or calls
            choices.append({"role": "assistant", **reply, "tool_calls": calls})
    return said, choices


def _openinference(span: Span, history: FlatHistory) -> None:
    get = span.attributes.get
    span.convention = "OpenInference"
    span.kind = KINDS.get(str(get("openinference.span.kind")).lower(), "")
    span.agent = get("agent.name")
    span.input, span.output = get("input.value"), get("output.value")
    if span.kind == "tool":
        span.name = get("tool.name") or span.name
        span.call_id = get("tool.id") or get("tool_call.id")
        if get("tool.description") or get("tool.parameters"):
            described = {"name": span.name, "description": get("tool.description")}
            span.columns["tools"] = [described | {"parameters": decoded(get("tool.parameters"))}]
    elif span.kind == "model":
        messages, span.attributes = history.take(span.attributes)
        span.input = messages or span.input
        span.output = _openinference_messages(span.attributes, "llm.output_messages") or span.output
        tools = _under(span.attributes, "llm.tools") or ()
        span.columns["tools"] = [decoded(each["tool"].get("json_schema")) for each in tools]
        span.columns["model"] = get("llm.model_name")


def _openinference_messages(attributes: Json, prefix: str) -> list[Json]:
    messages = []
    for item in _under(attributes, prefix) or ():
        message = item["message"]
        if "contents" in message:
            parts = [part["message_content"] for part in message.pop("contents")]
            for part in parts:
                if "image" in part:
                    part["image"] = part["image"].get("image", part["image"])
            # The same text is often given in both forms.
            if message.get("content") and not any("text" in part for part in parts):
                parts.insert(0, {"type": "text", "text": message["content"]})
            message["content"] = parts
        if "tool_calls" in message:
            message["tool_calls"] = [call["tool_call"] for call in message["tool_calls"]]
        elif name := message.get("function_call_name"):
            arguments = message.get("function_call_arguments_json")
            message["tool_calls"] = [{"name": name, "arguments": arguments}]
        messages.append(message)
    return messages


def _langfuse(span: Span) -> None:
    get = span.attributes.get
    span.convention = "Langfuse"
    span.kind = KINDS.get(str(get("langfuse.observation.type")).lower(), "")
    span.input = get("langfuse.observation.input", get("langfuse.trace.input"))
    span.output = get("langfuse.observation.output", get("langfuse.trace.output"))
    span.columns["model"] = get("langfuse.observation.model.name")
    if get("langfuse.observation.level") == "ERROR":
        span.error = get("langfuse.observation.status_message") or span.error or "no cause is given"


def _under(attributes: Json, prefix: str) -> Any:
    """An attribute, or the nested data that the attributes under its name spell out.

    >>> _under({"a.10.b": "y", "a.9.b": "x"}, "a")
    [{'b': 'x'}, {'b': 'y'}]
    """
    if prefix in attributes:
        return decoded(attributes[prefix])
    tree: dict[Any, Any] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix) and value != REDACTED:
            branch = tree
            steps, last = _path(key, len(prefix))
            for step in steps:
                branch = branch.setdefault(step, {})
            branch[last] = value
    # Such lists are numbered, and `gen_ai.prompt.name` is no item of one.
    return [_with_lists(tree[index]) for index in sorted(k for k in tree if type(k) is int)]


@lru_cache(maxsize=4096)
def _path(key: str, start: int) -> tuple[list[int | str], int | str]:
    steps = [int(step) if step.isdecimal() else step for step in key[start:].split(".")]
    return steps[:-1], steps[-1]


def _with_lists(branch: Any) -> Any:
    if type(branch) is not dict or not branch:
        return branch
    if type(next(iter(branch))) is int:
        return [_with_lists(branch[index]) for index in sorted(branch)]
    for key, value in branch.items():
        if type(value) is dict:
            branch[key] = _with_lists(value)
    return branch
