"""The three kinds of match that need no weighing: the same words, identifiers or plain amount."""

import re
from bisect import bisect
from collections.abc import Mapping
from typing import NamedTuple

from judgekit.judges.local.codes import match_code
from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.notation import MONTHS, dates
from judgekit.judges.local.overlap import OFFERS_A_CHOICE, Text
from judgekit.judges.local.signs import other_sign
from judgekit.judges.local.text import NEGATION, SIGN, fold

_IDENTIFIER = re.compile(
    r"\b(?=[\w:-]{0,40}\d)[A-Za-z][A-Za-z\d]{0,40}(?:[:_][A-Za-z\d]+)+\b|\b[A-Z]{2,}-\d{3,}\b"
)
_WORDS_AROUND_IDENTIFIERS = 10
# "A" before a noun is the article, and a letter before a full stop and a name is an initial.
_LETTER = re.compile(
    r"(?<![\w.'°-])(?:A(?! (?!is\b|or\b|and\b)[a-z])|[B-H])(?![\w'+#]|-(?! [A-Z\d])|\.\w)"
)
_WORDS_AROUND_AN_AMOUNT = 2
_WORDS_OF_A_NAME = 8
_IT_IS = Text("es er sie das ist sind il elle ce c est sont son").vocabulary
_BECAUSE = re.compile(r"\b(?:weil|porque|parce que?)\b|क्योंकि", re.IGNORECASE)
_NOT_PLAIN = re.compile(
    r"\b(?:over|under|more|less|fewer|least|most|before|after|between|century|\d+'?s)\b|[<>^√π]"
)


class Finding(NamedTuple):
    """What one reference makes of an answer."""

    correct: bool
    grade: int
    """On the anchors of `mmrc`, 0 to 5."""
    reason: str
    features: Mapping[str, float]
    chance: float | None = None
    """That a person would accept the answer. An exact finding gets it from a head of its own."""
    undecided: str = ""
    """Why the judge cannot say right or wrong, as the end of a sentence about it."""


def exact(kind: str, grade: int, reason: str) -> Finding:
    return Finding(grade == 5, grade, reason, {f"{'same' if grade == 5 else 'other'}_{kind}": 1})


def is_identical(answer: str, reference: str) -> bool:
    one, other = (
        " ".join(fold(t).split()).rstrip('."!。！।').lstrip('"¡') or t for t in (answer, reference)
    )
    return bool(one) and one == other


def partial_grade(found: int, total: int) -> int:
    """The grade for some but not all of a list.

    >>> [partial_grade(found, 5) for found in range(5)]
    [0, 1, 2, 3, 4]
    """
    return bisect([0.25, 0.5, 0.8], found / total) + 1 if found else 0


def exact_finding(pair: AnswerMatch) -> Finding | None:
    for rule in (_by_sign, _by_code, _by_letter, _by_identifiers, _by_amount, _by_words):
        if finding := rule(pair):
            return finding
    return None


def foreign_finding(pair: AnswerMatch) -> Finding | None:
    return bare_amount_finding(pair) or _by_circular_reason(pair)


def _by_circular_reason(pair: AnswerMatch) -> Finding | None:
    """What follows "because" adds no word to the question and to what came before it."""
    claim, *reasons = _BECAUSE.split(pair.whole_answer, maxsplit=1)
    if not reasons or pair.recall > 0.5:
        return None
    known = Text(claim).vocabulary | pair.question.vocabulary | _IT_IS
    reason = Text(reasons[0])
    if reason.amounts or not set(reason.terms) <= known:
        return None
    return exact("words", 0, "Gives as its reason only what was to be explained.")


def bare_amount_finding(pair: AnswerMatch) -> Finding | None:
    """In any language: an amount on each side, and no word to qualify it."""
    target, answer = pair.target, pair.answer
    wanted = set(target.reference.terms)
    added = set(answer.terms) - wanted - pair.question.vocabulary - _IT_IS
    if added or not wanted <= set(answer.terms):
        return None
    if not len(target.amounts) == len(answer.amounts) == 1:
        return None
    if all(target.amounts_in(answer)):
        return exact("amount", 5, f"Gives the same number as {target.shown}.")
    return exact("amount", 0, f"Gives a different number from {target.shown}.")


def _by_sign(pair: AnswerMatch) -> Finding | None:
    """Neither a count of words nor the model tells B- from B, or C++ from C."""
    reference = pair.target.reference
    if len(reference.text.split()) > _WORDS_OF_A_NAME:
        return None
    if found := other_sign(pair.question.text, pair.answer.text, reference.text):
        return exact("identifier", 0, f"Gives {found[0]}, where the reference has {found[1]}.")
    return None


