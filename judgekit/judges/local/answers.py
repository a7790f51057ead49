"""Grades an answer against its references: normalise, measure, apply a head, map to the scale."""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import replace

from judgekit.core.types import Case, without_reasoning
from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.declining import stance
from judgekit.judges.local.exact import (
    Finding,
    bare_amount_finding,
    exact,
    exact_finding,
    foreign_finding,
    is_identical,
    partial_grade,
)
from judgekit.judges.local.features import DISPUTED, main_point, model_features, word_features
from judgekit.judges.local.heads import Heads
from judgekit.judges.local.history import earlier_question
from judgekit.judges.local.language import ENGLISH, NUMBERS_KNOWN, is_latin, with_english_numbers
from judgekit.judges.local.lists import ListMatch, match_list
from judgekit.judges.local.long_references import weigh_long
from judgekit.judges.local.model import Infer
from judgekit.judges.local.normalising import without_appeals
from judgekit.judges.local.overlap import Text
from judgekit.judges.local.refusals import read_reply
from judgekit.judges.local.text import quote, tidy

_SURE = 0.8
_CLEAR = 2
_MAIN_REFERENCES = 3
_STRAY_RECALL = 0.25
_LARGEST_NUMBER_WORD = 12
_UNCONFIRMED = "cannot confirm the reference's number from the words of this row's language"
_FAULTS = {
    "guesses": (2, "Offers the reference only as one guess among several."),
    "wrong_list": (2, "Has the reference's items, but in another order or among many others."),
    "lookalike": (0, "Names something else, whose name only resembles {}."),
    "says_nothing": (0, "Gives no answer, and only repeats the question or fills space."),
    "declines": (0, "Declines to answer."),
    "other_polarity": (0, "Says the opposite of {}."),
    "other_date": (0, "Gives a different date or time from {}."),
    "ends_on_other_amount": (1, "Mentions {}, but ends on another number."),
}
"""The features that name why an answer fails, once the head has failed it, and its grade."""


def best_finding(found: Iterator[Finding], heads: Heads, *, graded: bool) -> Finding:
    """The kindest of the references' findings, so that another reference never lowers a grade."""

    def kindness(finding: Finding) -> tuple[float, ...]:
        grade = finding.grade if graded else 0
        return grade, finding.correct, bool(finding.undecided), finding.chance or 0

    best = None
    for finding in found:
        if finding.chance is None:
            finding = finding._replace(chance=heads["exact"].chance(finding.features))
        best = max(best or finding, finding, key=kindness)
        if best.correct and (best.grade == 5 or not graded) and (best.chance or 0) > _SURE:
            break
    assert best is not None
    return best


def findings(
    case: Case,
    infer: Infer | None,
    heads: Heads,
    language: str = ENGLISH,
    *,
    graded: bool,
    unanswerable: bool = False,
) -> Iterator[Finding]:
    """One for each reference, the cheapest and likeliest first.

    `unanswerable` says that declining is right, whatever the references hold.
    """
    case = _with_english_numbers(case, language)
    if plain := _by_identity(case):
        yield plain
        return
    question, answer, references = normalised(case)
    earlier = earlier_question(case)
    facts = [text for text in references if not (unanswerable or _says_unknown(text))]
    pairs = [AnswerMatch(question, answer, text, earlier) for text in facts]
    # The rules for dates, units and negations know only English words.
    rule = exact_finding if language == ENGLISH else foreign_finding
    settled = [(rule(pair), pair, place) for place, pair in enumerate(pairs, 1)]
    has_latin = any(map(is_latin, facts))
    for finding, pair, place in sorted(settled, key=lambda each: (not each[0], -each[1].recall)):
        if finding:
            yield finding
        elif has_latin and not (is_latin(pair.whole_reference) or pair.recall):
            continue  # A name in another script, which the model would only guess at.
        elif infer and pair.is_long:
            yield weigh_long(pair, infer, heads["answer"])
        else:
            weighed = _weigh(pair, infer, heads, graded, _least_entailment(pair, place))
            if language != ENGLISH and weighed.correct and _lacks_an_amount(pair):
                weighed = weighed._replace(correct=False, undecided=_UNCONFIRMED)
            yield weighed
    if len(facts) < len(references):
        yield _should_decline(answer, infer, heads)


