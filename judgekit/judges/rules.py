"""Rubrics that a comparison decides, with no model."""

import re
import string
import unicodedata

from judgekit.core.errors import RubricError
from judgekit.core.types import Case, Verdict, without_reasoning
from judgekit.judges.tool_calls import NOTHING_EXPECTED, match_calls
from judgekit.rubrics import Rubric

_FILLERS = re.compile(r"\b(?:a|an|the|and)\b")
# A letter that stands alone, or beside "and" or "or", names an option.
_DROPPED_WORDS = re.compile(r"\b(?:(?:a|an|the)(?=\s+[^\w,;]*(?!(?:and|or)\b)\w)|and)\b")
_MINUS = re.compile(r"(?<![\w)%-])-(?=[$€£]?\.?\d)")
_PLUS = re.compile(r"(?<=[\w+])\+|(?<=\w) \+ (?=\d)")
_SHARP = re.compile(r"(?<=\b[a-z])#(?!\w)")
_FINAL_MINUS = re.compile(r"(?<=[a-z])-(?=[.,;)]|$)")
_PUNCTUATION = re.compile(
    rf"(?<!\d)\.|\.(?!\d)|[{re.escape(string.punctuation.replace('_', '').replace('.', ''))}]"
)


def normalize(text: str) -> str:
    """Mem-Gallery's normalisation: no case, articles, `and` or ASCII punctuation.

    >>> normalize("The salt, and 3.50 kg of D1:IMG_002.")
    'salt 3.50 kg of d1 img_002'
    """
    return " ".join(_PUNCTUATION.sub(" ", _FILLERS.sub(" ", text.lower())).split())


def _comparable(text: str) -> str:
    """As `normalize`, except that it never takes away what tells two short answers apart.

    >>> [_comparable(text) for text in ("The Hague", "(A)", "A and B", "?", "¡Sí!")]
    ['hague', 'a', 'a b', '?', 'sí']
    >>> [_comparable(text) for text in ("-5", "+5", "4-5", "x+1", "x + 1", "C++")]
    ['minus 5', '5', '4 5', 'x plus 1', 'x plus 1', 'c plus plus']
    >>> [_comparable(text) for text in ("B-", "C#", "F# minor")]
    ['b_minus', 'c_sharp', 'f_sharp minor']
    """
    plain = "".join(map(_without_punctuation, unicodedata.normalize("NFC", text).lower()))
    plain = _PLUS.sub(" plus ", _MINUS.sub(" minus ", plain.replace("\u2212", "-")))
    # Joined to its letter, so that the A of "A-" is not dropped as an article.
    plain = _SHARP.sub("_sharp", _FINAL_MINUS.sub("_minus", plain.strip()))
    return " ".join(_PUNCTUATION.sub(" ", _DROPPED_WORDS.sub(" ", plain)).split()) or _lower(text)


def _without_punctuation(character: str) -> str:
    """Other scripts' punctuation becomes a space, unless the rules for ASCII have a use for it."""
    if character.isascii() or not unicodedata.category(character).startswith("P"):
        return character
    if character in "．٫":
        return "."
    return "," if character in "，、" else " "


def _lower(text: str) -> str:
    return text.strip().lower()


class RuleJudge:
    name = "rule"
    fingerprint = "rule-1"

    def check(self, rubric: Rubric) -> None:
        if rubric.rule is None:
            raise RubricError(f"No rule can apply the rubric {rubric.name!r}. Name a judge.")

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        warnings: tuple[str, ...] = ()
        if rubric.rule == "tool-calls":
            matches, reason = match_calls(case, rubric.match)
            if reason == NOTHING_EXPECTED:
                warnings = ("A run with no expected calls passes whatever it calls.",)
        else:
            matches = _equals_a_reference(rubric, case)
            reason = "Equal to a reference." if matches else "Equal to no reference."
        level = (max if matches else min)(rubric.scale.levels, key=lambda level: level.value)
        return Verdict(level.value, level.label, reason, warnings=warnings)


def _equals_a_reference(rubric: Rubric, case: Case) -> bool:
    form = _comparable if rubric.rule == "exact-normalized" else _lower
    given = case.prediction or ""
    answers = {form(given), form(without_reasoning(given))}
    return not answers.isdisjoint(map(form, case.references))