def _by_code(pair: AnswerMatch) -> Finding | None:
    """Two codes share most of their digits or words, and the model takes one for the other."""
    reference, answer = pair.target.reference.text, pair.answer.text
    if len(reference.split()) > _WORDS_OF_A_NAME:
        return None
    if (code := match_code(pair.question.text, answer, reference)) is None:
        return None
    if code.others and not code.is_given:
        return exact("identifier", 0, f"Gives {code.others[0]}, and not {code.wanted}.")
    is_plain = len(answer.split()) <= _WORDS_OF_A_NAME and not NEGATION.search(answer)
    # In any other form than the reference's, the model would miss it.
    is_respelt = reference.strip(".") == code.wanted and code.wanted not in answer
    if code.is_given and not code.others and is_plain and is_respelt:
        return exact("identifier", 5, f"Gives the same {code.kind} as {pair.target.shown}.")
    return None


def _by_letter(pair: AnswerMatch) -> Finding | None:
    """An option's letter is an identifier too."""
    opening = pair.parts[0].text
    given = set(_LETTER.findall(opening))
    if not pair.letter or len(given) != 1 or NEGATION.search(opening):
        return None
    # Without a final answer, letters further on may be a change of mind.
    if len(set(_LETTER.findall(pair.answer.text))) > 1 and "answer" not in opening.lower():
        return None
    if given == {pair.letter}:
        return exact("identifier", 5, f"Chooses {pair.letter}, as the reference does.")
    return exact("identifier", 0, f"Chooses {given.pop()}, where the reference is {pair.letter}.")


def _by_identifiers(pair: AnswerMatch) -> Finding | None:
    """Codes such as D2:IMG_003 match whole or not at all."""
    reference = pair.target.reference
    asked = _identifiers(pair.question)
    wanted = _identifiers(reference) - asked
    given = _identifiers(pair.answer) - asked
    other_words = len(_IDENTIFIER.sub("", reference.text).replace(",", "").split())
    if not wanted or other_words > _WORDS_AROUND_IDENTIFIERS:
        return None
    if wanted != given:
        found = len(wanted & given)
        added = len(given - wanted)
        reason = f"Gives {found} of the reference's {len(wanted)} identifiers, and {added} more."
        return exact("identifier", partial_grade(found, len(wanted) + added), reason)
    if pair.recall < 1 or NEGATION.search(pair.focus.text):
        return None
    return exact("identifier", 5, "Gives the same identifiers.")


def _identifiers(text: Text) -> set[str]:
    return {code.upper() for code in _IDENTIFIER.findall(text.text)}


def _by_amount(pair: AnswerMatch) -> Finding | None:
    """One number or date on each side, with hardly a word that could qualify it."""
    target, answer = pair.target, pair.answer
    added = [t for t in answer.terms if t not in pair.question.vocabulary and t not in MONTHS]
    both = f"{answer.plain} {target.reference.plain}"
    if len(added) > _WORDS_AROUND_AN_AMOUNT or NEGATION.search(both) or _NOT_PLAIN.search(both):
        return None
    wanted, given = dates(target.reference.plain), dates(answer.plain)
    if len(wanted) == len(given) == 1 and len(target.terms) <= 1:
        if not len(wanted[0]) == len(given[0]) == len(answer.amounts) + 1:
            return None
        kind = "date"
        same = wanted == given
    elif len(target.amounts) == len(answer.amounts) == 1 and not (wanted or given):
        kind = "number"
        same = all(target.amounts_in(answer))
        # Beside the same name, another number is another thing: "Henry VII", "Apollo 13".
        if target.terms and (same or not all(target.terms_in(answer))):
            return None
    else:
        return None
    if not same:
        return exact("amount", 0, f"Gives a different {kind} from {target.shown}.")
    # With a question, another word may name another subject: "Your sister is 30."
    if added and pair.question.words and not all(target.added_by(answer)):
        return None
    return exact("amount", 5, f"Gives the same {kind} as {target.shown}.")


def _by_words(pair: AnswerMatch) -> Finding | None:
    """The reference word for word, with nothing else but the question's words in their order."""
    target, answer = pair.target, pair.answer
    if target.in_question or pair.whole_answer != answer.text or "?" in answer.text:
        return None
    if not target.is_quoted_in(answer) or target.other_amounts(answer):
        return None
    for marks in (NEGATION, SIGN, OFFERS_A_CHOICE):
        if marks.findall(answer.plain) != marks.findall(target.reference.plain):
            return None
    asked = iter(pair.question.terms)
    own = set(target.reference.terms)
    if all(term in asked for term in answer.terms if term not in own):
        return exact("words", 5, f"States the reference, {target.shown}.")
    return None
