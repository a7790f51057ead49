"""The one parser of a label or a grade as a person, or another tool, typed it."""

import math
import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from numbers import Real
from typing import TypeVar, cast

from judgekit.core.errors import DataError, excerpt
from judgekit.datasets import as_text, is_missing, nested_in_cell
from judgekit.rubrics.scale import FAIL_WORDS, PASS_WORDS, Scale, fold_label

Key = TypeVar("Key")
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
_PERCENT = re.compile(rf"({_DIGITS}) ?%")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_MONTH = (
    "(jan|janv|ene|gen|feb|févr?|fev|mar|mars|mär|mrz|mrt|apr|avr|abr|may|mai|mag|mei|jun|juin|giu"
    "|jul|juil|lug|aug|août|ago|sept?|set|oct|okt|ott|out|nov|dec|déc|dez|dic|january|february"
    r"|march|april|june|july|august|september|october|november|december)\.?"
)
_DATE = re.compile(
    rf"\d\d?[-./ ]+{_MONTH}([-./ ]+\d+)?|{_MONTH}[-./ ]+\d+|"
    r"\d+([-./])\d\d?[-./]\d+( [\d:]+)?|\d+月\d+日"
)
_CONTROLS = ("rating", "number", "choices", "taxonomy", "text", "selected")
_NINES = (99, 999, 9999)
# 4, 4.5, 4,5, 1e-3, 4/5, 4 out of 5, 4 stars, 4 - good, 4 (good)
_GRADE = re.compile(
    rf"({_DIGITS}(?:e[-+]?\d+)?)(?: ?(?:/|out of) ?\d+| ?(?:stars?|points?)| ?[-–:=(] ?[^\W\d].*)?"
)


def read_label(cell: object) -> Token | None:
    """A cell as a number or a word; None if it is blank.

    >>> [read_label(cell) for cell in (" PASS ", True, "4,5", "4/5", "2 - poor", "80%", "N/A")]
    ['pass', 'true', 4.5, 4.0, 2.0, 0.8, None]
    """
    if (type(cell) is int or type(cell) is float) and abs(cell) < 1e100:  # The usual case.
        return float(cell)
    cell = unwrapped(cell)
    if is_missing(cell):
        return None
    if isinstance(cell, Real) and not isinstance(cell, bool) and -1e100 < cast(float, cell) < 1e100:
        return float(cell)
    if (word := _folded(cell)) in _BLANKS:
        return None
    if _unclear(word):
        return word
    if percent := _PERCENT.fullmatch(word):
        return float(percent[1].replace(",", ".")) / 100
    if grade := _GRADE.fullmatch(word.replace(",", "") if _GROUPED.fullmatch(word) else word):
        number = float(grade[1].replace(",", "."))
        return number if math.fabs(number) < 1e100 else word
    return word


def unwrapped(cell: object) -> object:
    """The label inside the value of one of Label Studio's controls. Other cells stay as they are.

    >>> unwrapped('[{"rating": 4}]'), unwrapped({"choices": ["Pass"]}), unwrapped([4, 5])
    (4, 'Pass', [4, 5])
    """
    value = nested_in_cell(cell) if isinstance(cell, str) else cell
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not isinstance(value, dict) or len(value) != 1:
        return cell
    ((control, label),) = value.items()
    while isinstance(label, list) and len(label) == 1:
        label = label[0]
    if control not in _CONTROLS or isinstance(label, list | dict):
        return cell
    if control == "selected":  # The control that sets two answers side by side.
        return {"left": "a", "right": "b"}.get(label, label)
    return label


def _folded(cell: object) -> str:
    text = unicodedata.normalize("NFKC", as_text(cell) or "").replace("−", "-")
    return fold_label(text).lstrip("'").rstrip(".!\ufe0f")


def _unclear(word: str) -> str | None:
    """Why a cell that looks like a number cannot be trusted as one, and what to do."""
    if _DATE.fullmatch(word):
        return (
            "a date. A spreadsheet makes one of a grade such as 4/5. Format the column as text, "
            "and write each grade as a plain number"
        )
    if _GROUPED.fullmatch(word) and word.count(",") == 1 and "." not in word:
        return f"either {word.replace(',', '')} or {word.replace(',', '.')}. Write one of those"
    return None


def error_marks(grades: Iterable[float], scale: Scale | None = None) -> set[float]:
    """The numbers in a column that stand for a failure, and so are not grades.

    With a scale, those are all that lie outside it. Without one, they are a -1 below grades that
    are never negative, and a 99 or a 999 of either sign far beyond the rest.

    >>> sorted(error_marks([1, 5, -1, 99])), error_marks([-2, -1, 60, 99])
    ([-1, 99], set())
    """
    seen = set(grades)
    if scale:
        return {grade for grade in seen if not scale.low - 1e-9 <= grade <= scale.high + 1e-9}
    largest = max((abs(grade) for grade in seen if abs(grade) not in _NINES), default=math.inf)
    marks = {grade for grade in seen if abs(grade) in _NINES and abs(grade) > 4 * largest}
    if {grade for grade in seen - marks if grade < 0} == {-1}:
        marks.add(-1)
    return marks


