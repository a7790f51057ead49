"""From one tool's samples to a table in which no two columns compete for a field."""

import logging
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from judgekit.core.errors import DataError
from judgekit.core.types import Cause, Image, Json
from judgekit.datasets import limits
from judgekit.datasets.chats import is_chat, read_chat
from judgekit.datasets.table import Dataset, Row, field_of
from judgekit.datasets.values import as_text, is_blank, unpacked

notice = logging.getLogger("judgekit").warning

Item = TypeVar("Item")
_CUT_OFF = (
    *("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"),
    *("content_filter", "refusal", "safety", "recitation", "prohibited_content", "error"),
)


class SampleChat(NamedTuple):
    """A sample's messages. A table gives them whole if any of its samples has steps."""

    messages: list[Any]
    """The whole chat, with the question and the answer."""
    before: Json
    """The `history` and `images` that go with the question when the chat is not given whole."""
    has_steps: bool
    """Whether more happened than a question and its answer, such as tool calls."""


@dataclass(slots=True)
class Sample:
    """One row of a tool's file, sorted into what judgekit can use."""

    fields: Json
    """Values under judgekit's own column names."""
    rest: Json = field(default_factory=dict)
    """The row's other values, under the tool's names."""
    scores: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """Each recorded score, and the reason that was given for it."""
    error: str | None = None
    repeat: object = None
    """What tells apart rows with one id, such as an epoch. It joins the id if ids recur."""
    group: object = None
    """What rows that ask the same question share. It becomes a column if it recurs."""
    chat: SampleChat | None = None
    cause: Cause = Cause.UPSTREAM
    """What kind of failure `error` is."""


def laid_out(
    table: Dataset, name: str, convert: Callable[[Row], Item]
) -> Iterator[tuple[Row, Item]]:
    """Each row with what `convert` makes of it. A row of another shape is refused by its place."""
    for row in table:
        try:
            yield row, convert(row)
        except DataError as error:
            raise DataError(f"{row.where}: {error}") from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise DataError(
                f"{row.where} is not laid out like the rows of {name} ({error}). "
                "Write the file again with its tool, or leave the row out."
            ) from error


def converted(
    table: Dataset, name: str, convert: Callable[[Row], Sample], renamed: Mapping[str, str]
) -> Dataset:
    """The table with each row converted. `renamed` maps the tool's own names to fields."""
    import numpy as np

    fields: Json = {}
    scores: Json = {}
    rest: Json = {}
    explained: set[str] = set()
    ids, groups = array("q"), array("q")
    before: Json = {}
    whole_chats = False
    for _, sample in laid_out(table, name, convert):
        if sample.chat is not None:
            before |= sample.chat.before
            whole_chats = whole_chats or sample.chat.has_steps
        fields |= sample.fields
        scores |= sample.scores
        rest |= sample.rest
        explained.update(score for score, (_, reason) in sample.scores.items() if reason)
        if len(scores) + len(rest) > limits.COLUMNS:
            raise DataError(f"{table.name} has more than {limits.COLUMNS:,} different keys.")
        if sample.repeat is not None:
            ids.append(hash(str(sample.fields.get("id"))))
        if sample.group is not None:
            groups.append(hash(str(sample.group)))
    ids_recur, groups_recur = (len(np.unique(seen)) < len(seen) for seen in (ids, groups))

    # `history` and `messages` would compete, so all the rows give their chat in the same way.
    fields |= {"messages": None} if whole_chats else before
    columns = [*fields]
    adds_group = groups_recur and "group" not in map(field_of, [*fields, *rest])
    if adds_group:
        columns.insert(1, "group")
    # The tool's `error` may be a failed assertion, and its `messages` are already taken apart.
    filled = {*map(field_of, columns)} - {None}
    reserved = ("error", "messages")
    for score in scores:
        scores[score] = _unused(f"{score}_score" if field_of(score) else score, columns)
        columns.append(scores[score])
        if score in explained:
            columns.append(f"{scores[score]}_reason")
    for key in rest:
        competes = field_of(key) in filled or key in reserved
        rest[key] = _unused(f"source_{key}" if competes else key, columns)
        columns.append(rest[key])

    def rows() -> Iterator[Row]:
        for row, sample in laid_out(table, name, convert):
            values = sample.fields
            if sample.chat is not None:
                values |= {"messages": sample.chat.messages} if whole_chats else sample.chat.before
            if ids_recur and sample.repeat is not None:
                values["id"] = f"{values.get('id')}/{sample.repeat}"
            if adds_group:
                values["group"] = sample.group
            for score, (value, reason) in sample.scores.items():
                # Tools give a failed row a 0, and a failure is never a grade.
                values[scores[score]] = None if sample.error else value
                if reason:
                    values[f"{scores[score]}_reason"] = reason
            for key, value in sample.rest.items():
                values[rest[key]] = value
            yield Row(row.where, values, sample.error, sample.cause)

    means = {f"{key}.": f"{column}." for key, column in renamed.items() if key not in rest}
    for key, column in rest.items():
        if key != column:
            means[f"{key}."] = f"{column}."
        if key not in columns:
            means[key] = column
    means |= {key: column for key, column in renamed.items() if column in columns}
    recorded = tuple(scores.values())
    return replace(
        table, columns=tuple(columns), rows=rows, format=name, scores=recorded, renamed=means
    )


def _unused(name: str, columns: Collection[str]) -> str:
    while name in columns:
        name = f"source_{name}"
    return name


def present(values: Mapping[str, Any], without: Collection[str] = ()) -> Json:
    """The values that hold something, so that a tool's empty slots do not become columns."""
    return {
        key: value
        for key, value in values.items()
        if key not in without and value not in (None, "", [], {})
    }


def asked(messages: Sequence[Any]) -> Json:
    """The `question`, `images` and `history` in the messages that an answer followed."""
    pictures: list[Any] = []

    def collect(source: Any) -> Image:
        """Only lists a picture. It is checked when a case is made of the row."""
        pictures.append(source)
        return Image(b"")

    for index in reversed(range(len(messages))):
        pictures.clear()
        read = read_chat([messages[index]], collect)
        if [message.role for message in read] == ["user"]:
            history = [*messages[:index], *messages[index + 1 :]]
            return present({"question": read[0].text, "images": pictures, "history": history})
    return present({"history": list(messages)})


def asked_in(prompt: Any) -> Json:
    """The same for a prompt, which may be a text, a chat, or a chat written as text."""
    chat = unpacked(prompt)
    return asked(chat) if is_chat(chat) else {"question": prompt}


def cut_off(answer: Any, stop_reason: Any) -> str | None:
    """The cause, if a reply was stopped before it said anything. That is no empty answer."""
    if is_blank(answer) and str(stop_reason).lower() in _CUT_OFF:
        return f"the reply was cut off with nothing in it ({stop_reason})"
    return None


def failure(error: Any) -> str:
    """A recorded error on one line. The middle of a long one is cut, since causes come last."""
    while isinstance(error, Mapping) and (inner := error.get("message") or error.get("error")):
        error = inner
    text = " ".join((as_text(error) or "no cause is given").split())
    return text if len(text) <= 300 else f"{text[:100]} … {text[-197:]}"
