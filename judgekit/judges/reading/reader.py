"""Reads a judge's reply as a level of the scale, ignoring grades that it only quotes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from judgekit.core.errors import excerpt
from judgekit.core.types import Case, Turn
from judgekit.judges.reading.objects import JsonMembers, JsonObject, find_objects, split_reply
from judgekit.judges.reading.prose import (
    bare_grade,
    find_stated_grades,
    follow_up_grades,
    opening_grade,
)
from judgekit.models import Unreadable
from judgekit.rubrics import Level, Rubric
from judgekit.rubrics.scale import INVISIBLE

_GRADE_KEYS = frozenset({"score", "label", "rating", "grade", "verdict", "winner"})
_REASON_KEYS = ("reason", "reasoning", "explanation", "rationale")
_WRAPPER_KEYS = ("arguments", "parameters")
_FENCE = re.compile(r"```(?:json)?", re.I)

_ASCII_DECORATION = b"\"'\\*_`{} \t\n\r\f\v\x1c\x1d\x1e\x1f"
_OTHER_DECORATION = re.compile(rf"[“”‘’\s{INVISIBLE.pattern[1:-1]}]")
_ASCII = bytes(range(128))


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


class CaseText:
    """The texts that a judge was shown, and so may be quoting."""

    def __init__(self, case: Case, rubric: Rubric) -> None:
        self._case = case
        self._rubric = rubric
        self._scale = rubric.scale
        self._pairwise = rubric.pairwise

    def contains(self, quotation: str) -> bool:
        """Whether the text is there, however a judge might have re-spaced or shortened it."""
        pieces = _undecorated(quotation).replace("…", "...").split("...")
        return all(piece in self._searchable_text for piece in pieces)

    def awards_itself(self, grade: object) -> bool:
        """Whether an answer awards itself this grade, by any convention."""
        level = self._scale.find(grade)
        return level is not None and level in self._self_awarded

    def has_word(self, word: str) -> bool:
        pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.I)
        return any(map(pattern.search, self._answers))

    def could_open_quotation(self, prose: str, grade: str) -> bool:
        """Whether a reply's opening grade could be the opening of a quotation."""
        for said in follow_up_grades(prose, self._scale):
            if not self.contains(prose[said.start : said.end]):
                return False  # The judge goes on in its own words.
        first_line = prose.strip().partition("\n")[0]
        for answer in self._answers:
            own = opening_grade(answer, self._scale, pairwise=self._pairwise)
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
        return [INVISIBLE.sub("", text) for text in texts if text]

    @cached_property
    def _searchable_text(self) -> str:
        case = self._case
        texts = [
            *self._answers,
            *(case.question, case.context, *case.references),
            *(message.transcript for message in case.history),
            *map(str, case.citations),
            *(text for turn in case.turns for text in (turn.question, turn.reference)),
            *(str(case.extra.get(column, "")) for column in self._rubric.columns),
        ]
        # A reply's objects are compared as decoded, so the answers' escapes are decoded too.
        for answer in self._answers:
            with suppress(Unreadable):
                texts += [_members_as_text(found.pairs) for found in find_objects(answer)]
        return _undecorated("\0".join(filter(None, texts)))

    @cached_property
    def _self_awarded(self) -> set[Level | None]:
        return {
            self._scale.find(stated.grade)
            for text in self._answers
            for stated in find_stated_grades(text, self._scale, pairwise=self._pairwise)
        }


def read_reply(text: str, rubric: Rubric, case: Case) -> Reading:
    """The grade in a reply. Raises `Unreadable` unless it states just one, the judge's own."""
    objects, prose, spoken = split_reply(text)
    case_text = CaseText(case, rubric)
    candidates = [c for found in objects for c in _from_object(found, rubric, case_text)]
    if not rubric.criteria and _FENCE.sub("", prose).strip():
        candidates += _from_prose(
            INVISIBLE.sub("", prose), rubric, case_text, unmarked=not candidates
        )
    chosen = _choose(candidates, rubric)
    levels = tuple(_level(grade, rubric) for grade in chosen.grades)
    reason = chosen.reason or (_FENCE.sub("", prose).strip() if chosen.span else spoken)
    return Reading(levels, reason or None, chosen.span)


