"""deepeval's test runs, and the data sets that `save_as` writes."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from judgekit.core.types import Json, digest, to_json
from judgekit.datasets import limits
from judgekit.datasets.formats.deepeval_parts import (
    expected_calls,
    listed,
    messages_of,
    with_pictures,
)
from judgekit.datasets.formats.samples import Sample, SampleChat, converted, failure, present
from judgekit.datasets.table import Dataset, Row
from judgekit.datasets.values import is_blank, list_in_cell

_RUN_FIELDS = {
    "name": "id",
    "input": "question",
    "actualOutput": "prediction",
    "expectedOutput": "reference",
    "expectedOutcome": "reference",
    "retrievalContext": "passages",
    "context": "context",
}
_NO_OUTPUT = "the test case has no actual output"
_NO_TURNS = "the conversation has no turns"
# deepeval joins passages with a bare bar. One beside a space, a dash or a line's end is the text's
# own, as in a Markdown table.
_BETWEEN_PASSAGES = re.compile(r"(?<=[^\n-])\|(?![\s-]|:-|$)")
_WITH_SOURCE = re.compile(r"\Adeepeval_source=(.*?),deepeval_context=")


def read(table: Dataset) -> Dataset | None:
    columns = {*table.columns}
    if {"name", "metricsData"} <= columns and not table.flat:
        sample = partial(_test_case, has_answers="actualOutput" in columns)
        return converted(table, "a deepeval test run", sample, _RUN_FIELDS)
    if {"scenario", "turns", "expected_outcome"} <= columns:
        renamed = {"expected_outcome": "reference"}
        return converted(table, "a deepeval data set", _conversation_golden, renamed)
    if {"input", "actual_output", "retrieval_context", "source_file"} <= columns:
        has_answers = any(not is_blank(row.get("actual_output")) for row in table)
        sample = partial(_golden, has_answers=has_answers, flat=table.flat)
        return converted(table, "a deepeval data set", sample, {})
    return None


def records_in(document: Json, path: Path) -> list[Any] | None:
    run = document["testRunData"] if isinstance(document.get("testRunData"), dict) else document
    single = run.get("testCases")
    chats = run.get("conversationalTestCases")
    if not (isinstance(single, list) and isinstance(chats, list)):
        return None
    shared = {"metricsData": None, **present({"hyperparameters": run.get("hyperparameters")})}
    cases = [*single, *chats]
    limits.Allowance(limits.REPEATED_TEXT, path).use(len(to_json(shared)) * len(cases))
    return [shared | case if isinstance(case, dict) else case for case in cases]


def _test_case(row: Row, *, has_answers: bool) -> Sample:
    """A case of a test run. `has_answers` says whether the run has any single-turn ones."""
    fields = present({_RUN_FIELDS[key]: row.get(key) for key in _RUN_FIELDS if key in row.values})
    fields |= present({"system": row.get("hyperparameters.model")})
    fields |= expected_calls(row.get("expectedTools"))
    # A metric's own failure leaves that score blank. The answer can still be graded.
    scores: dict[str, tuple[Any, Any]] = {}
    for metric in row.get("metricsData") or ():
        if metric.get("error"):
            scores[str(metric["name"])] = (None, failure(metric["error"]))
        else:
            scores[str(metric["name"])] = (metric.get("score"), metric.get("reason"))
    sample = Sample(
        fields,
        present(row.values, (*_RUN_FIELDS, "imagesMapping")),
        scores,
        repeat=row.get("order"),
        group=digest(row.get("input") or row.get("name"))[:12],
    )
    if turns := row.get("turns"):
        _add_conversation(sample, turns)
        if has_answers:  # Once the file has a column of answers, every row needs one.
            last = turns[-1]
            fields["prediction"] = last.get("content") if last.get("role") == "assistant" else None
            if fields["prediction"] is None:
                sample.error = "the conversation does not end with an answer"
    else:
        answer = fields["prediction"] = row.get("actualOutput")
        sample.chat = _exchange(row.get("input"), row.get("toolsCalled"), answer)
        if answer is None or (is_blank(answer) and row.get("trace.status") == "ERRORED"):
            sample.error = _NO_OUTPUT
    return with_pictures(sample, row.get("imagesMapping") or {})


def _golden(row: Row, *, has_answers: bool, flat: bool) -> Sample:
    """A row of a single-turn data set, whose columns are already names that judgekit knows."""
    fields = dict(row.values)
    for column in ("retrieval_context", "context"):
        if fields.get(column):
            fields[column] = _passages(fields[column])
    fields |= expected_calls(row.get("expected_tools"))
    answer = row.get("actual_output")
    sample = Sample(fields, chat=_exchange(row.get("input"), row.get("tools_called"), answer))
    if not has_answers:  # The questions have yet to be put to any system.
        fields.pop("actual_output", None)
    elif answer is None or (flat and answer == ""):  # CSV has a missing output as an empty cell.
        sample.error = _NO_OUTPUT
    return with_pictures(sample, {})


def _conversation_golden(row: Row) -> Sample:
    fields = present(
        {"reference": row.get("expected_outcome"), "context": _passages(row.get("context"))}
    )
    fields |= expected_calls(row.get("expected_tools"))
    sample = Sample(fields, present(row.values, ("expected_outcome", "context")))
    _add_conversation(sample, listed(row.get("turns")))
    return with_pictures(sample, {})


def _exchange(question: Any, tools: Any, answer: Any) -> SampleChat:
    turns = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": answer, "toolsCalled": tools},
    ]
    messages = messages_of(turns)
    return SampleChat(messages, {}, has_steps=len(messages) > len(turns))


def _add_conversation(sample: Sample, turns: list[Json]) -> None:
    sample.chat = SampleChat(messages_of(turns), {}, has_steps=True)
    if not turns:
        sample.error = _NO_TURNS
    answers = [turn for turn in turns if turn.get("role") == "assistant"]
    if answers:
        retrieved = answers[-1].get("retrievalContext") or answers[-1].get("retrieval_context")
        sample.fields |= present({"passages": _passages(retrieved)})


def _passages(cell: Any) -> list[Any]:
    """A list of passages, which CSV and JSON Lines hold as one text with bars between."""
    if isinstance(cell, str):
        items = list_in_cell(cell)
        cell = _BETWEEN_PASSAGES.split(cell) if items is None else items
    return [
        _WITH_SOURCE.sub(r"\1: ", item) if isinstance(item, str) else item
        for item in cell or ()
        if item != ""
    ]
