"""Cutting the rows into slices."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from judgekit.calibration.study import Study
from judgekit.stats.resampling import Mask

MAX_SLICES = 30
_LENGTH_BANDS = 4
_LABELS_PER_BAND = 10


def by_name(names: Sequence[str]) -> Iterator[tuple[str, Mask]]:
    """The largest slices in order of name, and then the rest as one."""
    largest = sorted(name for name, _ in Counter(names).most_common(MAX_SLICES))
    places = {name: place for place, name in enumerate(largest)}
    codes = np.array([places.get(name, -1) for name in names])
    yield from ((name, codes == place) for name, place in places.items())
    if (codes < 0).any():
        yield "(all others)", codes < 0


def by_length(study: Study) -> Iterator[tuple[str, Mask]]:
    """Bands of length that hold about as many labelled rows each."""
    lengths = study.rows.lengths
    if lengths is None or not study.judges:
        return
    known = lengths[study.labelled & ~np.isnan(lengths)]
    count = min(len(known) // _LABELS_PER_BAND, _LENGTH_BANDS)
    if count < 2 or np.ptp(known) == 0:
        return
    cuts = np.quantile(known, np.arange(1, count) / count, method="lower")
    bands = np.searchsorted(np.unique(cuts[cuts < known.max()]), lengths)
    for band in np.unique(bands[~np.isnan(lengths)]):
        rows = (bands == band) & ~np.isnan(lengths)
        yield f"{lengths[rows].min():,.0f} to {lengths[rows].max():,.0f}", rows
