"""Inspect's logs, as JSON and as `.eval` archives."""

import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.datasets import limits
from judgekit.datasets.formats.samples import (
    Sample,
    asked,
    converted,
    failure,
    notice,
    present,
    text_of,
)
from judgekit.datasets.table import Dataset, Row
from judgekit.datasets.textfiles import parse_json
from judgekit.errors import DataError
from judgekit.types import Json

_GRADES = {"C": 1, "P": 0.5, "I": 0, "N": 0}
_TRANSCRIPT = ("events", "events_data", "timelines", "attachments")


def read(table: Dataset) -> Dataset | None:
    if not {"epoch", "input", "target", "output"} <= {*table.columns}:
        return None
    if not any(isinstance(row.values.get("output"), dict) for row in table):
        return None
    if "events" in table.columns:
        notice("%s: its samples' messages are read, and their events are left out.", table.name)
    return converted(
        table, "an Inspect log", _sample, {"target": "reference", "output": "prediction"}
    )


def records_in(document: Json, path: Path) -> list[Any] | None:
    if not (isinstance(document.get("eval"), dict) and "status" in document):
        return None
    samples = document.get("samples")
    _check_log(document, path, has_samples=isinstance(samples, list) and bool(samples))
    return [_with_model(sample, document) for sample in document["samples"]]


def read_archive(path: Path) -> Dataset:
    """An `.eval` file is a zip archive with a JSON file for each sample."""
    # A log that is still being written has only its journal.
    header = next(_members(path, "header.json"), None) or next(_members(path, "_journal/st"), None)
    if header is None:
        raise DataError(f"{path} is not an Inspect log: it has no header.json.")
    _check_log(header.values, path, has_samples=any(_members(path, "samples/")))

    def rows() -> Iterator[Row]:
        for row in _members(path, "samples/"):
            yield replace(row, values=_with_model(row.values, header.values))

    return Dataset.of(path, rows)


def _members(path: Path, prefix: str) -> Iterator[Row]:
    # Inspect compresses with Zstandard, which the standard library reads from Python 3.14.
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            # A sample that was run again is in the archive twice, and its name finds the later one.
            names = {name for name in archive.namelist() if name.startswith(prefix)}
            for name in sorted(names, key=_in_number_order):
                where = f"{path}, {name}"
                if archive.getinfo(name).file_size > limits.JSON_FILE_BYTES:
                    raise DataError(f"{where} is over {limits.JSON_FILE_BYTES:,} bytes.")
                if name.endswith(".json"):
                    yield Row.of(where, parse_json(archive.read(name).decode(), path / name))
    except DataError:
        raise
    except Exception as error:  # A damaged archive can fail in zip, Zstandard or UTF-8.
        raise DataError(
            f"{path} cannot be read as an Inspect log ({error}). Copy or write it again."
        ) from error


def _in_number_order(name: str) -> tuple[str, str]:
    """Samples are stored as they finish, which differs from run to run."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name


def _check_log(log: Json, path: Path, *, has_samples: bool) -> None:
    if not has_samples:
        raise DataError(f"{path} is an Inspect log with no samples. Run it with --log-samples.")
    if (status := log.get("status", "started")) != "success":
        notice("%s: the log's status is %r, so samples may be missing.", path, status)


def _with_model(sample: Any, log: Json) -> Any:
    model = Row("", log).get("eval.model")
    return {"model": model} | sample if isinstance(sample, dict) else sample


def _sample(row: Row) -> Sample:
    values = present(row.values, _TRANSCRIPT)
    if attachments := row.values.get("attachments"):
        values = _attached(values, attachments)
    output = values.get("output", {})
    given = values.get("messages") or values.get("input", "")
    chat = [{"role": "user", "content": given}] if isinstance(given, str) else [*map(_shown, given)]
    replies = [choice["message"] for choice in output.get("choices") or ()][:1]
    answer = output.get("completion") or (text_of(replies) if replies else None)
    if answer is not None and chat[-1].get("role") == "assistant":
        chat.pop()
    error = values.get("error") or output.get("error")
    if not error and answer is None:
        error = values.get("limit") or "the sample has no output"
    fields = {"id": values.get("id"), **asked(chat), "prediction": answer}
    system = values.get("model") or output.get("model")
    return Sample(
        fields | present({"reference": values.get("target"), "system": system}),
        present(values, ("id", "target", "model", "scores")),
        dict(_scores(values.get("scores", {}))),
        error=failure(error) if error else None,
        repeat=values.get("epoch"),
        group=values.get("id"),
    )


def _shown(message: Json) -> Json:
    """A tool's failure is kept beside its content, where no judge would see it."""
    if message.get("error") and not message.get("content"):
        return message | {"content": f"The tool failed: {failure(message['error'])}"}
    return message


def _scores(scores: Json) -> Iterator[tuple[str, tuple[Any, Any]]]:
    for scorer, score in scores.items():
        value = score.get("value")
        parts = dict(enumerate(value)) if isinstance(value, list) else value
        named = {f"{scorer}_{k}": v for k, v in parts.items()} if isinstance(parts, dict) else None
        for name, grade in (named or {scorer: value}).items():
            number = _GRADES.get(grade, grade) if isinstance(grade, str) else grade
            yield name, (number, score.get("explanation"))


def _attached(value: Any, attachments: Json) -> Any:
    """Pictures and long texts are stored once, and named elsewhere by a hash."""
    if isinstance(value, str) and value.startswith("attachment://"):
        return attachments.get(value.removeprefix("attachment://"), value)
    if isinstance(value, dict):
        return {key: _attached(item, attachments) for key, item in value.items()}
    return [_attached(item, attachments) for item in value] if isinstance(value, list) else value
