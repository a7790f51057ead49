"""The samples in Inspect's `.json` and `.eval` logs, with those that a run never reached."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError
from judgekit.core.types import Json
from judgekit.datasets import limits
from judgekit.datasets.formats.samples import notice
from judgekit.datasets.table import Dataset, Row
from judgekit.datasets.textfiles import parse_json

Rows = Callable[[], Iterator[Row]]

# Stored, deflate and Zstandard. Zip's other methods can unpack one block to gigabytes.
_METHODS = (0, 8, 93)
# A log that is still being written has no header yet, only the start of its journal.
_HEADERS = ("header.json", "_journal/start.json")
_PIECE_BYTES = 4096


def records_in(document: Json, path: Path) -> list[Any] | None:
    if not (isinstance(document.get("eval"), dict) and "status" in document):
        return None
    listed = document.get("samples")
    if not isinstance(listed, list):
        listed = []
    samples = [Row.of(f"{path}, row {number}", each) for number, each in enumerate(listed, 1)]
    rows = _log_rows(document, path, lambda: iter(samples), len(samples))
    return [row.values for row in rows()]


def _log_rows(log: Json, path: Path, samples: Rows, count: int) -> Rows:
    """The log's `count` samples, each with its model, and a failed one for each that is missing.

    The samples that finish first are the easy ones, so their mean is not the run's.
    """
    if not count:
        raise DataError(f"{path} is an Inspect log with no samples. Run it with --log-samples.")
    header = Row(str(path), log)
    model = header.get("eval.model")
    status = log.get("status", "started")
    missing: list[tuple[Any, int]] = []
    if status != "success":
        notice("%s: the log's status is %r, so samples may be missing.", path, status)
        missing = _missing(header, samples)
    cause = f"the run did not finish this sample: its status is {status!r}"

    def rows() -> Iterator[Row]:
        for row in samples():
            yield replace(row, values={"model": model, **row.values})
        for id_, epoch in missing:
            values = {"model": model, "id": id_, "epoch": epoch, "error": cause}
            yield Row(f"{path}, sample {id_}", values)

    return rows


def _missing(header: Row, samples: Rows) -> list[tuple[Any, int]]:
    """The id and the epoch of each sample that the run planned, and the log does not hold."""
    found = {(str(row.get("id")), str(row.get("epoch"))) for row in samples()}
    epochs = header.get("eval.config.epochs")
    if not isinstance(epochs, int) or epochs < 1:
        epochs = 1
    ids = header.get("eval.dataset.sample_ids")
    planned = len(ids) if isinstance(ids, list) else _planned_count(header)
    if planned * epochs - len(found) > limits.MISSING_SAMPLES:
        raise DataError(
            f"{header.where} lacks over {limits.MISSING_SAMPLES:,} of its samples. "
            "Finish the run with inspect eval-retry."
        )
    if not isinstance(ids, list):  # Older logs only count their samples.
        ids = sorted({id_ for id_, _ in found})
        ids += [f"missing-{number}" for number in range(1, planned - len(ids) + 1)]
        ids = ids[:planned]
    return [
        (id_, epoch)
        for id_ in ids
        for epoch in range(1, epochs + 1)
        if (str(id_), str(epoch)) not in found
    ]


def _planned_count(header: Row) -> int:
    """How many of the data set's samples the run was to take; 0 if the log does not say."""
    total = header.get("eval.dataset.samples")
    if not isinstance(total, int) or header.get("eval.config.sample_id") is not None:
        return 0
    match header.get("eval.config.limit"):
        case int(limit):
            return min(total, limit)
        case [int(start), int(end)]:
            return min(total, end) - start
    return total


def read_archive(path: Path) -> Dataset:
    """An `.eval` file, which is a zip archive with a header and a JSON file for each sample."""
    with _opened(path) as archive:
        # A sample that was run again is in the archive twice, and its name finds the later one.
        names = set(archive.namelist())
        header = next((name for name in _HEADERS if name in names), None)
        if header is None:
            raise DataError(f"{path} is not an Inspect log: it has no header.json.")
        members = [name for name in names if name.startswith("samples/") and name.endswith(".json")]
        members.sort(key=_in_number_order)
        _check_size(archive, [header, *members], path)
        log = _member(archive, header, path)

    def samples() -> Iterator[Row]:
        with _opened(path) as archive:
            for name in members:
                yield _member(archive, name, path)

    return Dataset.of(path, _log_rows(log.values, path, samples, len(members)))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # Inspect compresses with Zstandard, which the standard library reads from Python 3.14.
    if sys.version_info >= (3, 14):
        import zipfile
    else:
        from backports.zstd import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except DataError:
        raise
    except Exception as error:  # A damaged archive can fail in zip, Zstandard or UTF-8.
        raise DataError(
            f"{path} cannot be read as an Inspect log ({error}). Copy or write it again."
        ) from error


def _check_size(archive: Any, names: list[str], path: Path) -> None:
    """Refuses an archive that would fill memory, before any of it is parsed."""
    unpacked = limits.Allowance(limits.UNPACKED_LOG, path)
    for name in names:
        entry = archive.getinfo(name)
        if entry.compress_type not in _METHODS:
            raise DataError(f"{path}, {name} is not packed as Inspect packs it. Write it again.")
        if entry.file_size > limits.JSON_FILE_BYTES:
            raise DataError(f"{path}, {name} is over {limits.JSON_FILE_BYTES:,} bytes.")
        unpacked.use(entry.file_size)
    values = limits.Allowance(limits.UNPACKED_VALUES, path)
    for name in names:
        # JSON's punctuation is ASCII, and Latin-1 cannot fail on half a character.
        values.use_json(piece.decode("latin-1") for piece in _pieces(archive, name))


def _pieces(archive: Any, name: str) -> Iterator[bytes]:
    """A member's bytes, a few at a time, since it may be far larger than it declares."""
    with archive.open(name) as member:
        yield from iter(partial(member.read, _PIECE_BYTES), b"")


def _member(archive: Any, name: str, path: Path) -> Row:
    text = b"".join(_pieces(archive, name)).decode()
    return Row.of(f"{path}, {name}", parse_json(text, path / name))


def _in_number_order(name: str) -> tuple[str, str]:
    """A key that sorts samples by number. They are stored as they finish, which varies."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name
