"""deepeval's tool calls and pictures, in the shapes that judgekit reads."""

import re
from functools import partial
from typing import Any
from urllib.parse import unquote

from judgekit.core.nested import map_texts
from judgekit.core.types import Cause, Json, to_json
from judgekit.datasets.formats.samples import Sample
from judgekit.datasets.values import as_text, nested_in_cell

_PLACEHOLDER = re.compile(r"\[DEEPEVAL:(IMAGE|PDF):([^\[\]]*)\]")
_CALL_KEYS = ("toolsCalled", "tools_called", "mcp_tools_called")


def listed(cell: Any) -> list[Any]:
    """A list, which CSV holds as JSON text."""
    if isinstance(cell, str) and cell.strip():
        cell = nested_in_cell(cell)
        if not isinstance(cell, list):
            raise ValueError("a cell that should hold a list holds other text")
    return list(cell or ())


def messages_of(turns: list[Json]) -> list[Json]:
    """The turns as OpenAI's messages. A turn's calls and their results come before its words."""
    messages: list[Json] = []
    for turn in turns:
        for key in _CALL_KEYS:
            for tool in listed(turn.get(key)):
                messages += _call_and_result(tool, f"call_{len(messages)}")
        messages.append({"role": turn["role"], "content": turn.get("content")})
    return messages


def _call_and_result(tool: Json, id_: str) -> list[Json]:
    function = {"name": tool["name"], "arguments": to_json(_arguments(tool) or {})}
    call = {"id": id_, "type": "function", "function": function}
    messages: list[Json] = [{"role": "assistant", "content": None, "tool_calls": [call]}]
    result = as_text(tool.get("output", tool.get("result")))
    if result is not None:
        messages.append(
            {"role": "tool", "tool_call_id": id_, "name": tool["name"], "content": result}
        )
    return messages


def _arguments(tool: Json) -> Any:
    return tool.get("inputParameters", tool.get("input_parameters", tool.get("args")))


def expected_calls(tools: Any) -> Json:
    """The column `expected_calls`, if any tools are expected. Many name no arguments."""
    calls = []
    for tool in listed(tools):
        call = {"name": tool["name"]}
        if _arguments(tool) is not None:
            call["arguments"] = _arguments(tool)
        calls.append(call)
    return {"expected_calls": calls} if calls else {}


def with_pictures(sample: Sample, stored: Json) -> Sample:
    """The sample with its pictures in `images`, and `[image 1]` and so on where each stood.

    `stored` is a test case's `imagesMapping`. A row whose picture is lost cannot be graded.
    """
    numbers: dict[str, int] = {}
    images = []

    def mark(placeholder: re.Match[str]) -> str:
        kind, id_ = placeholder.groups()
        if kind == "PDF":
            _cannot_be_shown(sample, "it holds a PDF, which no judge is shown")
            return "[PDF]"
        if id_ not in numbers:
            numbers[id_] = len(numbers) + 1
            if source := _source(id_, stored.get(id_) or {}):
                images.append(source)
            else:
                _cannot_be_shown(sample, "deepeval did not save its picture in this file")
        return f"[image {numbers[id_]}]"

    marked = partial(map_texts, partial(_PLACEHOLDER.sub, mark))
    if sample.chat is not None:
        sample.chat = sample.chat._replace(messages=marked(sample.chat.messages))
    sample.fields = marked(sample.fields)
    if images:
        sample.fields["images"] = images
    return sample


def _source(id_: str, picture: Json) -> str | None:
    """A picture as a data URL, a path or a link; None if the file has only a random id for it."""
    if data := picture.get("dataBase64"):
        return f"data:{picture.get('mimeType') or ''};base64,{data}"
    place: str = picture.get("url") or id_  # In a data set, the id may be the path itself.
    if place.startswith("file://"):
        return unquote(place.removeprefix("file://"))
    return place if "." in place or "/" in place else None


def _cannot_be_shown(sample: Sample, why: str) -> None:
    if not sample.error:
        sample.error = why
        sample.cause = Cause.UNSUPPORTED
