"""Finds the claims of a text, and what each is about. The model says which sentences are claims."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from judgekit.core.types.reasoning import blank_out, reasoning_spans
from judgekit.core.types.sentences import Span
from judgekit.judges.local.model import SENTENCE_KINDS, Infer, Pair, log_odds
from judgekit.judges.local.text import first_words, pieces, tidy, word_set, words

FRAGMENT_WORDS = 4

_CLAIM_WORDS = 70
_SUBJECT_WORDS = 12
_QUESTION_WORDS = 25
_SHORT_ANSWER_WORDS = 8
_MARKER = re.compile(r"(?:[-•*+>]|#{1,6}|\(?\d{1,2}[.)])(?:\s+|$)")
_CITATION = re.compile(r" ?[(\[](?:see )?(?:passage|source|doc\w*)s? \d[\w ,&]{0,30}[)\]]", re.I)
_PRONOUNS = frozenset(
    words("it its he his she her they their er sie es il elle ils elles ella ellos यह वह इसकी उसकी")
)
_DEMONSTRATIVES = word_set("this these that those both")


class Claim(NamedTuple):
    span: Span
    text: str
    """Its tidied words."""
    subject: str = ""
    """The question, heading or earlier sentence that says what it is about, if it needs one."""
    answers_question: bool = False
    """Whether that subject is the question."""


def sentence_pair(sentence: str) -> Pair:
    return sentence, "This states a fact."


def states_a_fact(sentence: str, infer: Infer) -> bool:
    return log_odds(infer(sentence_pair(sentence)), "claim", SENTENCE_KINDS) > 0


def sentences_in(text: str) -> Iterator[tuple[Span, str]]:
    """Where each sentence stands in the text, and its tidied words. Reasoning is left out."""
    text = blank_out(text, reasoning_spans(text, anywhere=True))
    spans = pieces(text, _CLAIM_WORDS)
    for start, end in spans:
        # A whole answer such as "12." is no item of a list.
        marker = _MARKER.match(text, start, end)
        if marker and (len(spans) > 1 or marker.end() < end):
            start = marker.end()
        sentence = " ".join(_CITATION.sub("", tidy(text[start:end])).split())
        if any(map(str.isalnum, sentence)):
            yield (start, end), sentence


def claims_in(text: str, question: str, is_claim: Callable[[str], bool]) -> list[Claim]:
    """The sentences that `is_claim` accepts, each with its subject."""
    asked = " ".join(question.split()[-_QUESTION_WORDS:])
    subject = asked
    claims: list[Claim] = []
    for span, sentence in sentences_in(text):
        length = len(sentence.split())
        if not is_claim(sentence):
            if length <= FRAGMENT_WORDS and sentence[-1] not in ".!?।":
                # A heading names what follows, and under the first the question still holds.
                subject = sentence if claims else f"{asked} {sentence}".strip()
            continue
        is_short_answer = not claims and length <= _SHORT_ANSWER_WORDS
        has_pronoun = _opens_with_a_pronoun(sentence)
        is_fragment = length <= FRAGMENT_WORDS
        if subject and (has_pronoun or is_fragment or is_short_answer):
            claims.append(Claim(span, sentence, subject, not claims and subject == asked))
        else:
            claims.append(Claim(span, sentence))
        # "Joy Okoro speaks Polish." names a subject, and an item of a list does not.
        is_sentence = not is_fragment or (length > 2 and sentence.endswith("."))
        if is_sentence and not has_pronoun:
            subject = first_words(sentence, _SUBJECT_WORDS)
    return claims


def _opens_with_a_pronoun(sentence: str) -> bool:
    opening = words(sentence)[:4]
    return not (_PRONOUNS.isdisjoint(opening) and _DEMONSTRATIVES.isdisjoint(opening[:1]))
