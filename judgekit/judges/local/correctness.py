"""Examines an answer against its references: by rule where one applies, otherwise by measuring."""

from judgekit.judges.local.claims import without_appeals
from judgekit.judges.local.comparison import Comparison
from judgekit.judges.local.declining import stance, stance_with_model
from judgekit.judges.local.entailment import Infer
from judgekit.judges.local.findings import Finding, Ruling
from judgekit.judges.local.measuring import measure
from judgekit.judges.local.questions import OFFERS_A_CHOICE
from judgekit.judges.local.rules import first_ruling
from judgekit.judges.local.text import fold, quote, tidy
from judgekit.types import Case, without_reasoning


def examine(case: Case, infer: Infer | None, *, unanswerable: bool = False) -> Finding:
    """`unanswerable` says that declining is right, whatever the reference holds."""
    question, answer = tidy(case.question or ""), tidy(case.prediction or "")
    references = [tidy(text) or text for text in case.references if text.strip()]
    if answer and _bare(answer) in map(_bare, references):
        return Ruling("identical", 5, "Is the same as the reference.", True)
    answer = tidy(without_reasoning(case.prediction or "", anywhere=True))
    answer = without_appeals(answer, " ".join([question, *references]))
    if not any(map(str.isalnum, answer)):
        return Ruling("empty", 0, "Gives no answer.")

    facts = [text for text in references if not _says_unknown(text)]
    if unanswerable or not facts:
        return _should_decline(answer, references, infer)
    reply = stance(answer)
    if reply.label != "answered" and len(facts) < len(references):
        return _should_decline(answer, references, infer)
    pair = Comparison.of(question, answer, facts, infer)
    if reply.declines and not _answers_too(pair, reply.phrase):
        return Ruling("declines", 0, f"Declines to answer: {quote(reply.phrase)}.")
    if _echoes_the_question(pair):
        return Ruling("empty", 0, "Only repeats the question.")
    return first_ruling(pair) or measure(pair)


def _bare(text: str) -> str:
    return " ".join(fold(text).split()).strip('."!') or text


def _says_unknown(reference: str) -> bool:
    found = stance(reference)
    if not (found.declines and found.cue == "ignorance"):
        return False
    # A title such as "I Don't Know How to Love Him" is a fact like any other.
    is_title = sum(word[0].isupper() for word in found.phrase.split()) > 2
    return len(reference.split()) <= 40 and not (is_title and not reference.isupper())


def _echoes_the_question(pair: Comparison) -> bool:
    """Whether the answer is the question, or a piece of it that is no choice and no reference."""
    if not pair.question.words:
        return False
    if pair.answer.run == pair.question.run:
        return True
    is_piece = pair.answer.run in pair.question.run and len(pair.answer.words) <= 3
    is_wanted = pair.recall > 0 or pair.answer.run in pair.target.reference.run
    return is_piece and not is_wanted and not OFFERS_A_CHOICE.search(pair.question.text)


def _answers_too(pair: Comparison, phrase: str) -> bool:
    """Whether a reply that seems to decline has the reference in it all the same."""
    if pair.target.reference.has_phrase(phrase):
        return True
    enough = 0.25 if pair.explanatory else 0.6
    return pair.recall >= enough and len(pair.parts) > 1 and not pair.target.in_question


def _should_decline(answer: str, references: list[str], infer: Infer | None) -> Ruling:
    reply = stance_with_model(answer, infer)
    said = quote(reply.phrase)
    if reply.label == "partial" or reply.cue == "disclaimer":
        return Ruling("unanswerable", 3, f"Says {said}, but then offers an answer.")
    if reply.declines:
        grade = 5 if reply.label == "abstained" else 4
        return Ruling("unanswerable", grade, f"Declines, as it should: {said}.", True)
    if all(_bare(text).partition(",")[0] == "no" for text in [answer, *references]):
        return Ruling("yes or no", 5, "Says no, as the reference does.", True)
    return Ruling("unanswerable", 0, "Gives an answer, where declining is right.")
