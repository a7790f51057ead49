"""The key that ties a row of a label sheet to its results.

It reads `v1.ROW.DRAW.CHANCE.RESULTS`, and may go on with `|RATERS|METRIC`. The chance of having
been chosen depends on the verdict, so it is masked: not as a secret, but so that nobody who
labels can notice the verdict in it.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from judgekit.core.errors import DataError, excerpt
from judgekit.core.types import digest
from judgekit.datasets import Row, as_text, fold

NOTES = "notes"
KEY_COLUMN = "judgekit_key"
FROM_REVIEW = "the review page's labels"
"""The format of the sheet that stands for them."""
_KEY = re.compile(
    r"v1\.([0-9a-f]{12})\.([0-9a-f]{4})\.([0-9a-f]{10})\.(.+?)(?:\|([0-9a-f]*)\|(.*))?", re.S
)
_STEPS = 2**32


class SheetKey(NamedTuple):
    row: str
    draw: str
    """Tells one sheet's sample from another's. Copies of a sheet share it."""
    chance: float
    results: str
    """The results file, relative to the sheet."""
    raters: str = ""
    """A short hash of each column that was left for a rater. The first release wrote none."""
    metric: str = ""

    @staticmethod
    def marks(raters: Iterable[str]) -> str:
        return "".join(digest(fold(name))[:4] for name in raters)

    def is_for_a_rater(self, column: str) -> bool:
        return self.marks([column]) in re.findall("....", self.raters)

    def __str__(self) -> str:
        masked = max(round(self.chance * _STEPS), 1) ^ _mask(self.row, self.draw)
        return f"v1.{self.row}.{self.draw}.{masked:010x}.{self.results}|{self.raters}|{self.metric}"

    @classmethod
    def of(cls, line: Row) -> "SheetKey":
        """The key in a line of a sheet. Raises DataError if it was altered."""
        text = (as_text(line.values.get(KEY_COLUMN)) or "").strip()
        if parts := _KEY.fullmatch(text):
            row, draw, masked, *rest = parts.groups("")
            if 0 < (steps := int(masked, 16) ^ _mask(row, draw)) <= _STEPS:
                return cls(row, draw, steps / _STEPS, *rest)
        if re.match(r"v(?!1\.)\d+\.", text):
            raise DataError(f"{line.where} was written by a later judgekit. Upgrade judgekit.")
        raise DataError(
            f"{line.where}: its {KEY_COLUMN} is {excerpt(text)}, which is not what "
            "`judgekit label` wrote. Restore the cell, or delete the row if it was added by hand."
        )


def _mask(row: str, draw: str) -> int:
    return int(digest("mask", row, draw)[:10], 16)
