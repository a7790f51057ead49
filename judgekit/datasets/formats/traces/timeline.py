"""One chat from a trace's calls of models and tools, with repeated history given once."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from judgekit.core.types import Message, ToolCall
from judgekit.datasets.formats.traces.payloads import read_messages
from judgekit.datasets.formats.traces.span import Span, decoded, mapping
from judgekit.datasets.values import as_text

_HANDOFFS = ("transfer", "handoff", "hand_off")
_canonical = json.JSONEncoder(sort_keys=True, default=str).encode


@dataclass(slots=True, eq=False)
class TimelineEntry:
    """A message, and when it was first seen."""

    message: Message
    time: float
    agent: str | None
    is_history: bool
    """Whether it is known from a model's input, and so was said before `time`."""
    tools_above: Sequence[Span] = ()
    """The tools that it was said inside of, as a sub-agent's messages are."""
    calls: list["TimelineCall"] = field(default_factory=list)
    followers: set[object] = field(default_factory=set)
    """The messages that have been seen straight after it."""

    def saying(self, message: Message) -> "TimelineEntry":
        """Another message of the same time and agent."""
        return TimelineEntry(message, self.time, self.agent, self.is_history, self.tools_above)


@dataclass(slots=True, eq=False)
class TimelineCall:
    call: ToolCall
    entry: TimelineEntry
    shown: Message | None = None
    """Its result as the model was given it."""
    span: Span | None = None


class Timeline:
    """Takes a trace's messages in order of time, and then its tools' spans."""

    def __init__(self) -> None:
        self.entries: list[TimelineEntry] = []
        self._texts: dict[object, list[TimelineEntry]] = defaultdict(list)
        self._calls: list[TimelineCall] = []
        self._calls_by_key: dict[object, list[TimelineCall]] = defaultdict(list)

    def add(self, messages: Sequence[Message], like: TimelineEntry) -> None:
        """Adds messages with the time and the agent of `like`. Of a history, only what is new."""
        known_texts, known_calls = self._known(messages) if like.is_history else ({}, {})
        replies = [i for i, message in enumerate(messages) if message.role == "assistant"]
        previous: TimelineEntry | None = None
        waiting: list[TimelineCall] = []
        for index, message in enumerate(messages):
            if message.role == "tool":
                self._add_result(message, waiting, like)
                continue
            entry = known_texts.get(index)
            if message.role == "user" and previous:
                # A second "Yes." is new, though the history may no longer reach the first.
                if index > replies[-1] and _text_key(message) not in previous.followers:
                    entry = None
                previous.followers.add(_text_key(message))
            calls = [known_calls.get((index, place)) for place in range(len(message.tool_calls))]
            if calls:
                entry = next((call.entry for call in calls if call), None)
            if entry is None:
                entry = like.saying(message)
                self.entries.append(entry)
                self._texts[_text_key(message)].append(entry)
            for call, known in zip(message.tool_calls, calls, strict=True):
                waiting.append(known or self._add_call(call, entry))
            if message.role == "assistant":
                previous = entry

    def _known(
        self, messages: Sequence[Message]
    ) -> tuple[dict[int, TimelineEntry], dict[tuple[int, int], TimelineCall]]:
        """The earlier message or call that each place in a history repeats."""
        texts, calls = {}, {}
        for index, message in enumerate(messages):
            if message.role != "tool" and not message.tool_calls:
                texts[index] = _text_key(message)
            for place, call in enumerate(message.tool_calls):
                known = (key for key in _call_keys(call) if key in self._calls_by_key)
                calls[index, place] = next(known, None)
        return _aligned(texts, self._texts), _aligned(calls, self._calls_by_key)

    def _add_call(self, call: ToolCall, entry: TimelineEntry) -> TimelineCall:
        added = TimelineCall(call, entry)
        entry.calls.append(added)
        self._calls.append(added)
        for key in _call_keys(call):
            self._calls_by_key[key].append(added)
        return added

    def _add_result(
        self, result: Message, waiting: list[TimelineCall], like: TimelineEntry
    ) -> None:
        if call := _answered(result, waiting):
            waiting.remove(call)
        else:  # The provider may keep the history, so that the result is sent alone.
            call = _answered(result, [each for each in self._calls if each.shown is None])
        if call:
            call.shown = call.shown or result
            return
        is_repeated = any(result.text == each.shown.text for each in self._calls if each.shown)
        if not (is_repeated or self._texts[_text_key(result)]):
            self.entries.append(like.saying(result))
            self._texts[_text_key(result)].append(self.entries[-1])

    def add_tool(self, span: Span, like: TimelineEntry) -> None:
        """Pairs a tool's span with the call that it ran, or else adds it as a call of its own."""
        free = [each for each in self._calls if each.span is None]
        if span.call_id and all(each.call.id != span.call_id for each in free):
            for each in self._calls:
                if each.span and each.span.error and each.span.call_id == span.call_id:
                    each.span = span  # A retry, whose outcome is the one that the model got.
                    return
        same_id = [each for each in free if span.call_id and each.call.id == span.call_id]
        fitting = same_id or [each for each in free if each.call.name == span.name]
        timely = [
            each for each in fitting if each.entry.is_history == (span.start < each.entry.time)
        ]
        arguments = _arguments(span.input)
        if candidates := timely or same_id:
            best = max(candidates, key=lambda c: (_likeness(c.call, arguments), c.entry.time))
            best.span = span
            return
        earlier = (entry for entry in self.entries if entry.time <= span.start)
        entry = max(earlier, key=lambda each: each.time, default=None)
        first = entry.calls[0].span if entry and entry.calls else None
        overlaps = first and first.parent == span.parent and span.start < first.end
        if not (entry and overlaps):
            entry = like
            self.entries.append(entry)
        self._add_call(ToolCall(span.name, arguments, span.call_id), entry).span = span

    @property
    def ends_inside_a_call(self) -> bool:
        """Whether a sub-agent spoke last, while the agent that began the run awaits its result."""
        said = [each for each in self.entries if each.message.role == "assistant"]
        said.sort(key=lambda entry: entry.time)
        if not said or said[-1].agent == said[0].agent or said[-1].time == math.inf:
            return False
        waiting = [each for each in said if each.agent == said[0].agent][-1].calls
        # A handoff is a call too, and its result may never be recorded.
        calls = [each for each in waiting if not each.call.name.startswith(_HANDOFFS)]
        return any(each.shown is None and each.span is None for each in calls)

    def messages(self) -> list[Message]:
        """The run. A result follows its call, or the last thing that was said inside the tool."""
        entries = sorted(self.entries, key=lambda entry: entry.time)
        agents = {entry.agent for entry in entries if entry.message.role == "assistant"}
        has_names = len(agents - {None}) > 1 or any(entry.tools_above for entry in entries)
        last_inside = {id(tool): entry for entry in entries for tool in entry.tools_above}
        results: dict[TimelineEntry, list[Message]] = defaultdict(list)
        messages: list[Message] = []
        count = 0
        for entry in entries:
            calls = []
            for each in entry.calls:
                count += 1
                id_ = each.call.id or f"call-{count}"
                calls.append(ToolCall(each.call.name, each.call.arguments, id_))
            message = replace(entry.message, tool_calls=tuple(calls))
            if has_names and message.role == "assistant":
                message = replace(message, name=message.name or entry.agent)
            elif entry.tools_above and message.role == "user":  # A sub-agent's task is no user's.
                message = replace(message, name=message.name or entry.tools_above[0].name)
            messages.append(message)
            outer = results.pop(entry, [])
            for each, call in zip(entry.calls, calls, strict=True):
                if result := _result(each, call):
                    results[last_inside.get(id(each.span), entry)].append(result)
            messages += [*results.pop(entry, []), *outer]
        # Clocks may disagree, and put a tool's own messages before its call.
        messages += [result for late in results.values() for result in late]
        prompts = [index for index, message in enumerate(messages) if message.role == "system"]
        if prompts and all(message.role != "assistant" for message in messages[: prompts[0]]):
            messages.insert(0, messages.pop(prompts[0]))
        return messages


