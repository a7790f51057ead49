"""Which columns hold the raters' labels, and which the judges' grades."""

import logging
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from judgekit.calibration.keys import KEY_COLUMN
from judgekit.calibration.layouts import RATER_NAMES
from judgekit.calibration.sources import Source
from judgekit.datasets import fold
from judgekit.errors import DataError, UsageError, suggest

NOTES = "notes"
_FINAL = ("human", "humanlabel", "humans", "humanlabels", "humanscore", "humanrating")
_ONE_OF_SEVERAL = re.compile(rf"({'|'.join(RATER_NAMES)}|annotation|human)(s|\d+)")
_VERDICT = ("value", "label")
_log = logging.getLogger("judgekit")


class Pick(NamedTuple):
    """A column, or one `key` of the objects in it, under the name that the user typed."""

    source: Source
    column: str
    name: str
    key: str | None = None

    @property
    def is_verdict(self) -> bool:
        return bool(self.source.details) and self.column in _VERDICT


def pick_judges(sources: Sequence[Source], names: Sequence[str]) -> list[Pick]:
    """A results file's own judge is always one of them."""
    picks = [pick for name in names for pick in _resolve(sources, name, "--judge-column")]
    for source in sources:
        if source.details and not any(p.source is source and p.is_verdict for p in picks):
            picks.append(Pick(source, "value", source.details.get("judge") or "judge"))
    return _once(picks)


def pick_raters(sources: Sequence[Source], names: Sequence[str]) -> list[Pick]:
    """Where there are sheets, only they are read: no other label has a known probability."""
    sheets = [source for source in sources if source.is_sheet]
    if names:
        found = (p for name in names if name for p in _resolve(sheets or sources, name, "--human"))
        return _once([_not_the_judges(pick) for pick in found])
    if sheets:
        return [Pick(sheet, c, c) for sheet in sheets for c in _blank_columns(sheet, sources[0])]
    picks = _once(
        [Pick(s, column, column) for s in sources for column in _usual(s, s is sources[0])]
    )
    if not picks:
        raise UsageError(
            f"Name the column of human labels, as in --human NAME. {_listing(sources)} If nobody "
            "has labelled these rows yet, `judgekit label` makes a sheet to fill in."
        )
    _log.warning("The human labels are read from %s.", ", ".join(p.name for p in picks[:12]))
    return picks


def whole_file(source: Source) -> list[Pick]:
    """Every column that is no field of a case."""
    columns = (c for c in source.table.columns if c not in source.fields.values())
    return [Pick(source, c, c) for c in ([source.long_labels] if source.long_labels else columns)]


def _resolve(sources: Sequence[Source], name: str, flag: str) -> list[Pick]:
    if picks := [Pick(s, column, name) for s in sources if (column := s.find(name))]:
        return picks
    for source in sources:
        if name in (str(source.path), source.path.name):
            return whole_file(source)
    picks = [Pick(s, c, c) for s in sources for c in s.table.columns if fnmatchcase(c, name)]
    if picks := picks or [pick for source in sources for pick in _inside(source, name)]:
        return picks
    known = [c for s in sources for c in s.table.columns]
    known += [key for s in sources for keys in s.nested.values() for key in keys]
    raise DataError(
        f"There is no column {name!r} for {flag}.{suggest(name, known)} {_listing(sources)}"
    )


def _inside(source: Source, name: str) -> Iterator[Pick]:
    """`judges.gpt-4o`, `gpt-4o` or `judges.gpt*`."""
    holders = [column for column, keys in source.nested.items() if name in keys]
    if len(holders) > 1:
        choices = " or ".join(f"{column}.{name}" for column in holders)
        raise DataError(f"{source.path} has {name!r} in several columns. Write {choices}.")
    for column, keys in source.nested.items():
        for key in sorted(keys):
            if name in (key, f"{column}.{key}"):
                yield Pick(source, column, name, key)
            elif fnmatchcase(key, name) or fnmatchcase(f"{column}.{key}", name):
                yield Pick(source, column, key, key)


def _not_the_judges(pick: Pick) -> Pick:
    """In a results file, `label` is the judge's own, and would agree with it perfectly."""
    if not pick.is_verdict:
        return pick
    if kept := pick.source.find(f"input_{pick.column}"):
        _log.warning(
            "%r holds the judge's verdict, so the labels are read from %r.", pick.name, kept
        )
        return pick._replace(column=kept)
    raise UsageError(
        f"In {pick.source.path}, {pick.column!r} holds the judge's own verdict. Name the column "
        f"of human labels. {_listing([pick.source])}"
    )


def _usual(source: Source, first: bool) -> list[str]:
    columns = source.table.columns
    if source.long_labels:
        return [source.long_labels]
    several = [column for column in columns if _ONE_OF_SEVERAL.fullmatch(fold(column))]
    final = [column for column in columns if fold(column) in _FINAL][:1]
    kept = ["input_label"] if source.details else ["label"]
    found = final or several or [column for column in columns if fold(column) == fold(kept[0])]
    # A file that only adds to the first is there for its labels.
    return found or ([] if first or source.details else [p.column for p in whole_file(source)])


def _blank_columns(sheet: Source, results: Source) -> list[str]:
    """Those that were added to the results' texts, to be filled in."""
    shown = {"id", KEY_COLUMN, NOTES, *results.table.columns, *results.fields}
    return [c for c in sheet.table.columns if c not in shown or fold(c).startswith("human")]


def _once(picks: Sequence[Pick]) -> list[Pick]:
    """Results files of the same rows each carry a copy of the input's columns."""
    kept: dict[tuple[object, ...], Pick] = {}
    for pick in picks:
        copied = pick.source.details and not pick.is_verdict
        kept.setdefault((None if copied else pick.source, pick.column, pick.key), pick)
    return list(kept.values())


def _listing(sources: Sequence[Source]) -> str:
    return " ".join(f"{s.path} has {', '.join(s.table.columns[:40])}." for s in sources)
