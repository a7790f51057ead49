"""The texts that a judge was shown, and so may be quoting."""

import re
from contextlib import suppress
from functools import cached_property

from judgekit.judges.reading.conventions import afterthoughts, find_claims, opening_claim
from judgekit.judges.reading.objects import Pairs, find_objects
from judgekit.models import Unreadable
from judgekit.rubrics import Level, Rubric
from judgekit.types import Case, Turn

_DECORATION = str.maketrans("", "", "\"'“”‘’\\*_`{}")


class Material:
    def __init__(self, case: Case, rubric: Rubric) -> None:
        self._case, self._rubric = case, rubric

    def holds(self, quotation: str) -> bool:
        """Whether the text is there, however a judge might have re-spaced or shortened it."""
        pieces = _undecorated(quotation).replace("…", "...").split("...")
        return all(piece in self._bare for piece in pieces)

    def claims(self, grade: object) -> bool:
        """Whether an answer awards itself this grade, by any convention."""
        level = self._rubric.scale.find(grade)
        return level is not None and level in self._claimed

    def has_word(self, word: str) -> bool:
        pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.I)
        return any(map(pattern.search, self._answers))

    def opens(self, prose: str, grade: str) -> bool:
        """Whether a reply's opening grade could be the opening of a quotation."""
        scale, pairwise = self._rubric.scale, self._rubric.pairwise
        for said in afterthoughts(prose, scale):
            if not self.holds(prose[said.start : said.end]):
                return False  # The judge goes on in its own words.
        first_line = prose.strip().partition("\n")[0]
        for answer in self._answers:
            own = opening_claim(answer, scale, pairwise=pairwise)
            if own and own.grade.casefold() == grade.casefold():
                return True
            bare = _undecorated(answer)
            if bare and _undecorated(prose).startswith(bare[:40]):
                return True
            # A reply of one word cannot be told from a quotation, unless the answer is just that.
            if len(first_line.split()) > 2 and _undecorated(first_line)[:24] in bare:
                return True
        return False

    @cached_property
    def _answers(self) -> list[str]:
        sources: list[Case | Turn] = [self._case, *self._case.turns]
        texts = (text for s in sources for text in (s.prediction, s.answer_a, s.answer_b))
        return [text for text in texts if text]

    @cached_property
    def _bare(self) -> str:
        case = self._case
        texts = [
            *self._answers,
            *(case.question, case.context, *case.references),
            *(message.text for message in case.history),
            *(text for turn in case.turns for text in (turn.question, turn.reference)),
            *(str(case.extra.get(column, "")) for column in self._rubric.columns),
        ]
        # A reply's objects are compared as decoded, so the answers' escapes are decoded too.
        for answer in (answer for answer in self._answers if "{" in answer):
            with suppress(Unreadable):
                texts += [_spelt_out(found.pairs) for found in find_objects(answer)]
        return _undecorated("\0".join(filter(None, texts)))

    @cached_property
    def _claimed(self) -> set[Level | None]:
        scale, pairwise = self._rubric.scale, self._rubric.pairwise
        claims = (c for text in self._answers for c in find_claims(text, scale, pairwise=pairwise))
        return {scale.find(claim.grade) for claim in claims}


def _spelt_out(value: object, depth: int = 3) -> str:
    if not isinstance(value, Pairs):
        return str(value) if isinstance(value, str | int | float) else ""
    return ",".join(f"{key}:{_spelt_out(item, depth - 1)}" for key, item in value if depth)


def _undecorated(text: str) -> str:
    return "".join(text.replace("\\n", "").translate(_DECORATION).split()).casefold()
