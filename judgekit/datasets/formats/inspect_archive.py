"""Inspect's `.eval` files: zip archives with a header, and a JSON file for each sample."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from judgekit.core.errors import DataError
from judgekit.datasets import limits
from judgekit.datasets.formats.inspect_logs import log_rows
from judgekit.datasets.table import Dataset, Row
from judgekit.datasets.textfiles import parse_json

# Stored, deflate and Zstandard. Zip's other methods can unpack one block to gigabytes.
_METHODS = (0, 8, 93)
# A log that is still being written has no header yet, only the start of its journal.
_HEADERS = ("header.json", "_journal/start.json")
_PIECE_BYTES = 4096


def read_archive(path: Path) -> Dataset:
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

    return Dataset.of(path, log_rows(log.values, path, samples, len(members)))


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
