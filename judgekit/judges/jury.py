"""Several judges, or several samples of one, as a single judge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, pstdev

from judgekit.judges.protocol import Judge, judge_name, revision, sees
from judgekit.judges.together import all_warnings, together
from judgekit.rubrics import Rubric, Scale
from judgekit.types import Case, Usage, Verdict, digest


class Jury:
    """A majority for labels and for pass or fail; the mean for longer scales.

    A juror that fails still counts: a verdict needs more than half of the whole jury.
    """

    def __init__(self, jurors: Sequence[Judge]) -> None:
        # Sorted, so that the order in which they were listed shows nowhere.
        self._jurors = sorted(jurors, key=lambda juror: (judge_name(juror), juror.fingerprint))
        seats = Counter(map(judge_name, self._jurors))
        names = (name if count == 1 else f"{count} × {name}" for name, count in seats.items())
        self.name = f"jury of {', '.join(names)}"
        self.fingerprint = digest("jury", [juror.fingerprint for juror in self._jurors])[:16]
        self.revision = max(map(revision, jurors))

    @property
    def sees(self) -> bool:
        return all(map(sees, self._jurors))

    def check(self, rubric: Rubric) -> None:
        for juror in self._jurors:
            juror.check(rubric)

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        votes = await together(juror.grade(rubric, case) for juror in self._jurors)
        signed = [
            replace(vote, judge=judge_name(juror))
            for juror, vote in zip(self._jurors, votes, strict=True)
        ]
        return _tally(signed, rubric.scale, tuple(rubric.criteria))


def _tally(votes: Sequence[Verdict], scale: Scale, criteria: tuple[str, ...] = ()) -> Verdict:
    cast = [vote for vote in votes if vote.value is not None]
    values = [vote.value or 0 for vote in cast]
    failure = Verdict(error=next((vote.error for vote in votes if vote.error), None))
    verdict = Verdict(
        votes=tuple(replace(vote, turns=()) for vote in votes),
        turns=tuple(
            _tally([vote.turns[turn] if vote.turns else failure for vote in votes], scale, criteria)
            for turn in range(max(len(vote.turns) for vote in votes))
        ),
        criteria={
            name: _tally([vote.criteria.get(name, failure) for vote in votes], scale)
            for name in (criteria if cast else ())
        },
        spread=pstdev(values) if values else None,
        warnings=all_warnings(votes),
        usage=Usage.total(vote.usage for vote in votes),
    )
    if not cast:  # Every juror failed, or this is a turn that is not judged.
        return replace(verdict, error=failure.error, raw=votes[0].raw, reason=votes[0].reason)
    shown = ", ".join(_ballot(vote) for vote in votes)
    undecided = replace(verdict, error=f"undecided jury: no majority among {shown}")
    if 2 * len(cast) <= len(votes):
        return undecided
    if criteria and all(vote.criteria for vote in cast):
        parts = [part.value for part in verdict.criteria.values() if part.value is not None]
        if len(parts) < len(criteria):
            return undecided
        return replace(verdict, value=fmean(parts), reason=cast[0].reason)
    if not scale.categorical:
        mean = fmean(values)
        typical = min(cast, key=lambda vote: abs((vote.value or 0) - mean))
        return replace(
            verdict, value=mean, reason=f"Votes: {shown}. {typical.reason or ''}".strip()
        )
    if not (majority := _majority(cast, len(votes), scale)):
        return undecided
    label = Counter(vote.label for vote in majority).most_common(1)[0][0]
    speaker = next(vote for vote in majority if vote.label == label)
    value = fmean(vote.value or 0 for vote in majority) if speaker.weighted else speaker.value
    reason = f"Votes: {shown}. {speaker.reason or ''}".strip()
    return replace(verdict, value=value, label=label, reason=reason)


def _majority(cast: list[Verdict], seats: int, scale: Scale) -> list[Verdict]:
    """The votes of the winning side. Labels that are worth the same are on the same side."""
    sides: dict[float, list[Verdict]] = {}
    for vote in cast:
        level = scale.find(vote.label)
        nearest = min(scale.values, key=lambda value: abs(value - (vote.value or 0)))
        sides.setdefault(level.value if level else nearest, []).append(vote)
    return next((side for side in sides.values() if 2 * len(side) > seats), [])


def _ballot(vote: Verdict) -> str:
    return "failed" if vote.value is None else vote.label or f"{vote.value:.3g}"
