"""From a reply's text to a level of the scale."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from judgekit.errors import excerpt
from judgekit.judges.reading.conventions import find_claims, opening_claim, side
from judgekit.judges.reading.objects import Found, Pairs, after_thinking
from judgekit.models import Unreadable
from judgekit.rubrics import Level, Rubric
from judgekit.types import Case, Turn

_GRADE_KEYS = frozenset({"score", "label", "rating", "grade", "verdict", "winner"})
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale")
_DECORATION = str.maketrans("", "", "\"'“”‘’\\*_`{}")
_FENCE = re.compile(r"```(?:json)?", re.I)


class Reading(NamedTuple):
    levels: tuple[Level, ...]
    """One for each of the rubric's criteria, or just one."""
    reason: str | None
    span: tuple[int, int] | None = None
    """Where the JSON object that gave them stands in the reply."""


class _Candidate(NamedTuple):
    start: int
    grades: tuple[object, ...]
    quoted: bool
    reason: str | None = None
    span: tuple[int, int] | None = None


def read_reply(text: str, rubric: Rubric, case: Case) -> Reading:
    """Raises `Unreadable` unless the reply states exactly one grade, in the judge's own words."""
    start, objects = after_thinking(text)
    material = _Material(case, rubric)
    candidates = [c for found in objects for c in _from_object(found, rubric, material)]
    prose = _blank_out(text, start, objects)
    if not rubric.criteria and _FENCE.sub("", prose).strip():
        candidates += _from_prose(prose, rubric, material, opens=not candidates)
    chosen = _choose(candidates, rubric)
    levels = tuple(_level(grade, rubric) for grade in chosen.grades)
    reason = chosen.reason or (text[start:].strip() if chosen.span is None else prose.strip(" `\n"))
    return Reading(levels, reason or None, chosen.span)


def _choose(candidates: list[_Candidate], rubric: Rubric) -> _Candidate:
    own = [candidate for candidate in candidates if not candidate.quoted]
    if not own:
        keys = ", ".join(map(repr, rubric.criteria or [rubric.scale.field]))
        if candidates:
            raise Unreadable(f"it is ambiguous: its {keys} could be quoted from the material")
        raise Unreadable(f"it gives no verdict; a JSON object with 'reason' and {keys} is needed")
    chosen = max(own, key=lambda candidate: (candidate.span is not None, candidate.start))
    # A quotation after a grade in prose may instead be the judge changing its mind.
    rivals = own + [c for c in candidates if chosen.span is None and c.start > chosen.start]
    if len({tuple(_level(grade, rubric) for grade in rival.grades) for rival in rivals}) > 1:
        raise Unreadable("it is ambiguous: it states more than one verdict")
    return chosen


def _level(grade: object, rubric: Rubric) -> Level:
    level = rubric.scale.find(side(grade) if rubric.pairwise and isinstance(grade, str) else grade)
    if level is None:
        raise Unreadable(f"{excerpt(grade)} is not on the scale ({rubric.scale})")
    return level


def _from_object(found: Found, rubric: Rubric, material: "_Material") -> Iterator[_Candidate]:
    pairs = [(key.strip().casefold(), value) for key, value in found.pairs]
    reason = next((v for k, v in pairs if k in _REASON_KEYS and isinstance(v, str)), None)
    if len(pairs) == 1 and isinstance(pairs[0][1], Pairs) and not rubric.criteria:
        yield from _from_object(found._replace(pairs=pairs[0][1]), rubric, material)  # A wrapper.
        return
    if rubric.criteria:
        stated = [_criteria(pairs, rubric)] if any(k not in _REASON_KEYS for k, _ in pairs) else []
    else:
        stated = [[pair] for pair in pairs if pair[0] == rubric.scale.field]
        # Judges add keys of their own. One counts if it stands in for ours, or contradicts it.
        stated += [
            [(key, value)]
            for key, value in pairs
            if key in _GRADE_KEYS - {rubric.scale.field}
            and (not stated or rubric.scale.find(value))
        ]
    for members in stated:
        if members:
            marks = [f"{key}:{value}" for key, value in members]
            quoted = material.holds(reason or "") and material.states(marks, members)
            grades = tuple(value for _, value in members)
            yield _Candidate(found.start, grades, quoted, reason, (found.start, found.end))


