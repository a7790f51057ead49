"""Kinds of answer that need no weighing. Each rule settles a comparison or passes it on."""

import re
from collections.abc import Callable

from judgekit.judges.local import lists
from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.entailment import SURE
from judgekit.judges.local.findings import Ruling
from judgekit.judges.local.guesses import offers_guesses
from judgekit.judges.local.notation import dates
from judgekit.judges.local.overlap import Passage
from judgekit.judges.local.text import NEGATION, quote, sentences

_YES_OR_NO = re.compile(
    r"\W*(?:(?:the )?answer(?: is|:) )?(?:(yes|yeah|yep|true|correct)|no|nope|false|incorrect)(?:\W*$|[,.!;:\n—]| -| (?=he |she |it |they |you |I ))",
    re.IGNORECASE,
)
_YES_NO_QUESTION = re.compile(
    r"(?:^|, )(?:is|are|was|were|am|do|does|did|has|have|had|can|will|should) ((?:(?! or )[^?])+)\?",
    re.IGNORECASE,
)
_CONTRAST = re.compile(
    r"\b(?:but|however|although|though|while|whereas|actually|wrong\w*|false\w*|myth|mistaken\w*|unlike|except)\b",
    re.IGNORECASE,
)


def same_identifiers(pair: Comparison) -> Ruling | None:
    if not all(lists.identifiers(target.reference.text) for target in pair.targets):
        return None
    asked = lists.identifiers(pair.question.text)
    given = lists.identifiers(pair.answer.text) - asked
    choices = (lists.identifiers(target.reference.text) - asked for target in pair.targets)
    wanted = max(choices, key=lambda codes: len(codes & given) / max(len(codes | given), 1))
    if not wanted or (wanted == given and pair.recall < 1):
        return None
    if wanted == given:
        return (
            None
            if NEGATION.search(pair.focus.text)
            else Ruling("identifiers", 5, "Gives the same identifiers.", True)
        )
    found, added = len(wanted & given), len(given - wanted)
    reason = f"Gives {found} of the reference's {len(wanted)} identifiers, and {added} more."
    return Ruling("identifiers", _partial_grade(found, len(wanted) + added), reason)


def _partial_grade(found: int, total: int) -> int:
    share = found / total
    return 0 if not found else 1 if share < 0.25 else 2 if share < 0.5 else 3 if share < 0.8 else 4


def _polarity(text: str) -> bool | None:
    match = _YES_OR_NO.match(text)
    return bool(match[1]) if match else None


def same_yes_or_no(pair: Comparison) -> Ruling | None:
    polarities = {_polarity(target.reference.text) for target in pair.targets} - {None}
    if len(polarities) != 1:
        return None
    [wanted] = polarities
    stated = {_polarity(part.text) for part in pair.parts} - {None}
    if len(stated) > 1 or re.match(r"\W*(?:yes|no),? (?:or|and|/) (?:yes|no)\b", pair.answer.plain):
        return Ruling("guesses", 1, "Says both yes and no.")
    given = stated.pop() if stated else _implied_polarity(pair)
    if given is None:
        return None
    said, expected = ("yes" if side else "no" for side in (given, wanted))
    if given != wanted:
        return Ruling("yes or no", 0, f"Says {said}, where the reference says {expected}.")
    if pair.target.size <= 2 or pair.recall >= 0.5:
        return Ruling("yes or no", 5, f"Says {said}, as the reference does.", True)
    if pair.forward and pair.forward.contradiction > SURE:
        return Ruling("yes or no", 2, f"Says {said}, but contradicts the rest of the reference.")
    return Ruling("yes or no", 4, f"Says {said}, as the reference does, without its detail.", True)


def _implied_polarity(pair: Comparison) -> bool | None:
    """Whether an answer with no "yes" or "no" affirms what the question asks."""
    matches = (_YES_NO_QUESTION.search(part) for part in sentences(pair.question.text))
    claim = next((match[1] for match in matches if match), None)
    if claim is None or pair.answer.run == pair.question.run:
        return None
    terms = Passage(claim).terms
    # Of equally relevant sentences the last is taken: a long answer ends on its conclusion.
    closest = max(reversed(pair.parts), key=lambda part: sum(map(part.has_term, terms)))
    shared = sum(map(closest.has_term, terms)) / max(len(terms), 1)
    if pair.infer is None:
        return not NEGATION.search(closest.text) if shared >= 0.6 else None
    inference = pair.infer(closest.text, f"{claim}.")
    if inference.entailment > 0.6:
        return True
    # The model also calls unrelated sentences contradictory.
    return False if inference.contradiction > 0.6 and shared > 0 else None


