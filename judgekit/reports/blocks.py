"""The parts that a report is made of, and the wording that all reports share.

Every string in a block is plain text, never markup.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from judgekit.core.types import Figure, Image, Unscored, Usage
from judgekit.reports.row_view import RowView

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Control characters can rewrite a terminal, and direction overrides can reorder what is read.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

PAGE_ROWS = 50_000
"""A table with more rows than this would be too heavy for a browser."""

Cell = str | int | float | Figure | None


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Note:
    text: str
    tone: Literal["plain", "muted", "good", "warning", "bad", "verbatim", "legend"] = "plain"
    """A page leaves out a legend, since it explains the report's terms where they stand."""


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    detail: str = ""
    figure: Figure | None = None

    @classmethod
    def of(cls, label: str, figure: Figure, digits: int = 3, level: float = 0.95) -> "Tile":
        """A headline figure with its interval and its n."""
        if figure.value is None:
            return cls(label, "undefined", figure.why or "", figure)
        interval = figure.why or "no interval"
        if figure.ci:
            low, high = figure.ci
            interval = f"{level_text(level)} interval {low:z.{digits}f} to {high:z.{digits}f}"
        return cls(label, f"{figure.value:z.{digits}f}", f"{interval}, n = {figure.n:,}", figure)


@dataclass(frozen=True)
class Tiles:
    items: Sequence[Tile]


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    digits: int = 3
    searchable: bool = False
    """A list of cases, not of figures. A page can search it; a terminal shows the first few."""
    preview: int = 10
    main: bool = False
    """Whether it is what a report saved as CSV or LaTeX holds."""
    views: Callable[[], Iterable[Sequence[RowView]]] | None = None
    """For a page: what opens behind each row in turn. Two views stand side by side."""
    tags: Mapping[str, str] = field(default_factory=dict)
    """By a row's first cell, the tag of the transcripts that it leads to."""
    filters: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """By a row's first cell, the column and the value of its cases in the page's list of them."""
    rest: str = ""
    """For a page: where the rows are that it had no room for, if there are any."""
    levels: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By column, what each grade's name is worth, so that a page can sort and filter by it."""

    @classmethod
    def of_records(
        cls, records: Sequence[Mapping[str, Cell]], title: str, last: Sequence[str] = ()
    ) -> "Table":
        """A searchable table of cases, without the columns that are empty in all of them."""
        filled = dict.fromkeys(name for record in records for name, cell in record.items() if cell)
        columns = sorted(filled, key=lambda name: name in last)
        cells = [[record.get(name, "") for name in columns] for record in records]
        return cls(columns, cells, title, searchable=True)

    def texts(self, row: Sequence[Cell]) -> list[str]:
        return [cell_text(cell, self.digits) for cell in row]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it holds no text, and so is set to the right."""
        indexes = range(len(self.columns))
        return [not any(isinstance(row[i], str) for row in self.rows) for i in indexes]

    @property
    def shown(self) -> Sequence[Sequence[Cell]]:
        """The rows that there is room for outside a page."""
        return self.rows[: self.preview] if self.searchable else self.rows


@dataclass(frozen=True)
class Bars:
    """A distribution: how many rows fall under each label."""

    title: str
    counts: Sequence[tuple[str, int]]

    def shares(self) -> list[tuple[str, int, float, float]]:
        """Each label with its count, its share of all, and its length against the longest bar."""
        counts = [count for _, count in self.counts]
        total, most = sum(counts) or 1, max(counts, default=0) or 1
        return [(label, count, count / total, count / most) for label, count in self.counts]


@dataclass(frozen=True)
class Plot:
    """A picture for the page. Other formats print `summary`, so it should say what is seen."""

    title: str
    summary: str
    draw: Callable[["Axes"], object]
    size: tuple[float, float] = (4.8, 3.3)
    """In inches. Near this width, its text can still be read on a phone."""


@dataclass(frozen=True)
class Entry:
    speaker: str
    text: str
    images: Sequence[Image] = ()


@dataclass(frozen=True)
class Transcript:
    title: str
    outcome: str
    entries: Sequence[Entry]
    tags: Sequence[str] = ()
    """What went wrong in it, such as `wrong on IU`."""


@dataclass(frozen=True)
class Transcripts:
    """Conversations to open and search, on the page only. Each picture is stored once."""

    title: str
    items: Sequence[Transcript]
    stepwise: bool = False
    """Show one entry at a time, with a slider: a replay."""
    image_side: int = 512
    """A page keeps their pictures in order while it has room, so put the worst first."""
    rest: str = ""
    """Where to find whatever the page has no room for."""


Block = Heading | Note | Tiles | Table | Bars | Plot | Transcripts


def cell_text(cell: Cell, digits: int) -> str:
    """A cell as every format but a sheet shows it.

    >>> [cell_text(cell, 2) for cell in (None, 1200, 0.5, Figure(0.5, (0.25, 0.75)))]
    ['–', '1,200', '0.50', '0.50 [0.25, 0.75]']
    """
    if cell is None or cell != cell:
        return "–"
    if isinstance(cell, str):
        return cell
    return f"{cell:,}" if isinstance(cell, int) else f"{cell:z.{digits}f}"


def printable(text: str) -> str:
    r"""The text with its control characters spelt out.

    >>> print(printable("\x1b[31mred"))
    \x1b[31mred
    """
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def all_printable(value: Any) -> Any:
    """JSON with `printable` applied to each of its texts."""
    if isinstance(value, dict):
        return {key: all_printable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(all_printable, value))
    return printable(value) if isinstance(value, str) else value


def failures_among(unscored: Unscored, total: int) -> str:
    """A report's caveat about the rows that failed. Empty if none did.

    >>> failures_among(Unscored(3, 0, 9), 40), failures_among(Unscored(0, 0, 9), 40)
    ('Left out of 40 rows: the judge failed on 3', '')
    """
    if not unscored.failed:
        return ""
    return f"Left out of {counted(total, 'row')}: {unscored._replace(not_applicable=0)}"


def first_of(title: str, shown: int, total: int) -> str:
    """A list's title, which says so if the list is cut.

    >>> first_of("Rows", 50, 138), first_of("Rows", 50, 12)
    ('Rows (the first 50 of 138)', 'Rows')
    """
    return f"{title} (the first {shown:,} of {total:,})" if shown < total else title


def level_text(level: float) -> str:
    """An interval's level, with as many digits as it takes not to round up to certainty.

    >>> level_text(0.95), level_text(1 - 0.05 / 3), level_text(1 - 0.05 / 1711)
    ('95%', '98.3%', '99.9971%')
    """
    digits = 1 - math.floor(math.log10(100 * (1 - level)))
    return f"{round(100 * level, digits):.12g}%"


def in_words(figure: Figure, spec: str = ".2f", unit: str = "") -> str:
    """A figure and its interval, for a page's opening sentence.

    >>> in_words(Figure(0.5, (0.25, 0.75)), ".0%")
    '50% (the true figure is probably between 25% and 75%)'
    """
    text = f"{figure.value:{spec}}{unit}"
    if figure.ci is None:
        return text
    low, high = figure.ci
    return f"{text} (the true figure is probably between {low:{spec}} and {high:{spec}})"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"


def listed(names: Sequence[str], most: int = 8, word: str = "and") -> str:
    """
    >>> listed("abc"), listed("abcde", 2)
    ('a, b and c', 'a, b and 3 more')
    """
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return f" {word} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def dollars(amount: float | None) -> str:
    """
    >>> dollars(None), dollars(0), dollars(0.000042), dollars(1234.5)
    ('unknown', '$0', '$0.000042', '$1,234.50')
    """
    if amount is None:
        return "unknown"
    if amount >= 0.1:
        return f"${amount:,.2f}"
    return f"${float(f'{amount:.2g}'):.10f}".rstrip("0").rstrip(".")


def describe_usage(usage: Usage) -> str:
    parts = [counted(usage.calls, "call")]
    if usage.input_tokens or usage.output_tokens:
        parts.append(f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out")
    if usage.reused_tokens:
        parts.append(f"{usage.reused_tokens:,} tokens from the provider's prompt cache")
    if usage.discount > 0:
        parts.append(f"{dollars(usage.discount)} under the full price")
    if usage.cached:
        saved = f", which saved {dollars(usage.saved)}" if usage.saved else ""
        parts.append(f"{usage.cached:,} from the cache{saved}")
    return ", ".join(parts)
