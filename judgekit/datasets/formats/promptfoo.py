"""promptfoo's results, as `promptfoo eval -o` writes them in JSON or JSON Lines."""

import re
from pathlib import Path
from statistics import fmean
from typing import Any

from judgekit.datasets.chats import is_chat
from judgekit.datasets.formats.samples import Sample, asked, converted, failure, present
from judgekit.datasets.table import Dataset, Row, field_of
from judgekit.datasets.values import list_in_cell
from judgekit.types import Json, digest

_ERROR = 2
"""The `failureReason` of a call that failed. That of a failed assertion is 1."""
_NAME_THE_ANSWER = ("equals", "factuality", "similar", "contains", "icontains")


def read(table: Dataset) -> Dataset | None:
    if table.flat or not {"provider", "prompt", "vars", "success", "score"} <= {*table.columns}:
        return None
    return converted(table, "promptfoo's results", _sample, {"response": "prediction"})


def records_in(document: Json, path: Path) -> list[Any] | None:
    summary = document["results"] if isinstance(document.get("results"), dict) else document
    records = summary.get("results")
    return records if isinstance(records, list) and {"stats", "version"} <= summary.keys() else None


def _sample(row: Row) -> Sample:
    variables, prompt = row.get("vars") or {}, row.get("prompt.raw")
    chat = list_in_cell(prompt) if isinstance(prompt, str) else None
    fields = {"id": row.get("testIdx")} if "testIdx" in row.values else {}
    fields |= asked(chat) if chat and is_chat(chat) else {"question": prompt}
    fields["prediction"] = row.get("response.output")
    fields |= present({"reference": _expected(row)})
    for name, value in variables.items():
        if (field := field_of(name)) in ("reference", "context", "passages"):
            fields[field] = value
    fields["system"] = row.get("provider.label") or row.get("provider.id")

    # `error` also holds the reason why an assertion failed.
    error = row.get("response.error")
    if row.get("failureReason") == _ERROR or fields["prediction"] is None:
        error = error or row.get("error") or "the provider gave no output"
    return Sample(
        fields,
        present(row.values, ("score", "success", "namedScores")),
        _scores(row),
        error=failure(error) if error else None,
        repeat=row.get("promptIdx") if "id" in fields else None,
        # Each repeat of a test has a number of its own, so its variables identify it.
        group=digest(variables or row.get("testIdx"))[:12],
    )


def _expected(row: Row) -> Any:
    """The answer that the test's assertions expect, if they name just one."""
    checks = row.get("testCase.assert") or ()
    for kind in _NAME_THE_ANSWER:
        values = [check.get("value") for check in checks if check.get("type") == kind]
        if len(values) != 1:
            continue
        if variable := re.fullmatch(r"\{\{\s*([\w.]+)\s*\}\}", str(values[0])):
            return row.get(f"vars.{variable[1]}")
        return None if re.search(r"\{\{|^file://", str(values[0])) else values[0]
    return None


def _scores(row: Row) -> dict[str, tuple[Any, Any]]:
    """The test's own score, and one for each metric or, where none is named, kind of assertion."""
    checks: dict[str, list[Json]] = {}
    for result in row.get("gradingResult.componentResults") or ():
        assertion = result.get("assertion") or {}
        if name := assertion.get("metric") or assertion.get("type"):
            checks.setdefault(name, []).append(result)
    named = row.get("namedScores") or {}
    scores: dict[str, tuple[Any, Any]] = {name: (value, None) for name, value in named.items()}
    broken = False
    for name, results in checks.items():
        value = named.get(name, fmean(result.get("score") or 0 for result in results))
        # promptfoo gives a 0 when its own judge fails.
        if any((result.get("metadata") or {}).get("graderError") for result in results):
            value, broken = None, True
        scores[name] = (value, "\n".join(result.get("reason") or "" for result in results))
    overall = {
        "score": (None if broken else row.get("score"), row.get("gradingResult.reason")),
        "success": (None if broken else int(bool(row.get("success"))), None),
    }
    return overall | {f"{n}_metric" if n in overall else n: score for n, score in scores.items()}
