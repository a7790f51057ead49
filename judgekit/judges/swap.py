"""Asking a comparison in both orders, so that a taste for one position cancels out."""

from dataclasses import replace

from judgekit.judges.protocol import Judge
from judgekit.judges.together import all_warnings, together
from judgekit.judges.wrappers import Wrapper
from judgekit.rubrics import Rubric
from judgekit.types import Case, Usage, Verdict, digest


class BothOrders(Wrapper):
    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        self.fingerprint = digest("both orders", judge.fingerprint)[:16]

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        given, swapped = await together(
            self._judge.grade(rubric, c) for c in (case, case.swapped())
        )
        return _merge(given, mirrored(swapped))


def mirrored(verdict: Verdict) -> Verdict:
    """A verdict on a swapped case, restated for the original. Its reason keeps its own letters."""
    return replace(
        verdict,
        value=None if verdict.value is None else 1 - verdict.value,
        label={"a": "b", "b": "a"}.get(verdict.label or "", verdict.label),
        turns=tuple(map(mirrored, verdict.turns)),
        votes=tuple(map(mirrored, verdict.votes)),
        criteria={name: mirrored(part) for name, part in verdict.criteria.items()},
    )


def _merge(given: Verdict, swapped: Verdict) -> Verdict:
    orders = (given, swapped)
    merged = Verdict(
        orders=tuple(replace(order, turns=(), criteria={}) for order in orders),
        turns=tuple(map(_merge, given.turns, swapped.turns)),
        criteria={
            name: _merge(part, swapped.criteria[name])
            for name, part in given.criteria.items()
            if name in swapped.criteria
        },
        warnings=all_warnings(orders),
        usage=Usage.total(order.usage for order in orders),
    )
    if given.value is None or swapped.value is None:
        failed = given if given.value is None else swapped
        return replace(merged, error=failed.error, raw=failed.raw, reason=failed.reason)
    value = (given.value + swapped.value) / 2
    reason = given.reason
    if given.label != swapped.label:
        reason = (
            f"The orders disagree. As given, {given.label}: {given.reason or 'no reason'} "
            f"Swapped, so that the judge's A is b, {swapped.label}: {swapped.reason or 'no reason'}"
        )
    label = "tie" if merged.flipped or value == 0.5 else "a" if value > 0.5 else "b"
    weighted = given.weighted and swapped.weighted
    # A flip is half a win, however sure the judge was in one order.
    value = 0.5 if merged.flipped and not weighted else value
    return replace(merged, value=value, label=label, reason=reason, weighted=weighted)
