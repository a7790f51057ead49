"""Grades an answer against a reference that the model must read a sentence at a time."""

from judgekit.judges.local.comparison import AnswerMatch
from judgekit.judges.local.exact import Finding, partial_grade
from judgekit.judges.local.features import DISPUTED, main_point, model_features
from judgekit.judges.local.heads import Head
from judgekit.judges.local.model import Infer
from judgekit.judges.local.text import quote

_UNDECIDED = (
    "finds only part of this long reference in the answer, and cannot tell if the rest was needed"
)


def weigh_long(pair: AnswerMatch, infer: Infer, head: Head) -> Finding:
    """Right if it implies every sentence, and wrong if it contradicts one or implies none."""

    def finding(correct: bool, grade: int, reason: str, entailment: float) -> Finding:
        features = {"entailment": entailment}
        return Finding(correct, grade, reason, features, head.chance(features))

    entailments = []
    for asked in pair.by_sentence():
        features = model_features(infer(asked))
        if features["contradiction"] > DISPUTED:
            reason = f"Contradicts the reference's {quote(asked[1])}."
            return finding(False, 1, reason, features["entailment"])
        entailments.append(features["entailment"])
    total = len(entailments)
    found = sum(entailment > 0 for entailment in entailments)
    if found == total:
        return finding(True, 5, "Implies every sentence of the reference.", min(entailments))
    if (entailment := main_point(pair, infer)) > 0:
        return finding(True, 4, f"Gives the main point of {pair.target.shown}.", entailment)
    if not found:
        return finding(False, 0, "Gives no sentence of the reference.", max(entailments))
    reason = f"Gives {found} of the reference's {total} sentences."
    return Finding(False, partial_grade(found, total), reason, {}, 0.5, undecided=_UNDECIDED)
