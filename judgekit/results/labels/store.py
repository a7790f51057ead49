"""The labels that are given in the review page, in a JSON Lines file beside the results.

Lines are only ever added. Each is a round of rows that were drawn for labelling, or one label,
which replaces an earlier one by the same rater. `docs/review.md` describes the format.
"""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from judgekit.core.errors import DataError, UsageError
from judgekit.core.types import Json, to_json
from judgekit.datasets import LABELS_SUFFIX

FORMAT = 1
_log = logging.getLogger("judgekit")


class StoredLabel(NamedTuple):
    row: str
    """The row's name, which covers its id and its answers."""
    id: str
    metric: str
    rater: str
    blind: bool
    """False if it was given with the verdict in view. No estimate uses such a label."""
    label: str | float | None
    """None for a row that was skipped, or a label that was taken back."""
    note: str = ""
    skipped: bool = False


class LabellingRound(NamedTuple):
    population: str
    """Stands for the names of all the rows that it was drawn from."""
    number: int
    rate: float
    appeals: Mapping[str, float]
    """Its rows in order. One that was not drawn before had a chance of `rate` times its appeal."""


def store_path(results: Path) -> Path:
    return results.with_name(Path(results.name.removesuffix(".gz")).stem + LABELS_SUFFIX)


def is_store(path: Path) -> bool:
    return path.name.endswith(LABELS_SUFFIX)


def population_of(names: Iterable[str]) -> str:
    """The same for the same rows in any order."""
    return f"{sum(int(name, 16) for name in names) % 16**12:012x}"


class LabelStore:
    """Several processes may share the file. Call `refresh` to see what the others have added."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._labels: dict[tuple[str, str, str, bool], StoredLabel] = {}
        self._rounds: dict[str, dict[int, LabellingRound]] = defaultdict(dict)
        self._position = 0
        self.lines = 0
        """Read so far."""
        self.refresh()

    def refresh(self) -> None:
        try:
            with self.path.open("rb") as file:
                file.seek(self._position)
                lines = file.readlines()
        except FileNotFoundError:
            return
        except OSError as error:
            raise DataError(f"Cannot read {self.path}: {error.strerror}.") from error
        for line in lines:
            try:
                record = json.loads(line) if line.strip() else None
            except ValueError:
                if not line.endswith(b"\n"):  # Another process may be writing it now.
                    return
                _log.warning("%s, line %d is damaged, and is not read.", self.path, self.lines + 1)
            else:
                self._take(record)
            self._position, self.lines = self._position + len(line), self.lines + 1

    def _take(self, record: Json | None) -> None:
        if record is None:
            return
        where = f"{self.path}, line {self.lines + 1}"
        try:
            if record["format"] != FORMAT:
                raise DataError(
                    f"{where} is in labels format {record['format']}. Upgrade judgekit."
                )
            if record["type"] == "round":
                drawn = LabellingRound(*(record[name] for name in LabellingRound._fields))
                self._rounds[drawn.population].setdefault(drawn.number, drawn)
            else:
                label = StoredLabel(*(record[name] for name in StoredLabel._fields))
                self._labels[label.row, label.metric, label.rater, label.blind] = label
        except (LookupError, TypeError):
            raise DataError(
                f"{where} is not what judgekit review writes. Restore it, or move the file away."
            ) from None

    def add(self, entry: StoredLabel | LabellingRound) -> None:
        """Returns once the line is on the disk."""
        kind = "label" if isinstance(entry, StoredLabel) else "round"
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = to_json({"format": FORMAT, "type": kind, **entry._asdict(), "time": time}) + "\n"
        try:
            with self.path.open("ab+") as file:
                file.seek(max(file.tell() - 1, 0))
                # A line that a crash cut short must not swallow this one.
                file.write(b"\n" * (file.read(1) not in (b"", b"\n")) + line.encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise UsageError(f"Cannot write {self.path}: {error.strerror}.") from error
        self.refresh()

    def get(self, row: str, metric: str, rater: str, *, blind: bool) -> StoredLabel | None:
        return self._labels.get((row, metric, rater, blind))

    @property
    def entries(self) -> list[StoredLabel]:
        """Labels, skips and notes, without what was taken back."""
        return [e for e in self._labels.values() if e.label is not None or e.skipped or e.note]

    def rounds(self, population: str) -> list[LabellingRound]:
        return [each for _, each in sorted(self._rounds[population].items())]


def chances_of(rounds: Sequence[LabellingRound], labelled: set[str]) -> dict[str, float]:
    """Each drawn row's chance of having a label, up to a factor that all share.

    It could have been drawn in any round that the ones before had missed it in. A round's rows are
    in random order, so one that is half done gave each half the chance.
    """
    done = [len(labelled & each.appeals.keys()) / len(each.appeals) for each in rounds]
    chances = {}
    for name, appeal in (item for each in rounds for item in each.appeals.items()):
        chance, missed = 0.0, 1.0
        for each, share in zip(rounds, done, strict=True):
            drawn = min(each.rate * appeal, 1)
            chance, missed = chance + missed * drawn * share / max(done), missed * (1 - drawn)
        chances[name] = min(chance, 1)
    return chances