def how_to_map(label: str) -> str:
    return f"--map {shlex.quote(f'{label}=GRADE')} (with no GRADE, it is left out)"


def _mappable(cell: object) -> Token | None:
    """A mark that passes for a blank, such as - or N/A, is a label to a user who maps it."""
    cell = unwrapped(cell)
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
    """Reads columns of labels with the user's `mapping`, and refuses what it could misread.

    A key of the mapping is a label, or `NAME:label` for one rater or judge, or `human:label` for
    every rater.
    """

    def __init__(self, mapping: Mapping[str, object], names: Collection[str]) -> None:
        self._spelling: dict[Token, str] = {}
        self._denominators: dict[str, dict[float, str]] = {}
        self._percents: list[tuple[dict[object, Token], list[object]]] = []
        self._mapping: dict[tuple[str | None, Token | None], object] = {}
        for key, new in mapping.items():
            text = as_text(key) or ""
            owner = max((n for n in {*names, "human"} if text.startswith(f"{n}:")), default=None)
            self._mapping[owner, _mappable(text[len(owner) + 1 :] if owner else text)] = new
        self.meant = {read_label(new) for new in self._mapping.values()}
        """The labels that the user mapped something to. None of them is taken for an error mark."""

    def read(self, cells: Mapping[Key, object], *owners: str) -> dict[Key, Token]:
        """The rows that hold a label. The first of `owners` is the column's name."""
        seen: dict[str, Token | None] = {}
        tokens, percents = {}, []
        for row, cell in cells.items():
            if type(cell) is not str:
                token = self._token(cell, owners)
            elif cell in seen:
                token = seen[cell]
            else:
                token = seen[cell] = self._token(cell, owners)
            if token is not None:
                tokens[row] = token
                if type(cell) is str and "%" in cell and self._mapped(cell, owners) is cell:
                    percents.append(row)
        self._percents.append((tokens, percents))  # type: ignore[arg-type]
        if self._mapping:
            self._refuse_half_mapped(cells.values(), owners)
        return tokens

    def reconcile(self, scale: Scale | None, free_units: Collection[str] = ()) -> None:
        """Once every column is read, make fractions and percentages mean the same in all of them.

        The columns named in `free_units` may be out of another total than the rest.
        """
        first = (float(scale.high), f"the scale is {scale}") if scale else None
        for name, examples in self._denominators.items():
            for top, example in examples.items():
                first = first or (top, f"{name} has {excerpt(example)}")
                # 4/5 is read as 4, which is right only on a scale that ends at 5.
                if top != first[0] and (scale or name not in free_units or len(examples) > 1):
                    raise DataError(
                        f"{name} has the label {excerpt(example)}, but {first[1]}. Write every "
                        "label as a plain number on one scale."
                    )
        if not any(rows for _, rows in self._percents):
            return
        numbers = (
            t for tokens, _ in self._percents for t in tokens.values() if isinstance(t, float)
        )
        if (scale.high if scale else max(numbers, default=0)) > 10:  # Beside these, 80% is 80.
            for tokens, rows in self._percents:
                tokens |= {r: round(100 * t, 9) for r in rows if isinstance(t := tokens[r], float)}

    def show(self, token: Token) -> str:
        """A label as it was first spelt."""
        return self._spelling.get(token, token) if isinstance(token, str) else f"{token:g}"

    def _mapped(self, cell: object, owners: tuple[str, ...]) -> object:
        if not self._mapping or (typed := _mappable(cell)) is None:
            return cell
        keys = ((owner, typed) for owner in (*owners, None))
        return next((self._mapping[key] for key in keys if key in self._mapping), cell)

    def _token(self, cell: object, owners: tuple[str, ...]) -> Token | None:
        cell = self._mapped(unwrapped(cell), owners)
        token = read_label(cell)
        if isinstance(cell, str) and (fraction := _OUT_OF.fullmatch(_folded(cell))):
            examples = self._denominators.setdefault(owners[0], {})
            examples.setdefault(float(fraction[1]), cell.strip())
        if isinstance(token, str) and token not in self._spelling:
            self._spelling[token] = spelt = (as_text(cell) or "").strip()
            if why := _unclear(token):
                raise DataError(
                    f"{owners[0]} holds {excerpt(spelt)}, which is not a grade: it is {why}, or "
                    f"use {how_to_map(spelt)}."
                )
        return token

    def _refuse_half_mapped(self, cells: Iterable[object], owners: tuple[str, ...]) -> None:
        """Once one number names a side, the others are codes too, and 0 need not mean b."""
        numbers = {token for cell in cells if isinstance(token := read_label(cell), float)}
        mapped = {number: read_label(self._mapped(number, owners)) for number in numbers}
        left = sorted(n for n in numbers if self._mapped(n, owners) is n)
        if left and any(token in PREFERENCES for token in mapped.values()):
            raise DataError(
                f"{owners[0]} holds codes for a, b and tie, and the meaning of "
                f"{', '.join(map(self.show, left))} is not given. Say what every one means, as in "
                f"{how_to_map(self.show(left[0]))}."
            )
