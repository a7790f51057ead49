"""Providers' replies as they were logged: OpenAI's batch files, and objects under `response`."""

from collections.abc import Mapping
from typing import Any

from judgekit.datasets.chats import no_picture, read_chat
from judgekit.datasets.exchanges import why_unanswered
from judgekit.datasets.formats.samples import Sample, converted, cut_off, failure, present
from judgekit.datasets.table import Dataset, Row, field_of, first_rows, fold
from judgekit.datasets.values import nested_in_cell

_GEMINI_STOP_REASONS = (
    *("candidates.0.finishReason", "candidates.0.finish_reason"),
    *("promptFeedback.blockReason", "prompt_feedback.block_reason"),
)
_STOP_REASONS = (
    *("choices.0.finish_reason", "stop_reason", "incomplete_details.reason"),
    *_GEMINI_STOP_REASONS,
)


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
    chats = (column for column in table.columns if field_of(column) in ("history", "messages"))
    chat = next(chats, "messages")

    def sample(row: Row) -> Sample:
        found = _reply(row, column)
        fields = {name: value for name, value in row.values.items() if name != column}
        fields[answer] = found.fields["prediction"]
        if steps := found.fields.get("messages"):
            earlier = row.get(chat)
            if isinstance(earlier, str):
                earlier = nested_in_cell(earlier)
            fields[chat] = [*(earlier or ()), *steps]
        if not has_system:
            fields |= present({"system": found.fields.get("system")})
        return Sample(fields, {column: row.get(column)}, error=found.error)

    return converted(table, "a log of model replies", sample, {column: answer})


def _batch_line(row: Row) -> Sample:
    found = _reply(row, "response")
    fields = {"id": row.get("custom_id"), **found.fields}
    return Sample(fields, present(row.values, ("custom_id",)), error=found.error)


def _reply(row: Row, column: str) -> Sample:
    body = _body(row.get(column))
    status = row.get(f"{column}.status_code")
    if isinstance(status, int) and status >= 400:
        error = f"status {status}: {failure(body or row.get('error'))}"
    elif isinstance(body, Mapping) and body.get("error"):
        error = failure(body["error"])
    elif not body and row.get("error"):
        error = failure(row.get("error"))
    elif not _is_reply(body):  # A log may hold plain texts too.
        return Sample({"prediction": row.get(column)})
    else:
        return _answer(body)
    return Sample({"prediction": None}, error=error)


def _answer(reply: Mapping[str, Any]) -> Sample:
    """A reply as a sample. Its searches and citations go in `messages`, for the judge to see."""
    logged = _logged_messages(reply)
    messages = read_chat(logged, no_picture)
    system = present({"system": reply.get("model")})
    said = [each for each in messages if each.role == "assistant"]
    # One reply's text is cut wherever a search or a citation comes, even within a sentence.
    text = ("\n" if len(logged) > 1 else "").join(each.text for each in said if each.text)
    if error := cut_off(text, _first_at(reply, _STOP_REASONS)):
        return Sample({"prediction": None} | system, error=error)
    if not any(each.parts or each.tool_calls for each in said):
        return Sample({"prediction": None} | system, error="the reply holds no answer")
    if why_unanswered(messages) or any(each.unread for each in said):
        return Sample({"prediction": logged} | system)  # Only some rubrics can grade that.
    steps = {"messages": logged} if messages[1:] or messages[0].citations else {}
    return Sample({"prediction": text, **steps, **system})


def _first_at(reply: Mapping[str, Any], paths: tuple[str, ...]) -> object:
    return next(filter(None, map(Row("", dict(reply)).get, paths)), None)


def _body(value: Any) -> Any:
    value = (nested_in_cell(value) or value) if isinstance(value, str) else value
    return value.get("body") if isinstance(value, Mapping) and "status_code" in value else value


def _is_reply(value: Any) -> bool:
    """Whether it has a provider's own shape. Any other is structured output, graded as it is."""
    if not isinstance(value, Mapping):
        return False
    reply = Row("", dict(value))
    return (
        reply.get("object") in ("chat.completion", "text_completion", "response")
        or reply.get("choices.0.message.content") is not None
        or reply.get("candidates.0.content.role") == "model"
        # Gemini gives a reply that it has blocked no content, and only says why in capitals.
        or str(_first_at(value, _GEMINI_STOP_REASONS)).isupper()
        or (reply.get("type"), reply.get("role")) == ("message", "assistant")
        or (isinstance(reply.get("completion"), str) and bool({"model", "choices"} & {*value}))
    )


def _logged_messages(reply: Mapping[str, Any]) -> list[Any]:
    if choices := reply.get("choices"):
        message = choices[0].get("message") or {"content": choices[0].get("text")}
        return [{"role": "assistant"} | message]
    if candidates := reply.get("candidates"):
        return [{"role": "model"} | (candidates[0].get("content") or {})]
    if reply.get("object") == "response":
        return list(reply.get("output") or ())
    return [{"role": "assistant", "content": reply.get("content", reply.get("completion"))}]
