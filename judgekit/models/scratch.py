"""Scratch files that a killed process left behind.

Whoever writes one holds a lock, which ends when its process does. So a scratch file whose lock is
free is an orphan, however new it is, and one whose lock is held is in use, however old.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

_LOCK = "writing.lock"


def write_whole(path: Path, content: bytes) -> None:
    """Write a file through a scratch folder beside it, so that nobody reads half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_name(_LOCK)), tempfile.TemporaryDirectory(dir=path.parent) as folder:
        scratch = Path(folder, path.name)
        scratch.write_bytes(content)
        scratch.replace(path)


def clear_unfinished_writes(folder: Path) -> None:
    """Delete what `write_whole` left in a folder of judgekit's own."""
    for scratch in folder.glob("tmp*/"):
        _delete_if_orphaned(scratch, folder / _LOCK)


def clear_unfinished_downloads(repository: Path) -> None:
    """Delete the partial files in one model's folder of the Hugging Face cache.

    Each download has a name of its own, ETAG.RANDOM.incomplete, so none is ever resumed.
    """
    locks = repository.parent / ".locks" / repository.name
    for scratch in repository.glob("blobs/*.*.incomplete"):
        etag = scratch.name.rsplit(".", 2)[0]
        _delete_if_orphaned(scratch, locks / f"{etag}.lock")


def _delete_if_orphaned(scratch: Path, lock: Path) -> None:
    # A lock that is held raises Timeout, an OSError. So does a cache that is read-only.
    with suppress(OSError), FileLock(lock, blocking=False):
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink()
