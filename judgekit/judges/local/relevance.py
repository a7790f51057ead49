"""Drops the sentences of an answer that have nothing to do with the question or the reference.

The model is less sure of a contradiction in a longer text, so padding would otherwise pay.
"""

import re
from collections.abc import Sequence

from judgekit.judges.local.overlap import Passage, Target
from judgekit.judges.local.phrases import DEFLECTION
from judgekit.judges.local.text import sentences

_FRAGMENT_WORDS = 5
_RELATED_SHARE = 0.125
# A name, a number, an item of a list or a change of mind.
_MAY_BE_A_CLAIM = re.compile(r" [A-Z]\w|\d|^[-•] |^(?:But|However|Actually|No|That is not)\b")


def relevant_part(answer: str, targets: Sequence[Target]) -> str:
    """The opening statement, and any later sentence that may bear on the grade."""
    topic = set(targets[0].question.terms)
    lines, opening = [], True
    for line in answer.splitlines():
        kept = []
        for sentence in sentences(line):
            if opening or _bears_on(Passage(sentence), topic, targets):
                kept.append(sentence)
            opening = opening and _is_preamble(sentence)
        lines.append(" ".join(kept))
    return "\n".join(filter(None, lines))


def _is_preamble(sentence: str) -> bool:
    return sentence.endswith((":", "!", "?")) or bool(DEFLECTION.match(sentence))


def _bears_on(sentence: Passage, topic: set[str], targets: Sequence[Target]) -> bool:
    if len(sentence.words) <= _FRAGMENT_WORDS or _MAY_BE_A_CLAIM.search(sentence.text):
        return True
    related = topic.union(*(target.terms for target in targets))
    if sum(term in related for term in sentence.terms) >= _RELATED_SHARE * len(sentence.terms):
        return True
    return any(target.recall(sentence) > 0.5 for target in targets)
