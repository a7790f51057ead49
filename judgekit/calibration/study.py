"""What a calibration is made from: labels as they were given, and then as numbers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.errors import DataError
from judgekit.options import CalibrationOptions
from judgekit.rubrics import Scale
from judgekit.stats.agreement import Measurement
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.panel import Panel
from judgekit.stats.resampling import Mask
from judgekit.types import Interval, Usage, Verdict

EPSILON = 0.1
MARGIN = 0.1
Describe = Callable[[Sequence[int]], Mapping[int, Mapping[str, str]]]
"""Fetches the texts of a few rows, each under its heading."""


Labels = dict[int, object]
"""One rater's labels as they were typed, by row."""


@dataclass
class Grades:
    """One judge's grades as they were given, by row. With a `scale`, they are its values."""

    cells: Labels = field(default_factory=dict)
    scale: Scale | None = None
    reasons: dict[int, str] = field(default_factory=dict)
    confidences: dict[int, float] = field(default_factory=dict)
    usage: Usage | None = None
    escalates: bool = False
    skipped: int = 0
    """Rows that it was never shown, and so did not fail on."""

    def add(self, row: int, verdict: Verdict) -> None:
        named = verdict.value is None and not (self.scale or verdict.error)
        self.cells[row] = verdict.label if named else verdict.value
        if verdict.reason:
            self.reasons[row] = verdict.reason
        if verdict.escalated is not None:
            self.escalates = True
        elif verdict.confidence is not None:
            self.confidences[row] = verdict.confidence
        self.usage = (self.usage or Usage()) + verdict.usage


class Coding(NamedTuple):
    """What the numbers that stand for labels mean."""

    level: Measurement
    names: Mapping[float, str]
    """The name of each class, lowest first. Empty if the labels are too finely graded."""
    bounds: Interval | None
    """None if the labels are mere names, which have no order and no mean."""
    pairwise: bool = False

    @property
    def binary(self) -> bool:
        return self.bounds == (0, 1) and set(self.names) <= {0, 1} and bool(self.names)

    @property
    def measure(self) -> str:
        """The figure that judges are ranked by."""
        return "kappa" if self.level == "nominal" else "weighted_kappa"

    def name(self, value: float) -> str:
        return self.names.get(value) or f"{value:.4g}"


@dataclass(frozen=True)
class Judged:
    """One judge's grades as numbers, with NaN where it has none."""

    values: Floats
    rounded: Floats
    """On the raters' levels, where the judge gives grades between them."""
    same_scale: bool = True
    given: Grades = field(default_factory=Grades)
    cost: float | None = None
    """Dollars per 1,000 rows, without a cache."""

    @cached_property
    def scored(self) -> Mask:
        return ~np.isnan(self.values)

    @property
    def failed(self) -> int:
        return int((~self.scored).sum()) - self.given.skipped


@dataclass(frozen=True)
class Rows:
    """What is known about the rows, apart from their labels and grades."""

    size: int
    groups: Codes
    probabilities: Floats | None
    slices: Mapping[str, Sequence[str]]
    lengths: Floats | None
    """The answer's length in characters; for a pair, a's less b's."""
    describe: Describe

    def place(self, row: int) -> str:
        heading, name = next(iter(self.describe([row])[row].items()))
        return f"the row with {heading.lower()} {name}"


@dataclass(frozen=True)
class Study:
    rows: Rows
    coding: Coding
    raters: Sequence[str]
    panel: Panel
    judges: Mapping[str, Judged]
    options: CalibrationOptions
    warnings: Sequence[str] = ()

    @cached_property
    def labelled(self) -> Mask:
        return self.panel.counts > 0

    @cached_property
    def weights(self) -> Floats:
        """For each labelled row, the number of rows that it stands for."""
        chances = self.rows.probabilities
        return (
            np.ones(self.rows.size) if chances is None else 1 / np.where(self.labelled, chances, 1)
        )

    def __post_init__(self) -> None:
        if (chances := self.rows.probabilities) is None:
            return
        for row in np.flatnonzero(self.labelled & ~((chances > 0) & (chances <= 1))).tolist():
            found = "missing" if np.isnan(chances[row]) else f"{chances[row]:g}"
            raise DataError(
                f"There is a label on {self.rows.place(row)}, but its probability is {found}. Give "
                "each labelled row its chance of having been chosen: above 0, and at most 1."
            )
