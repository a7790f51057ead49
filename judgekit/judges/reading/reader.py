"""From a reply's text to a level of the scale."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from judgekit.errors import excerpt
from judgekit.judges.reading.conventions import (
    afterthoughts,
    bare_grade,
    find_claims,
    opening_claim,
)
from judgekit.judges.reading.material import Material
from judgekit.judges.reading.objects import Found, Pairs, split_reply
from judgekit.models import Unreadable
from judgekit.rubrics import Level, Rubric
from judgekit.types import Case

_GRADE_KEYS = frozenset({"score", "label", "rating", "grade", "verdict", "winner"})
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale")
_WRAPPER_KEYS = ("arguments", "parameters")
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
    objects, prose, spoken = split_reply(text)
    material = Material(case, rubric)
    candidates = [c for found in objects for c in _from_object(found, rubric, material)]
    if not rubric.criteria and _FENCE.sub("", prose).strip():
        candidates += _from_prose(prose, rubric, material, unmarked=not candidates)
    chosen = _choose(candidates, rubric)
    levels = tuple(_level(grade, rubric) for grade in chosen.grades)
    reason = chosen.reason or (_FENCE.sub("", prose).strip() if chosen.span else spoken)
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
    level = rubric.scale.find(grade)
    if level is None and isinstance(grade, str):
        level = rubric.scale.find(bare_grade(grade, rubric.scale, pairwise=rubric.pairwise))
    if level is None:
        raise Unreadable(f"{excerpt(grade)} is not on the scale ({rubric.scale})")
    return level


def _from_object(
    found: Found, rubric: Rubric, material: Material, depth: int = 3
) -> Iterator[_Candidate]:
    pairs = [(key.strip().casefold(), value) for key, value in found.pairs]
    reason = next((v for k, v in pairs if k in _REASON_KEYS and isinstance(v, str)), None)
    for key, inner in pairs:
        wraps = key in _WRAPPER_KEYS or (len(pairs) == 1 and not rubric.criteria)
        if wraps and isinstance(inner, Pairs) and depth:
            yield from _from_object(found._replace(pairs=inner), rubric, material, depth - 1)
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
            quoted = material.holds(reason or "") and all(
                material.holds(f"{key}:{value}") or material.claims(value) for key, value in members
            )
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
    prose: str, rubric: Rubric, material: Material, *, unmarked: bool
) -> Iterator[_Candidate]:
    """With `unmarked`, a grade also counts if it merely opens the reply or is its last line."""
    scale, pairwise = rubric.scale, rubric.pairwise
    for start, end, grade in find_claims(prose, scale, pairwise=pairwise):
        said = prose[start:end]
        # A broken JSON key closes its quotes before the colon. A quotation does not.
        in_quotes = prose[start - 1 : start] in ('"', "“") and '"' not in said
        yield _Candidate(
            start, (grade,), in_quotes or material.holds(said) or material.claims(grade)
        )
    if not unmarked:
        return
    if first := opening_claim(prose, scale, pairwise=pairwise):
        # Published readings take an opening "No" as final, so only a pass can be talked down.
        passes = scale.find(first.grade) == scale.find("yes")
        if passes and any(
            scale.find(c.grade) != scale.find("yes") for c in afterthoughts(prose, scale)
        ):
            raise Unreadable("it is ambiguous: it goes against its own first word")
        yield _Candidate(0, (first.grade,), material.opens(prose, first.grade))
    earlier, _, line = prose.strip().rpartition("\n")
    last = bare_grade(line, scale, pairwise=pairwise) if earlier else None
    if last and not earlier.rstrip().endswith(":") and not material.has_word(last):
        yield _Candidate(len(prose), (last,), quoted=False)
