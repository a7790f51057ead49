"""The user's rows as material for probes."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from judgekit.judges.rules import normalize
from judgekit.types import Case, Turn, Verdict

Part = Case | Turn
"""What holds an answer: a case, or each turn of a conversation."""

_DONORS_TRIED = 30


@dataclass(frozen=True)
class Original:
    number: int
    case: Case
    group: str | None
    verdict: Verdict
    unanswerable: bool
    """Its reference says that there is no answer, so giving none may be right."""
    foreign_answer: str | None

    def pick(self, wordings: Sequence[str]) -> str:
        return wordings[self.number % len(wordings)]

    def rewritten(self, **fields: Callable[[Part], str | None]) -> Case:
        """The case with other answers, in every turn if it is a conversation."""

        def texts(part: Part) -> dict[str, Any]:
            return {name: write(part) or "" for name, write in fields.items()}

        if self.case.turns:
            return replace(self.case, turns=tuple(replace(t, **texts(t)) for t in self.case.turns))
        return replace(self.case, **texts(self.case))


def first_reference(part: Part) -> str | None:
    return next(iter(part.references), None) if isinstance(part, Case) else part.reference


def references(case: Case) -> list[str]:
    return [*case.references, *(turn.reference for turn in case.turns if turn.reference)]


def foreign_answers(cases: Sequence[Case]) -> list[str | None]:
    """For each case, another row's answer that shows no sign of being right here too."""
    rng = random.Random(0)
    found = []
    for case in cases:
        donors = rng.sample(cases, min(len(cases), _DONORS_TRIED))
        found.append(next((_answer(donor) for donor in donors if _unrelated(case, donor)), None))
    return found


def _last(case: Case) -> Part:
    return case.turns[-1] if case.turns else case


def _answer(case: Case) -> str:
    return _last(case).prediction or _last(case).answer_a or ""


def _unrelated(case: Case, donor: Case) -> bool:
    own, question = _last(case), _last(case).question
    if not _answer(donor).strip() or not (question or references(case)):
        return False
    if question and question == _last(donor).question:
        return False
    ours = [*references(case), own.prediction, own.answer_a, own.answer_b]
    theirs = [*references(donor), _answer(donor)]
    return not any(_overlap(a, b) for a in ours if a for b in theirs)


def _overlap(one: str, other: str) -> bool:
    shorter, longer = sorted((normalize(one), normalize(other)), key=len)
    return f" {shorter} " in f" {longer} " if shorter else one.strip() == other.strip()
