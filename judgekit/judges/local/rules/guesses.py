"""Spots an answer that names the reference only as one of several alternatives."""

import re
from collections.abc import Sequence

from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.findings import Ruling
from judgekit.judges.local.overlap import Target
from judgekit.judges.local.questions import asks_for_several
from judgekit.judges.local.text import sentences

_HEDGE = re.compile(
    r"\b(?:either|maybe|perhaps|possibly|(?:could|might|may)(?: also| well)? (?:be|have been)"
    r"|(?:one|any) of(?: these| the following|(?=:))|guess(?:es)?|possibilities|candidates|options"
    r"|possible answers)\b",
    re.IGNORECASE,
)
_OR = re.compile(r",? \bor\b,? | / ", re.IGNORECASE)
_BETWEEN_OPTIONS = re.compile(rf"{_OR.pattern}|,(?!\d{{3}})|[;?\n]", re.IGNORECASE)
_NOT_A_CHOICE = re.compile(
    r"\b(?:known as|called|referred to|means|stands for|such as"
    r"|or (?:simply|just|so|more|less|older|later|not))\b",
    re.IGNORECASE,
)
_ASIDE = re.compile(r" ?\([^()]*\)|^(?:[-•]|\d\d?[.)]) ", re.MULTILINE)
_NAME = re.compile(r"\s*(?:(?:in|on|at|to|by|from|the) )?[A-Z\d$€£]")
_LONGEST_OPTION = 3
_LONGEST_ANSWER = 40


def one_of_several_guesses(pair: Comparison) -> Ruling | None:
    if (
        pair.recall <= 0.5
        or pair.explanatory
        or not _offers_guesses(pair.targets, pair.answer.text)
    ):
        return None
    return Ruling("guesses", 2, "Offers the reference only as one guess among several.")


def _offers_guesses(targets: Sequence[Target], answer: str) -> bool:
    if any(_OR.search(target.reference.text) for target in targets):
        return False
    if _OR.search(targets[0].question.text) and not targets[0].in_question:
        return False
    text = _ASIDE.sub("", answer)
    parts = sentences(text)
    if not parts:
        return False
    if len(text.split()) > _LONGEST_ANSWER:
        # Further into a long answer, "or" belongs to the background.
        return bool(_HEDGE.search(parts[0])) and _is_a_choice(targets, parts[0])
    hedged = [part for part in re.split(r"[.;,?] ", text) if _HEDGE.search(part)]
    return (
        _are_rivals(targets, hedged)
        or any(
            _is_a_choice(targets, part) for part in parts if part is parts[0] or _HEDGE.search(part)
        )
        or _is_a_bare_run(targets, text)
    )


def _is_a_choice(targets: Sequence[Target], sentence: str) -> bool:
    """Such as "It is York or Leeds" and "One of these: York, Leeds"."""
    hedge = _HEDGE.search(sentence)
    if hedge and (_OR.search(sentence) or ":" in sentence[hedge.start() :]):
        return _are_rivals(targets, _BETWEEN_OPTIONS.split(sentence[hedge.end() :]))
    if not _OR.search(sentence) or _NOT_A_CHOICE.search(sentence):
        return False
    options = _BETWEEN_OPTIONS.split(sentence)
    # With no hedge, two plain words in a sentence are as often synonyms: "a sofa or couch".
    named = all(_NAME.match(option) for option in options[1:])
    bare = all(len(option.split()) <= 2 for option in options)
    run = len(options) > 2 and all(len(option.split()) <= 2 for option in options[1:])
    return (named or bare or run) and _are_rivals(targets, options)


def _is_a_bare_run(targets: Sequence[Target], text: str) -> bool:
    """Such as "York, Hull, Leeds, Bath", where one thing was asked for."""
    question = targets[0].question
    options = [option.strip() for option in _BETWEEN_OPTIONS.split(text) if option.strip()]
    if asks_for_several(question.text) or any(
        len(option.split()) > _LONGEST_OPTION for option in options
    ):
        return False
    if len({option[0].isdigit() for option in options}) > 1 or re.search(r"\band\b", text):
        return False
    # Three names may be a town, its county and its country.
    is_place = "where" in question.words or not question.words
    fewest = 4 if is_place and not text[0].isdigit() else 3
    return len(options) >= fewest and _are_rivals(targets, options, fewest - 1)


def _are_rivals(targets: Sequence[Target], options: list[str], fewest_wrong: int = 1) -> bool:
    """Whether these are all short, and a reference is among them but so are other answers."""
    question = targets[0].question
    claims = [Target(_HEDGE.sub("", option), question) for option in options]
    claims = [claim for claim in claims if claim.reference.terms or claim.reference.amounts]
    if not targets[0].in_question:
        claims = [claim for claim in claims if not claim.in_question]
    if any(claim.size > _LONGEST_OPTION + 1 for claim in claims):
        return False
    wrong = sum(
        all(target.recall(claim.reference) <= 0.5 for target in targets) for claim in claims
    )
    return fewest_wrong <= wrong < len(claims)
