"""Replies that were already paid for, in one SQLite file that processes share."""

import asyncio
import json
import logging
import os
import sqlite3
import sys
import time
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Protocol, Self

from judgekit.core.resources import cache_dir, user_path
from judgekit.core.types import Json, to_json
from judgekit.models.scratch import clear_unfinished_records

_FILE = "replies-v1.sqlite"
_SCHEMA = """
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, model TEXT, entry TEXT) WITHOUT ROWID
"""
_EXPECTED_SCHEMA = """
CREATE TABLE IF NOT EXISTS expected (model TEXT, key TEXT, served TEXT, PRIMARY KEY (model, key))
WITHOUT ROWID
"""
_SECONDS_BETWEEN_LOOKS = 0.05
_ROWS_AT_ONCE = 64
_log = logging.getLogger("judgekit")


class Cache:
    """Stores replies by key. A cache that fails is only worth a warning, so no method raises."""

    def __init__(self, folder: bool | str | os.PathLike[str] | None = True) -> None:
        if folder is True:
            folder = cache_dir()
        self.path = user_path(folder) / _FILE if folder else None
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._claims: BinaryIO | None = None
        self._unsaved: dict[str, tuple[str, ...]] = {}
        self._to_release: list[str] = []
        self._usable = self.path is not None
        self._warned = self._replaced = False

    def get(self, key: str) -> Json | None:
        rows = (
            [self._unsaved[key][2:]]
            if key in self._unsaved
            else self._execute("SELECT entry FROM replies WHERE key = ?", key)
        )
        try:
            entry = json.loads(rows[0][0]) if rows else None
        except (ValueError, TypeError):
            return None
        return entry if isinstance(entry, dict) else None

    def put(self, key: str, model: str, entry: Json) -> None:
        """Store a reply. It is committed in the event loop's next turn, with this turn's others.

        A killed process thus loses only the calls that were in flight.
        """
        if not self._unsaved:
            asyncio.get_running_loop().call_soon(self._save)
        self._unsaved[key] = (key, model, to_json(entry))

    def _save(self) -> None:
        rows, self._unsaved = list(self._unsaved.values()), {}
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = rows[start : start + _ROWS_AT_ONCE]
            places = ", ".join(["(?, ?, ?)"] * len(part))
            self._execute(f"INSERT OR REPLACE INTO replies VALUES {places}", *chain(*part))
        while self._to_release:
            self.claim(self._to_release.pop(), release=True)

    def claim(self, key: str, *, release: bool = False) -> bool:
        """Tell other processes that this reply is being fetched. False if one of them has said so.

        A claim is a lock on one byte of an empty file, so it ends when its process does.
        """
        if sys.platform == "win32" or self.path is None:
            return True
        if release and key in self._unsaved:
            self._to_release.append(key)
            return True
        import fcntl

        try:
            if self._claims is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._claims = self.path.with_suffix(".claims").open("ab", buffering=0)
        except OSError:
            return True  # Nor could another process leave its reply here.
        operation = fcntl.LOCK_UN if release else fcntl.LOCK_EX | fcntl.LOCK_NB
        try:
            fcntl.lockf(self._claims, operation, 1, int(key[:15], 16))
        except OSError as error:  # Any other error is from a file system that has no locks.
            return not isinstance(error, BlockingIOError | PermissionError)
        return True

    def expected_models(self, model: str) -> dict[str, str]:
        """By key, the served model that `expect_model` noted."""
        rows = self._execute("SELECT key, served FROM expected WHERE model = ?", model)
        return {row[0]: row[1] for row in rows}

    def expect_model(self, model: str, keys: list[str], served: str) -> None:
        """Note that a run which makes one of these requests is to be by the model `served`."""
        statement = "INSERT OR REPLACE INTO expected SELECT ?, value, ? FROM json_each(?)"
        self._execute(statement, model, served, json.dumps(keys))

    def counts(self) -> dict[str, int]:
        """The number of entries for each model."""
        rows = self._execute("SELECT model, count(*) FROM replies GROUP BY model ORDER BY model")
        return {model: int(count) for model, count in rows}

    def clear(self, model: str | None = None) -> None:
        self._execute("DELETE FROM replies WHERE ?1 IS NULL OR model = ?1", model)
        self._execute("DELETE FROM expected WHERE ?1 IS NULL OR model = ?1", model)
        self._execute("VACUUM")
        self._execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._save()
        self._disconnect()
        if self._claims is not None:
            self._claims.close()
            self._claims = None

    def _disconnect(self) -> None:
        if self._connection is not None:
            with suppress(sqlite3.Error):
                self._connection.close()
            self._connection = None

    def _execute(self, statement: str, *parameters: str | None) -> list[tuple[str, ...]]:
        if not self._usable:
            return []
        try:
            self._connection = self._connection or self._connect()
            return self._connection.execute(statement, parameters).fetchall()
        except (sqlite3.Error, OSError) as error:
            if _is_corrupt(error) and self._set_aside():
                return self._execute(statement, *parameters)
            self._usable = self._connection is not None
            self._warn(error)
            return []

    def _connect(self) -> sqlite3.Connection:
        assert self.path is not None
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            clear_unfinished_records(self.path.parent)
            self._inode = self.path.stat().st_ino if self.path.exists() else None
            return _open_for_writing(self.path)
        except (sqlite3.Error, OSError) as error:
            if _is_corrupt(error) or not self.path.is_file():
                raise
            self._warn(error)
            uri = f"{self.path.resolve().as_uri()}?immutable=1"
            return sqlite3.connect(uri, uri=True, check_same_thread=False)

    def _set_aside(self) -> bool:
        """Move a damaged file out of the way, so that a new one can begin. False if that fails."""
        assert self.path is not None
        if self._replaced:
            return False
        self._replaced = True
        self._disconnect()
        try:
            if self._inode not in (None, self.path.stat().st_ino):
                return True  # Another process has done it.
            aside = f"{self.path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
            for suffix in ("-wal", "-shm", ""):
                with suppress(FileNotFoundError):
                    Path(f"{self.path}{suffix}").replace(f"{aside}{suffix}")
        except OSError:
            return False
        _log.warning(
            "The cache was damaged, so it is set aside as %s, and a new one is begun. Its replies "
            "are paid for again when they are needed.",
            aside,
        )
        return True

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            self._warned = True
            _log.warning(
                "The cache %s cannot be written (%s). The run goes on, but another would pay "
                "again. Set JUDGEKIT_CACHE_DIR to a folder with room.",
                self.path,
                error,
            )


