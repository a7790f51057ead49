"""Inspect's samples: what was asked, what came of it, and how it was scored."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from judgekit.core.nested import map_texts
from judgekit.core.types import Json
from judgekit.datasets import limits
from judgekit.datasets.chats import no_picture, read_chat
from judgekit.datasets.formats.samples import (
    Sample,
    SampleChat,
    asked,
    converted,
    cut_off,
    failure,
    notice,
    present,
)
from judgekit.datasets.table import Dataset, Row

_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_WORDS = {"yes": 1, "true": 1, "no": 0, "false": 0}
_SCORER_FAILED = ("grader_failed", "scoring_failed", "excluded")
_NO_GRADE = "Grade not found in model output"
"""How older releases explain the I that they record when their own judge's reply is unreadable."""
_TRANSCRIPT = ("events", "events_data", "timelines", "attachments")


def read(table: Dataset) -> Dataset | None:
    if not {"epoch", "input", "target", "output"} <= {*table.columns}:
        return None
    if not any(isinstance(row.values.get("output"), dict) for row in table):
        return None
    if "events" in table.columns:
        notice("%s: its samples' messages are read, and their events are left out.", table.name)

    def rows() -> Iterator[Row]:
        allowance = limits.Allowance(limits.REPEATED_TEXT, table.path)
        for row in table:
            values = present(row.values, _TRANSCRIPT)
            values |= present({"tools": _tools_offered(row.values.get("events"))})
            attachments = row.values.get("attachments")
            if attachments and isinstance(attachments, dict):
                values = map_texts(partial(_attached, attachments, allowance), values)
            yield replace(row, values=values)

    renamed = {"target": "reference", "output": "prediction"}
    samples = converted(replace(table, rows=rows), "an Inspect log", _sample, renamed)
    return _with_trials(samples) if "messages" in samples.columns else samples


def _tools_offered(events: Any) -> list[Json]:
    """The definition of each tool that a call of a model was offered."""
    if not isinstance(events, list):
        return []
    tools: Json = {}
    for event in events:
        if isinstance(event, dict) and event.get("event") == "model":
            for tool in event.get("tools") or ():
                tools.setdefault(tool.get("name"), tool)
    return list(tools.values())


def _with_trials(samples: Dataset) -> Dataset:
    """An agent's samples, with the `task_id` and `trial` that other agents' runs have."""

    def rows() -> Iterator[Row]:
        for row in samples:
            task = row.values.get("group", row.get("id"))
            yield replace(row, values=row.values | {"task_id": task, "trial": row.get("epoch")})

    columns = dict.fromkeys((*samples.columns, "task_id", "trial"))
    return replace(samples, columns=tuple(columns), rows=rows)


def _attached(attachments: Json, allowance: limits.Allowance, text: str) -> str:
    """Puts back a picture or a long text that is stored once, and named elsewhere by a hash."""
    stored = attachments.get(text.removeprefix("attachment://"))
    if not (text.startswith("attachment://") and isinstance(stored, str)):
        return text
    allowance.use(len(stored))
    return stored


def _sample(row: Row) -> Sample:
    answer = _answer(row)
    fields = {"id": row.get("id")}
    question, chat = _question_and_chat(row, answer)
    fields |= present({"question": question})
    fields["prediction"] = answer
    system = row.get("model") or row.get("output.model")
    fields |= present({"reference": row.get("target"), "system": system})
    return Sample(
        fields,
        present(row.values, ("id", "target", "model", "scores")),
        dict(_scores(row.get("scores") or {})),
        error=_failure(row, answer),
        repeat=row.get("epoch"),
        group=row.get("id"),
        chat=chat,
    )


def _answer(row: Row) -> str | None:
    """What the sample ended with. A call of a tool is no answer, unless it submitted one."""
    reply = row.get("output.choices.0.message")
    completion: str | None = row.get("output.completion")
    if completion or reply is None:
        return completion or None
    text = _own_text(reply)
    if reply.get("tool_calls") and not text.strip():
        return None
    return text