def _text_key(message: Message) -> object:
    return message.role, message.text.strip(), len(message.images)


def _call_keys(call: ToolCall) -> list[object]:
    """What a call is known by, surest first. A history may drop its id or mend its arguments."""
    arguments = _canonical(call.arguments or {})
    if not call.id:
        return [(call.name, None, arguments)]
    return [(call.name, call.id, arguments), (call.name, call.id), (call.name, None, arguments)]


def _aligned(keys: dict[Any, Any], earlier: dict[object, list[Any]]) -> dict[Any, Any]:
    """The earlier item at each place that has one. A shortened history repeats the latest ones."""
    places = defaultdict(list)
    for place, key in keys.items():
        places[key].append(place)
    found: dict[Any, Any] = {}
    for key, own in places.items():
        found.update(zip(own, earlier.get(key, [])[-len(own) :], strict=False))
    return found


def _answered(result: Message, waiting: list[TimelineCall]) -> TimelineCall | None:
    """The latest call with the result's id. With no ids, results come in order."""
    outcome = result.result_of or ToolCall("")
    fitting = [each for each in waiting if outcome.id and each.call.id == outcome.id]
    if not fitting:
        fitting = [
            each
            for each in waiting
            if not (outcome.id and each.call.id) and outcome.name in ("", "a tool", each.call.name)
        ]
    return next((each for each in fitting if each.entry is fitting[-1].entry), None)


def _arguments(given: Any) -> Any:
    """A tool's arguments, without the wrapper that a decorator records them in."""
    value = decoded(given)
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"}:
        return value if value["args"] else value["kwargs"]
    if isinstance(value, dict) and [*value] == ["input"]:
        return mapping(value["input"]) or value
    return value


def _likeness(call: ToolCall, arguments: Any) -> float:
    """How well a span's arguments fit a call. They may lack names, or have defaults added."""
    if call.arguments == arguments:
        return 2
    values = list(mapping(call.arguments).values())
    given = [arguments, *mapping(arguments).values(), *(mapping(arguments).get("args") or ())]
    return sum(value in given for value in values) / max(len(values), 1)


def _result(paired: TimelineCall, call: ToolCall) -> Message | None:
    """The tool's message for a call: what the model was shown, or else what the tool returned."""
    shown, span = paired.shown, paired.span
    if shown is None and span:
        if mapping(span.output).get("tool_call_id"):  # LangChain's tools return a message.
            shown = read_messages([{**mapping(span.output), "role": "tool"}])[0]
        elif span.output is not None or span.error:
            shown = Message.of("tool", as_text(span.output) or span.error or "")
    if shown is None:
        return None
    error = (span and span.error) or (shown.result_of and shown.result_of.error) or None
    parts = shown.parts if shown.text or not error else (error,)
    return Message("tool", parts, result_of=ToolCall(call.name, id=call.id, error=error))
