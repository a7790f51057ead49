"""Scratch files that a killed process left behind.

Age says nothing of whether one is in use. Its writer either holds a lock, which ends when its
process does, or puts its process's number in the name.
"""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_LOCK = "writing.lock"


def write_whole(path: Path, content: bytes) -> None:
    """Write a file through a scratch folder beside it, so that nobody reads half of it."""
    from filelock import FileLock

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


def clear_unfinished_records(cache_folder: Path) -> None:
    """Delete the half-written records of batches, each of which is named TAG.PROCESS.tmp."""
    if sys.platform == "win32":  # There, asking after a process in this way would interrupt it.
        return
    for scratch in cache_folder.glob("batches/*.*.tmp"):
        with suppress(OSError, ValueError, OverflowError):
            try:
                os.kill(int(scratch.suffixes[-2].removeprefix(".")), 0)  # 0 sends no signal.
            except ProcessLookupError:
                scratch.unlink()


def _delete_if_orphaned(scratch: Path, lock: Path) -> None:
    from filelock import FileLock

    # A lock that is held raises Timeout, an OSError. So does a cache that is read-only.
    with suppress(OSError), FileLock(lock, blocking=False):
        if scratch.is_dir():
            shutil.rmtree(scratch)
        else:
            scratch.unlink()