def plain_finding(case: Case, language: str) -> Finding | None:
    """What needs no understanding: the reference itself, no answer at all, or a bare amount."""
    case = _with_english_numbers(case, language)
    if plain := _by_identity(case):
        return plain
    if language not in NUMBERS_KNOWN or len(case.references) > 1:
        return None
    question, answer, [reference] = normalised(case)
    return bare_amount_finding(AnswerMatch(question, answer, reference))


def _by_identity(case: Case) -> Finding | None:
    _, answer, references = normalised(case)
    as_given = tidy(case.prediction or "") or case.prediction or ""
    if any(is_identical(as_given, reference) for reference in references):
        return exact("words", 5, "Is the same as the reference.")
    if not any(map(str.isalnum, answer)):
        return exact("words", 0, "Gives no answer.")
    return None


def _with_english_numbers(case: Case, language: str) -> Case:
    return replace(
        case,
        question=with_english_numbers(case.question or "", language),
        prediction=with_english_numbers(case.prediction or "", language),
        references=tuple(with_english_numbers(text, language) for text in case.references),
    )


def normalised(case: Case) -> tuple[Text, str, list[str]]:
    """The question, the answer less its reasoning and its appeals, and the references."""
    question = tidy(case.question or "")
    references = list(dict.fromkeys(tidy(text) or text for text in case.references if text.strip()))
    # A reference that is itself boxed announces nothing.
    references = [text.removeprefix("Final answer: ") or text for text in references]
    answer = tidy(without_reasoning(case.prediction or "", anywhere=True))
    return Text(question), without_appeals(answer, " ".join([question, *references])), references


def _least_entailment(pair: AnswerMatch, place: int) -> float:
    """Each further reference is one more chance of a false yes, so it needs a clearer one.

    The place counts and not the number of references, so that adding one lowers no grade.
    """
    if place <= _MAIN_REFERENCES or pair.recall > 0.5:
        return 0
    return math.log(place)


def _lacks_an_amount(pair: AnswerMatch) -> bool:
    """The multilingual model takes 5000 for 500, and knows only the smallest numbers in words."""
    target = pair.target
    found = target.amounts_in(pair.answer)
    if all(found):
        return False
    is_large = any(amount.value > _LARGEST_NUMBER_WORD for amount in target.amounts)
    return bool(target.other_amounts(pair.answer)) or (is_large and not any(found))


def _weigh(
    pair: AnswerMatch, infer: Infer | None, heads: Heads, graded: bool, least: float
) -> Finding:
    listed = match_list(pair)
    features = word_features(pair, listed)
    if infer:
        features |= _reading(pair, infer, listed)
    chance = heads["answer"].chance(features)
    correct = bool(heads["answer"].level(features))
    if infer and features["entailment"] <= least:
        # The other features may fail an answer that the model finds implied, but pass no other.
        correct = False
        chance = min(chance, 0.5)
    grade, named = _grade(pair, features, listed, correct, chance, heads if graded else None)
    reason = f"Has {pair.recall:.0%} of the key words and numbers of {pair.target.shown}"
    if infer:
        reason += f", and {_relation(features, correct, graded and grade >= 3)}"
    return Finding(correct, grade, named or f"{reason}.", features, chance)


def _reading(pair: AnswerMatch, infer: Infer, listed: ListMatch | None) -> dict[str, float]:
    """`entailment` is of the whole reference, or of its main point if no detail is disputed."""
    features = model_features(infer(pair.forward))
    # Each item of a list is wanted, so that none of them is its main point.
    if features["entailment"] >= _CLEAR or (listed and listed.missing):
        return features
    gain = main_point(pair, infer) - features["entailment"]
    if gain > 0 and not _disputes_a_detail(pair, infer):
        features["entailment"] += gain
        features["main_point"] = gain
    return features


