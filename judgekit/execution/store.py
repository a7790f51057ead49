"""A run on disk: its spec and its finished records, in one SQLite file that one driver writes."""

import json
import sqlite3
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from judgekit.core.errors import DataError, RunStopped, UsageError, excerpt
from judgekit.core.types import Image, Json, Usage, to_json
from judgekit.core.types.image import portable

FORMAT = 1
FILE = "run.sqlite"
ANSWERS = ""
"""The stage that holds the answers. Each way of grading them is a stage of its own."""
_PICTURE_SIDE = 1024
_SCHEMA = f"""
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE units (id TEXT PRIMARY KEY, fingerprint TEXT);
CREATE TABLE records (
    stage TEXT, id TEXT, data TEXT, error TEXT, usage TEXT, PRIMARY KEY (stage, id)
);
CREATE TABLE pictures (digest TEXT PRIMARY KEY, bytes BLOB);
PRAGMA user_version = {FORMAT};
"""


@dataclass(frozen=True)
class Record:
    """One stage's result for one item. With an error, the next run tries it again."""

    id: str
    data: Json = field(default_factory=dict)
    error: str | None = None
    usage: Usage = field(default_factory=Usage)
    pictures: tuple[Image, ...] = ()
    """Pictures to keep for the report, each stored once. `data` refers to them by digest."""


class StoredImage(Image):
    """A picture that stays in its run until it is read, so that a report can name thousands."""

    def __init__(self, file: Path, digest: str) -> None:
        super().__init__(b"", f"a picture in {file}")
        self._address = f"{file.absolute().as_uri()}?mode=ro"
        self._key = digest

    def read(self) -> bytes:
        query = "SELECT bytes FROM pictures WHERE digest = ?"
        try:
            with closing(sqlite3.connect(self._address, timeout=60, uri=True)) as db:
                row = db.execute(query, [self._key]).fetchone()
        except sqlite3.Error as error:
            raise DataError(f"Cannot read {self.name}: {error}.") from error
        if row is None:
            raise DataError(f"Cannot read {self.name}: the run has been replaced.")
        return bytes(row[0])


class RunStore:
    def __init__(self, folder: Path | None, *, write: bool) -> None:
        """To `write` creates the run if need be. With no folder, it is empty and never saved."""
        self.folder = folder
        self._lock: sqlite3.Connection | None = None
        if folder and not write and not (folder / FILE).is_file():
            raise DataError(f"{folder} is not a run: it holds no {FILE}.")
        try:
            if folder and write:
                folder.mkdir(parents=True, exist_ok=True)
                self._lock = _lock(folder)
            self._db = _connect(folder / FILE if folder else ":memory:")
            version = self._db.execute("PRAGMA user_version").fetchone()[0]
            if version == 0 and write:
                self._db.executescript(f"BEGIN; {_SCHEMA} COMMIT;")
                self.set_fact("id", uuid.uuid4().hex)
            elif version == 0:
                raise sqlite3.DatabaseError("the file is empty")
            elif version != FORMAT:
                raise DataError(f"{folder} is a run in format {version}. Upgrade judgekit.")
            # Found now, damage costs nothing. Found later, it would cost the calls made meanwhile.
            if self._db.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise sqlite3.DatabaseError("some of its pages cannot be read")
        except (sqlite3.OperationalError, OSError) as error:
            raise DataError(f"The run {folder} cannot be opened: {error}.") from error
        except sqlite3.Error as error:
            raise self._damaged(error) from error

    def fact(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row and self._decoded(row[0])

    def set_fact(self, name: str, value: object) -> None:
        with self._transaction():
            self._db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, to_json(value)])

    def fingerprints(self) -> dict[str, str]:
        """What each unit's input was when it was answered."""
        return dict(self._db.execute("SELECT id, fingerprint FROM units"))

    def finished(self, stage: str) -> set[str]:
        query = "SELECT id FROM records WHERE stage = ? AND error IS NULL"
        return {row[0] for row in self._db.execute(query, [stage])}

    def record(self, stage: str, item: str) -> Record | None:
        query = "SELECT data, error, usage FROM records WHERE stage = ? AND id = ?"
        row = self._db.execute(query, [stage, item]).fetchone()
        return (
            Record(item, self._decoded(row[0]), row[1], Usage(**self._decoded(row[2])))
            if row
            else None
        )

    def picture(self, digest: str) -> Image | None:
        row = self._db.execute("SELECT 1 FROM pictures WHERE digest = ?", [digest]).fetchone()
        return StoredImage(self.folder / FILE, digest) if row and self.folder else None

    def save(self, unit: str, fingerprint: str, stages: Mapping[str, Iterable[Record]]) -> None:
        """Keep a unit's new records: all of them, or none."""
        with self._transaction():
            self._db.execute("INSERT OR REPLACE INTO units VALUES (?, ?)", [unit, fingerprint])
            for stage, records in stages.items():
                for record in records:
                    self._save(stage, record)

    def _save(self, stage: str, record: Record) -> None:
        error = record.error and record.error.encode(errors="replace").decode()
        self._db.execute(
            "INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?)",
            [stage, record.id, to_json(record.data), error, to_json(record.usage.to_dict())],
        )
        for image in record.pictures:
            if not self._db.execute(
                "SELECT 1 FROM pictures WHERE digest = ?", [image.digest]
            ).fetchone():
                kept = portable(image, _PICTURE_SIDE)[1]
                self._db.execute("INSERT INTO pictures VALUES (?, ?)", [image.digest, kept])

    def _decoded(self, text: str) -> Any:
        try:
            return json.loads(text)
        except (ValueError, TypeError) as error:
            raise self._damaged("a record cannot be read") from error

    def _damaged(self, cause: object) -> DataError:
        return DataError(
            f"The run {self.folder} is damaged, and cannot be opened: {cause}. Restore {FILE} "
            "from a copy, or use another folder for --run: what is cached is not paid for again."
        )

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        try:
            with self._db:
                yield
        except sqlite3.OperationalError as error:
            raise RunStopped(
                f"The run {self.folder} cannot be written ({error}). Make room and run again: "
                "what was saved or cached is not paid for twice."
            ) from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._db.close()
        if self._lock is not None:
            self._lock.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self._damaged(excerpt(str(error))) from error


def _connect(path: Path | str) -> sqlite3.Connection:
    # The default journal leaves a finished run as one file, which can be copied or read-only.
    connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
    connection.execute("PRAGMA synchronous = NORMAL")
    return connection


def _lock(folder: Path) -> sqlite3.Connection:
    """Lock the run for one writer. SQLite's lock works everywhere, and ends with its process."""
    lock = sqlite3.connect(folder / ".lock", timeout=0, check_same_thread=False)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        lock.close()
        if "locked" not in str(error):
            raise
        raise UsageError(f"Another process is writing the run {folder}. Wait for it.") from error
    return lock
