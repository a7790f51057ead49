"""Reading one label as a person, or another tool, typed it."""

import math
import re
import unicodedata
from collections.abc import Mapping
from numbers import Real

from judgekit.calibration.study import Labels
from judgekit.datasets import as_text, is_missing
from judgekit.errors import DataError, excerpt
from judgekit.rubrics.scale import FAIL_WORDS, PASS_WORDS, fold_label

Token = float | str
"""A number, or a word with its case and spacing folded away."""

YES, NO = frozenset({"yes", "y", "true", "t"}), frozenset({"no", "n", "false", "f"})
PASS_OR_FAIL = dict.fromkeys([*PASS_WORDS, *YES, *"✓✔✅👍"], 1.0) | dict.fromkeys(
    [*FAIL_WORDS, *NO, *"✗✘❌👎"], 0.0
)
_SIDES = ("", "model ", "answer ", "response ", "output ")
PREFERENCES = {f"{side}{letter}": v for side in _SIDES for letter, v in (("a", 1.0), ("b", 0.0))}
PREFERENCES |= dict.fromkeys(("tie", "draw", "equal", "same", "tie (bothbad)"), 0.5)
NO_VERDICT = frozenset({"error", "timeout", "unscored", "unparseable", "unparsable"})

_BLANKS = frozenset({"", "n/a", "#n/a", "<na>", "na", "nan", "null", "-", "–", "—", "?"})
_DIGITS = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)"
_FAILURE = re.compile(r"none|.*(error|exception|timeout|timed out)(:.*)?|(error|failed to) .*")
_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0")
_OUT_OF = re.compile(rf"{_DIGITS} ?(?:/|out of) ?(\d+)")
# 4, 4.5, 4,5, 1e-3, 4/5, 4 out of 5, 4 stars, 4 - good, 4 (good)
_GRADE = re.compile(
    rf"({_DIGITS}(?:e[-+]?\d+)?)(?: ?(?:/|out of) ?\d+| ?(?:stars?|points?)| ?[-–:=(] ?[^\W\d].*)?"
)


def read_label(cell: object) -> Token | None:
    """
    >>> [read_label(cell) for cell in (" PASS ", True, "4,5", "4/5", "2 - poor", "", "N/A")]
    ['pass', 'true', 4.5, 4.0, 2.0, None, None]
    """
    if (type(cell) is int or type(cell) is float) and abs(cell) < 1e100:  # The usual case.
        return float(cell)
    if is_missing(cell):
        return None
    if (
        isinstance(cell, Real)
        and not isinstance(cell, bool)
        and cell < 1e100
        and not cell <= -1e100
    ):
        return float(cell)
    if (word := _folded(cell)) in _BLANKS:
        return None
    if grade := _GRADE.fullmatch(word):
        number = float(grade[1].replace(",", "."))
        return number if math.fabs(number) < 1e100 else word
    return word


def _folded(cell: object) -> str:
    text = unicodedata.normalize("NFKC", as_text(cell) or "").replace("−", "-")
    return fold_label(text).lstrip("'").rstrip(".!\ufe0f")


def _mappable(cell: object) -> Token | None:
    """A mark that passes for a blank, such as - or N/A, is a label to a user who maps it."""
    token = read_label(cell)
    return (_folded(cell) or None) if token is None and isinstance(cell, str) else token


def looks_failed(token: Token) -> bool:
    """Whether it is what tools record in place of a class when a call goes wrong."""
    return bool(_FAILURE.fullmatch(token)) if isinstance(token, str) else token < 0


def plain_id(text: str) -> str:
    """The same text for 7 and 7.0, which is what tools make of one id."""
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(text)) else text


def opening_word(token: Token) -> str | None:
    """The yes or no with which a judge's recorded reply begins.

    >>> opening_word("no, the date is wrong"), opening_word("no idea")
    ('no', None)
    """
    found = re.match(r"(yes|no)[,.:;!] ", token) if isinstance(token, str) else None
    return found[1] if found else None


def read_probability(cell: object, where: str) -> float:
    """NaN for a blank."""
    token = read_label(cell)
    if isinstance(token, str) or (isinstance(cell, str) and "/" in cell and token is not None):
        raise DataError(f"{where}: {excerpt(cell)} is not a probability. Write it as 0.25 is.")
    return math.nan if token is None else token


class LabelReader:
    """Applies the user's `mapping`, and remembers how each word was first spelt.

    A key of the mapping is a label, or `NAME:label` for one rater or judge, or `human:label` for
    every rater.
    """

    def __init__(self, mapping: Mapping[str, object], names: set[str]) -> None:
        self.spelling: dict[Token, str] = {}
        self.out_of: dict[str, dict[float, str]] = {}
        """By rater or judge, an example of each denominator in labels such as 4/5."""
        self._mapping: dict[tuple[str | None, Token | None], object] = {}
        for key, new in mapping.items():
            text = as_text(key) or ""
            owner = max((n for n in {*names, "human"} if text.startswith(f"{n}:")), default=None)
            self._mapping[owner, _mappable(text[len(owner) + 1 :] if owner else text)] = new

    def read(self, labels: Labels, *owners: str) -> dict[int, Token]:
        """The rows that hold a label."""
        seen: dict[str, Token | None] = {}
        tokens = {}
        for row, cell in labels.items():
            if type(cell) is not str:
                token = self._token(cell, owners)
            elif cell in seen:
                token = seen[cell]
            else:
                token = seen[cell] = self._token(cell, owners)
            if token is not None:
                tokens[row] = token
        return tokens

    def show(self, token: Token) -> str:
        return self.spelling.get(token, token) if isinstance(token, str) else f"{token:g}"

    def _token(self, cell: object, owners: tuple[str, ...]) -> Token | None:
        if self._mapping and (typed := _mappable(cell)) is not None:
            keys = ((owner, typed) for owner in (*owners, None))
            cell = next((self._mapping[key] for key in keys if key in self._mapping), cell)
        token = read_label(cell)
        if isinstance(cell, str) and (fraction := _OUT_OF.fullmatch(_folded(cell))):
            self.out_of.setdefault(owners[0], {}).setdefault(float(fraction[1]), cell.strip())
        if isinstance(token, str) and token not in self.spelling:
            self.spelling[token] = (as_text(cell) or "").strip()
        return token