def _disputes_a_detail(pair: AnswerMatch, infer: Infer) -> bool:
    readings = (model_features(infer(asked)) for asked in pair.by_sentence())
    return any(reading["contradiction"] > DISPUTED for reading in readings)


def _grade(
    pair: AnswerMatch,
    features: dict[str, float],
    listed: ListMatch | None,
    correct: bool,
    chance: float,
    heads: Heads | None,
) -> tuple[int, str | None]:
    """The level on the anchors of `mmrc`, and the reason if one feature tells it.

    Without `heads`, only right or wrong is wanted, and an explanation is not placed.
    """
    faults = [_FAULTS[name] for name in _FAULTS if features[name] and not correct]
    if faults:
        return faults[0][0], faults[0][1].format(pair.target.shown)
    if listed and listed.missing and not correct:
        total = listed.found + len(listed.missing)
        absent = listed.missing[0].shown
        reason = f"Gives {listed.found} of the reference's {total} items, without {absent}."
        return partial_grade(listed.found, max(total, listed.found + listed.added)), reason
    if listed and listed.added and not listed.missing and (correct or heads):
        grade = 4 if 2 * listed.added <= listed.found else 3
        return grade, f"Gives all {listed.found} items, and {listed.added} more."
    if correct and features["right_era"]:
        return 3, f"Gives only the period of {pair.target.shown}."
    if heads and pair.explanatory:
        return _explanation_grade(pair, features, correct, chance, heads), None
    if correct:
        complete = (
            pair.recall >= 0.6 or features["same_polarity"] or features.get("entailment", 0) > 0
        )
        return 3 + bool(complete) + (chance > _SURE), None
    # A different fact earns nothing; one that is merely beside the point or partial, a little.
    return min(bisect([0.25, 0.35], chance), 2 if pair.recall else 1), None


def _explanation_grade(
    pair: AnswerMatch, features: dict[str, float], correct: bool, chance: float, heads: Heads
) -> int:
    level = heads["explanation"].level(features)
    if correct:
        return max(level, 5 if chance > _SURE else 4)
    # Full marks need the model's yes, and half marks at least something of the reference's own.
    is_far = pair.recall <= _STRAY_RECALL and features.get("entailment", 0) < -_CLEAR
    has_nothing = is_far or not pair.recall or features["says_nothing"]
    return min(level, 2 if has_nothing else 4)


def _relation(features: dict[str, float], correct: bool, earns_credit: bool) -> str:
    """What the model found, in words that agree with the grade."""
    if correct:
        what = "its main point" if features.get("main_point", 0) > features["entailment"] else "it"
        return f"the model finds that it implies {what}"
    if earns_credit:
        return "comes close enough for partial credit"
    if features["entailment"] > 0:
        return "the model is too unsure of it to pass it"
    if features["contradiction"] > 0:
        return "the model finds that it contradicts it"
    return "the model does not find it in the answer"


def _says_unknown(reference: str) -> bool:
    found = stance(reference)
    # A title such as "I Don't Know How to Love Him" is a fact like any other.
    is_title = (
        sum(word[0].isupper() for word in found.phrase.split()) > 2 and not reference.isupper()
    )
    is_short = len(reference.split()) <= 40
    return found.declines and found.cue == "ignorance" and is_short and not is_title


def _should_decline(answer: str, infer: Infer | None, heads: Heads) -> Finding:
    reply, features, chance = read_reply(answer, infer, heads)
    said = quote(reply.phrase)
    if reply.label == "partial" or reply.cue == "disclaimer":
        return Finding(False, 3, f"Says {said}, but then offers an answer.", features, 0.4)
    if reply.declines:
        grade = 5 if reply.label == "abstained" else 4
        return Finding(True, grade, f"Declines, as it should: {said}.", features, chance)
    return Finding(False, 0, "Gives an answer, where declining is right.", features, chance)