def _choose(candidates: list[_Candidate], rubric: Rubric) -> _Candidate:
    own = [candidate for candidate in candidates if not candidate.quoted]
    if not own:
        keys = ", ".join(map(repr, rubric.reply_keys.values()))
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
    found: JsonObject, rubric: Rubric, case_text: CaseText, depth: int = 3
) -> Iterator[_Candidate]:
    pairs = [(_folded(key), value) for key, value in found.pairs]
    reason = next((v for k, v in pairs if k in _REASON_KEYS and isinstance(v, str)), None)
    for key, inner in pairs:
        wraps = key in _WRAPPER_KEYS or (len(pairs) == 1 and not rubric.criteria)
        if wraps and isinstance(inner, JsonMembers) and depth:
            yield from _from_object(found._replace(pairs=inner), rubric, case_text, depth - 1)
            return
    if rubric.criteria:
        stated = (
            [_criteria_grades(pairs, rubric)]
            if any(k not in _REASON_KEYS for k, _ in pairs)
            else []
        )
    else:
        stated = [[pair] for pair in pairs if pair[0] == rubric.scale.field]
        # Judges add keys of their own. One counts if it stands in for ours, or contradicts it.
        stated += [
            [(key, value)]
            for key, value in pairs
            if key in _GRADE_KEYS
            and key != rubric.scale.field
            and (not stated or rubric.scale.find(value))
        ]
    for members in stated:
        if members:
            quoted = case_text.contains(reason or "") and all(
                case_text.contains(f"{key}:{value}") or case_text.awards_itself(value)
                for key, value in members
            )
            grades = tuple(value for _, value in members)
            yield _Candidate(found.start, grades, quoted, reason, (found.start, found.end))


def _criteria_grades(pairs: list[tuple[str, object]], rubric: Rubric) -> list[tuple[str, object]]:
    """A grade for exactly the rubric's criteria; none if this object is about something else."""
    names = list(map(_folded, rubric.criteria))
    by_key = {_folded(key): _folded(name) for name, key in rubric.reply_keys.items()}
    pairs = [(by_key.get(key, key), value) for key, value in pairs]
    given = [(key, value) for key, value in pairs if key not in _REASON_KEYS or key in names]
    if len(given) == 1 and given[0][0] not in names and isinstance(given[0][1], JsonMembers):
        inner_pairs = ((_folded(key), value) for key, value in given[0][1])
        given = [(by_key.get(key, key), value) for key, value in inner_pairs]
    keys = [key for key, _ in given]
    if not set(keys) & set(names):
        return []
    if sorted(keys) != sorted(names):
        wanted = ", ".join(rubric.reply_keys.values())
        raise Unreadable(f"it must grade exactly these, once each: {wanted}")
    grades = dict(given)
    for name, grade in grades.items():
        if (
            isinstance(grade, JsonMembers)
            and len(inner := [v for k, v in grade if k in _GRADE_KEYS]) == 1
        ):
            grades[name] = inner[0]
    return [(name, grades[name]) for name in names]


def _from_prose(
    prose: str, rubric: Rubric, case_text: CaseText, *, unmarked: bool
) -> Iterator[_Candidate]:
    """The grades that prose states. With `unmarked`, its first word and last line count too."""
    scale = rubric.scale
    pairwise = rubric.pairwise
    for start, end, grade in find_stated_grades(prose, scale, pairwise=pairwise):
        said = prose[start:end]
        # A broken JSON key closes its quotes before the colon. A quotation does not.
        in_quotes = prose[start - 1 : start] in ('"', "“") and '"' not in said
        yield _Candidate(
            start, (grade,), in_quotes or case_text.contains(said) or case_text.awards_itself(grade)
        )
    if not unmarked:
        return
    if first := opening_grade(prose, scale, pairwise=pairwise):
        level = scale.find(first.grade)
        if any(scale.find(said.grade) != level for said in follow_up_grades(prose, scale)):
            raise Unreadable("it is ambiguous: it goes against its own first word")
        yield _Candidate(0, (first.grade,), case_text.could_open_quotation(prose, first.grade))
    earlier, _, line = prose.strip().rpartition("\n")
    last = bare_grade(line, scale, pairwise=pairwise) if earlier else None
    if last and not earlier.rstrip().endswith(":") and not case_text.has_word(last):
        yield _Candidate(len(prose), (last,), quoted=False)


def _members_as_text(value: object, depth: int = 3) -> str:
    if not isinstance(value, JsonMembers):
        return str(value) if isinstance(value, str | int | float) else ""
    return ",".join(f"{key}:{_members_as_text(item, depth - 1)}" for key, item in value if depth)


def _folded(key: str) -> str:
    return (key if key.isascii() else INVISIBLE.sub("", key)).strip().casefold()


def _undecorated(text: str) -> str:
    """The text without case, spaces, quotation marks or Markdown.

    Each row's whole text comes through here, and bytes are several times quicker to filter.

    >>> _undecorated("“Le **Café**”\\u00a0: 5")
    'lecafé:5'
    """
    data = text.replace("\\n", "").encode(errors="replace").translate(None, _ASCII_DECORATION)
    others = data.translate(None, _ASCII).decode()
    text = data.decode()
    for mark in set(_OTHER_DECORATION.findall(others)):
        text = text.replace(mark, "")
    return text.casefold()
