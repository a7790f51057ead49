"""Finds algebra, which neither a count of words nor the model can compare."""

import re

_VARIABLE = r"(?<![A-Za-z'/])[a-z](?![A-Za-z'/])"
# A power after a number and a space is a unit, as in "20 m^2".
_ALGEBRA = re.compile(
    rf"{_VARIABLE}\)? ?[-+<>≤≥] ?[\w(]|[\d)] ?[-+<>≤≥] ?\d*{_VARIABLE}|(?<!\d ){_VARIABLE}\^"
)
_WORD = re.compile(r"\b(?!(?:sin|cos|tan|log|exp|sqrt)\b)[A-Za-z]{3,}\b")
_LEAD_IN = re.compile(r"^.*(?:\bis|:) ", re.DOTALL)


def is_other_formula(answer: str, reference: str) -> bool:
    """Whether the reference is only a formula, and the answer gives one that is written otherwise.

    >>> is_other_formula("x - 1", "x+1"), is_other_formula("The answer is x + 1.", "x+1")
    (True, False)
    """
    if _WORD.search(reference) or not any(map(_ALGEBRA.search, [answer, reference])):
        return False
    if not (re.search(_VARIABLE, answer) and re.search(_VARIABLE, reference)):
        return False
    return _without_spaces(_LEAD_IN.sub("", answer)) != _without_spaces(reference)


def _without_spaces(text: str) -> str:
    return "".join(text.split()).rstrip(".")