def _criteria(pairs: list[tuple[str, object]], rubric: Rubric) -> list[tuple[str, object]]:
    """A grade for exactly the rubric's criteria; none if this object is about something else."""
    names = [name.strip().casefold() for name in rubric.criteria]
    given = [(key, value) for key, value in pairs if key not in _REASON_KEYS or key in names]
    if len(given) == 1 and given[0][0] not in names and isinstance(given[0][1], Pairs):
        given = [(key.strip().casefold(), value) for key, value in given[0][1]]
    keys = [key for key, _ in given]
    if not set(keys) & set(names):
        return []
    if sorted(keys) != sorted(names):
        raise Unreadable(f"it must grade exactly these, once each: {', '.join(rubric.criteria)}")
    grades = dict(given)
    for name, grade in grades.items():
        if (
            isinstance(grade, Pairs)
            and len(inner := [v for k, v in grade if k in _GRADE_KEYS]) == 1
        ):
            grades[name] = inner[0]
    return [(name, grades[name]) for name in names]


def _from_prose(
    prose: str, rubric: Rubric, material: "_Material", *, opens: bool
) -> Iterator[_Candidate]:
    claims = find_claims(prose, rubric.scale, pairwise=rubric.pairwise)
    for claim in claims:
        quoted = material.holds(prose[claim.start : claim.end]) or material.claims(claim.grade)
        yield _Candidate(claim.start, (claim.grade,), quoted)
    if opens and (first := opening_claim(prose, rubric.scale, pairwise=rubric.pairwise)):
        yield _Candidate(0, (first.grade,), material.opens(prose, first.grade))


def _blank_out(text: str, start: int, objects: list[Found]) -> str:
    """The reply's prose alone, with every position kept."""
    pieces, position = [" " * start], start
    for found in objects:
        pieces += [text[position : found.start], " " * (found.end - found.start)]
        position = found.end
    return "".join([*pieces, text[position:]])


class _Material:
    """The texts that the judge was shown, and so may be quoting."""

    def __init__(self, case: Case, rubric: Rubric) -> None:
        self._case, self._rubric = case, rubric

    @cached_property
    def _answers(self) -> list[str]:
        sources: list[Case | Turn] = [self._case, *self._case.turns]
        texts = (text for s in sources for text in (s.prediction, s.answer_a, s.answer_b))
        return [text for text in texts if text]

    @cached_property
    def _texts(self) -> list[str]:
        case = self._case
        others = [
            *(case.question, case.context, *case.references),
            *(message.text for message in case.history),
            *(text for turn in case.turns for text in (turn.question, turn.reference)),
            *(str(case.extra.get(column, "")) for column in self._rubric.columns),
        ]
        return self._answers + [text for text in others if text]

    @cached_property
    def _bare(self) -> str:
        return _undecorated("\0".join(self._texts))

    def holds(self, quotation: str) -> bool:
        """Whether the text is there, however a judge might have re-spaced or re-quoted it."""
        return _undecorated(quotation) in self._bare

    def states(self, marks: Iterable[str], members: list[tuple[str, object]]) -> bool:
        return all(map(self.holds, marks)) or all(self.claims(grade) for _, grade in members)

    def claims(self, grade: object) -> bool:
        """Whether the material awards this grade by any convention."""
        level = self._rubric.scale.find(grade)
        return level is not None and level in self._claimed

    @cached_property
    def _claimed(self) -> set[Level | None]:
        scale, pairwise = self._rubric.scale, self._rubric.pairwise
        claims = (c for text in self._texts for c in find_claims(text, scale, pairwise=pairwise))
        return {scale.find(claim.grade) for claim in claims}

    def opens(self, prose: str, grade: str) -> bool:
        """Whether a reply's opening grade could be the opening of a quotation."""
        scale, pairwise = self._rubric.scale, self._rubric.pairwise
        first_line = prose.strip().partition("\n")[0]
        for answer in self._answers:
            own = opening_claim(answer, scale, pairwise=pairwise)
            if own and scale.find(own.grade) == scale.find(grade):
                return True
            bare = _undecorated(answer)
            if bare and _undecorated(prose).startswith(bare[:40]):
                return True
            # A reply of one word cannot be told from a quotation, unless the answer is just that.
            if len(first_line.split()) > 2 and _undecorated(first_line)[:24] in bare:
                return True
        return False


def _undecorated(text: str) -> str:
    return "".join(text.replace("\\n", "").translate(_DECORATION).split()).casefold()
