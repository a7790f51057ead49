"""How reliably a system passes tasks that it tried several times."""

from math import comb
from typing import NamedTuple

import numpy as np

from judgekit.core.types import Figure, Json
from judgekit.stats.intervals import Codes, Floats, mean_interval

_MOST_TRIALS = 20


class Trials(NamedTuple):
    """By k, the chance that all of k trials of a task pass (pass^k), and that any does (pass@k)."""

    pass_all: dict[int, Figure]
    pass_any: dict[int, Figure]

    def to_dict(self) -> Json:
        return {
            name: {str(k): figure.to_dict() for k, figure in figures.items()}
            for name, figures in self._asdict().items()
        }


def trial_figures(passed: Floats, tasks: Codes, groups: Codes) -> Trials | None:
    """`passed` is 1, 0 or NaN for each row. None unless most tasks have two scored trials.

    Each task gives the unbiased estimate from its own trials, and the figure is their mean.

    >>> found = trial_figures(np.array([1, 0, 1, 1.0]), np.array([0, 0, 1, 1]), np.arange(4))
    >>> found.pass_all[2].value, found.pass_any[2].value
    (0.5, 1.0)
    """
    scored = ~np.isnan(passed)
    _, firsts, own = np.unique(tasks[scored], return_index=True, return_inverse=True)
    tried, passes = np.bincount(own), np.bincount(own, passed[scored]).astype(np.intp)
    most = int(np.sort(tried)[len(tried) // 2]) if len(tried) else 0
    if most < 2:
        return None
    found = Trials({}, {})
    for k in range(1, min(most, _MOST_TRIALS) + 1):
        enough = tried >= k
        counts = list(zip(tried[enough].tolist(), passes[enough].tolist(), strict=True))
        all_pass = [comb(c, k) / comb(n, k) for n, c in counts]
        any_passes = [1 - comb(n - c, k) / comb(n, k) for n, c in counts]
        clusters = np.unique(groups[scored][firsts][enough], return_inverse=True)[1]
        found.pass_all[k] = mean_interval(all_pass, (0, 1), clusters)
        found.pass_any[k] = mean_interval(any_passes, (0, 1), clusters)
    return found
