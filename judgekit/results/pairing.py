"""The one rule for which rows of different files or systems are answers to the same question."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from judgekit.results.grades import GradeColumn
from judgekit.results.groups import groups_of, joined
from judgekit.results.identity import (
    CONVERSATION_COLUMNS,
    TASK_COLUMNS,
    Keys,
    RowKeys,
    distinct,
    numbered,
)
from judgekit.stats.intervals import Codes
from judgekit.stats.resampling import Mask

_ODD = 1_000_003
ENOUGH = 0.5
"""The share of the smaller side's rows that must pair, for two sides to be of the same data."""


class RowMatch(NamedTuple):
    """A key for each row of each side. Rows with the same key answer the same question."""

    by: str
    keys: Sequence[Keys]


class RowPairing(NamedTuple):
    """The sides' rows in line with each other, with one place for each asking of a question."""

    by: str
    rows: Sequence[Codes]
    """For each side, its row at each place, or -1 if it lacks one."""
    reused: Sequence[Mask]
    """For each side, the places that it fills with a row which an earlier place has too."""
    questions: Codes
    groups: Codes
    shared: float
    """Of the side that pairs best, the share of its rows that do."""

    def in_line(self, side: int, column: GradeColumn) -> GradeColumn:
        """A side's grades by place. Where a row is reused, the mean of its question stands in."""
        found, reused = column.take(self.rows[side]), self.reused[side]
        if not reused.any():
            return found
        own = ~reused & ~np.isnan(found.values)
        totals = np.bincount(self.questions, np.where(own, found.values, 0))
        means = totals / np.bincount(self.questions, own).clip(1)
        stands_in = reused & ~np.isnan(found.values)
        return replace(found, values=np.where(stands_in, means[self.questions], found.values))


def pair_rows(
    sides: Sequence[RowKeys], *, in_order: bool, within: Sequence[Keys] | None
) -> RowPairing:
    """Lines up the rows of several systems. Repeats pair by their trial, or else in their order.

    `in_order` says that the sides are lists, whose order pairs them if nothing else does. Rows pair
    only if their keys in `within` are equal too.
    """
    match = match_rows(sides, in_order=in_order)
    keys = _both(match.keys, within) if within else match.keys
    sizes = np.cumsum([side.size for side in sides])
    questions = np.split(numbered(np.concatenate(keys)), sizes[:-1])
    total = max(int(each.max(initial=-1)) for each in questions) + 1
    counts = [np.bincount(own, minlength=total) for own in questions]
    repeats = np.max(counts, axis=0)
    is_shared = np.count_nonzero(counts, axis=0) > 1
    question_at = np.repeat(np.arange(total), repeats)
    turn_at = np.arange(len(question_at)) - (np.cumsum(repeats) - repeats)[question_at]

    rows, reused, links = [], [], []
    for side, own, count in zip(sides, questions, counts, strict=True):
        order = np.lexsort((side["trial"], own))
        if len(sides) == 2 and side is sides[0]:
            order = _with_removed_repeats_last(sides, questions, counts)
        has = turn_at < _places_filled(count, repeats, is_shared)[question_at]
        starts = (np.cumsum(count) - count)[question_at[has]]
        found = np.full(len(question_at), -1)
        found[has] = order[starts + turn_at[has] % count[question_at[has]]]
        rows.append(found)
        reused.append(has & (turn_at >= count[question_at]))
        links.append(np.where(has, groups_of(side)[found] + 1, 0))
    groups = joined(links, len(question_at))
    return RowPairing(match.by, rows, reused, question_at, groups, _shares_matched(keys)[-1])


def _with_removed_repeats_last(
    sides: Sequence[RowKeys], questions: Sequence[Codes], counts: Sequence[Codes]
) -> Codes:
    """The first side's rows by question. If the second has fewer, those that it kept come first."""
    (old, new), answers = questions, [side["answer"] for side in sides]
    is_kept = np.isin(answers[0] * _ODD + old, answers[1] * _ODD + new)
    return np.lexsort((sides[0]["trial"], (counts[0] > counts[1])[old] & ~is_kept, old))


def _places_filled(counts: Codes, repeats: Codes, is_shared: Mask) -> Codes:
    """How many of each question's places a side fills.

    One that asked every question 3 times, where another asked 5 times, lacks nothing and fills
    them all. One that has fewer rows for only some questions has lost those rows.
    """
    rate = float((counts / repeats)[is_shared].max(initial=0)) or 1
    return np.minimum(np.round(counts / rate), repeats).astype(np.intp)


