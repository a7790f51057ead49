"""The results file: each input row with its verdict."""

import json
import logging
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir

from judgekit.datasets import atomic_write, write_sheet
from judgekit.datasets.output import is_stream, put_in_place, scratch_file
from judgekit.datasets.sheets import SHEET_SUFFIXES
from judgekit.errors import RunStopped, UsageError
from judgekit.rubrics import Level, Rubric, Scale, load_rubric
from judgekit.types import Json, Verdict, to_json

FORMAT = 1
DETAILS = "judgekit"
"""The key that holds the format's version, the rubric, the judge and the rest of the verdict."""
ROW_SUFFIXES = (".jsonl", ".ndjson", *SHEET_SUFFIXES)
_ADDED = ("value", "label", "reason", "error")
_log = logging.getLogger("judgekit")


class ResultWriter:
    """Streams rows to a scratch file, which takes the target's place when it is complete.

    If the disk fills up, the rows go to standard error instead: they are paid for.
    """

    def __init__(
        self,
        path: Path,
        columns: Sequence[str],
        rubric: Rubric | None,
        judge: str | None,
        fields: Mapping[str, str] | None = None,
    ) -> None:
        self._path = path
        self._keeps_id = (fields or {}).get("id") == "id"
        self._renamed = _new_names(columns, keeps_id=self._keeps_id)
        for old, new in self._renamed.items():
            _log.warning("The input's column %r is kept in %s as %r.", old, path, new)
        kept = [self._renamed.get(name, name) for name in columns]
        self._columns = list(dict.fromkeys(["id", *kept, *_ADDED, DETAILS]))
        self._details: Json = {"format": FORMAT, "rubric": rubric and rubric.name, "judge": judge}
        if rubric and not rubric.builtin:
            self._details["scale"] = {"field": rubric.scale.field, "levels": rubric.scale.levels}
        if moved := {f: self._renamed.get(c, c) for f, c in (fields or {}).items() if f != c}:
            self._details["fields"] = moved
        self.count = 0
        self._failure: OSError | None = None
        try:
            self._scratch = scratch_file(Path(gettempdir(), path.name) if is_stream(path) else path)
            self._file = self._scratch.open("wb", buffering=0)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror}.") from error

    def add(self, values: Json, verdict: Verdict, group: str | None) -> None:
        if self._renamed:
            values = {self._renamed.get(name, name): value for name, value in values.items()}
        details = verdict.to_dict()
        row = {"id": verdict.id, **values, **{name: details.pop(name) for name in _ADDED}}
        if row["id"] in (None, ""):
            row["id"] = verdict.id
        details.pop("id", None)
        details["fingerprints"] = [details.pop("judge", None), details.pop("rubric", None)]
        row[DETAILS] = self._details | details | ({} if group is None else {"group": group})
        self._write(f"{to_json(row)}\n".encode())
        self.count += 1

    def finish(self, path: Path | None = None) -> None:
        """Put the rows in place, or at `path`. Raises RunStopped if that was not possible."""
        path = path or self._path
        self._file.close()
        try:
            if self._failure is None:
                self._publish(path)
        except (OSError, UsageError) as error:
            self._spill(error if isinstance(error, OSError) else OSError(0, str(error)))
        finally:
            self.discard()
        if self._failure is not None:
            raise RunStopped(
                f"{path} could not be written ({self._failure.strerror}), so its rows were "
                "printed to standard error."
            )

    def discard(self) -> None:
        self._file.close()
        with suppress(OSError):
            self._scratch.unlink()

    def _publish(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if suffix in SHEET_SUFFIXES:
            rows = map(json.loads, self._lines())
            write_sheet(path, self._columns, ([row.get(c) for c in self._columns] for row in rows))
        elif suffix == ".json":
            with atomic_write(path) as file:
                file.write(b"[")
                file.writelines(b"," * bool(n) + line for n, line in enumerate(self._lines()))
                file.write(b"]\n")
        elif is_stream(path):
            with atomic_write(path) as file:
                file.writelines(self._lines())
        else:
            put_in_place(self._scratch, path)

    def _write(self, line: bytes) -> None:
        if self._failure is None:
            try:
                rest = memoryview(line)
                while rest:
                    rest = rest[self._file.write(rest) :]
                return
            except OSError as error:
                self._spill(error)
        sys.stderr.write(line.decode())

    def _spill(self, error: OSError) -> None:
        self._failure = error
        with suppress(OSError):
            sys.stderr.writelines(line.decode() for line in self._lines() if line.endswith(b"\n"))

    def _lines(self) -> Iterator[bytes]:
        with self._scratch.open("rb") as file:
            yield from file


def _new_names(columns: Sequence[str], *, keeps_id: bool) -> dict[str, str]:
    """Other names for the input's columns that the verdict's would overwrite."""
    taken, renamed = {*columns}, {}
    for name in columns:
        if name in (*_ADDED, DETAILS) or (name == "id" and not keeps_id):
            new = f"input_{name}"
            while new in taken:
                new = f"input_{new}"
            renamed[name] = new
            taken.add(new)
    return renamed


def read_details(values: Json, where: str) -> Json:
    """What judgekit recorded beside a row's verdict; empty for a row from elsewhere.

    It holds `rubric` and `judge` (names), and may hold `group`, `usage`, `confidence`, `fields`
    (the column of each field that is not under its own name) and the verdict's other parts.
    """
    details = values.get(DETAILS)
    if isinstance(details, str):  # A sheet holds it as JSON text.
        with suppress(ValueError):
            details = json.loads(details)
    if not isinstance(details, dict):
        return {}
    if details.get("format") != FORMAT:
        raise UsageError(f"{where} is in results format {details.get('format')}. Upgrade judgekit.")
    return details


def recorded_scale(details: Json) -> Scale | None:
    """The scale that a row was graded on, from its details."""
    if scale := details.get("scale"):
        return Scale(scale["field"], tuple(Level(*level) for level in scale["levels"]))
    return load_rubric(details["rubric"]).scale if details.get("rubric") else None
