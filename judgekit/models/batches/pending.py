"""The record of each batch that may have been bought, kept in a folder beside the cache."""

import json
import os
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.errors import UsageError
from judgekit.types import Json, to_json

FORMAT = 1


@dataclass
class PendingBatch:
    """It is written before the batch is submitted, and removed once its replies are cached."""

    model: str
    """As reports name it."""
    url: str
    key_variable: str | None
    keys: list[str]
    """The cache keys of its requests that are still wanted, which are also their ids."""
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

    @property
    def name(self) -> str:
        return self.ids[0] if self.certain else self.tag


class PendingFolder:
    def __init__(self, cache: Path) -> None:
        self.path = cache.parent / "batches"

    def all(self) -> list[PendingBatch]:
        found = filter(None, (self.read(file.stem) for file in self.path.glob("*.json")))
        return sorted(found, key=lambda each: each.created)

    def read(self, tag: str) -> PendingBatch | None:
        file = self.path / f"{tag}.json"
        try:
            data = json.loads(file.read_bytes())
            if data.pop("format") == FORMAT:
                return PendingBatch(**data)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            raise UsageError(
                f"{file} records a batch, and cannot be read. If the provider shows none that is "
                "still wanted, delete the file."
            ) from None
        raise UsageError(f"{file} was written by a later judgekit. Upgrade judgekit.")

    def save(self, pending: PendingBatch) -> None:
        """Returns once it is on the disk."""
        scratch = self.path / f"{pending.tag}.{os.getpid()}.tmp"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with scratch.open("wb") as file:
                file.write(to_json({"format": FORMAT, **vars(pending)}).encode())
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(self.path / f"{pending.tag}.json")
        except OSError as error:
            raise UsageError(
                f"A batch cannot be recorded in {self.path} ({error.strerror}). Set "
                "JUDGEKIT_CACHE_DIR to a folder with room."
            ) from error

    def remove(self, pending: PendingBatch) -> None:
        (self.path / f"{pending.tag}.json").unlink(missing_ok=True)
