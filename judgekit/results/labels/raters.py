"""Which columns hold the raters' labels, and which the judges' grades."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from judgekit.core.errors import DataError, UsageError, suggest
from judgekit.datasets import fold
from judgekit.results.labels.layouts import RATER_NAMES, LabelFile
from judgekit.results.labels.parsing import PASS_OR_FAIL, PREFERENCES, read_label
from judgekit.results.labels.parts import PART_COLUMN, PART_TEXT
from judgekit.results.labels.sheets import FROM_REVIEW, KEY_COLUMN, NOTES

_FINAL = ("human", "humanlabel", "humans", "humanlabels", "humanscore", "humanrating")
_ONE_OF_SEVERAL = re.compile(rf"({'|'.join(RATER_NAMES)}|annotation|human)(s|\d+)")
_log = logging.getLogger("judgekit")


class LabelColumn(NamedTuple):
    """A column, or one `key` of the objects in it, under the name that the user typed."""

    source: LabelFile
    column: str
    name: str
    key: str | None = None

    @property
    def path(self) -> str:
        """Its place in a row, as `Row.get` takes it."""
        return f"{self.column}.{self.key}" if self.key else self.column

    @property
    def is_verdict(self) -> bool:
        return self.column in self.source.verdict_columns


def find_judges(sources: Sequence[LabelFile], names: Sequence[str]) -> list[LabelColumn]:
    """With none named, the scores that another tool recorded in its own file."""
    found = [each for name in names for each in _resolve(sources, name, "--judge-column")]
    return _once(found or [each for s in sources for each in _picks(s, s.table.scores)])


def find_raters(
    sources: Sequence[LabelFile], names: Sequence[str], *, with_columns: bool = True
) -> list[LabelColumn]:
    """With no names: the sheets' raters, and the columns whose names say that they hold labels."""
    sheets = [source for source in sources if source.is_sheet]
    if sheets and {*names} <= {name for s in sheets for name in (str(s.path), s.path.name)}:
        with_columns &= not names
        names = ()  # A sheet says which of its columns are raters'.
    if names:
        named = (pick for name in names if name for pick in _resolve(sources, name, "--human"))
        return _once([_not_the_judges(each) for each in named])
    if sheets:
        found = [LabelColumn(s, c, c) for s in sheets for c in _rater_columns(s, sources[0])]
        if with_columns:
            found += _beside_sheets([s for s in sources if not s.is_sheet], sheets)
        return _once(found)
    found = _once([each for s in sources for each in _picks(s, _usual(s, s is sources[0]))])
    if not found:
        raise UsageError(
            f"Name the column of human labels, as in --human NAME. {_listing(sources)} If nobody "
            "has labelled these rows yet, `judgekit review` and `judgekit label` choose some."
        )
    _log.warning("The human labels are read from %s.", ", ".join(p.name for p in found[:12]))
    return found


def holds_labels(column: str) -> bool:
    """Whether a column's name says that people filled it in.

    >>> [holds_labels(name) for name in ("Human label", "rater_ann", "label", "humanities")]
    [True, True, True, False]
    """
    name = fold(column.removeprefix("input_"))
    words = re.split(r"[\W_\d]+", column.casefold())
    return (
        name in (*_FINAL, "label", "labels")
        or bool(_ONE_OF_SEVERAL.fullmatch(name))
        or any(word.removesuffix("s") in (*RATER_NAMES, "human") for word in words)
    )


def all_columns(source: LabelFile) -> list[LabelColumn]:
    """Every column that is no field of a case."""
    columns = [c for c in source.table.columns if c not in source.fields.values()]
    if source.long_labels:
        columns = [source.long_labels]
    return _picks(source, columns)


def _picks(source: LabelFile, columns: Sequence[str]) -> list[LabelColumn]:
    """Those columns, each under its own name."""
    return [LabelColumn(source, column, column) for column in columns]


def _resolve(sources: Sequence[LabelFile], name: str, flag: str) -> list[LabelColumn]:
    # A path such as `judges.gpt-4o` is tried last, since it may name one of a cell's labels.
    direct = [LabelColumn(s, column, name) for s in sources if (column := s.find(name))]
    if found := [each for each in direct if each.column in each.source.table.columns]:
        return found
    for source in sources:
        if name in (str(source.path), source.path.name):
            return all_columns(source)
    found = [LabelColumn(s, c, c) for s in sources for c in s.table.columns if fnmatchcase(c, name)]
    if not found:
        found = [each for source in sources for each in _inside(source, name)]
    if found or direct:
        return found or direct
    known = [c for s in sources for c in s.table.columns]
    known += [key for s in sources for keys in s.nested.values() for key in keys]
    raise DataError(
        f"There is no column {name!r} for {flag}.{suggest(name, known)} {_listing(sources)}"
    )


def _inside(source: LabelFile, name: str) -> Iterator[LabelColumn]:
    """`judges.gpt-4o`, `gpt-4o` or `judges.gpt*`."""
    holders = [column for column, keys in source.nested.items() if name in keys]
    if len(holders) > 1:
        choices = " or ".join(f"{column}.{name}" for column in holders)
        raise DataError(f"{source.path} has {name!r} in several columns. Write {choices}.")
    for column, keys in source.nested.items():
        for key in sorted(keys):
            if name in (key, f"{column}.{key}"):
                yield LabelColumn(source, column, name, key)
            elif fnmatchcase(key, name) or fnmatchcase(f"{column}.{key}", name):
                yield LabelColumn(source, column, key, key)


