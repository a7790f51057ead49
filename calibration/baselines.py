"""Plain measures that a judge has to beat."""

import re

from calibration.sets import Row


def _words(text: str | None) -> list[str]:
    return [w for w in re.findall(r"\w+", (text or "").lower()) if w not in ("a", "an", "the")]


def containment(row: Row) -> float:
    """Whether the answer contains a reference."""
    answer = f" {' '.join(_words(row.case.prediction))} "
    return float(any(f" {' '.join(_words(text))} " in answer for text in row.case.references))


def word_overlap(text: str | None, source: str | None) -> float:
    """The share of the text's words that the source has."""
    words, known = _words(text), set(_words(source))
    return sum(word in known for word in words) / max(len(words), 1)