def _both(first: Sequence[Keys], second: Sequence[Keys]) -> list[Keys]:
    """For each side, keys that are equal where both of these are."""
    return [np.where(a == 0, 0, a * _ODD + b) for a, b in zip(first, second, strict=True)]


def match_rows(sides: Sequence[RowKeys], *, in_order: bool = False) -> RowMatch:
    """Matches by id if the user gave ids and the questions agree, and else by what was asked.

    If nothing matches enough of the rows, it gives whatever matches most.
    """
    matches = list(_matches(sides, in_order))
    for match in matches:
        if len(sides) > 2 and _shares_matched(match.keys)[0] >= ENOUGH:  # It suits every side.
            return match
    best, best_share = RowMatch("nothing", [np.zeros(s.size, np.int64) for s in sides]), 0.0
    for match in matches:
        share = _shares_matched(match.keys)[1]  # One side may be larger, or a stranger.
        if share >= ENOUGH:
            return match
        if share > best_share:
            best, best_share = match, share
    return best


def _matches(sides: Sequence[RowKeys], in_order: bool) -> Iterator[RowMatch]:
    """The ways to match these sides, the best first."""

    def keys(name: str) -> list[Keys]:
        return [side[name] for side in sides]

    def known(name: str) -> bool:
        return all(name in side for side in sides)

    if known("id") and ids_agree(sides):
        yield RowMatch("id", keys("id"))
    if known("input"):
        inputs, questions = keys("input"), keys("question")
        # Systems may retrieve other passages, or have other prompts, for the same question.
        tells_apart = all(
            distinct([whole]) == distinct([asked])
            for whole, asked in zip(inputs, questions, strict=True)
        )
        # Many conversations have the same follow-up, which then belongs with its own.
        if distinct(questions[:1]) < sides[0].size and tells_apart:
            for name in filter(known, CONVERSATION_COLUMNS):
                in_conversation = _both(questions, keys(name))
                if _shares_matched(in_conversation)[-1] == 1:
                    yield RowMatch("what was asked", in_conversation)
        if not tells_apart:
            yield RowMatch("what was asked", inputs)
        if tells_apart or distinct(questions) > 1:
            yield RowMatch("what was asked", questions)
        if known("question"):
            return
    for name in (*TASK_COLUMNS, "group", *CONVERSATION_COLUMNS):
        if known(name):
            yield RowMatch(name, keys(name))

    references = keys("reference")
    in_step = all(np.array_equal(each, references[0]) for each in references)
    has_references = known("reference")
    if len({side.size for side in sides}) == 1 and (in_step if has_references else in_order):
        yield RowMatch("order", [np.arange(1, side.size + 1) for side in sides])
    if has_references and all(distinct([each]) == len(each) for each in references):
        yield RowMatch("reference", references)
    answers = keys("answer")
    if known("answer") and all(np.array_equal(each, answers[0]) for each in answers):
        yield RowMatch("answer", answers)


def ids_agree(sides: Sequence[RowKeys]) -> bool:
    """Whether each id stands for one question, as the numbers of shuffled rows do not."""

    def ids_with_several(name: str) -> float:
        ids = np.concatenate([side["id"] for side in sides])
        texts = np.concatenate([side[name] for side in sides])
        known = (ids != 0) & (texts != 0)
        pairs = np.unique(np.stack([ids[known], texts[known]]), axis=1)
        _, counts = np.unique(pairs[0], return_counts=True)
        return float((counts > 1).mean()) if len(counts) else 0.0

    questions = distinct(side["question"] for side in sides)
    if questions > 1:
        return ids_with_several("question") == 0
    # With no question, or one instruction for all, the rest must mostly agree. Some may be mended.
    return ids_with_several("input" if questions else "reference") <= ENOUGH


def _shares_matched(keys: Sequence[Keys]) -> list[float]:
    """The share of each side's rows that another side has too, from the least to the greatest."""
    once_a_side = np.concatenate([np.unique(each) for each in keys])
    found, owners = np.unique(once_a_side, return_counts=True)
    shared = found[(owners > 1) & (found != 0)]
    return sorted(float(np.isin(each, shared).mean()) for each in keys)