class KeyLocks(Protocol):
    """The cache as a run uses it. Workers on other machines reach the driver's through this."""

    async def lock(self, key: str) -> Json | None:
        """Wait until nobody else holds the key, hold it, and return what the cache has for it."""

    async def unlock(self, key: str, model: str, entry: Json | None) -> None:
        """Let the key go, storing `entry` if there is one."""


class LocalKeyLocks:
    """Identical requests are paid for once, even when they are made together, by any process.

    With `refresh`, nothing that was cached before this run is found. `wait` is how many seconds
    another process is given, since it may be suspended. With none, no key is claimed.
    """

    def __init__(self, cache: Cache, *, refresh: bool = False, wait: float = 0) -> None:
        self._cache = cache
        self._wait = wait
        self._held: dict[str, asyncio.Event] = {}
        self._claimed = set[str]()
        self._refreshed = set[str]() if refresh else None

    async def lock(self, key: str) -> Json | None:
        if self._cache.path is None:
            return None
        deadline = time.monotonic() + self._wait
        while True:
            while key in self._held:
                await self._held[key].wait()
            # The claim comes first, since another process may store the reply at any moment.
            if self._wait and self._cache.claim(key):
                self._claimed.add(key)
            entry = self._stored(key)
            if entry is not None or key in self._claimed or time.monotonic() >= deadline:
                self._held[key] = asyncio.Event()
                return entry
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    async def unlock(self, key: str, model: str, entry: Json | None) -> None:
        if entry is not None:
            self._cache.put(key, model, entry)
            if self._refreshed is not None:
                self._refreshed.add(key)
        if key in self._claimed:
            self._claimed.remove(key)
            self._cache.claim(key, release=True)
        if held := self._held.pop(key, None):
            held.set()

    def _stored(self, key: str) -> Json | None:
        return self._cache.get(key) if self._refreshed is None or key in self._refreshed else None


class CacheEntry:
    """Holds a key for an `async with` block. `stored` is what was cached; `store` replaces it."""

    def __init__(self, locks: KeyLocks, key: str, model: str) -> None:
        self._locks = locks
        self._key = key
        self._model = model
        self.stored: Json | None = None
        self._new: Json | None = None

    def store(self, entry: Json) -> None:
        self._new = entry

    async def __aenter__(self) -> Self:
        self.stored = await self._locks.lock(self._key)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._locks.unlock(self._key, self._model, self._new)


def _open_for_writing(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
    # When two processes create the file together, switching to WAL fails instead of waiting.
    deadline = time.monotonic() + 10
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA wal_autocheckpoint = 4000")  # Each one waits for the disk.
            connection.execute(_SCHEMA)
            connection.execute(_EXPECTED_SCHEMA)
            return connection
        except sqlite3.Error as error:
            if "locked" not in str(error) or time.monotonic() > deadline:
                connection.close()
                raise
            time.sleep(0.02)


def _is_corrupt(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
