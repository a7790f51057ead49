"""The files that hold people's labels. Lines are only ever added; docs/review.md has the format."""

import json
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, TypeVar

from judgekit.core.errors import DataError, UsageError
from judgekit.core.types import Json, to_json
from judgekit.datasets import LABELS_SUFFIX
from judgekit.results.history import OWN_FOLDER
from judgekit.results.labels.questions import LabelQuestion
from judgekit.results.migrations import LabellingRound, upgraded_label

FORMAT = 2
_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_MERGE_RULE = f"*{LABELS_SUFFIX} merge=union"
_log = logging.getLogger("judgekit")


class StoredLabel(NamedTuple):
    row: str
    """The row's name, which stands for all that the rater saw of it."""
    id: str
    metric: str
    question: str
    """The id of what the rater was asked. Empty in the first format."""
    rater: str
    blind: bool
    """Whether the rater had never been shown a verdict or another's label for the row."""
    label: str | float | list[Json] | None
    """A list has a `part` and a `label` for each part of the row.

    None for a row that was skipped, a label that was taken back, or a note alone.
    """
    note: str = ""
    skipped: bool = False
    corrects: bool = False
    """Whether it takes the place of the rater's blind label, which was a slip."""
    swapped: bool = False
    """Whether a pair was shown the other way round. The label is turned back, and the note not."""
    sample: str = ""
    """The id of the sample that drew the row, if one did."""

    @property
    def counts(self) -> bool:
        """Whether figures may rest on it."""
        return self.blind or self.corrects

    @property
    def is_answer(self) -> bool:
        """Whether it settles its row: a label or a skip, and not a note alone or a retraction."""
        return self.label is not None or self.skipped

    def is_by(self, rater: str) -> bool:
        return self.rater.casefold() == rater.casefold()

    def told_note(self, is_pair: bool) -> str:
        """The note, for a reader who sees a pair in its real order."""
        if self.note and self.swapped and is_pair:
            return f"{self.note} (The rater saw answer b as a, and answer a as b.)"
        return self.note


class SampleRows(NamedTuple):
    """The rows of one results file that was labelled, as a change to a sample's earlier rows."""

    id: str
    seed: int
    population: str
    added: dict[str, str]
    """By appeal, the names of the rows that are new to the sample."""
    absent: str
    """The names of the sample's earlier rows that the file lacks."""


class SheetRecord(NamedTuple):
    """A sheet that `judgekit label` wrote."""

    path: str
    draw: str
    question: str
    rows: str
    """The names of all the rows that it was drawn from."""
    seen: dict[str, list[str]]
    """By rater, those of its rows whose verdicts they had been shown."""
    size: int = 0
    """How many rows were drawn."""


class SameQuestion(NamedTuple):
    """A person's word on whether two questions are the same."""

    old: str
    new: str
    same: bool


Record = StoredLabel | SampleRows | SheetRecord | SameQuestion | LabelQuestion
Made = TypeVar("Made", StoredLabel, SampleRows, SheetRecord, LabellingRound)
_TYPES = {"label": StoredLabel, "sample": SampleRows, "sheet": SheetRecord, "same": SameQuestion}


@dataclass
class StoreContents:
    """What some files hold, oldest first. Where it matters, an entry comes with its file."""

    labels: list[tuple[Path, StoredLabel]] = field(default_factory=list)
    samples: list[SampleRows] = field(default_factory=list)
    sheets: list[tuple[Path, SheetRecord]] = field(default_factory=list)
    questions: dict[str, LabelQuestion] = field(default_factory=dict)
    answers: dict[frozenset[str], bool] = field(default_factory=dict)
    rounds: list[tuple[Path, LabellingRound]] = field(default_factory=list)

    def take(self, path: Path, record: Json) -> None:
        kind = record["type"]
        if kind == "label":
            self.labels.append((path, _made(StoredLabel, upgraded_label(record))))
        elif kind == "sample":
            self.samples.append(_made(SampleRows, record))
        elif kind == "sheet":
            self.sheets.append((path, _made(SheetRecord, {"size": 0} | record)))
        elif kind == "same":
            self.answers[frozenset((record["old"], record["new"]))] = record["same"]
        elif kind == "round":
            self.rounds.append((path, _made(LabellingRound, record)))
        else:
            self.questions[record["id"]] = LabelQuestion.from_dict(record)


def _made(kind: type[Made], record: Json) -> Made:
    return kind(*(record[name] for name in kind._fields))


