"""Choosing the rows of a page as they stream by, so that the worst are the last to be left out."""

from collections.abc import Callable, Mapping

from judgekit.core.types import Verdict
from judgekit.grading.report import ShownRow
from judgekit.reports import PAGE_ROWS
from judgekit.results import Metric

WHOLE_ROWS = 5000
"""So many keep all that the judge saw."""
_Rank = tuple[int, float]


class PageRows:
    def __init__(self, metrics: Mapping[str, Metric]) -> None:
        self._metrics = metrics
        self._kept: list[tuple[_Rank, ShownRow]] = []
        self._unsorted = 0
        self._last_listed: _Rank | None = None
        self._last_whole: _Rank | None = None

    def add(self, verdicts: Mapping[str, Verdict], make: Callable[[bool], ShownRow]) -> None:
        """Offers a row. If it is kept, `make` is told whether to make it with its case."""
        rank = self._rank(verdicts)
        if self._last_listed is not None and rank >= self._last_listed:
            return
        self._kept.append((rank, make(self._last_whole is None or rank < self._last_whole)))
        self._unsorted += 1
        if self._unsorted == WHOLE_ROWS:
            self._trim()

    def worst_first(self) -> list[ShownRow]:
        self._trim()
        return [row for _, row in self._kept]

    def _rank(self, verdicts: Mapping[str, Verdict]) -> _Rank:
        """Lowest for a row that is unscored, and then for one with poor grades."""
        unscored, merit = 0, 0.0
        for name, verdict in verdicts.items():
            metric = self._metrics[name]
            if verdict.failed:
                unscored += 1
            elif verdict.orders or verdict.label in ("a", "b", "tie"):
                merit -= verdict.flipped  # Neither side's win is a failure.
            elif verdict.value is not None and metric.better != "unstated":
                low, high = (metric.scale.low, metric.scale.high) if metric.scale else (0, 1)
                best = low if metric.better == "lower" else high
                lost = verdict.value - best if metric.better == "lower" else best - verdict.value
                merit -= lost / (high - low or 1)
        return -unscored, merit

    def _trim(self) -> None:
        kept = self._kept
        kept.sort(key=lambda each: each[0])
        del kept[PAGE_ROWS:]
        for place in range(WHOLE_ROWS, len(kept)):
            rank, row = kept[place]
            if row.case is not None:
                kept[place] = rank, row._replace(case=None)
        if len(kept) >= WHOLE_ROWS:
            self._last_whole = kept[WHOLE_ROWS - 1][0]
        if len(kept) == PAGE_ROWS:
            self._last_listed = kept[-1][0]
        self._unsorted = 0
