"""The one rule for an output whose name is taken.

A file that judgekit did not write is never replaced, and neither are labels. Grades and aligned
judges give way only to their own kind, and a copy is kept. A report can be made again, so it is
simply replaced, unless someone has edited it. A copy is kept of any workbook that someone has
changed, whatever its kind.
"""

import filecmp
import hashlib
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import StrEnum
from pathlib import Path

from judgekit.core.errors import UsageError
from judgekit.datasets.output import is_stream, unused_name, unwritable
from judgekit.datasets.reading import read_table
from judgekit.datasets.sheets import SHEET_SUFFIXES, write_cells
from judgekit.datasets.workbooks import has_own_tab, is_as_written

LABELS_SUFFIX = ".labels.jsonl"
_SAMPLE_BYTES = 2**16
_SIGNATURE = re.compile(r"\n(?:<!-- )?Written by judgekit \((\w{8})\)(?: -->)?\n")
_PAGE = re.compile(r"\A<!doctype html>.{0,400}script-src 'sha256-.{0,100}href=\"data:,\"", re.S)
_TABULAR = re.compile(
    r"\\begin\{tabular\}\{[lr]*\}\n\\hline\n.* \\\\\n\\hline\n"
    r"(.* \\\\\n)*\\hline\n\\end\{tabular\}\n"
)
_FIGURES = re.compile(r'\A\{\n  "(format": 1|adopted": \w+),\n  "(?!tests")')
_JUDGE = re.compile(r'\A\{\s*"kind": "judgekit[^"]*",\s*"format"')
_ROW_DETAILS = re.compile(r'"judgekit": ?\{\s*"format"')
_copied: ContextVar[Path | None] = ContextVar("copied", default=None)
"""The file that is being replaced, of which a copy has been made already."""
_log = logging.getLogger("judgekit")


class FileKind(StrEnum):
    """What a file holds, in the words that a message uses."""

    RESULTS = "graded rows"
    JUDGE = "an aligned judge"
    REPORT = "a report"
    SHEET = "a sheet for people's labels"
    LABELS = "people's labels"
    OTHER = "data that judgekit did not write"


def kind_of(path: Path) -> FileKind | None:
    """What is at `path`, going by its content; None if there is nothing to lose."""
    if path.name.endswith(LABELS_SUFFIX):
        return FileKind.LABELS
    try:
        if is_stream(path) or not path.exists() or not path.stat().st_size:
            return None
        if path.suffix.lower() in SHEET_SUFFIXES:
            return _kind_of_sheet(path)
        return _kind_of_text(path)
    except OSError as error:
        raise unwritable(path, error) from error


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _kind_of_sheet(path: Path) -> FileKind:
    try:
        # Someone's own workbook may hold a table that was pasted from one of ours.
        if _is_workbook(path) and not has_own_tab(path):
            return FileKind.OTHER
        columns = read_table(path).columns
    except UsageError:
        return FileKind.OTHER
    if "judgekit_key" in columns:
        return FileKind.SHEET
    if "judgekit" in columns:
        return FileKind.RESULTS
    has_intervals = any({f"{name} low", f"{name} high"} <= {*columns} for name in columns)
    return FileKind.REPORT if has_intervals else FileKind.OTHER


def _kind_of_text(path: Path) -> FileKind:
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(_SAMPLE_BYTES)
        # A row's verdict comes after its texts, which may be long.
        start += file.readline(_SAMPLE_BYTES * 2**10)
    if _JUDGE.match(start):
        return FileKind.JUDGE
    if _PAGE.match(start) or _FIGURES.match(start):
        return FileKind.REPORT
    if start.startswith(("{", "[")) and _ROW_DETAILS.search(start):
        return FileKind.RESULTS
    if path.suffix.lower() in (".md", ".txt", ".tex"):
        text = _text_of(path)
        if _SIGNATURE.search(text) or _TABULAR.fullmatch(text):
            return FileKind.REPORT
    return FileKind.OTHER


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def check_replaceable(path: Path, kind: FileKind) -> None:
    """Refuses a name that is taken by anything but an earlier output of the same kind."""
    found = kind_of(path)
    if found is FileKind.LABELS and not path.exists():
        raise UsageError(f"{path} is a name that is kept for people's labels. Choose another.")
    if found not in (None, kind):
        raise UsageError(
            f"{path} already holds {found}, which would be lost. Choose another name, or delete "
            "the file if you no longer want it."
        )


def signed(text: str, *, as_comment: bool) -> str:
    """A report's text with a last line by which it is known again, and an edit is noticed."""
    line = f"Written by judgekit ({_checksum(text)})"
    return f"{text}\n<!-- {line} -->\n" if as_comment else f"{text}\n{line}\n"


def was_edited(path: Path) -> bool:
    """Whether a signed report has changed since it was written."""
    text = _text_of(path)
    mark = _SIGNATURE.search(text)
    return not mark or mark[1] != _checksum(text[: mark.start()] + text[mark.end() :])


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


@contextmanager
def keeping_copy(path: Path, is_needless: Callable[[Path], bool]) -> Iterator[None]:
    """Copies what is at `path` aside while it is replaced, and says where the copy is.

    The copy is dropped afterwards if `is_needless` finds nothing in it that the new file lacks.
    A changed workbook is always kept, since it can hold much that reading its rows does not show.
    """
    if _copied.get() == path or kind_of(path) is None:
        yield
        return
    copy = unused_name(path, "previous")
    try:
        shutil.copy2(path, copy)
    except OSError as error:
        with suppress(OSError):
            copy.unlink()
        raise unwritable(copy, error) from error
    token = _copied.set(path)
    try:
        yield
    finally:
        _copied.reset(token)
        if filecmp.cmp(path, copy, shallow=False):
            copy.unlink()
        elif _is_workbook(copy) and not is_as_written(copy):
            _log.warning("The earlier %s may hold someone's changes, and is now %s", path, copy)
        elif is_needless(copy):
            copy.unlink()
        else:
            _log.warning("The earlier %s held what the new one lacks, and is now %s", path, copy)


def write_sheet(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Writes xlsx, TSV or CSV, by the name, and keeps a copy of a workbook that was changed."""
    target = Path(path)
    if _is_workbook(target):
        with keeping_copy(target, lambda _: True):
            write_cells(target, columns, rows)
    else:
        write_cells(target, columns, rows)