def one_of_several_guesses(pair: Comparison) -> Ruling | None:
    if (
        pair.recall > 0.5
        and not pair.explanatory
        and offers_guesses(pair.targets, pair.answer.text)
    ):
        return Ruling("guesses", 2, "Offers the reference only as one guess among several.")
    return None


def whole_list(pair: Comparison) -> Ruling | None:
    items = lists.required_items(pair.target)
    if len(items) < 2:
        return None
    missing = [item for item in items if not lists.names_item(item, pair.answer, items)]
    if len(missing) == len(items):
        return None
    if 0 < len(missing) <= 3:
        # An item may be there under another name.
        checks = [(item, pair.implies(pair.window, item.reference.text)) for item in missing]
        missing = [item for item, check in checks if not check or check.entailment < SURE]
        if not missing:
            return None
    found, added = len(items) - len(missing), lists.added_items(pair.target, pair.answer)
    if missing:
        reason = f"Gives {found} of the reference's {len(items)} items; {quote(missing[0].reference.text)} is missing."
        return Ruling(
            "partial list", _partial_grade(found, len(items) + max(0, added - len(missing))), reason
        )
    if (
        added
        and len(pair.parts) <= len(items) + added
        and lists.is_bare_list(pair.target, pair.answer)
    ):
        grade = 4 if 2 * added <= found else 3 if added <= found else 2
        return Ruling(
            "longer list", grade, f"Gives all {found} items, and {added} more.", grade > 2
        )
    return None


def same_amount(pair: Comparison) -> Ruling | None:
    """Settles a reference that is a number, which the model compares poorly."""
    target = pair.target
    if not all(each.is_amount for each in pair.targets) or target.in_question:
        return None
    shown = quote(target.reference.text)
    if not all(target.amounts_in(pair.answer)):
        if not target.other_amounts(pair.answer) or re.search(
            r"century|\d0s\b", pair.answer.plain + target.reference.plain
        ):
            return None
        return Ruling("other amount", 0, f"Gives a different number from {shown}.")
    if target.terms and pair.recall < 1:
        return None
    conclusion = next(
        (
            part
            for part in reversed(pair.parts)
            if re.match(r"(?:so|therefore|thus|hence|(?:the )?(?:final )?answer)\b", part.plain)
            and part.amounts
        ),
        None,
    )
    if conclusion and not all(target.amounts_in(conclusion)) and target.other_amounts(conclusion):
        # A small number turns up in any working; a precise one hardly does by chance.
        if len(re.sub(r"\D", "", target.reference.plain).strip("0")) < 3:
            return Ruling(
                "other amount", 1, f"Mentions {shown}, but concludes with another number."
            )
    focus = conclusion if conclusion and all(target.amounts_in(conclusion)) else pair.focus
    if NEGATION.search(focus.text) or (len(pair.parts) < 3 and target.other_amounts(focus)):
        return None
    return Ruling("same amount", 5, f"Gives the same number as {shown}.", True)


def same_date(pair: Comparison) -> Ruling | None:
    """A date that differs by one digit shares nearly all its words, and is wrong all the same."""
    wanted = [date for target in pair.targets for date in dates(target.reference.plain)]
    given = [date for date in dates(pair.answer.plain) if date not in dates(pair.question.plain)]
    if not (wanted and given and pair.target.is_date) or len(pair.target.terms) > 2:
        return None
    # A reference that only repeats part of another, such as its year, must not excuse a wrong day.
    fullest = [date for date in wanted if not any(date < other for other in wanted)]
    if any(len(dict(one | other)) == len(one | other) for one in fullest for other in given):
        return None
    return Ruling(
        "other date", 0, f"Gives a different date from {quote(pair.target.reference.text)}."
    )


def quotes_the_reference(pair: Comparison) -> Ruling | None:
    """Spares the model the many answers that state the reference and set nothing against it."""
    target = pair.target
    if target.in_question or not target.is_quoted_in(pair.answer):
        return None
    added = [
        len(pattern.findall(pair.window))
        > len(pattern.findall(f"{target.reference.text} {pair.question.text}"))
        for pattern in (NEGATION, _CONTRAST)
    ]
    if any(added) or target.precision(pair.focus) < 0.3:
        return None
    return Ruling("quoted", 5, f"States the reference, {quote(target.reference.text)}.", True)


RULES: tuple[Callable[[Comparison], Ruling | None], ...] = (
    same_identifiers,
    same_yes_or_no,
    one_of_several_guesses,
    whole_list,
    same_amount,
    same_date,
    quotes_the_reference,
)
