"""The named features of an answer beside a reference. A fitted head weighs them."""

import re

from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.declining import stance
from judgekit.judges.local.lists import ListMatch, offers_guesses
from judgekit.judges.local.model import Infer, Logits, log_odds
from judgekit.judges.local.notation import dates
from judgekit.judges.local.overlap import OFFERS_A_CHOICE, Text, share
from judgekit.judges.local.phrases import FILLER
from judgekit.judges.local.text import NEGATION, SIGN, sentences, stem

_YES_OR_NO = re.compile(
    r"\W*(?:(?:the )?answer(?: is|:) |\w+ly,? )?"
    r"(?:(yes|yeah|yep|true|correct)|no|nope|false|incorrect)"
    r"(?:\W*$|[,.!;:\n—]| -| (?:he|she|it|they|you|I) )",
    re.IGNORECASE,
)
_BOTH = re.compile(r"\W*(?:yes|no),? ?(?:or|and|/) ?(?:yes|no)\b")
_YES_OR_NO_QUESTION = re.compile(
    r"(?:^|, )(?:is|are|was|were|am|do|does|did|has|have|had|can|will|should) "
    r"((?:(?! or )[^?.]){1,300})(?:\?|$)",
    re.IGNORECASE,
)
_OPEN_QUESTION = re.compile(r"(?:wh|how )[^.?]*\??$", re.IGNORECASE)
_FILLER = frozenset(map(stem, FILLER))
_ERA = re.compile(r"\b(?:(?P<century>\d\d?)[ -]century|(?P<decade>[12]\d\d0)'?s)\b")
_TIME = re.compile(r"\b0?(\d\d?:\d\d)\b")
_YEAR = re.compile(r"(?<![\d.])[12]\d{3}(?!\d|'?s\b)")
_NOUN = re.compile(r"\b(?:an?|the|my|your|his|her) ([a-z]{4,})\b(?! (?!is\b|was\b)[a-z])")
_LIMIT = 7
DISPUTED = 1
"""The log-odds of a contradiction above which a detail of the reference fails the answer."""


def word_features(pair: AnswerMatch, listed: ListMatch | None) -> dict[str, float]:
    """The answer's length is left out on purpose, so that padding earns nothing."""
    target, answer = pair.target, pair.answer
    focus = pair.focus
    recall = pair.recall
    polarity = _same_polarity(pair)
    era = _same_era(pair)
    stated = pair.conclusion or focus
    has_it = all(target.amounts_in(stated))
    has_rival = bool(target.other_amounts(stated))
    mentions_it = target.is_amount and all(target.amounts_in(answer))
    is_short = len(answer.words) <= 8
    features = {
        "recall": recall,
        "no_recall": recall == 0,
        "letter_recall": target.letter_recall(focus),
        "quoted": target.is_quoted_in(answer),
        "precision": share(target.added_by(focus)),
        "swapped_term": 0 < recall < 1 and is_short and not all(target.added_by(answer)),
        "lookalike": _names_a_lookalike(pair),
        "states_amount": target.is_amount and has_it,
        "ends_on_other_amount": mentions_it and has_rival and not has_it,
        "other_date": _dates_conflict(pair) or era is False,
        "right_era": era is True,
        "negation_differs": recall > 0.5 and polarity is None and _negation_differs(pair),
        "same_polarity": polarity is True and not pair.needs_reasons,
        "needs_reasons": pair.needs_reasons,
        "other_polarity": polarity is False,
        "guesses": offers_guesses(pair) or bool(_BOTH.match(answer.plain)),
        "missing_items": bool(listed and listed.missing),
        "wrong_list": bool(listed and (listed.misordered or listed.added > listed.found)),
        "declines": stance(answer.text).declines,
        "says_nothing": polarity is None and _says_nothing(pair),
    }
    return {name: float(value) for name, value in features.items()}


def model_features(logits: Logits) -> dict[str, float]:
    return {
        "entailment": max(min(log_odds(logits, "entails"), _LIMIT), -_LIMIT),
        # Floored, or an answer that says nothing would gain from contradicting nothing.
        "contradiction": max(min(log_odds(logits, "contradicts"), _LIMIT), -2),
    }


