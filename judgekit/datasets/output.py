"""Writing files so that a failure leaves the old one whole, and no input is overwritten."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from judgekit.errors import UsageError

_NOT_WRITTEN = (".docx", ".gz", ".ods", ".parquet", ".pdf", ".pkl", ".png", ".xls", ".yaml")


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None] = ()) -> None:
    """Refuse, before anything is spent, an output that is an input or cannot be written."""
    taken = [path for path in inputs if path is not None]
    for path in filter(None, outputs):
        if any(_same(path, other) for other in taken):
            raise UsageError(f"{path} is already an input or an output here. Choose another name.")
        if path.suffix.lower() in _NOT_WRITTEN:
            raise UsageError(
                f"judgekit writes no {path.suffix} files. Rows go in .jsonl, .csv or .xlsx, and "
                "reports in .html, .md or .json."
            )
        if os.path.isdir(path):  # noqa: PTH112 (Path raises on a long name)
            raise UsageError(f"{path} is a folder. Name a file to write.")
        try:
            if not is_stream(path):
                scratch = scratch_file(path)
                scratch.touch()
                scratch.unlink()
        except OSError as error:
            raise _unwritable(path, error) from error
        taken.append(path)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    target, scratch = Path(path), None
    try:
        if is_stream(target):
            with target.open("wb") as file:
                yield file
            return
        scratch = scratch_file(target)
        with scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        put_in_place(scratch, target)
    except OSError as error:
        raise _unwritable(target, error) from error
    finally:
        if scratch is not None:
            with suppress(OSError):
                scratch.unlink()


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


def scratch_file(path: Path) -> Path:
    """An unused name beside `path`, on the same disk so that it can be renamed into place."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")


def partial_name(path: Path) -> Path:
    """An unused name beside `path`, for the rows of a run that ended early."""
    marks = ("partial" if number == 1 else f"partial-{number}" for number in count(1))
    names = (path.with_stem(f"{path.stem}.{mark}") for mark in marks)
    return next(name for name in names if not name.exists())


def put_in_place(scratch: Path, path: Path) -> None:
    with suppress(OSError):
        shutil.copymode(path, scratch)
    scratch.replace(path.resolve())


def is_stream(path: Path) -> bool:
    """A device or a pipe, such as /dev/stdout, which renaming would destroy."""
    return path.exists() and not path.is_file()


def _same(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)


def _unwritable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write {path}: {error.strerror}. Choose another place for it.")
