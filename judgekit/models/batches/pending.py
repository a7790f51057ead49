"""The record of each batch that may have been bought, kept in a folder beside the cache."""

import asyncio
import json
import os
import time
import uuid
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.core.errors import UsageError
from judgekit.core.types import Json, to_json

FORMAT = 1
RESULTS_LAST = 29 * 86_400
"""Seconds for which Anthropic keeps a batch's results. OpenAI is asked to do the same."""
_SECONDS_BETWEEN_LOOKS = 0.05


@dataclass
class PendingBatch:
    """The record of one batch, which is written before anything is sent.

    It stays until its replies are cached and the provider's copy of its rows is deleted.
    """

    model: str
    """As reports name it."""
    url: str
    key_variable: str | None
    keys: list[str]
    """The ids of its lines that are still wanted. Each begins with a cache key."""
    size: int
    earlier: list[str] = field(default_factory=list)
    """The account's newest batches just before it."""
    file: str | None = None
    ids: list[str] = field(default_factory=list)
    """Its id. After a lost reply there may be none, or several that may be it."""
    certain: bool = False
    """Whether its id is known."""
    responses: dict[str, Json] | None = None
    """Once it has ended, those that came."""
    tag: str = field(default_factory=lambda: uuid.uuid4().hex)
    created: float = field(default_factory=time.time)
    replacing: list[str] = field(default_factory=list)
    """The lines that were bought although the cache had a reply, since that one was of no use."""
    cancelled: bool = False
    """Whether the user has cancelled or forgotten it."""
    deleted: bool = False
    """Whether the provider's copy of its requests and replies is gone."""

    @property
    def name(self) -> str:
        return self.ids[0] if self.certain else self.tag

    @property
    def paid_for(self) -> list[str]:
        """The lines whose replies can be expected at no further cost."""
        if self.responses is not None:
            return self.keys
        if self.certain and not self.cancelled and time.time() - self.created < RESULTS_LAST:
            return self.keys
        return []

    @property
    def to_be_deleted(self) -> bool:
        return not self.deleted and (self.cancelled or self.responses is not None)

    def end_with(self, results: Mapping[str, object]) -> None:
        """From now on it holds only those of its lines that have a response among these."""
        self.responses = {}
        for key in self.keys:
            if isinstance(response := results.get(key), dict):
                self.responses[key] = response
        self.keys = list(self.responses)


class PendingFolder:
    def __init__(self, cache: Path) -> None:
        self.path = cache.parent / "batches"

    def all(self) -> list[PendingBatch]:
        found = filter(None, (self.read(file.stem) for file in self.path.glob("*.json")))
        return sorted(found, key=lambda each: each.created)

    def readable(self) -> list[PendingBatch]:
        """The records that can be read. A damaged one should not stop a run that sends no batch."""
        found = []
        for file in self.path.glob("*.json"):
            with suppress(UsageError):
                if pending := self.read(file.stem):
                    found.append(pending)
        return sorted(found, key=lambda each: each.created)

    def read(self, tag: str) -> PendingBatch | None:
        file = self.path / f"{tag}.json"
        try:
            data = json.loads(file.read_bytes())
            if data.pop("format") == FORMAT:
                pending = PendingBatch(**data)
                if pending.responses is not None:  # The first release also listed failed lines.
                    pending.end_with(pending.responses)
                return pending
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(
                f"{file} records a batch, and cannot be read. If the provider shows none that is "
                "still wanted, delete the file."
            ) from None
        raise UsageError(f"{file} was written by a later judgekit. Upgrade judgekit.")

    def save(self, pending: PendingBatch) -> None:
        """Returns once it is on the disk. A record with nothing left to do is removed."""
        target = self.path / f"{pending.tag}.json"
        scratch = self.path / f"{pending.tag}.{os.getpid()}.tmp"
        with self._writing():
            if pending.deleted and not pending.keys:
                target.unlink(missing_ok=True)
                return
            with scratch.open("wb") as file:
                file.write(to_json({"format": FORMAT, **vars(pending)}).encode())
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)

    @asynccontextmanager
    async def locked(self, name: str) -> AsyncIterator[None]:
        """Keeps out any other process that asks for this name. A lock ends with its process."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path.parent / "batch-locks" / f"{name}.lock")
        while not lock.is_locked:
            with self._writing():
                try:
                    lock.acquire(blocking=False)
                except Timeout:
                    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            yield
        except OSError as error:
            raise UsageError(
                f"A batch cannot be recorded in {self.path} ({error.strerror}). Set "
                "JUDGEKIT_CACHE_DIR to a folder with room."
            ) from error
