"""Writing files so that a failure leaves the old one whole, and no input is overwritten."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from judgekit.core.errors import UsageError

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
                with scratch_file(path) as scratch:
                    scratch.touch()
                clear_orphans(path)
        except OSError as error:
            raise unwritable(path, error) from error
        taken.append(path)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    target = Path(path)
    try:
        if is_stream(target):
            with target.open("wb") as file:
                yield file
            return
        with scratch_file(target) as scratch:
            with scratch.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            put_in_place(scratch, target)
    except OSError as error:
        raise unwritable(target, error) from error


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode(errors="replace"))


def append_text(path: Path, text: str) -> None:
    """Adds a paragraph to whatever the file holds."""
    try:
        gap = "\n\n" if path.is_file() and path.stat().st_size else ""
        with path.open("ab") as file:
            file.write((gap + text).encode(errors="replace"))
    except OSError as error:
        raise unwritable(path, error) from error


@contextmanager
def scratch_file(path: Path) -> Iterator[Path]:
    """An unused name beside `path`, on the same disk so that it can be renamed into place.

    A lock beside it, which ends with this process, tells it from what a killed run left.
    """
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    with _owning(scratch):
        yield scratch


@contextmanager
def _owning(scratch: Path) -> Iterator[None]:
    """Holds a scratch file's lock, and then deletes both. Raises OSError if it is in use."""
    from filelock import FileLock

    lock = _lock_of(scratch)
    held = FileLock(lock, thread_local=False)
    held.acquire(blocking=False)
    try:
        yield
    finally:
        with suppress(OSError):
            scratch.unlink()
        held.release()
        with suppress(OSError):
            lock.unlink()


def _lock_of(scratch: Path) -> Path:
    return scratch.with_name(f"{scratch.name}.judgekit-lock")


def clear_orphans(path: Path) -> None:
    """Deletes the scratch files that killed runs left in the folder of `path`."""
    target = path.resolve()
    for scratch in target.parent.glob(f".*.{'[0-9a-f]' * 8}.tmp"):
        if scratch.name.startswith(f".{target.name[:100]}.") or _lock_of(scratch).exists():
            with suppress(OSError), _owning(scratch):
                pass


def unused_name(path: Path, mark: str) -> Path:
    """A free name beside `path`, such as `rows.partial.jsonl` or `rows.partial-2.jsonl`."""
    marks = (mark if number == 1 else f"{mark}-{number}" for number in count(1))
    names = (path.with_stem(f"{path.stem}.{each}") for each in marks)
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


def unwritable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write {path}: {error.strerror}. Choose another place for it.")
