"""The answers of a run that has not finished, kept so that it can resume."""

import json
import logging
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from judgekit.apps.answers import Answer
from judgekit.core import git
from judgekit.core.resources import cache_dir
from judgekit.core.types import digest, to_json
from judgekit.models import Runtime

_DAY = 24 * 3600
_DAYS_FOR_A_BATCH = 14
_log = logging.getLogger("judgekit")


def own_modules() -> list[tuple[str, int]]:
    """Each imported file under this folder, with its time, for an app that is not in git.

    The main script is left out, since it may hold the very call that resumes a run.
    """
    found, here = [], Path.cwd()
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if name == "__main__" or not isinstance(file, str) or "site-packages" in file:
            continue
        if Path(file).is_relative_to(here) and Path(file).exists():
            found.append((file, Path(file).stat().st_mtime_ns))
    return sorted(found)


class UnfinishedRun:
    """A line for each answer, in a file that is deleted when the run finishes.

    Its name holds all that is known of the app's version, so a changed app starts afresh. What is
    behind a URL cannot be known, so the file is also trusted for a day only.
    """

    def __init__(self, identity: object, runtime: Runtime) -> None:
        folder = runtime.cache.path.parent if runtime.cache.path else cache_dir()
        source = git.commit_of(), git.uncommitted_changes(), git.untracked_sources()
        name = digest(identity, *source)[:32]
        self._path = folder / "unfinished" / f"{name}.jsonl"
        self._is_kept = runtime.cache.path is not None
        self._days = _DAYS_FOR_A_BATCH if runtime.options.batch else 1

    def answers(self) -> dict[str, Answer]:
        found = {}
        with suppress(OSError):
            if not self._is_kept or time.time() - self._path.stat().st_mtime > self._days * _DAY:
                self._path.unlink()
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # A kill may have cut the line short.
                    key, fields = json.loads(line)
                    found[key] = Answer(**fields)
        return found

    def add(self, key: str, answer: Answer) -> None:
        if not self._is_kept:
            return
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                file.write(f"\n{to_json([key, asdict(answer)])}".encode())
        except OSError as error:
            _log.warning("If this run is interrupted, it cannot resume: %s.", error)
            self._is_kept = False

    def finish(self) -> None:
        """Also clears away what runs have left that can no longer resume."""
        with suppress(OSError):
            self._path.unlink(missing_ok=True)
            for path in self._path.parent.glob("*.jsonl"):
                if time.time() - path.stat().st_mtime > _DAYS_FOR_A_BATCH * _DAY:
                    path.unlink()
