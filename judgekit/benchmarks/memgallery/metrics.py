"""Scoring one answer by rule."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from statistics import geometric_mean

from judgekit.benchmarks.conversational import Overlap
from judgekit.benchmarks.memories.scores import token_f1
from judgekit.judges.rules import normalize

_IMAGE_ID = re.compile(r"(?<![^\W_])D(\d{1,9})\s?[:_]\s?IMG\\?_?(\d{1,9})(?!\d)", re.IGNORECASE)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4})"
_DATES = [
    re.compile(rf"\b{form}\b", re.IGNORECASE)
    for form in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.]{_DAY}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
    )
]
_VERDICT = re.compile(r"\W*(?:answer\W+)?(yes|no(?! (?!it |there |conflict|contradict)\w))\b")
_BLEU_SMOOTHING = 0.1


def answer_scores(prediction: str, reference: str) -> dict[str, float]:
    """Every rule-based score. Those named `image_` come only with a reference of image ids."""
    ours, theirs = normalize(prediction).split(), normalize(reference).split()
    scores = {
        "exact": float(prediction.strip().lower() == reference.strip().lower()),
        "em": float(ours == theirs),
        "f1": token_f1(ours, theirs),
        **{f"bleu{order}": _bleu(ours, theirs, order) for order in (1, 2, 4)},
    }
    return scores | _corrected(_folded(prediction), _folded(reference))


def three_levels(grade: float) -> float:
    """A grade as upstream's parser keeps it: 0.25 and 0.75 are rounded up."""
    if grade < 0.25:
        return 0.0
    return 0.5 if grade < 0.75 else 1.0


def yes_or_no(text: str) -> str | None:
    """
    >>> yes_or_no("**Yes**, it conflicts."), yes_or_no("No information was found.")
    ('yes', None)
    """
    opening = _VERDICT.match(text.lower())
    return opening[1] if opening else None


def _bleu(ours: list[str], theirs: list[str], order: int) -> float:
    if set(ours).isdisjoint(theirs):
        return 0.0
    precisions = []
    for size in range(1, order + 1):
        given = _ngrams(ours, size)
        matches = (given & _ngrams(theirs, size)).total()
        precisions.append((matches or _BLEU_SMOOTHING) / max(given.total(), 1))
    return geometric_mean(precisions) * min(1, math.exp(1 - len(theirs) / len(ours)))


def _ngrams(tokens: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(tokens[start:] for start in range(size)), strict=False))


def _corrected(prediction: str, reference: str) -> dict[str, float]:
    """F1 over whole image ids and dates, since token F1 gives marks for the wrong ones."""
    if _consists_of(reference, [_IMAGE_ID]):
        ids = Overlap.of(_image_ids(prediction), _image_ids(reference))
        parts = {"image_precision": ids.precision, "image_recall": ids.recall, "image_f1": ids.f1}
        return {"f1_corrected": ids.f1, **parts}
    if _consists_of(reference, _DATES):
        return {"f1_corrected": Overlap.of(_dates(prediction), _dates(reference)).f1}
    return {"f1_corrected": token_f1(normalize(prediction).split(), normalize(reference).split())}


def _consists_of(text: str, patterns: Sequence[re.Pattern[str]]) -> bool:
    rest = text
    for pattern in patterns:
        rest = pattern.sub(" ", rest)
    return rest != text and not normalize(rest)


def _image_ids(text: str) -> set[tuple[int, int]]:
    return {(int(chat), int(number)) for chat, number in _IMAGE_ID.findall(text)}


def _dates(text: str) -> set[tuple[int, int, int]]:
    def month(name: str) -> int:
        return int(name) if name.isdecimal() else _MONTHS.index(name.casefold()) + 1

    found = (match for pattern in _DATES for match in pattern.finditer(text))
    return {(int(date["year"]), month(date["month"]), int(date["day"])) for date in found}


def _folded(text: str) -> str:
    """The text with plain forms for typographic dashes, quotes and other punctuation."""
    if text.isascii():
        return text
    plain = []
    for character in unicodedata.normalize("NFKC", text):
        kind = "" if character.isascii() else unicodedata.category(character)
        if kind.startswith("P"):
            character = "-" if kind == "Pd" else " "
        plain.append(character)
    return "".join(plain)