def _own_text(message: Json) -> str:
    """A message's own words, without its calls."""
    read = read_chat([{"role": "assistant", "content": message.get("content")}], no_picture)
    return "\n".join(replace(each, citations=()).transcript for each in read)


def _failure(row: Row, answer: str | None) -> str | None:
    """Why the sample cannot be graded; None if it can."""
    if row.get("invalidation"):
        return f"the sample was invalidated: {failure(row.get('invalidation.reason'))}"
    if error := row.get("error") or row.get("output.error"):
        return failure(error)
    if row.get("limit") and (not (answer or "").strip() or _is_mid_step(row, answer)):
        return f"the sample reached a limit before it answered: {failure(row.get('limit'))}"
    if cause := cut_off(answer, row.get("output.choices.0.stop_reason")):
        return cause
    return "the sample has no output" if answer is None else None


def _is_mid_step(row: Row, answer: str | None) -> bool:
    """Whether the output is only the remark that went with a call, such as "Let me look."."""
    reply = row.get("output.choices.0.message") or {}
    called = [call.get("function") for call in reply.get("tool_calls") or ()]
    return bool(called) and "submit" not in called and answer == _own_text(reply)


def _question_and_chat(row: Row, answer: str | None) -> tuple[str | None, SampleChat]:
    given = row.get("input") or []
    if isinstance(given, str):
        given = [{"role": "user", "content": given}]
    messages = list(row.get("messages") or given)
    if answer is not None and (not messages or messages[-1].get("role") != "assistant"):
        messages.append({"role": "assistant", "content": answer})

    end = _end_of_input(messages, given)
    before = asked(messages[:end])
    question = before.pop("question", None)
    after = messages[end:]
    has_steps = len(after) > 1 or any(message.get("tool_calls") for message in after)
    if has_steps:
        # An agent's scaffold may wrap the task in its own instructions. The chat still shows them.
        question = asked(given).get("question", question)
    return question, SampleChat(messages, before, has_steps)


def _end_of_input(messages: list[Json], given: list[Json]) -> int:
    """How many messages it takes to ask the sample's question.

    The last user message will not do, since an agent's loop speaks as the user to urge it on.
    """
    users = [index for index, message in enumerate(messages) if message.get("role") == "user"]
    if not users:
        return max(len(messages) - 1, 0)
    if marked := [index for index in users if messages[index].get("source") == "input"]:
        return marked[-1] + 1
    # Without Inspect's marks, the input's own turns come first, perhaps after some examples.
    turns = [message.get("content") for message in given if message.get("role") == "user"]
    candidates = users[max(len(turns) - 1, 0) :] or users[-1:]
    if turns:
        wanted = turns[-1]
        for index in candidates:
            content = messages[index].get("content")
            if content == wanted or (isinstance(wanted, str) and wanted in str(content)):
                return index + 1
    return candidates[0] + 1


def _scores(scores: Json) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for scorer, score in scores.items():
        value = score.get("value")
        explanation = score.get("explanation")
        if isinstance(value, list):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            grades = {f"{scorer}_{key}": grade for key, grade in value.items()}
        else:
            grades = {scorer: value}
        failed = score.get("reason") in _SCORER_FAILED or str(explanation).startswith(_NO_GRADE)
        for name, grade in grades.items():
            yield name, (None if failed else _number(grade), explanation)


def _number(grade: Any) -> Any:
    """A grade as Inspect counts it. Any other word is a category, and stays as it is."""
    if isinstance(grade, bool):
        return int(grade)
    if isinstance(grade, str):
        if grade in _GRADES:
            return _GRADES[grade]
        if grade.lower() in _WORDS:
            return _WORDS[grade.lower()]
        with suppress(ValueError):
            grade = float(grade)
    if isinstance(grade, float) and not math.isfinite(grade):
        return None  # NaN is Inspect's mark for a sample that it could not score.
    return grade
