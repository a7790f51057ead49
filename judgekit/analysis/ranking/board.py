"""A leaderboard: each system's figure, the gaps between them, and the ranks that those allow."""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

from judgekit.analysis.difference.difference import level_for, negated
from judgekit.core.types import Figure, Interval, Json, Unscored

FORMAT = 1
MOST_SYSTEMS = 1000
Pair = tuple[str, str]
Columns = dict[str, dict[str, Figure]]
"""Further figures, by heading and then by system."""


class SystemRank(NamedTuple):
    value: float | None
    ci: Interval | None
    n: int
    rank: int | None
    """1 is the best, and equal systems share a rank. None if it could not be placed."""
    rank_ci: tuple[int, int] | None
    """Its best and worst possible rank. Those of all systems hold together at 95%."""
    tied_with: tuple[str, ...]
    """The systems that it cannot be told apart from."""


class HeadToHead(NamedTuple):
    """How often the first of two systems did better than, as well as and worse than the second."""

    wins: int = 0
    ties: int = 0
    losses: int = 0


def level_for_pairs(systems: int) -> float:
    """The level of each gap's interval, for all of them to hold together at 95% (Bonferroni)."""
    return level_for(max(math.comb(systems, 2), 1))


@dataclass(kw_only=True)
class Ranking:
    measure: str
    values: Mapping[str, Figure]
    strengths: Mapping[str, float]
    """What the systems are ordered by, higher being better. One that is absent has no rank."""
    gaps: Mapping[Pair, Figure]
    """The first less the second, for every two ranked systems in either order."""
    wins: Set[Pair]
    """Each winner and loser whose gap neither chance nor unknown rows could explain."""
    records: Mapping[Pair, HeadToHead]
    from_votes: bool = False
    lower_is_better: bool = False
    correction: Columns = field(default_factory=dict)
    """With labels: `judge` is the figure by the judge alone, and `labels_alone` by those alone."""
    metrics: Columns = field(default_factory=dict)
    by: dict[str, Columns] = field(default_factory=dict)
    method: str = ""
    warnings: list[str] = field(default_factory=list)
    scored: int = 0
    failed: int = 0
    unscored: Mapping[str, Unscored] = field(default_factory=dict)
    """By system, for graded rows."""
    missing: Mapping[str, int] = field(default_factory=dict)
    """By system, the rows that only others have."""

    @cached_property
    def ranked(self) -> list[str]:
        return sorted(self.strengths, key=lambda name: (-round(self.strengths[name], 6), name))

    def gap(self, first: str, second: str) -> Figure:
        if (first, second) in self.gaps:
            return self.gaps[first, second]
        return negated(self.gaps[second, first])

    def record(self, first: str, second: str) -> HeadToHead:
        mirrored = HeadToHead(*reversed(self.records.get((second, first), HeadToHead())))
        return self.records.get((first, second), mirrored)

    def beats(self, first: str, second: str) -> bool:
        return (first, second) in self.wins

    def apart(self, first: str, second: str) -> bool:
        return self.beats(first, second) or self.beats(second, first)

    @cached_property
    def standings(self) -> dict[str, SystemRank]:
        found = {}
        strengths = {name: round(strength, 6) for name, strength in self.strengths.items()}
        for name in self.ranked:
            own, others = self.values[name], [other for other in self.ranked if other != name]
            rank = 1 + sum(strengths[other] > strengths[name] for other in others)
            best = 1 + sum(self.beats(other, name) for other in others)
            worst = len(self.ranked) - sum(self.beats(name, other) for other in others)
            tied = tuple(other for other in others if not self.apart(name, other))
            ranks = min(best, rank), max(worst, rank)
            found[name] = SystemRank(own.value, own.ci, own.n, rank, ranks, tied)
        for name, own in self.values.items():
            found.setdefault(name, SystemRank(own.value, own.ci, own.n, None, None, ()))
        return found

    @cached_property
    def ties(self) -> list[list[str]]:
        """The longest runs of neighbours in which no two can be told apart."""
        runs, end = [], 0
        for start in range(len(self.ranked)):
            before, end = end, max(end, start + 1)
            while end < len(self.ranked) and not any(
                self.apart(name, self.ranked[end]) for name in self.ranked[start:end]
            ):
                end += 1
            if end > max(before, start + 1):
                runs.append(self.ranked[start:end])
        return runs

    def to_dict(self) -> Json:
        def own(columns: Columns, name: str) -> Json:
            return {key: each[name].to_dict() for key, each in columns.items() if name in each}

        systems = {}
        for name, each in self.standings.items():
            systems[name] = {
                **self.values[name].to_dict(),
                "rank": each.rank,
                "rank_ci": each.rank_ci and list(each.rank_ci),
                "tied_with": list(each.tied_with),
                "metrics": own(self.metrics, name),
                **own(self.correction, name),
            }
            if self.by:
                systems[name]["by"] = {column: own(s, name) for column, s in self.by.items()}
            if name in self.unscored:
                systems[name] |= {**self.unscored[name].to_dict(), "missing": self.missing[name]}
        pairs = [
            {"a": a, "b": b, "gap": self.gap(a, b).to_dict(), "apart": self.apart(a, b)}
            | self.record(a, b)._asdict()
            for a, b in combinations(self.ranked, 2)
        ]
        return {
            "format": FORMAT,
            "measure": self.measure,
            "corrected": bool(self.correction),
            "systems": systems,
            "pairs": pairs,
            "level": level_for_pairs(len(self.ranked)),
            "scored": self.scored,
            "failed": self.failed,
            "warnings": self.warnings,
        }