def main_point(pair: AnswerMatch, infer: Infer) -> float:
    """The log-odds that the answer has the reference's main point, if it has one apart."""
    readings = (model_features(infer(asked)) for asked in pair.to_main_point())
    return max((reading["entailment"] for reading in readings), default=-_LIMIT)


def _names_a_lookalike(pair: AnswerMatch) -> bool:
    """Whether the thing named only starts as the reference does, like "a cook" for "a cooker"."""
    wanted = _NOUN.fullmatch(pair.target.reference.plain.rstrip("."))
    if not wanted or pair.recall:
        return False
    nouns = _NOUN.findall(pair.focus.text[:1].lower() + pair.focus.text[1:])
    return any(noun[:3] == wanted[1][:3] for noun in nouns)


def _negation_differs(pair: AnswerMatch) -> bool:
    """Whether the clause that has the reference's words differs from it by a negation."""
    reference = pair.target.reference
    if SIGN.search(reference.plain) and SIGN.search(pair.focus.plain):
        return not set(SIGN.findall(reference.plain)) <= set(SIGN.findall(pair.focus.plain))
    if NEGATION.search(pair.question.text):
        return False
    clauses = map(Text, re.split(r"[,;:]| but | and ", pair.focus.text))
    clause = max(clauses, key=lambda each: sum(pair.target.added_by(each)))
    # A capital in mid-sentence marks a title.
    said, wanted = (
        re.sub(r"(?<=.)\b[A-Z]\S*", "", text.text.strip()) for text in (clause, reference)
    )
    return bool(NEGATION.search(said)) != bool(NEGATION.search(wanted))


def _same_polarity(pair: AnswerMatch) -> bool | None:
    """Whether both say yes or both no. None if either says neither."""
    if (wanted := _says_yes(pair.target.reference)) is None:
        return None
    if stated := set(map(_says_yes, pair.parts)) - {None}:
        return stated == {wanted}
    matches = map(_YES_OR_NO_QUESTION.search, sentences(pair.question.text))
    terms = Text(next((match[1] for match in matches if match), "")).terms
    # Of equally relevant sentences the last is taken: a long answer ends on its conclusion.
    closest = max(reversed(pair.parts), key=lambda part: sum(map(part.has_term, terms)))
    if share(map(closest.has_term, terms)) < 0.6:
        return None
    return wanted != bool(NEGATION.search(closest.text))


def _says_yes(text: Text) -> bool | None:
    match = _YES_OR_NO.match(text.text)
    return match and bool(match[1])


def _dates_conflict(pair: AnswerMatch) -> bool:
    """A date or time that differs by one digit shares most of its words, and is still wrong."""
    times, said = (set(_TIME.findall(text.plain)) for text in (pair.target.reference, pair.answer))
    if times and said and times.isdisjoint(said):
        return True
    wanted = dates(pair.target.reference.plain)
    if len(wanted) != 1 or len(pair.target.terms) > 2:
        return False
    given = set(dates(pair.answer.plain)) - set(dates(pair.question.plain))
    # Two dates agree if, put together, they give no part two values.
    merged = [wanted[0] | date for date in given]
    return bool(merged) and all(len(dict(parts)) < len(parts) for parts in merged)


def _same_era(pair: AnswerMatch) -> bool | None:
    """Whether a decade or century that is given for a year is the right one."""
    year = _YEAR.search(pair.target.reference.plain)
    era = _ERA.search(pair.parts[0].plain)
    if not (year and era) or pair.recall > 0 or _YEAR.search(pair.parts[0].plain):
        return None
    start = 100 * (int(era["century"]) - 1) if era["century"] else int(era["decade"])
    return 0 <= int(year[0]) - start < (10 if start % 100 else 100)


def _says_nothing(pair: AnswerMatch) -> bool:
    """Whether the answer is filler, or a piece of the question that is no choice."""
    answer, question = pair.answer, pair.question
    if answer.run == question.run:
        return True
    if pair.recall > 0 or answer.run in pair.target.reference.run or answer.amounts:
        return False
    if answer.run in question.run:
        return not OFFERS_A_CHOICE.search(question.text)
    added = set(answer.terms) - _FILLER
    if added and added <= {"yes", "no"}:
        return bool(_OPEN_QUESTION.match(question.text))
    return bool(answer.terms) and not added
