"""References that are compared literally: identifiers, numbers, dates and quoted phrases."""

import re

from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.findings import Ruling, partial_grade
from judgekit.judges.local.notation import dates
from judgekit.judges.local.overlap import Passage
from judgekit.judges.local.text import NEGATION, any_of

_IDENTIFIER = re.compile(
    r"\b(?=[\w:-]{0,40}\d)[A-Za-z][A-Za-z\d]*(?:[:_][A-Za-z\d]+)+\b|\b[A-Z]{2,}-\d{3,}\b"
)
_WORDS_AROUND_IDENTIFIERS = 10
_ONLY_NUMBERS = re.compile(r"[\d ,.;]+")
_CONCLUSION = re.compile(r"(?:so|therefore|thus|hence|(?:the )?(?:final )?answer)\b")
_SHARES = {None: (0, 1), "early": (0, 0.5), "mid": (0.25, 0.75), "late": (0.5, 1)}
_ERA = re.compile(
    r"\b(?:(?P<part>early|mid|late)[ -])?"
    r"(?:(?P<century>\d\d?)[ -]century|(?P<decade>[12]\d\d0)'?s)\b"
)
_YEAR = re.compile(r"(?<![\d.])[12]\d{3}(?!\d|'?s\b)")
_CONTRAST = any_of(
    r"(?:but|however|although|though|while|whereas|actually|unlike|except)\b",
    r"wrong|false|myth|mistaken",
)


def same_identifiers(pair: Comparison) -> Ruling | None:
    """Codes such as D2:IMG_003 match whole or not at all."""
    asked = _identifiers(pair.question)
    choices = [_identifiers(target.reference) - asked for target in pair.targets]
    other_words = len(_IDENTIFIER.sub("", pair.target.reference.text).replace(",", "").split())
    if not all(choices) or other_words > _WORDS_AROUND_IDENTIFIERS:
        return None
    given = _identifiers(pair.answer) - asked
    wanted = max(choices, key=lambda codes: len(codes & given) / len(codes | given))
    if wanted != given:
        found, added = len(wanted & given), len(given - wanted)
        reason = f"Gives {found} of the reference's {len(wanted)} identifiers, and {added} more."
        return Ruling("identifiers", partial_grade(found, len(wanted) + added), reason)
    if pair.recall < 1 or NEGATION.search(pair.focus.text):
        return None
    return Ruling("identifiers", 5, "Gives the same identifiers.", True)


def _identifiers(passage: Passage) -> set[str]:
    return {code.upper() for code in _IDENTIFIER.findall(passage.text)}


def same_amount(pair: Comparison) -> Ruling | None:
    """Settles a reference that is a number, which the model compares poorly."""
    target, answer = pair.target, pair.answer
    if not all(each.is_amount for each in pair.targets):
        return None
    if not all(target.amounts_in(answer)):
        has_rival = target.other_amounts(answer) or (answer.amounts and not answer.terms)
        if has_rival and not _ERA.search(f"{answer.plain} {target.reference.plain}"):
            return Ruling("other amount", 0, f"Gives a different number from {target.shown}.")
        return None
    if pair.recall < 1 or target.in_question:
        return None
    focus = pair.focus
    if _ONLY_NUMBERS.fullmatch(focus.plain) and len(target.other_amounts(focus)) > 2:
        return Ruling("guesses", 1, "Offers the reference only as one number among several.")
    conclusions = [part for part in pair.parts if _CONCLUSION.match(part.plain) and part.amounts]
    # A small number turns up in any working; a precise one hardly does by chance.
    is_precise = len(re.sub(r"\D", "", target.reference.plain).strip("0")) >= 3
    if conclusions and all(target.amounts_in(conclusions[-1])):
        focus = conclusions[-1]
    elif conclusions and target.other_amounts(conclusions[-1]) and not is_precise:
        return Ruling("other amount", 1, f"Mentions {target.shown}, but ends on another number.")
    if NEGATION.search(focus.text) or (len(pair.parts) < 3 and target.other_amounts(focus)):
        return None
    return Ruling("same amount", 5, f"Gives the same number as {target.shown}.", True)


def same_date(pair: Comparison) -> Ruling | None:
    """A date that differs by one digit shares nearly all its words, and is wrong all the same."""
    is_one_date = pair.target.amounts and len(pair.answer.amounts) <= 2
    if not (pair.target.is_date or is_one_date) or len(pair.target.terms) > 2:
        return None
    wanted = [date for target in pair.targets for date in dates(target.reference.plain)]
    given = set(dates(pair.answer.plain)) - set(dates(pair.question.plain))
    # A reference that only repeats part of another, such as its year, must not excuse a wrong day.
    fullest = [date for date in wanted if not any(date < other for other in wanted)]
    # Two dates agree if, put together, they give no part two values.
    merged = [one | other for one in fullest for other in given]
    if not merged or any(len(dict(parts)) == len(parts) for parts in merged):
        return None
    return Ruling("other date", 0, f"Gives a different date from {pair.target.shown}.")


def same_era(pair: Comparison) -> Ruling | None:
    """People mostly accept the decade or century for a year, if it is the right one."""
    years = [int(year) for target in pair.targets for year in _YEAR.findall(target.reference.plain)]
    era = _ERA.search(pair.parts[0].plain)
    if not (years and era) or pair.recall > 0 or _YEAR.search(pair.parts[0].plain):
        return None
    start = 100 * (int(era["century"]) - 1) if era["century"] else int(era["decade"])
    length = 10 if start % 100 else 100
    first, last = _SHARES[era["part"]]
    if any(first <= (year - start) / length < last for year in years):
        return Ruling("right era", 3, f"Gives only the period of {pair.target.shown}.", True)
    return Ruling("other date", 0, f"Gives a different period from {pair.target.shown}.")


def quotes_the_reference(pair: Comparison) -> Ruling | None:
    """Spares the model the many answers that state the reference and set nothing against it."""
    target = pair.target
    if target.in_question or not target.is_quoted_in(pair.answer):
        return None
    known = f"{target.reference.text} {pair.question.text}"
    for pattern in (NEGATION, _CONTRAST):
        if len(pattern.findall(pair.window)) > len(pattern.findall(known)):
            return None
    if target.precision(pair.focus) < 0.4:
        return None
    return Ruling("quoted", 5, f"States the reference, {target.shown}.", True)
