"""Grades an answer against its references: normalise, measure, apply a head, map to the scale."""

from bisect import bisect
from collections.abc import Iterator

from judgekit.core.types import Case, without_reasoning
from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.declining import stance
from judgekit.judges.local.exact import Finding, exact, exact_finding, is_identical, partial_grade
from judgekit.judges.local.features import model_features, word_features
from judgekit.judges.local.heads import Heads
from judgekit.judges.local.lists import ListMatch, match_list
from judgekit.judges.local.model import Infer
from judgekit.judges.local.normalising import without_appeals
from judgekit.judges.local.overlap import Text
from judgekit.judges.local.refusals import read_reply
from judgekit.judges.local.text import quote, tidy

_SURE = 0.8
_CLEAR = 2
_ALWAYS_WEIGHED = 3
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


def best_finding(
    case: Case, infer: Infer | None, heads: Heads, *, graded: bool, unanswerable: bool = False
) -> Finding:
    """The kindest of the references' findings, so that another reference never lowers a grade."""
    best = None
    for finding in findings(case, infer, heads, graded=graded, unanswerable=unanswerable):
        if finding.chance is None:
            finding = finding._replace(chance=heads["exact"].chance(finding.features))
        best = max(best or finding, finding, key=lambda f: (f.grade * graded, f.correct, f.chance))
        if best.correct and (best.grade == 5 or not graded) and (best.chance or 0) > _SURE:
            break
    assert best is not None
    return best


def findings(
    case: Case, infer: Infer | None, heads: Heads, *, graded: bool, unanswerable: bool = False
) -> Iterator[Finding]:
    """One for each reference, the cheapest and likeliest first.

    `unanswerable` says that declining is right, whatever the references hold.
    """
    question, answer, references = normalised(case)
    if any(
        is_identical(tidy(case.prediction or "") or case.prediction or "", r) for r in references
    ):
        yield exact("words", 5, "Is the same as the reference.")
    elif not any(map(str.isalnum, answer)):
        yield exact("words", 0, "Gives no answer.")
    else:
        facts = [text for text in references if not (unanswerable or _says_unknown(text))]
        pairs = [AnswerMatch(question, answer, text) for text in facts]
        # A long list of aliases would take the model seconds. Which ones it reads does not depend
        # on any that follow, so adding a reference still cannot lower a grade.
        settled = [
            (finding, pair)
            for place, pair in enumerate(pairs)
            if (finding := exact_finding(pair)) or place < _ALWAYS_WEIGHED or pair.recall > 0.5
        ]
        for finding, pair in sorted(settled, key=lambda each: (not each[0], -each[1].recall)):
            yield finding or _weigh(pair, infer, heads, graded)
        if len(facts) < len(references):
            yield _should_decline(answer, infer, heads)


def normalised(case: Case) -> tuple[Text, str, list[str]]:
    """The question, the answer less its reasoning and its appeals, and the references."""
    question = tidy(case.question or "")
    references = list(dict.fromkeys(tidy(text) or text for text in case.references if text.strip()))
    # A reference that is itself boxed announces nothing.
    references = [text.removeprefix("Final answer: ") or text for text in references]
    answer = tidy(without_reasoning(case.prediction or "", anywhere=True))
    return Text(question), without_appeals(answer, " ".join([question, *references])), references


def _weigh(pair: AnswerMatch, infer: Infer | None, heads: Heads, graded: bool) -> Finding:
    listed = match_list(pair)
    features = word_features(pair, listed)
    reason = f"Has {pair.recall:.0%} of the key words and numbers of {pair.target.shown}"
    if infer:
        features |= model_features(infer(pair.forward))
        reason += f", and the model finds that it {_relation(features)} it"
    if infer and (main_point := features["entailment"] < _CLEAR and pair.to_main_point):
        gain = model_features(infer(main_point))["entailment"] - features["entailment"]
        features["main_point"] = max(gain, 0)
    if infer and graded and pair.explanatory:
        features |= model_features(infer(pair.backward), "backward_")
    chance = heads["answer"].chance(features)
    correct = bool(heads["answer"].level(features))
    grade, named = _grade(pair, features, listed, correct, chance, heads)
    return Finding(correct, grade, named or f"{reason}.", features, chance)


def _grade(
    pair: AnswerMatch,
    features: dict[str, float],
    listed: ListMatch | None,
    correct: bool,
    chance: float,
    heads: Heads,
) -> tuple[int, str | None]:
    """The level on the anchors of `mmrc`, and the reason if one feature tells it."""
    faults = [_FAULTS[name] for name in _FAULTS if features[name] and not correct]
    if faults:
        return faults[0][0], faults[0][1].format(pair.target.shown)
    if listed and listed.missing and not correct:
        total = listed.found + len(listed.missing)
        absent = listed.missing[0].shown
        reason = f"Gives {listed.found} of the reference's {total} items, without {absent}."
        return partial_grade(listed.found, max(total, listed.found + listed.added)), reason
    if listed and listed.added and not listed.missing:
        grade = 4 if 2 * listed.added <= listed.found else 3
        return grade, f"Gives all {listed.found} items, and {listed.added} more."
    if correct and features["right_era"]:
        return 3, f"Gives only the period of {pair.target.shown}."
    if pair.explanatory:
        return max(heads["explanation"].level(features), 3 * correct), None
    if correct:
        complete = (
            pair.recall >= 0.6 or features["same_polarity"] or features.get("entailment", 0) > 0
        )
        return 3 + bool(complete) + (chance > _SURE), None
    # A different fact earns nothing; one that is merely beside the point or partial, a little.
    return min(bisect([0.25, 0.35], chance), 2 if pair.recall else 1), None


def _relation(features: dict[str, float]) -> str:
    if features["entailment"] > 0:
        return "implies"
    return "contradicts" if features["contradiction"] > 0 else "neither implies nor contradicts"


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
