"""References that say yes or no."""

import re

from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.entailment import SURE
from judgekit.judges.local.findings import Ruling
from judgekit.judges.local.overlap import Passage
from judgekit.judges.local.text import NEGATION, sentences

_YES_OR_NO = re.compile(
    r"\W*(?:(?:the )?answer(?: is|:) |\w+ly,? )?"
    r"(?:(yes|yeah|yep|true|correct)|no|nope|false|incorrect)"
    r"(?:\W*$|[,.!;:\n—]| -| (?:he|she|it|they|you|I) )",
    re.IGNORECASE,
)
_BOTH = re.compile(r"\W*(?:yes|no),? ?(?:or|and|/) ?(?:yes|no)\b")
_QUESTION = re.compile(
    r"(?:^|, )(?:is|are|was|were|am|do|does|did|has|have|had|can|will|should) "
    r"((?:(?! or )[^?.])+)(?:\?|$)",
    re.IGNORECASE,
)
_LIKELY = 0.6


def same_yes_or_no(pair: Comparison) -> Ruling | None:
    polarities = {_stated(target.reference) for target in pair.targets} - {None}
    if len(polarities) != 1:
        return None
    stated = set(map(_stated, pair.parts)) - {None}
    if len(stated) > 1 or _BOTH.match(pair.answer.plain):
        return Ruling("guesses", 1, "Says both yes and no.")
    given = stated.pop() if stated else _implied(pair)
    if given is None:
        return None
    if given not in polarities:
        return Ruling("yes or no", 0, f"Says {given}, where the reference says {polarities.pop()}.")
    if pair.target.size <= 2 or pair.recall >= 0.5:
        return Ruling("yes or no", 5, f"Says {given}, as the reference does.", True)
    if pair.forward and pair.forward.contradiction > SURE:
        return Ruling("yes or no", 2, f"Says {given}, but contradicts the rest of the reference.")
    return Ruling("yes or no", 4, f"Says {given}, as the reference does, with other detail.", True)


def _stated(passage: Passage) -> str | None:
    match = _YES_OR_NO.match(passage.text)
    return match and ("yes" if match[1] else "no")


def _implied(pair: Comparison) -> str | None:
    """What an answer with no "yes" or "no" says of the claim in the question."""
    matches = map(_QUESTION.search, sentences(pair.question.text))
    claim = next((match[1] for match in matches if match), None)
    if claim is None:
        return None
    terms = Passage(claim).terms
    # Of equally relevant sentences the last is taken: a long answer ends on its conclusion.
    closest = max(reversed(pair.parts), key=lambda part: sum(map(part.has_term, terms)))
    shared = sum(map(closest.has_term, terms)) / max(len(terms), 1)
    if pair.infer is None:
        return None if shared < _LIKELY else "no" if NEGATION.search(closest.text) else "yes"
    inference = pair.infer(closest.text, f"{claim}.")
    if inference.entailment > _LIKELY:
        return "yes"
    # The model also calls unrelated sentences contradictory.
    return "no" if inference.contradiction > _LIKELY and shared > 0 else None
