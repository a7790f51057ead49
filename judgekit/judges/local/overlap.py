"""How much of a reference an answer repeats, counted in words, letters and amounts."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import cached_property

from judgekit.judges.local.notation import MONTHS, plain_notation
from judgekit.judges.local.quantities import Quantity, implied_scale, quantities, same_amount
from judgekit.judges.local.questions import OFFERS_A_CHOICE
from judgekit.judges.local.text import (
    FUNCTION_WORDS,
    NEGATION,
    quote,
    stem,
    trigrams,
    word_set,
    words,
)

_VAGUE = word_set("approximately roughly around nearly almost circa")


class Passage:
    """A piece of text, analysed on demand."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def plain(self) -> str:
        return plain_notation(self.text)

    @cached_property
    def amounts(self) -> list[Quantity]:
        return quantities(self.plain)

    @cached_property
    def words(self) -> list[str]:
        return words(self.plain)

    @cached_property
    def terms(self) -> list[str]:
        """Stems of the words that carry meaning, without amounts and their units."""
        edges = [0, *(edge for amount in self.amounts for edge in amount.span), len(self.plain)]
        rest = words(
            " ; ".join(self.plain[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
        )
        meaningful = [word for word in rest if word not in FUNCTION_WORDS and word not in _VAGUE]
        return [stem(word) for word in meaningful]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """Every stem, and each two neighbours joined, so that "steam ship" has "steamship"."""
        joined = (a + b for a, b in zip(self.words, self.words[1:], strict=False))
        return frozenset(map(stem, [*self.words, *joined]))

    @cached_property
    def run(self) -> str:
        """The stems in order, for finding a whole phrase."""
        kept = [word for word in self.words if word not in ("a", "an", "the")] or self.words
        return f" {' '.join(map(stem, kept))} "

    def has_term(self, term: str) -> bool:
        return term in self.vocabulary or any(_alike(term, other) for other in self.terms)

    def has_phrase(self, phrase: str) -> bool:
        return Passage(phrase).run in self.run

    def has_amount(self, wanted: Quantity, scale: float = 1) -> bool:
        return any(same_amount(wanted, given, implied_scale=scale) for given in self.amounts)


def _alike(one: str, other: str) -> bool:
    """Whether two stems differ only by a slip of spelling or a longer ending."""
    short, long = (one, other) if len(one) <= len(other) else (other, one)
    if len(short) < 4 or short[:2] != long[:2] or len(long) > 30:
        return False
    if long.startswith(short):
        return len(long) - len(short) <= (1 if len(short) == 4 else 2)
    return len(short) >= 5 and SequenceMatcher(None, short, long).ratio() >= 0.83


class Target:
    """What a reference adds to its question: the part that an answer has to supply."""

    def __init__(self, reference: str, question: Passage) -> None:
        self.reference = Passage(reference)
        self.question = question
        self.scale = implied_scale(question.text)
        terms, amounts = self.reference.terms, self.reference.amounts
        self.terms = [term for term in terms if term not in question.vocabulary]
        self.amounts = [amount for amount in amounts if not question.has_amount(amount)]
        # Where the question offers a choice, a reference picks one and adds little.
        spare = len(terms) // 4 if OFFERS_A_CHOICE.search(question.text) else 0
        self.in_question = len(self.terms) <= spare and not self.amounts
        if self.in_question:
            self.terms, self.amounts = terms, amounts
        if not (self.terms or self.amounts):
            self.terms = list(map(stem, self.reference.words))

    @property
    def shown(self) -> str:
        return quote(self.reference.text)

    @property
    def size(self) -> int:
        return len(self.terms) + len(self.amounts)

    @property
    def is_amount(self) -> bool:
        """Whether it is one number and little else."""
        return len(self.amounts) == 1 and len(self.terms) <= 1 and not self.is_date

    @property
    def is_date(self) -> bool:
        return bool(self.amounts) and any(word in MONTHS for word in self.reference.words)

    def amounts_in(self, answer: Passage) -> list[bool]:
        return [answer.has_amount(amount, self.scale) for amount in self.amounts]

    def terms_in(self, answer: Passage) -> list[bool]:
        initials = "".join(word[0] for word in self.reference.words if word not in FUNCTION_WORDS)
        if len(initials) > 1 and re.search(
            rf"\b{re.escape(initials.upper())}\b", answer.text.replace(".", "")
        ):
            return [True] * len(self.terms)
        hits = [answer.has_term(term) or self._spelled_out(term, answer) for term in self.terms]
        if hits and hits[-1]:
            # Given names may be cut to initials, as in "J. S. Bach".
            given = [letter.lower() for letter in re.findall(r"\b([A-Z])\.", answer.text)]
            return [hit or term[0] in given for term, hit in zip(self.terms, hits, strict=True)]
        return hits

    def _spelled_out(self, term: str, answer: Passage) -> bool:
        """Whether the term is an acronym that the answer gives in full."""
        if len(term) > 5 or term.upper() not in self.reference.text or len(term) < 2:
            return False
        capitals = "".join(re.findall(r"\b[A-Z](?=[a-z])|[.,;]", answer.text))
        return term.upper() in capitals

    def recall(self, answer: Passage) -> float:
        return _share([*self.terms_in(answer), *self.amounts_in(answer)])

    def letter_recall(self, answer: Passage) -> float:
        letters = trigrams(self.terms or self.reference.words)
        return len(letters & trigrams(answer.terms + answer.words)) / max(len(letters), 1)

    def is_negated_in(self, sentence: Passage) -> bool:
        """Whether a clause that has the reference's words differs from it by a negation."""
        clauses = map(Passage, re.split(r"[,;:]| but | and ", sentence.text))
        clause = max(clauses, key=self.recall)
        return bool(NEGATION.search(clause.text)) != bool(NEGATION.search(self.reference.text))

    def is_quoted_in(self, answer: Passage) -> bool:
        return self.size > 0 and self.reference.run in answer.run and all(self.amounts_in(answer))

    def other_amounts(self, answer: Passage) -> list[Quantity]:
        """The answer's amounts that come from neither the question nor the reference."""
        known = [*self.question.amounts, *self.reference.amounts]
        return [
            given
            for given in answer.amounts
            if not any(same_amount(amount, given, implied_scale=self.scale) for amount in known)
        ]

    def precision(self, answer: Passage) -> float:
        """The share of what the answer adds to the question that the reference has too."""
        terms = [term for term in answer.terms if term not in self.question.vocabulary]
        amounts = [amount for amount in answer.amounts if not self.question.has_amount(amount)]
        if self.in_question and not (terms or amounts):
            terms, amounts = answer.terms, answer.amounts
        others = self.other_amounts(answer)
        return _share([*map(self.reference.has_term, terms), *(a not in others for a in amounts)])


def _share(hits: Iterable[bool]) -> float:
    flags = list(hits)
    return sum(flags) / len(flags) if flags else 0.0