def _not_the_judges(each: LabelColumn) -> LabelColumn:
    """In a results file, `label` is the judge's own, and would agree with it perfectly."""
    if not each.is_verdict:
        return each
    kept = each.source.find(f"input_{each.column}")
    if kept and kept not in each.source.earlier_verdicts:
        _log.warning(
            "%r holds the judge's verdict, so the labels are read from %r.", each.name, kept
        )
        return each._replace(column=kept)
    raise UsageError(
        f"In {each.source.path}, {each.column!r} holds the judge's own verdict. Name the column "
        f"of human labels. {_listing([each.source])}"
    )


def _beside_sheets(sources: Sequence[LabelFile], sheets: Sequence[LabelFile]) -> list[LabelColumn]:
    """The columns of labels to use with the sheets'. They are taken to be for the first metric."""
    first = next(iter(getattr(sources[0], "metrics", ())), "")
    if any(sheet.labelled_metric not in ("", first) for sheet in sheets):
        return []
    found = []
    for source in sources:
        for column in _usual(source, source is sources[0]):
            # A column that is only called `label` may as well hold the rows' classes.
            if source is not sources[0] or fold(column) not in ("label", "inputlabel"):
                found.append(LabelColumn(source, column, column))
    return found


def _usual(source: LabelFile, first: bool) -> list[str]:
    columns = [c for c in source.table.columns if c not in source.earlier_verdicts]
    if source.long_labels:
        return [source.long_labels]
    several = [column for column in columns if _ONE_OF_SEVERAL.fullmatch(fold(column))]
    final = [column for column in columns if fold(column) in _FINAL][:1]
    plain = "inputlabel" if source.verdict_columns else "label"
    found = final or several or [column for column in columns if fold(column) == plain]
    if found or first or source.verdict_columns:
        return found
    # A file that only adds to the first is there for its labels.
    return [pick.column for pick in all_columns(source)]


def _rater_columns(sheet: LabelFile, results: LabelFile) -> list[str]:
    """Those that the sheet was made with, and any other that is named as a rater's is."""
    if sheet.table.format == FROM_REVIEW:
        return [column for column in sheet.table.columns if column != KEY_COLUMN]
    shown = {"id", KEY_COLUMN, PART_COLUMN, PART_TEXT, NOTES}
    shown.update(results.table.columns, results.fields)
    columns, key = sheet.table.columns, sheet.first_key
    added = [c for c in columns if c not in shown or fold(c).startswith("human")]
    usual = [c for c in added if fold(c) in _FINAL or _ONE_OF_SEVERAL.fullmatch(fold(c))]
    own = [column for column in added if key.is_for_a_rater(column)]
    if not (own or usual):  # They were renamed, so go by their place.
        end = columns.index(NOTES if NOTES in columns else KEY_COLUMN)
        own = [column for column in added if columns.index(column) < end] or added
    raters = [column for column in added if column in (*own, *usual)]
    for column in added:
        if column in raters:
            continue
        if _may_hold_labels(sheet, column, raters):
            named = " ".join(f"--human {shlex.quote(name)}" for name in (*raters, column))
            raise UsageError(
                f"In {sheet.name}, {column!r} is not one of the sheet's own columns, but seems to "
                f"hold labels. Name every rater, as in {named}, and leave it out if it is none."
            )
        _log.warning(
            "In %s, %r is not one of the sheet's own columns, and is not read. If it holds labels, "
            "name every rater with --human.",
            *(sheet.name, column),
        )
    return raters


def _may_hold_labels(sheet: LabelFile, column: str, raters: Sequence[str]) -> bool:
    """Whether an added column is filled as a rater's is, and not with remarks or a tick a row."""
    cells, theirs = [], set()
    ticks_every_row = True
    for row in sheet.table:
        cell = read_label(row.values.get(column))
        labels = {read_label(row.values.get(rater)) for rater in raters} - {None}
        theirs |= labels
        if cell is not None:
            cells.append(cell)
        if (cell is not None) != bool(labels):
            ticks_every_row = False
    if ticks_every_row and len(set(cells)) == 1:
        return False
    known = {*theirs, *PASS_OR_FAIL, *PREFERENCES}
    like_labels = sum(isinstance(cell, float) or cell in known for cell in cells)
    return like_labels > len(cells) / 2


def _once(found: Sequence[LabelColumn]) -> list[LabelColumn]:
    """Results files of the same rows each carry a copy of the input's columns."""
    kept: dict[tuple[object, ...], LabelColumn] = {}
    for each in found:
        copied = each.source.verdict_columns and not each.is_verdict
        kept.setdefault((None if copied else each.source, each.column, each.key), each)
    return list(kept.values())


def _listing(sources: Sequence[LabelFile]) -> str:
    return " ".join(f"{s.path} has {', '.join(s.table.columns[:40])}." for s in sources)