def store_path(results: Path) -> Path:
    """Beside the results. Git ignores a project's past runs, so theirs go in its own folder."""
    if results.parent.parts[-2:] == (OWN_FOLDER, "history"):
        name = results.name.partition("@")[0]
        return results.parents[2] / f"{name}{LABELS_SUFFIX}"
    return results.with_name(Path(results.name.removesuffix(".gz")).stem + LABELS_SUFFIX)


def is_store(path: Path) -> bool:
    return path.name.endswith(LABELS_SUFFIX)


def stores_near(results: Path) -> list[Path]:
    """The files of labels beside some results, and in the project that the results are part of."""
    folder, project = results.resolve().parent, Path.cwd().resolve()
    found = list(results.parent.glob(f"*{LABELS_SUFFIX}"))
    if folder.is_relative_to(project):
        for folders in ("", "[!.]*/", "[!.]*/[!.]*/"):
            found += Path().glob(f"{folders}*{LABELS_SUFFIX}")
    return sorted(found)


class LabelStore:
    """Writes to `path`, and reads that file and the `others` as they are at each moment.

    So it follows other processes, git, and a file that is deleted.
    """

    def __init__(self, path: Path, others: Sequence[Path] = ()) -> None:
        self.path = path
        distinct = {each.resolve(): each for each in (*others, path)}
        self._paths = list(distinct.values())
        self._state: list[object] | None = None
        self._contents = StoreContents()
        self._reported: set[str] = set()

    @property
    def contents(self) -> StoreContents:
        """The same object for as long as no file changes."""
        state = list(map(_state_of, self._paths))
        if state != self._state:
            lines = [line for path in self._paths for line in self._lines(path)]
            contents = StoreContents()
            # A merge puts one rater's lines after another's, whichever came first.
            for _, where, path, record in sorted(lines, key=lambda line: line[0]):
                try:
                    contents.take(path, record)
                except (LookupError, TypeError, ValueError):
                    raise _not_ours(where) from None
            self._state, self._contents = state, contents
        return self._contents

    def _lines(self, path: Path) -> Iterator[tuple[str, str, Path, Json]]:
        """Each line's time, place, file and record."""
        try:
            lines = path.read_bytes().splitlines(keepends=True)
        except FileNotFoundError:
            return
        except OSError as error:
            raise DataError(f"Cannot read {path}: {error.strerror}.") from error
        for number, line in enumerate(lines, 1):
            where = f"{path}, line {number}"
            if not line.strip() or line.startswith(_CONFLICT_MARKS):
                continue
            try:
                record = json.loads(line)
            except ValueError:
                # A last line with no end may be one that another process is writing now.
                if line.endswith(b"\n") and where not in self._reported:
                    self._reported.add(where)
                    _log.warning("%s is damaged, and is not read.", where)
                continue
            if not isinstance(record, dict) or "format" not in record:
                raise _not_ours(where)
            if record["format"] not in (1, FORMAT):
                raise DataError(
                    f"{where} is in labels format {record['format']}. Upgrade judgekit."
                )
            yield str(record.get("time")), where, path, record

    def add(self, *entries: Record) -> None:
        """Returns once the lines are on the disk."""
        time, text = datetime.now(UTC).isoformat(timespec="microseconds"), ""
        for entry in entries:
            text += to_json({"format": FORMAT, **_as_record(entry), "time": time}) + "\n"
        try:
            with self.path.open("ab+") as file:
                file.seek(max(file.tell() - 1, 0))
                if file.read(1) not in (b"", b"\n"):  # A crash cut the last line short.
                    text = f"\n{text}"
                file.write(text.encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.") from error
        _let_git_merge(self.path)


def _as_record(entry: Record) -> Json:
    if isinstance(entry, LabelQuestion):
        return {"type": "question", **entry.to_dict()}
    kind = next(name for name, kind in _TYPES.items() if isinstance(entry, kind))
    return {"type": kind, **entry._asdict()}


def _state_of(path: Path) -> object:
    with suppress(OSError):
        found = path.stat()
        return found.st_ino, found.st_size, found.st_mtime_ns
    return None


def _not_ours(where: str) -> DataError:
    return DataError(f"{where} is not what judgekit writes. Restore it, or move the file away.")


def _let_git_merge(store: Path) -> None:
    """In a repository, tells git to keep both sides' lines where two raters have added theirs."""
    rules = store.with_name(".gitattributes")
    if any((folder / ".git").exists() for folder in store.resolve().parents):
        with suppress(OSError), rules.open("x", encoding="utf-8") as file:
            file.write(f"{_MERGE_RULE}\n")
