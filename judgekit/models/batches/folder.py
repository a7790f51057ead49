"""The files of `--batch-folder`: the requests that judgekit writes, and the replies that it reads.

`requests.jsonl` holds what is still to be asked, and any `replies*.jsonl` is read. Before the
requests change, both are copied into `earlier/`, since the next round's replies may be put in
place of these. No replies file is ever changed.
"""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from judgekit.core.errors import UsageError, excerpt
from judgekit.core.types import Json
from judgekit.models.batches.lines import LineResult, cache_key, read_result, request_line
from judgekit.models.faults import Fault, FaultKind

_MOST_NAMED = 10
_log = logging.getLogger("judgekit")


@dataclass
class _Replies:
    """What some files of replies hold, and what is wrong with them."""

    results: dict[str, LineResult] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    """By id, the file and line where it first stands."""
    damaged: list[str] = field(default_factory=list)
    repeated: list[str] = field(default_factory=list)
    conflicting: set[str] = field(default_factory=set)

    def read(self, path: Path) -> None:
        for number, line in _objects(path):
            place = f"{path.name} line {number}"
            id_ = line.get("custom_id")
            if isinstance(id_, str) and ("response" in line or "error" in line):
                self._add(id_, read_result(line), f"{excerpt(id_)} ({place})")
            else:
                self.damaged.append(place)

    def _add(self, id_: str, result: LineResult, place: str) -> None:
        """A reply wins over a failure. Of two that differ, one may be another row's."""
        before = self.results.get(id_)
        if before is None:
            self.results[id_] = result
            self.places[id_] = place
            return
        self.repeated.append(place)
        if isinstance(result, Fault) or id_ in self.conflicting:
            return
        if isinstance(before, Fault):
            self.results[id_] = result
        elif before.get("choices") != result.get("choices"):
            self.conflicting.add(id_)
            self.results[id_] = Fault(FaultKind.TRANSIENT, "it has two replies, which differ")


