"""An answer set beside one reference, and the words of both that the model reads."""

import re
from collections.abc import Iterator
from functools import cached_property

from judgekit.judges.local.evidence import Evidence
from judgekit.judges.local.model import Pair
from judgekit.judges.local.normalising import (
    after_retraction,
    current_part,
    final_part,
    lone_letter,
    options_in,
)
from judgekit.judges.local.overlap import Target, Text, share
from judgekit.judges.local.phrases import DEFLECTION
from judgekit.judges.local.text import any_of, pieces, sentences

ASKS_FOR_REASONS = any_of(
    r"(?:why|explain|define|how (?:do|does|did|is|are|can))\b",
    r"what (?:is|are|was) the (?:\w+ )?(?:role|purpose|function|difference)",
)
_DEMANDS_REASONS = re.compile(
    r"(?:^|[.?] |, (?:and )?)(?:why|explain|describe)\b| and why\b", re.IGNORECASE
)
_ASKS_FOR_A_FACT = re.compile(r"(?:\w+ )?(?:wh|how )(?!.*\band\b)[^.?]*\??$", re.IGNORECASE)
_SUBJECTS = ("i", "you", "he", "she", "we", "they")
_WINDOW_WORDS = 60
_QUESTION_WORDS = 30
_EXPLANATION_SIZE = 4
_FRAGMENT_WORDS = 5
_RELATED_SHARE = 0.125
# A name, a number, an item of a list or a change of mind.
_MAY_BE_A_CLAIM = re.compile(r" [A-Z]\w|\d|^[-•] |^(?:But|However|Actually|No|That is not)\b")
_YES_OR_NO = re.compile(r"(yes|no)(?:[,.!;:]| -|—)", re.IGNORECASE)
_CONCLUSION = re.compile(r"(?:so|therefore|thus|hence|in conclusion|overall)\b", re.IGNORECASE)


