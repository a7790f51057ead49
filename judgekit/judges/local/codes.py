"""Versions, phone numbers and email addresses, which are right whole or not at all."""

import re
from typing import NamedTuple

_DATE = r"\d\d?\.\d\d?\.[12]\d{3}\b"
_PATTERNS = {
    "email address": re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"),
    "phone number": re.compile(
        r"(?<![\w.,/-])(?:(?:\+[1-9]|\(?0|\(\d)(?:[ ()-]{0,2}\d){8,14}|\d{3}-\d{3}-\d{4})(?!\w)"
    ),
    "number": re.compile(rf"(?<![\d.])(?!{_DATE})\d{{1,9}}(?:\.\d{{1,9}}){{2,}}(?:-[a-z]+\d*\b)?"),
}
# Where a version is asked for, 4.10 is not 4.1.
_VERSION = re.compile(r"(?<![\d.])\d{1,9}(?:\.\d{1,9})+(?:-(?:alpha|beta|rc|dev)\d*\b)?")
_ASKS_FOR_A_VERSION = re.compile(
    r"\b(?:what|which)\b(?: is| was|'s)?(?: [\w'-]+){0,3} (?:version|firmware)\b", re.IGNORECASE
)


class CodeMatch(NamedTuple):
    kind: str
    wanted: str
    is_given: bool
    others: list[str]
    """The answer's other codes of that kind, less those that the question has."""


def match_code(question: str, answer: str, reference: str) -> CodeMatch | None:
    """None unless the reference has exactly one code of some kind.

    >>> match_code("", "Ring +44 800-123-4567.", "0800 123 4567").is_given
    True
    >>> match_code("Which version?", "It is 4.1.", "4.10").others
    ['4.1']
    """
    patterns = dict(_PATTERNS)
    if _ASKS_FOR_A_VERSION.search(question):
        patterns["number"] = _VERSION
    for kind, pattern in patterns.items():
        wanted = pattern.findall(reference)
        if len(wanted) != 1:
            continue
        given, asked = pattern.findall(answer), pattern.findall(question)
        same = [code for code in given if _is_same(kind, code, wanted[0])]
        others = [code for code in given if code not in same and code not in asked]
        return CodeMatch(kind, wanted[0], bool(same), others)
    return None


def _is_same(kind: str, one: str, other: str) -> bool:
    if kind == "phone number":  # A country's prefix takes the place of the first 0.
        digits = (re.sub(r"\(0\)|\D", "", code).lstrip("0") for code in (one, other))
        short, long = sorted(digits, key=len)
        return long.endswith(short) and len(long) - len(short) <= 3
    if kind == "number":  # Version 3.11.0 is also called 3.11.
        return one.removesuffix(".0") == other.removesuffix(".0")
    return one.casefold() == other.casefold()
