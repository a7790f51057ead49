"""deepeval's test runs, and the data sets that `save_as` writes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.datasets.formats.samples import Sample, converted, failure, notice, present
from judgekit.datasets.table import Dataset, Row
from judgekit.datasets.values import list_in_cell
from judgekit.types import Json, digest

_RENAMED = {
    "name": "id",
    "input": "question",
    "actualOutput": "prediction",
    "expectedOutput": "reference",
    "expectedOutcome": "reference",
    "retrievalContext": "passages",
    "context": "context",
}


def read(table: Dataset) -> Dataset | None:
    columns = {*table.columns}
    if {"name", "metricsData"} <= columns and not table.flat:
        return converted(table, "a deepeval test run", _sample, _RENAMED)
    if not {"input", "actual_output", "retrieval_context", "source_file"} <= columns:
        return None

    def rows() -> Iterator[Row]:
        for row in table:
            if joined := _joined(row):
                row = replace(row, values=row.values | {"retrieval_context": joined.split("|")})
            yield row

    if any("|" in _joined(row) for row in table):
        notice("%s: retrieval_context is split at each |, as deepeval reads it.", table.name)
    return replace(table, rows=rows, format="a deepeval data set")


def records_in(document: Json, path: Path) -> list[Any] | None:
    run = document["testRunData"] if isinstance(document.get("testRunData"), dict) else document
    single, chats = run.get("testCases"), run.get("conversationalTestCases")
    if not (isinstance(single, list) and isinstance(chats, list)):
        return None
    shared = {"metricsData": None, **present({"hyperparameters": run.get("hyperparameters")})}
    return [shared | case if isinstance(case, dict) else case for case in (*single, *chats)]


def _joined(row: Row) -> str:
    """The passages, where CSV or JSON Lines has them in one text with bars between."""
    cell = row.get("retrieval_context")
    return cell if isinstance(cell, str) and list_in_cell(cell) is None else ""


def _sample(row: Row) -> Sample:
    fields = present({_RENAMED[key]: row.get(key) for key in _RENAMED if key in row.values})
    error = None
    if turns := row.get("turns"):
        fields["messages"] = [turn | {"tool_calls": turn.get("toolsCalled")} for turn in turns]
        answers = [turn for turn in turns if turn.get("role") == "assistant"]
        fields |= present({"passages": answers and answers[-1].get("retrievalContext")})
    else:
        fields["prediction"] = row.get("actualOutput")
        error = "the test case has no actual output" if fields["prediction"] is None else None
    fields |= present({"system": row.get("hyperparameters.model")})
    # A metric's own failure leaves that score blank. The answer can still be graded.
    scores: dict[str, tuple[Any, Any]] = {
        metric["name"]: (None, failure(metric["error"]))
        if metric.get("error")
        else (metric.get("score"), metric.get("reason"))
        for metric in row.get("metricsData") or ()
    }
    return Sample(
        fields,
        present(row.values, (*_RENAMED, "turns")),
        scores,
        error=error,
        repeat=row.get("order"),
        group=digest(row.get("input") or row.get("name"))[:12],
    )
