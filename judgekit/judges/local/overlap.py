"""How much of a reference an answer repeats, counted in words, letters and amounts."""

import re
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from judgekit.judges.local.notation import MONTHS, plain_notation
from judgekit.judges.local.quantities import Amounts, Quantity, implied_scale, same_amount
from judgekit.judges.local.text import FUNCTION_WORDS, any_of, quote, stem, word_set, words

OFFERS_A_CHOICE = any_of(r"(?:or|versus|vs)\b")
_VAGUE = word_set("""
    approximately roughly around nearly almost circa now currently nowadays later became user
""")


class Text:
    """A piece of tidied text, analysed on demand."""

    def __init__(self, text: str) -> None:
        self.text = text

    @cached_property
    def plain(self) -> str:
        return plain_notation(self.text)

    @cached_property
    def amounts(self) -> Amounts:
        return Amounts(self.plain)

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
        return [stem(word) for word in rest if word not in FUNCTION_WORDS and word not in _VAGUE]

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """Every stem, and each two neighbours joined, so that "steam ship" has "steamship"."""
        return frozenset(map(stem, [*self.words, *map("".join, pairwise(self.words))]))

    @cached_property
    def run(self) -> str:
        """The stems in order, for finding a whole phrase."""
        kept = [word for word in self.words if word not in ("a", "an", "the")] or self.words
        return f" {' '.join(map(stem, kept))} "

    @cached_property
    def trigrams(self) -> set[str]:
        return trigrams(self.terms + self.words)

    @cached_property
    def capitals(self) -> frozenset[str]:
        """Its acronyms and initials, and the acronyms that its names would make."""
        written = re.findall(r"\b[A-Z]{2,8}\b", self.text.replace(".", ""))
        initials = re.findall(r"\b[A-Z]\.", self.text)
        names = "".join(re.findall(r"\b[A-Z](?=[a-z])|[.,;]", self.text))
        made = (names[at : at + size] for at in range(len(names)) for size in range(2, 6))
        return frozenset([*written, *initials, *(f"({letters})" for letters in made)])

    @cached_property
    def _slips(self) -> frozenset[str]:
        return frozenset(slip for term in self.terms for slip in _slips(term))

    def has_term(self, term: str) -> bool:
        return term in self.vocabulary or not self._slips.isdisjoint(_slips(term))

    def has_amount(self, wanted: Quantity, scale: float = 1) -> bool:
        near = self.amounts.near(wanted, scale)
        return any(same_amount(wanted, given, implied_scale=scale) for given in near)


def _slips(term: str) -> list[str]:
    """Two spellings that are one slip apart share one of these. Short words allow no slip."""
    if not 5 <= len(term) <= 30:
        return []
    return [term, *(term[:at] + term[at + 1 :] for at in range(2, len(term)) if len(term) > 5)]


def trigrams(terms: list[str]) -> set[str]:
    padded = f" {' '.join(terms)} "
    return {padded[start : start + 3] for start in range(len(padded) - 2)}


class Target:
    """What a reference adds to its question: the part that an answer has to supply."""

    def __init__(self, reference: str, question: Text) -> None:
        self.reference = Text(reference)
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
        self.size = len(self.terms) + len(self.amounts)

    @property
    def shown(self) -> str:
        return quote(self.reference.text)

    @cached_property
    def is_date(self) -> bool:
        return bool(self.amounts) and any(word in MONTHS for word in self.reference.words)

    @property
    def is_amount(self) -> bool:
        """Whether it is one number and little else."""
        return len(self.amounts) == 1 and len(self.terms) <= 1 and not self.is_date

    def amounts_in(self, answer: Text) -> list[bool]:
        return [answer.has_amount(amount, self.scale) for amount in self.amounts]

    def terms_in(self, answer: Text) -> list[bool]:
        initials = "".join(word[0] for word in self.reference.words if word not in FUNCTION_WORDS)
        if initials.upper() in answer.capitals:
            return [True] * len(self.terms)
        spelled_out = {
            name.lower() for name in self.reference.capitals if f"({name})" in answer.capitals
        }
        hits = [answer.has_term(term) or term in spelled_out for term in self.terms]
        # Given names may be cut to initials, as in "J. S. Bach".
        return [
            hit or (hits[-1] and f"{term[0].upper()}." in answer.capitals)
            for term, hit in zip(self.terms, hits, strict=True)
        ]

    def recall(self, answer: Text) -> float:
        return share([*self.terms_in(answer), *self.amounts_in(answer)])

    def letter_recall(self, answer: Text) -> float:
        return share(
            each in answer.trigrams for each in trigrams(self.terms or self.reference.words)
        )

    def is_quoted_in(self, answer: Text) -> bool:
        return self.size > 0 and self.reference.run in answer.run and all(self.amounts_in(answer))

    def match(self, given: Quantity) -> Quantity | None:
        """The reference's amount that this one states."""
        near = self.reference.amounts.near(given, self.scale)
        return next((a for a in near if same_amount(a, given, implied_scale=self.scale)), None)

    def added_by(self, answer: Text) -> list[bool]:
        """Whether the reference has each word and amount that the answer adds to the question."""
        terms = [term for term in answer.terms if term not in self.question.vocabulary]
        amounts = [amount for amount in answer.amounts if not self.question.has_amount(amount)]
        if self.in_question and not (terms or amounts):
            terms, amounts = answer.terms, answer.amounts
        return [*map(self.reference.has_term, terms), *(bool(self.match(a)) for a in amounts)]

    def other_amounts(self, answer: Text) -> list[Quantity]:
        """The answer's amounts that come from neither the question nor the reference."""
        return [a for a in answer.amounts if not (self.match(a) or self.question.has_amount(a))]


def share(hits: Iterable[bool]) -> float:
    flags = list(hits)
    return sum(flags) / len(flags) if flags else 0.0
