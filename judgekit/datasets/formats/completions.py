"""Providers' replies as they were logged: OpenAI's batch files, and objects under `response`."""

from collections.abc import Mapping
from typing import Any

from judgekit.datasets.formats.samples import Sample, converted, failure, present, text_of
from judgekit.datasets.table import Dataset, Row, field_of, first_rows, fold
from judgekit.datasets.values import nested_in_cell


def read(table: Dataset) -> Dataset | None:
    if {"custom_id", "response"} <= {*table.columns} and any(
        row.get("response.status_code") or (row.get("error.code") and not row.get("response"))
        for row in first_rows(table)
    ):
        renamed = {"custom_id": "id", "response": "prediction"}
        return converted(table, "an OpenAI batch file", _batch_line, renamed)
    answers = [column for column in table.columns if field_of(column) == "prediction"]
    logged = [column for column in answers if fold(column) in ("response", "output")]
    if len(logged) != 1 or not any(_is_reply(_body(r.get(logged[0]))) for r in first_rows(table)):
        return None
    (column,) = logged
    # With a second column of answers, which one is the prediction is for the user to say.
    answer = column if len(answers) > 1 else "prediction"
    has_system = "system" in map(field_of, table.columns)

    def sample(row: Row) -> Sample:
        found = _reply(row, column)
        fields = {name: value for name, value in row.values.items() if name != column}
        fields[answer] = found.fields["prediction"]
        if not has_system:
            fields |= present({"system": found.fields.get("system")})
        return Sample(fields, {column: row.get(column)}, error=found.error)

    return converted(table, "a log of model replies", sample, {column: answer})


def _batch_line(row: Row) -> Sample:
    found = _reply(row, "response")
    fields = {"id": row.get("custom_id"), **found.fields}
    return Sample(fields, present(row.values, ("custom_id",)), error=found.error)


def _reply(row: Row, column: str) -> Sample:
    body, status = _body(row.get(column)), row.get(f"{column}.status_code")
    error = None
    if isinstance(status, int) and status >= 400:
        error = f"status {status}: {failure(body or row.get('error'))}"
    elif isinstance(body, Mapping) and body.get("error"):
        error = failure(body["error"])
    elif not body and row.get("error"):
        error = failure(row.get("error"))
    elif not _is_reply(body):  # A log may hold plain texts too.
        return Sample({"prediction": row.get(column)}, {})
    elif (text := _text(body)) is not None:
        return Sample({"prediction": text} | present({"system": body.get("model")}), {})
    return Sample({"prediction": None}, {}, error=error or "the reply holds no answer")


def _body(value: Any) -> Any:
    value = (nested_in_cell(value) or value) if isinstance(value, str) else value
    return value.get("body") if isinstance(value, Mapping) and "status_code" in value else value


def _is_reply(value: Any) -> bool:
    """Only a provider's own shapes count, so that structured output is graded as it is."""
    if not isinstance(value, Mapping):
        return False
    reply = Row("", dict(value))
    return (
        reply.get("object") in ("chat.completion", "text_completion", "response")
        or reply.get("choices.0.message.content") is not None
        or (reply.get("type"), reply.get("role")) == ("message", "assistant")
        or (isinstance(reply.get("completion"), str) and bool({"model", "choices"} & {*value}))
    )


def _text(reply: Mapping[str, Any]) -> Any:
    if choices := reply.get("choices"):
        message = choices[0].get("message")
        return text_of([{"role": "assistant"} | message]) if message else choices[0].get("text")
    if reply.get("object") == "response":
        items = reply.get("output") or ()
        # Calls of built-in tools, such as a search, are steps towards a message.
        said = [item for item in items if item.get("type") == "message"]
        return text_of(said or items) or None
    return text_of([reply]) if reply.get("role") else reply.get("completion")