class AnswerMatch:
    """Takes tidied text. Nothing here depends on the row's other references.

    `earlier` is the part of the history that the question depends on. Only the model reads it.
    """

    def __init__(self, question: Text, answer: str, reference: str, earlier: str = "") -> None:
        options = options_in(question.text)
        self.question = question
        self._asked = f"{earlier} {question.text}".strip()
        self.letter = lone_letter(reference)
        if self.letter in options:
            reference = f"{self.letter}) {options[self.letter]}"
        self.whole_reference = reference
        self.target = Target(current_part(reference, question.text), question)
        if not self.explanatory:
            answer = final_part(after_retraction(answer))
        if (chosen := lone_letter(answer)) in options:
            answer = f"{chosen}) {options[chosen]}"
        self.whole_answer = self._relevant_part(answer)
        # The model reads outdated facts in their context; word counts cannot, so they skip them.
        self.answer = Text(current_part(self.whole_answer, question.text))

    @cached_property
    def explanatory(self) -> bool:
        """Whether an explanation is wanted: a reference of some length that is not a name."""
        plain_words = len(re.findall(r"(?<!\S)[a-z]", self.target.reference.text)) + 1
        is_long = self.target.size >= _EXPLANATION_SIZE
        asks_why = bool(ASKS_FOR_REASONS.search(self.question.text))
        return (is_long or asks_why) and plain_words >= 4 and not self.letter

    @cached_property
    def needs_reasons(self) -> bool:
        """Whether the reference's reasons are what is asked for, and not spare detail."""
        return self.explanatory and bool(_DEMANDS_REASONS.search(self.question.text))

    @cached_property
    def recall(self) -> float:
        return self.target.recall(self.answer)

    @cached_property
    def parts(self) -> list[Text]:
        return _parts(self.answer.text)

    @cached_property
    def focus(self) -> Text:
        """The sentence that bears most on the reference."""
        return max(self.parts, key=self._bearing)

    @cached_property
    def conclusion(self) -> Text | None:
        """The last sentence that draws one, if it has a number."""
        drawn = (part for part in reversed(self.parts) if _CONCLUSION.match(part.text))
        return next((part for part in drawn if part.amounts), None)

    @property
    def is_long(self) -> bool:
        return is_long(self.whole_reference)

    @property
    def forward(self) -> Pair:
        """Asks whether the answer implies a reference that is not long."""
        answer = self._window()
        reference = self.whole_reference
        if self.target.amounts and not self.explanatory:
            answer = self._in_the_references_notation(answer)
            reference = Text(reference).plain
        return answer_pair(self._asked, answer, reference, self.explanatory)

    def by_sentence(self) -> Iterator[Pair]:
        """Asks whether the answer implies each sentence of the reference."""
        answer = Evidence([self.whole_answer])
        for part in _parts(self.whole_reference):
            excerpt = answer.select(part.text, _WINDOW_WORDS + _QUESTION_WORDS)
            yield answer_pair(self._asked, excerpt.text, part.text, explanatory=True)

    def to_main_point(self) -> Iterator[Pair]:
        """Asks whether the answer has the main point of a reference that adds spare detail.

        That is its yes or no, its first sentence, or for an answer of a few words, what it says
        to the question.
        """
        if self.needs_reasons:
            return
        if polar := _YES_OR_NO.match(self.whole_reference):
            yield answer_pair(self._asked, self._window(), polar[1], explanatory=False)
        if not self.explanatory:
            return
        question = self.question.text
        words = self.answer.words
        is_brief = len(words) <= _FRAGMENT_WORDS and self.recall > 0 and words[0] not in _SUBJECTS
        first, *details = _parts(self.whole_reference)
        if is_brief and _ASKS_FOR_A_FACT.match(question) and not ASKS_FOR_REASONS.search(question):
            reference = self._reference_about(self.answer.text)
            yield answer_pair(self._asked, reference, self.answer.text, explanatory=False)
        elif details and len(first.words) > 1 and self.recall > 0 and not self.is_long:
            # A first sentence may only introduce the rest, so that anything seems to imply it.
            is_sentence = len(first.text.split()) > _EXPLANATION_SIZE
            yield answer_pair(self._asked, self._window(), first.text, is_sentence)

    def _reference_about(self, text: str) -> str:
        if not self.is_long:
            return self.whole_reference
        return Evidence([self.whole_reference]).select(text, _WINDOW_WORDS).text

    def _relevant_part(self, answer: str) -> str:
        """The opening, and what may bear on the grade. Padding would dilute a contradiction."""
        related = self.question.vocabulary | self.target.reference.vocabulary
        lines = []
        opening = True
        for line in answer.splitlines():
            kept = []
            for sentence in sentences(line):
                if opening or _may_matter(Text(sentence), related, self.target):
                    kept.append(sentence)
                opening &= sentence.endswith((":", "!", "?")) or bool(DEFLECTION.match(sentence))
            lines.append(" ".join(kept))
        return "\n".join(filter(None, lines))

    def _bearing(self, part: Text) -> float:
        terms = set(part.terms)
        shared = sum(map(self.target.reference.has_term, terms - self.question.vocabulary))
        shared += len({self.target.match(amount) for amount in part.amounts} - {None})
        on_topic = len(terms & self.question.vocabulary) / max(len(self.question.terms), 1)
        return round(min(shared / max(self.target.size, 1), 1) + 0.3 * on_topic, 1)

    def _window(self) -> str:
        """As many of the most relevant sentences as the model should read, in their own order."""
        parts = _parts(self.whole_answer)
        ranking = sorted(range(len(parts)), key=lambda index: -self._bearing(parts[index]))
        concluding = [index for index, part in enumerate(parts) if _CONCLUSION.match(part.text)]
        chosen = []
        room = _WINDOW_WORDS
        if not self.is_long:
            room = max(room, 3 * len(self.whole_reference.split()) // 2)
        # The opening or the conclusion holds the commitment, wherever the reference turns up.
        for index in dict.fromkeys([ranking[0], *concluding[-1:], 0, *ranking]):
            if (length := len(parts[index].text.split())) <= room:
                chosen.append(index)
                room -= length
        return " ".join(parts[index].text for index in sorted(chosen))

    def _in_the_references_notation(self, answer: str) -> str:
        """The model cannot convert units or round, so equal amounts are spelt alike for it."""
        given = Text(answer)
        wanted = self.target.reference.plain
        text = given.plain
        for amount in reversed(given.amounts):
            if (same := self.target.match(amount)) and same.value != amount.value:
                text = text[: amount.span[0]] + wanted[slice(*same.span)] + text[amount.span[1] :]
        return text


def is_long(reference: str) -> bool:
    """Whether the model must read the reference a sentence at a time."""
    return len(reference.split()) > _WINDOW_WORDS


def answer_pair(question: str, answer: str, claim: str, explanatory: bool) -> Pair:
    """The form in which the model is asked whether one reply to a question implies another."""
    if len(question.split()) > _QUESTION_WORDS:
        question = next((part for part in sentences(question) if part.endswith("?")), question)
    asked = " ".join(question.split()[-_QUESTION_WORDS:])
    if asked and asked[-1] not in "?.:!":
        asked += "?"
    lead = f"Question: {asked} " if asked else ""
    return (
        f"{lead}Answer: {answer}",
        claim if explanatory else f"The answer is {claim.rstrip('.')}.",
    )


def _parts(text: str) -> list[Text]:
    return [Text(text[start:end]) for start, end in pieces(text, _WINDOW_WORDS)]


def _may_matter(sentence: Text, related: frozenset[str], target: Target) -> bool:
    if len(sentence.words) <= _FRAGMENT_WORDS or _MAY_BE_A_CLAIM.search(sentence.text):
        return True
    if share(term in related for term in sentence.terms) >= _RELATED_SHARE:
        return True
    return 2 * sum(target.added_by(sentence)) > target.size