class BatchFolder:
    """One for each run, shared by its judges. Nothing is opened until a reply is needed."""

    def __init__(self, path: Path) -> None:
        self.requests = path / "requests.jsonl"
        self.replies = path / "replies.jsonl"
        self._path = path
        self._earlier = path / "earlier"
        self._looked_up: set[str] = set()
        self._added: set[str] = set()
        self._scratch: IO[bytes] | None = None
        self._written = 0
        """How many of the added requests are in the file."""
        self._has_reported = False

    def result(self, id_: str) -> LineResult | None:
        self._looked_up.add(id_)
        return self._results.get(id_)

    def answered(self) -> set[str]:
        """The ids of the lines that have a reply."""
        return {id_ for id_, result in self._results.items() if not isinstance(result, Fault)}

    def settings(self, id_: str) -> Json | None:
        """The body with which a line was last written, less its messages."""
        return self._request_bodies.get(id_)

    def add(self, id_: str, body: Json) -> None:
        """Put a request in the next file. They wait on the disk, since pictures are large."""
        with self._errors_named():
            if self._scratch is None:
                self._path.mkdir(parents=True, exist_ok=True)
                self._scratch = tempfile.TemporaryFile(dir=self._path)  # noqa: SIM115
                if self._written:
                    with self.requests.open("rb") as written:
                        shutil.copyfileobj(written, self._scratch)
            if id_ not in self._added:
                self._added.add(id_)
                self._scratch.write(request_line(id_, body) + b"\n")

    def finish(self, is_cached: Callable[[str], object]) -> None:
        """Say what was wrong with the replies, and write what still needs asking."""
        if not self._looked_up:
            return
        if not self._has_reported:
            self._has_reported = True
            self._report(is_cached)
        with self._errors_named():
            if self._scratch is not None:
                with self._scratch as scratch:
                    self._scratch = None
                    self._write(scratch)
            elif (
                not self._added
                and self._current_requests
                and self._current_requests.keys() <= self._results.keys()
            ):
                # Requests that were left there would be run, and paid for, a second time.
                self._keep_copies()
                self.requests.write_bytes(b"")

    def discard(self) -> None:
        """Write nothing, after a run that was cut short: half a file would pass for a whole one."""
        if self._scratch is not None:
            self._scratch.close()
            self._scratch = None

    def _write(self, scratch: IO[bytes]) -> None:
        if not self._written:
            self._keep_copies()
        partial = self._path / "requests.partial"
        scratch.seek(0)
        with partial.open("wb") as file:
            shutil.copyfileobj(scratch, file)
        partial.replace(self.requests)
        self._written = len(self._added)
        _log.warning("Requests written to %s: %s.", self.requests, f"{self._written:,}")

    def _keep_copies(self) -> None:
        """Copy the files to `earlier/`, named by their contents so that none replaces another."""
        for path in [*self._path.glob(self.requests.name), *_reply_files(self._path)]:
            if not path.stat().st_size:
                continue
            with path.open("rb") as file:
                mark = hashlib.file_digest(file, "sha256").hexdigest()[:12]
            copy = self._earlier / f"{path.stem}-{mark}.jsonl"
            if not copy.exists():
                self._earlier.mkdir(exist_ok=True)
                shutil.copyfile(path, copy.with_suffix(".partial"))
                copy.with_suffix(".partial").replace(copy)

    def _report(self, is_cached: Callable[[str], object]) -> None:
        if not _reply_files(self._path):
            return
        replies = self._current_replies
        unanswered = self._added - self._results.keys()
        missing = [excerpt(id_) for id_ in self._current_requests if id_ in unanswered]
        own = self._request_bodies.keys() | self._looked_up
        foreign = []
        for id_, place in replies.places.items():
            if id_ not in own and not is_cached(cache_key(id_)):
                foreign.append(place)
        self._warn_of("Requests whose reply is missing, which are asked again", missing)
        self._warn_of("Repeated replies, which count only if they agree", replies.repeated)
        self._warn_of("Foreign replies, to no request of this folder, which are left out", foreign)
        self._warn_of("Lines that are no reply in OpenAI's batch format", replies.damaged)

    def _warn_of(self, what: str, lines: Sequence[str]) -> None:
        if not lines:
            return
        named = ", ".join(lines[:_MOST_NAMED])
        if len(lines) > _MOST_NAMED:
            named += f" and {len(lines) - _MOST_NAMED:,} more"
        _log.warning("%s (%s in %s): %s.", what, f"{len(lines):,}", self._path, named)

    @cached_property
    def _current_replies(self) -> _Replies:
        found = _Replies()
        with self._errors_named():
            for path in _reply_files(self._path):
                found.read(path)
        return found

    @cached_property
    def _results(self) -> dict[str, LineResult]:
        """The replies of every round. A later file corrects an earlier one."""
        results: dict[str, LineResult] = {}
        with self._errors_named():
            for path in sorted(_reply_files(self._earlier), key=os.path.getmtime):
                kept = _Replies()
                kept.read(path)
                results.update(kept.results)
        return results | self._current_replies.results

    @cached_property
    def _current_requests(self) -> dict[str, Json]:
        """The requests that were in the file when this run began."""
        with self._errors_named():
            return _settings_in(self.requests) if self.requests.exists() else {}

    @cached_property
    def _request_bodies(self) -> dict[str, Json]:
        asked: dict[str, Json] = {}
        with self._errors_named():
            for path in sorted(self._earlier.glob("requests*.jsonl"), key=os.path.getmtime):
                asked.update(_settings_in(path))
        return asked | self._current_requests

    @contextmanager
    def _errors_named(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UsageError(
                f"The batch folder cannot be used: {error.filename or self._path}: "
                f"{error.strerror}. Give --batch-folder a folder that you can read and write."
            ) from error


def _reply_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("replies*.jsonl"))


def _settings_in(path: Path) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for _, line in _objects(path):
        id_, body = line.get("custom_id"), line.get("body")
        if isinstance(id_, str) and isinstance(body, dict):
            found[id_] = body | {"messages": []}
    return found


def _objects(path: Path) -> Iterator[tuple[int, Json]]:
    """Each line's number and its object, which is empty if the line holds none."""
    with path.open("rb") as file:
        for number, text in enumerate(file, 1):
            if not text.strip():
                continue
            try:
                line = json.loads(text)
            except (ValueError, RecursionError):
                line = None
            yield number, line if isinstance(line, dict) else {}
