"""Text files in whatever encoding they were saved, and the JSON in them, within the limits."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, TextIO, cast

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import Json
from judgekit.core.types.encoding import SAMPLE_BYTES, detect_encoding, undecodable
from judgekit.datasets import limits

_PIECE = 2**20


class TextFile:
    """A file that can be read many times. One named `.gz` is unpacked as it is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._packed = path.suffix.lower() == ".gz"
        with self._bytes() as file:
            self._encoding = detect_encoding(file.read(SAMPLE_BYTES), str(path))

    def lines(self) -> Iterator[str]:
        """Each line with its own ending, whichever kind that is."""
        with self._text(newline="") as file:
            lines = iter(partial(file.readline, limits.LINE_CHARACTERS), "")
            for number, line in enumerate(lines, 1):
                if len(line) >= limits.LINE_CHARACTERS:
                    raise DataError(
                        f"{self.path}, line {number}: over {limits.LINE_CHARACTERS:,} characters."
                    )
                yield line

    def read(self) -> str:
        with self._text(newline=None) as file:
            return file.read()

    def json(self) -> Any:
        with self._bytes() as file:
            file.seek(limits.JSON_FILE_BYTES)
            if file.read(1):
                raise DataError(
                    f"{self.path} is over {limits.JSON_FILE_BYTES:,} bytes. Save it as JSON Lines."
                )
        if self._packed:
            with self._text(newline=None) as text:
                pieces = iter(partial(text.read, _PIECE), "")
                limits.Allowance(limits.UNPACKED_VALUES, self.path).use_json(pieces)
        return parse_json(self.read(), self.path)

    def json_lines(self, most: int | None = None) -> Iterator[tuple[int, str]]:
        """Each line that is not blank, with its number, among the first `most` lines."""
        for number, line in enumerate(islice(self.lines(), most), 1):
            # A line that was packed small may fill memory once it is parsed.
            if self._packed and len(line) > limits.UNPACKED_VALUES.base:
                pieces = (line[start : start + _PIECE] for start in range(0, len(line), _PIECE))
                limits.Allowance(limits.UNPACKED_VALUES, self.path).use_json(pieces)
            if line.strip():
                yield number, line.lstrip("\ufeff")

    @contextmanager
    def _bytes(self) -> Iterator[BinaryIO]:
        try:
            with gzip.open(self.path) if self._packed else self.path.open("rb") as file:
                yield cast(BinaryIO, file)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise DataError(
                f"{self.path} cannot be unpacked ({error}). Compress or copy it again."
            ) from error
        except OSError as error:
            raise DataError(f"Cannot read {self.path}: {error.strerror}.") from error

    @contextmanager
    def _text(self, newline: str | None) -> Iterator[TextIO]:
        try:
            with (
                self._bytes() as file,
                io.TextIOWrapper(file, self._encoding, newline=newline) as text,
            ):
                yield text
        except UnicodeError as error:
            raise undecodable(f"{self.path}, line {self._damaged_line()}") from error

    def _damaged_line(self) -> int:
        """The number of the first line that cannot be decoded, which the error does not give."""
        with self._bytes() as file, io.TextIOWrapper(file, self._encoding, "replace") as text:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)


def suffix_of(path: Path) -> str:
    """The suffix that says what a file holds: `.csv` for `rows.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def unfinished_line(path: Path) -> int | None:
    """The number of a JSON Lines file's last line, if its writer stopped in the middle of it."""
    whole, last = 0, b""
    try:
        with path.open("rb") as file:
            if file.seek(0, io.SEEK_END) == 0:
                return None
            file.seek(-1, io.SEEK_END)
            if file.read() == b"\n":
                return None
            file.seek(0)
            for last in iter(partial(file.readline, limits.LINE_CHARACTERS), b""):
                whole += last.count(b"\n")
        json.loads(last)
    except (OSError, RecursionError):  # Reading the rows will say what is wrong.
        return None
    except ValueError:
        if whole and last.startswith(b"{"):
            return whole + 1
    return None


def read_json(path: Path) -> Any:
    """A whole JSON file, in any encoding, within the limits on size and nesting."""
    return TextFile(path).json()


def object_in(line: str) -> Json | None:
    """The object on a line, parsed quickly and without the limits; None if it holds none."""
    from pydantic_core import from_json

    # The first takes half the time, and refuses half of a surrogate pair, which logs do hold.
    for parse in (from_json, json.loads):
        with suppress(ValueError, RecursionError):
            value = parse(line)
            return value if isinstance(value, dict) else None
    return None


def parse_json(text: str, path: Path, first_line: int = 1) -> Any:
    try:
        value = _decode(text)
    except json.JSONDecodeError as error:
        line = first_line + min(error.lineno, text.rstrip().count("\n") + 1) - 1
        if text.startswith("<<<<<<< ", error.pos):
            raise DataError(
                f"{path}, line {line}: git has left a merge conflict here. Resolve it, or keep "
                "one side with git checkout --ours."
            ) from error
        raise DataError(
            f"{path}, line {line}: not valid JSON ({error.msg}, column {error.colno})."
        ) from error
    except RecursionError:
        raise DataError(_too_deep(f"{path}, line {first_line}")) from None
    except ValueError as error:
        raise DataError(f"{path}, line {first_line}: {error}.") from error
    if len(text) > limits.CELL_CHARACTERS or text.count("[") + text.count("{") > limits.NESTING:
        _check_limits(value, f"{path}, line {first_line}")
    return value


def _object_without_conflicts(pairs: list[tuple[str, Any]]) -> Json:
    value = dict(pairs)
    if len(value) < len(pairs):
        for key, item in pairs:
            if value[key] != item:
                raise ValueError(f"an object gives the key {excerpt(key)} two values; keep one")
    return value


_decode = json.JSONDecoder(object_pairs_hook=_object_without_conflicts).decode


def _check_limits(value: object, where: str, depth: int = 0) -> None:
    if depth > limits.NESTING:
        raise DataError(_too_deep(where))
    if isinstance(value, str) and len(value) > limits.CELL_CHARACTERS:
        raise DataError(f"{where}: a text is over {limits.CELL_CHARACTERS:,} characters.")
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _check_limits(item, where, depth + 1)


def _too_deep(where: str) -> str:
    return f"{where}: JSON is nested more than {limits.NESTING} levels deep."
