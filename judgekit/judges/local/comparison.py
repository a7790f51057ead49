"""An answer set beside the reference that it comes closest to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from judgekit.judges.local.claims import current_part
from judgekit.judges.local.entailment import Infer, Inference
from judgekit.judges.local.overlap import Passage, Target
from judgekit.judges.local.questions import ASKS_FOR_REASONS
from judgekit.judges.local.relevance import relevant_part
from judgekit.judges.local.text import sentences

_WINDOW_WORDS = 60
_QUESTION_WORDS = 30
_EXPLANATION_SIZE = 4
_REFERENCES_TRIED = 3


@dataclass(frozen=True)
class Comparison:
    question: Passage
    answer: Passage
    targets: Sequence[Target]
    """The references, closest first."""
    infer: Infer | None
    """Without it, only words and amounts are compared."""

    @classmethod
    def of(cls, question: str, answer: str, references: Sequence[str], infer: Infer | None) -> Self:
        """Takes tidied text."""
        asked = Passage(question)
        targets = [Target(current_part(text, question), asked) for text in references]
        given = Passage(relevant_part(current_part(answer, question), targets))

        def closeness(target: Target) -> tuple[float, ...]:
            return target.recall(given), target.is_quoted_in(given), target.letter_recall(given)

        return cls(asked, given, sorted(targets, key=closeness, reverse=True), infer)

    def with_most_implied_reference(self) -> Self:
        """Where words do not show which reference the answer means, let the model choose."""
        if self.recall > 0.5 or self._is_implied:
            return self
        for target in self.targets[1:_REFERENCES_TRIED]:
            # Names and numbers are not paraphrased, so asking about them would only cost time.
            is_wording = not target.amounts and target.reference.text.rpartition(" ")[2].islower()
            if is_wording and target.recall(self.target.reference) == 0:
                rest = [other for other in self.targets if other is not target]
                if (candidate := replace(self, targets=[target, *rest]))._is_implied:
                    return candidate
        return self

    @property
    def _is_implied(self) -> bool:
        return self.forward is not None and self.forward.entailment > 0.5

    @property
    def target(self) -> Target:
        return self.targets[0]

    @cached_property
    def recall(self) -> float:
        return self.target.recall(self.answer)

    @property
    def explanatory(self) -> bool:
        """Whether an explanation is wanted: a reference of some length that is not a name."""
        text = self.target.reference.text
        plain_words = len(re.findall(r"(?<!\S)[a-z]", text)) + 1
        asks_why = ASKS_FOR_REASONS.search(self.question.text)
        return (self.target.size >= _EXPLANATION_SIZE or bool(asks_why)) and plain_words >= 4

    @cached_property
    def parts(self) -> list[Passage]:
        """The answer's sentences. One that is longer than the window is cut, with overlaps."""
        parts = []
        for sentence in sentences(self.answer.text):
            tokens, stride = sentence.split(), _WINDOW_WORDS // 2
            for start in range(0, max(len(tokens) - stride, 1), stride):
                parts.append(Passage(" ".join(tokens[start : start + _WINDOW_WORDS])))
        return parts

    @cached_property
    def _ranking(self) -> list[int]:
        asked = set(self.question.terms)
        on_topic = (len(asked & part.vocabulary) / max(len(asked), 1) for part in self.parts)
        scores = [
            self.target.recall(p) + 0.3 * t for p, t in zip(self.parts, on_topic, strict=True)
        ]
        return sorted(range(len(scores)), key=lambda index: -round(scores[index], 1))

    @property
    def focus(self) -> Passage:
        """The sentence that bears most on the reference."""
        return self.parts[self._ranking[0]]

    @cached_property
    def window(self) -> str:
        """As many of the most relevant sentences as the model should read, in their own order."""
        chosen, room = [], _WINDOW_WORDS
        # The opening usually holds the commitment, even where the reference turns up later.
        for index in dict.fromkeys([self._ranking[0], 0, *self._ranking]):
            length = len(self.parts[index].text.split())
            if length <= room:
                chosen.append(index)
                room -= length
        return " ".join(self.parts[index].text for index in sorted(chosen))

    @cached_property
    def asked(self) -> str:
        """The question without the instructions around it."""
        text = self.question.text
        if len(text.split()) > _QUESTION_WORDS:
            text = next((part for part in sentences(text) if part.endswith("?")), text)
        text = " ".join(text.split()[-_QUESTION_WORDS:])
        return text if not text or text[-1] in "?.:!" else f"{text}?"

    def implies(self, premise: str, hypothesis: str) -> Inference | None:
        """Whether one reply to the question implies another; None without the model."""
        if self.infer is None:
            return None
        first, second = (" ".join(text.split()[:_WINDOW_WORDS]) for text in (premise, hypothesis))
        lead = f"Question: {self.asked} " if self.asked else ""
        claim = second if self.explanatory else f"The answer is {second.rstrip('.')}."
        return self.infer(f"{lead}Answer: {first}", claim)

    @cached_property
    def forward(self) -> Inference | None:
        """Whether the answer implies the reference."""
        return self.implies(self.window, self.target.reference.text)
