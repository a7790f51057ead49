"""Judges that ask more than once and combine the verdicts: a jury, and both orders of a pair."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import fmean, pstdev

from judgekit.core.types import Case, Verdict, digest
from judgekit.judges.protocol import CompositeJudge, Judge, drawing_on, failure_of, judge_name
from judgekit.models import gather_all
from judgekit.rubrics import Rubric, Scale


class Jury(CompositeJudge):
    """A majority for labels and for pass or fail; the mean for longer scales.

    A juror that fails still counts: a verdict needs more than half of the whole jury.
    """

    def __init__(self, jurors: Sequence[Judge]) -> None:
        # Sorted, so that the order in which they were listed shows nowhere.
        super().__init__(*sorted(jurors, key=lambda juror: (judge_name(juror), juror.fingerprint)))
        counts = Counter(map(judge_name, self._judges))
        names = (name if count == 1 else f"{count} × {name}" for name, count in counts.items())
        self.name = f"jury of {', '.join(names)}"
        self.fingerprint = digest("jury", [juror.fingerprint for juror in self._judges])[:16]

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        votes = await gather_all(juror.grade(rubric, case) for juror in self._judges)
        signed = [
            replace(vote, judge=judge_name(juror))
            for juror, vote in zip(self._judges, votes, strict=True)
        ]
        return _count_votes(signed, rubric)


class BothOrders(CompositeJudge):
    """Asks a comparison in both orders, so that a taste for one position cancels out."""

    def __init__(self, judge: Judge) -> None:
        super().__init__(judge)
        self.fingerprint = digest("both orders", judge.fingerprint)[:16]

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        given, swapped = await gather_all(
            self._judge.grade(rubric, each) for each in (case, case.swapped())
        )
        return _merge_orders([given, mirrored(swapped)])


def _combined_details(
    verdicts: Sequence[Verdict], combine: Callable[[Sequence[Verdict]], Verdict]
) -> list[Verdict]:
    """Each turn or criterion, combined over the verdicts. One that failed fails in each of them."""
    # Two items of a checklist may read alike. Claims are left out, as each judge finds its own.
    found = [
        {
            (part.kind, part.name, place if part.kind == "item" else 0): part
            for place, part in enumerate(verdict.details)
            if part.kind != "claim"
        }
        for verdict in verdicts
    ]
    combined = []
    for key in dict.fromkeys(key for own in found for key in own):
        kind, name, _ = key
        parts = [own.get(key) or failure_of(v) for v, own in zip(verdicts, found, strict=True)]
        combined.append(replace(combine(parts), kind=kind, name=name))
    return combined


def _count_votes(votes: Sequence[Verdict], rubric: Rubric) -> Verdict:
    cast = [vote for vote in votes if vote.value is not None]
    outcome = failure_of(next((vote for vote in votes if vote.error), votes[0]))
    details = _combined_details(votes, lambda parts: _count_votes(parts, rubric))
    inapplicable = [vote for vote in votes if not vote.applies]
    if 2 * len(inapplicable) > len(votes):
        outcome = failure_of(inapplicable[0])
    elif cast or inapplicable:  # Otherwise every juror failed, or this turn is not judged.
        shown = ", ".join(map(_ballot, votes))
        decided = _decide(cast, len(votes), details, rubric) if 2 * len(cast) > len(votes) else None
        outcome = Verdict(error=f"undecided jury: no majority among {shown}")
        if decided:
            outcome = replace(decided, reason=f"Votes: {shown}. {decided.reason or ''}".strip())
    spread = pstdev(vote.value or 0 for vote in cast) if cast and rubric.scale.ordered else None
    verdict = replace(outcome, parts=(*details, *outcome.parts), spread=spread)
    return drawing_on(verdict.with_parts("vote", (v.with_parts("turn", ()) for v in votes)), votes)


def _decide(
    cast: Sequence[Verdict], size: int, details: Sequence[Verdict], rubric: Rubric
) -> Verdict | None:
    """The jury's grade, with the reason of a juror who gave it. None if there is no majority."""
    if rubric.criteria and all(vote.criteria for vote in cast):
        values = [part.value for part in details if part.kind == "criterion"]
        if None in values:
            return None
        return Verdict(fmean(value or 0 for value in values), reason=cast[0].reason)
    if not rubric.scale.categorical:
        mean = fmean(vote.value or 0 for vote in cast)
        typical = min(cast, key=lambda vote: abs((vote.value or 0) - mean))
        return Verdict(mean, None, typical.reason, parts=typical.parts_of("claim"))
    if not (majority := _majority(cast, size, rubric.scale)):
        return None
    label = Counter(vote.label for vote in majority).most_common(1)[0][0]
    typical = next(vote for vote in majority if vote.label == label)
    value = fmean(vote.value or 0 for vote in majority) if typical.weighted else typical.value
    return Verdict(value, label, typical.reason)


def _majority(cast: Sequence[Verdict], size: int, scale: Scale) -> list[Verdict]:
    """The votes of the winning side. Labels that are worth the same are on the same side."""
    sides: dict[float, list[Verdict]] = {}
    for vote in cast:
        level = scale.find(vote.label)
        nearest = min(scale.values, key=lambda value: abs(value - (vote.value or 0)))
        sides.setdefault(level.value if level else nearest, []).append(vote)
    return next((side for side in sides.values() if 2 * len(side) > size), [])


def _ballot(vote: Verdict) -> str:
    if not vote.applies:
        return "not applicable"
    if vote.value is None:
        return "failed"
    return vote.label or f"{vote.value:.3g}"


def mirrored(verdict: Verdict) -> Verdict:
    """A verdict on a swapped case, restated for the original. Its reason keeps its own letters."""
    return replace(
        verdict,
        value=None if verdict.value is None else 1 - verdict.value,
        label={"a": "b", "b": "a"}.get(verdict.label or "", verdict.label),
        parts=tuple(map(mirrored, verdict.parts)),
    )


def _merge_orders(orders: Sequence[Verdict]) -> Verdict:
    # A mean of criteria names no winner, and without one a flip would pass for agreement.
    given, swapped = (replace(order, label=order.label or _winner(order.value)) for order in orders)
    merged = Verdict(parts=tuple(_combined_details(orders, _merge_orders)))
    merged = merged.with_parts("order", (replace(o, parts=o.votes) for o in (given, swapped)))
    if given.value is None or swapped.value is None:
        failed = failure_of(given if given.value is None else swapped)
        return drawing_on(replace(failed, parts=merged.parts), orders)
    value = (given.value + swapped.value) / 2
    reason = given.reason
    if given.label != swapped.label:
        reason = (
            f"The orders disagree. As given, {given.label}: {given.reason or 'no reason'} "
            f"Swapped, so that the judge's A is b, {swapped.label}: {swapped.reason or 'no reason'}"
        )
    label = "tie" if merged.flipped else _winner(value)
    weighted = given.weighted and swapped.weighted
    # A flip is half a win, however sure the judge was in one order.
    value = 0.5 if merged.flipped and not weighted else value
    merged = replace(merged, value=value, label=label, reason=reason, weighted=weighted)
    return drawing_on(merged, orders)


def _winner(value: float | None) -> str | None:
    if value is None:
        return None
    if value == 0.5:
        return "tie"
    return "a" if value > 0.5 else "b"
