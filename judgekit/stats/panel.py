"""The labels of one or many raters, with gaps. This is krippendorff's only importer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgekit.stats.agreement import Measurement
from judgekit.stats.intervals import Codes, Floats
from judgekit.stats.resampling import Mask, ratio

# The library builds an array of rows by values by values.
_LIBRARY_CELLS = 4_000_000


@dataclass(frozen=True)
class Panel:
    """One entry for each label given, sorted by row and then by rater. There are `size` rows."""

    size: int
    rows: Codes
    raters: Codes
    values: Floats

    @classmethod
    def of(cls, size: int, labels: Sequence[tuple[Codes, Floats]]) -> "Panel":
        """From each rater's rows and values. NaN is no label."""
        rows = np.concatenate([np.zeros(0, np.intp), *(rows for rows, _ in labels)])
        values = np.concatenate([np.zeros(0), *(values for _, values in labels)])
        raters = np.repeat(np.arange(len(labels)), [len(rows) for rows, _ in labels])
        order = np.argsort(rows, kind="stable")
        order = order[~np.isnan(values[order])]
        return cls(size, rows[order], raters[order], values[order])

    def within(self, chosen: Mask) -> "Panel":
        """The labels of the chosen rows alone."""
        keep = chosen[self.rows]
        return Panel(self.size, self.rows[keep], self.raters[keep], self.values[keep])

    @cached_property
    def counts(self) -> Codes:
        """The number of labels on each row."""
        return np.bincount(self.rows, minlength=self.size)

    @cached_property
    def means(self) -> Floats:
        return self.mean_by_row(self.values)

    def mean_by_row(self, terms: Floats | Mask) -> Floats:
        """The mean of a term for each label, by row; NaN where a row has none."""
        sums = np.bincount(self.rows, terms, self.size).astype(np.float64)
        return ratio(sums, self.counts.astype(np.float64))

    @cached_property
    def by_rater(self) -> dict[int, Codes]:
        """The positions of each rater's labels."""
        return dict(split_by(self.raters))

    def pairs(self) -> tuple[Codes, Codes]:
        """The positions of every two labels that share a row."""
        firsts, seconds = [np.zeros(0, np.intp)], [np.zeros(0, np.intp)]
        for gap in range(1, int(self.counts.max(initial=0))):
            firsts.append(np.flatnonzero(self.rows[:-gap] == self.rows[gap:]))
            seconds.append(firsts[-1] + gap)
        return np.concatenate(firsts), np.concatenate(seconds)

    def reference_alpha(self, level: Measurement) -> float | None:
        """Alpha from the `krippendorff` package; None if it is undefined or too large for it."""
        shared = self.within(self.counts > 1)
        domain, codes = np.unique(shared.values, return_inverse=True)
        rows, index = np.unique(shared.rows, return_inverse=True)
        if len(domain) < 2 or len(rows) * len(domain) ** 2 > _LIBRARY_CELLS:
            return None
        import krippendorff

        counts = np.zeros((len(rows), len(domain)), np.int64)
        np.add.at(counts, (index, codes), 1)
        return float(
            krippendorff.alpha(value_counts=counts, value_domain=domain, level_of_measurement=level)
        )


def split_by(keys: Codes) -> Iterator[tuple[int, Codes]]:
    """Each distinct key, with the positions that hold it."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=False)
