"""Joining two files by id, and checking that they can be compared."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from judgekit.calibration.diff.difference import Difference
from judgekit.calibration.diff.files import Side, Source
from judgekit.errors import DataError, UsageError, excerpt
from judgekit.reports import counted
from judgekit.types import Interval, Json

FORMAT = 1
_IDS_SHOWN = 8
_ENDPOINT = re.compile(r"@https?://[^\s,]+")


@dataclass(frozen=True)
class Diff:
    old: Side
    new: Side
    ids: list[str]
    """Those in both files, in the order of the new one."""
    difference: Difference

    @classmethod
    def of(
        cls, old: Side, new: Side, *, margin: float, lower_is_better: bool, max_unscored: float
    ) -> "Diff":
        ids = [key for key in new.rows if key in old.rows]
        if not ids:
            raise DataError(
                f"No id is in both files, so there are no pairs. {old.path} has "
                f"{_listed(old.rows)}; {new.path} has {_listed(new.rows)}. Choose the column "
                "that they share with --column id=NAME."
            )
        low, high = _bounds(old, new)
        if margin >= high - low:
            raise UsageError(
                f"The margin is in the units of the grades, which run from {low:g} to {high:g}, "
                f"so {margin:g} would allow any loss. For 2% of the scale, give "
                f"{(high - low) / 50:g}."
            )
        difference = Difference(
            [old.rows[key].value for key in ids],
            [new.rows[key].value for key in ids],
            (low, high),
            [new.rows[key].group or old.rows[key].group for key in ids],
            margin=margin,
            lower_is_better=lower_is_better,
            max_unscored=max_unscored,
        )
        if not difference.figure.n:
            raise DataError(
                f"No row has a value in both {old.path} and {new.path}, so there are no pairs. "
                "Grade the unscored rows again."
            )
        return cls(old, new, ids, difference)

    @cached_property
    def only_old(self) -> list[str]:
        return [key for key in self.old.rows if key not in self.new.rows]

    @cached_property
    def only_new(self) -> list[str]:
        return [key for key in self.new.rows if key not in self.old.rows]

    @cached_property
    def unlike(self) -> list[str]:
        """The ways in which the two files were graded differently."""
        found = []
        for noun, old, new in (
            ("rubric", self.old.rubrics, self.new.rubrics),
            ("judge", self.old.judges, self.new.judges),
        ):
            if old and new and not _alike(old, new):
                before, after = _names(old), _names(new)
                change = f"from {before} to {after}" if before != after else f"({after}) in detail"
                found.append(f"the {noun} changed {change}")
        return found

    @cached_property
    def warnings(self) -> list[str]:
        return list(self._warnings())

    def objections(self, fail_on: str) -> list[str]:
        """Why a gate does not pass; empty if it does."""
        found, difference = [], self.difference
        if difference.verdict in ("worse", fail_on):
            found.append(f"the verdict is {difference.verdict}")
        # Rows that went missing are as unknown as those that failed. Added rows have no baseline.
        unknown, total = difference.failed + len(self.only_old), len(self.old.rows)
        if unknown > difference.max_unscored * total + 1e-9:
            found.append(
                f"{unknown:,} of {total:,} rows are unscored or missing, and --max-unscored "
                f"allows {difference.max_unscored * 100:g}%"
            )
        return [*found, *self.unlike]

    def to_dict(self) -> Json:
        difference = self.difference
        return {
            "format": FORMAT,
            "difference": difference.figure.value,
            "ci": difference.figure.ci and list(difference.figure.ci),
            "verdict": difference.verdict,
            "margin": difference.margin,
            "rows_needed": difference.rows_needed,
            "exact_p": difference.exact_p,
            "n": difference.figure.n,
            "failed": difference.failed,
            "groups": difference.groups,
            "improved": difference.improved,
            "worsened": difference.worsened,
            "possible_range": list(difference.possible),
            "old": difference.mean(difference.old).to_dict(),
            "new": difference.mean(difference.new).to_dict(),
            "unmatched": {"old": self.only_old, "new": self.only_new},
            "warnings": self.warnings,
        }

    def _warnings(self) -> Iterator[str]:
        old, new, difference = self.old, self.new, self.difference
        for change in self.unlike:
            yield (
                f"Between the files, {change}, so the difference is not the answers' alone. "
                "Grade both in the same way."
            )
        for side, ids in ((old, self.only_old), (new, self.only_new)):
            if ids:
                yield f"{counted(len(ids), 'id')} only in {side.path}, so left out: {_listed(ids)}."
        for name in ("question", "reference", "group"):
            texts = ((k, getattr(old.rows[k], name), getattr(new.rows[k], name)) for k in self.ids)
            if ids := [key for key, before, after in texts if before and after and before != after]:
                yield (
                    f"The {name} differs between the files for {counted(len(ids), 'id')}: "
                    f"{_listed(ids)}. Check that each id names the same row in both."
                )
        for side in () if old.scale or new.scale else (old, new):
            below = [row.value for row in side.rows.values() if (row.value or 0) < 0]
            if set(below) == {-1}:
                yield (
                    f"{side.path} has -1 in {counted(len(below), 'row')}, which counts as a grade. "
                    "If it marks a failure, leave those cells blank."
                )
        if difference.failed:
            low, high = difference.possible
            yield (
                f"{difference.failed:,} of {difference.n:,} rows are unscored in one file or both, "
                f"and left out. With them, the difference could be anything from {low:+.3f} to "
                f"{high:+.3f}."
            )
        if "refusal" in {rubric.name for rubric in new.rubrics} and not difference.lower_is_better:
            yield "More refusals count as better here. If fewer are, add --lower-is-better."


def _bounds(old: Side, new: Side) -> Interval:
    if old.scale and new.scale and old.scale.values != new.scale.values:
        raise DataError(
            f"{old.path} is graded by {_names(old.rubrics)} ({old.scale}) and {new.path} by "
            f"{_names(new.rubrics)} ({new.scale}), so their values cannot be compared. "
            "Grade both with one rubric."
        )
    values = [row.value for side in (old, new) for row in side.rows.values()]
    seen = [value for value in values if value is not None] or [0]
    low, high = min(seen), max(seen)
    if scale := old.scale or new.scale:
        if low < scale.low - 1e-9 or high > scale.high + 1e-9:
            plain, graded = (new, old) if old.scale else (old, new)
            raise DataError(
                f"{plain.path} has values outside the scale of {graded.path} ({scale}), so the "
                "two cannot be compared."
            )
        return scale.low, scale.high
    return (min(low, 0), max(high, 1)) if low == high or 0 <= low <= high <= 1 else (low, high)


def _alike(old: set[Source], new: set[Source]) -> bool:
    if {source.fingerprint for source in old} == {source.fingerprint for source in new} != {None}:
        return True
    before, after = _names(old), _names(new)
    if before == after:
        return any(source.fingerprint is None for source in old | new)
    # One model at another address, as when CI starts its own server.
    return _ENDPOINT.sub("", before) == _ENDPOINT.sub("", after)


def _names(sources: set[Source]) -> str:
    return " and ".join(sorted({source.name for source in sources}))


def _listed(ids: Iterable[str]) -> str:
    shown = [excerpt(key, 30) for key, _ in zip(ids, range(_IDS_SHOWN + 1), strict=False)]
    return ", ".join(shown[:_IDS_SHOWN]) + (", …" if len(shown) > _IDS_SHOWN else "")
