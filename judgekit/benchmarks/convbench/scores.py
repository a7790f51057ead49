"""ConvBench's figures. A conversation gives one value to each, so it is the unit of sampling."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from judgekit.benchmarks.convbench.rows import PARTS, Row
from judgekit.benchmarks.convbench.settings import SETTINGS, Setting
from judgekit.stats.averages import mean_of_means
from judgekit.stats.intervals import Floats, mean_interval
from judgekit.stats.paired import paired_difference
from judgekit.types import Figure, Json

NAMES = ("R1", "R2", *PARTS)
# R2 is the mean of the three turns, and R1 the mean of R2 and S0.
_WEIGHTS = {"R1": (1, 1, 1, 3), "R2": (1, 1, 1)}
Rule = Callable[[Row, str], float | None]


class Scores:
    def __init__(self, rows: Sequence[Row], options: Json) -> None:
        self.pairwise: bool = options["grading"] == "pairwise"
        self.top = 100.0 if self.pairwise else 10.0
        self._unit = 100 if self.pairwise else 1
        self._as_upstream = options["supplied_verdict"] == "reference"
        self._as_upstream |= not options["turn_judgements"]
        # Every setting has the same conversations in the same order, so its rows pair up.
        self.rows = {
            setting: chosen
            for setting in SETTINGS.values()
            if (chosen := [row for row in rows if row.setting == setting])
        }

    def ours(self) -> dict[str, Figure]:
        absent = Figure(None, why="the normal setting was not run")
        return dict.fromkeys(NAMES, absent) | self._figures(lambda row, part: row.part(part).value)

    def upstream(self) -> dict[str, Figure]:
        if not self.pairwise:  # Upstream has no scorer for direct grading.
            return {}
        # Where nothing was judged, counting failures as losses would turn an outage into a zero.
        judged = {
            (setting, part)
            for setting, rows in self.rows.items()
            for part in PARTS
            if any(row.part(part).value is not None for row in rows)
        }
        figures = self._figures(
            lambda row, part: row.won_upstream(part) if (row.setting, part) in judged else None
        )
        if not self._as_upstream:
            for setting in (setting for setting in self.rows if setting.supplied):
                for name in (f"S0{setting.suffix}", f"S0{setting.suffix}_gain"):
                    if name in figures:
                        figures[name] = Figure(None, why="needs --supplied-verdict reference")
        return {f"{name}_upstream": figure for name, figure in figures.items()}

    def by_category(self, setting: Setting) -> dict[str, dict[str, Figure]]:
        """For each part, its score in each of its own categories, the largest first."""
        found = {}
        for part in judged_parts(setting):
            values = defaultdict(list)
            for row in self.rows[setting]:
                if (value := row.part(part).value) is not None:
                    values[row.facts["categories"][PARTS.index(part)]].append(value * self._unit)
            order = sorted(values, key=lambda name: (-len(values[name]), name))
            found[part] = {name: mean_interval(values[name], (0, self.top)) for name in order}
        return found

    def position_figures(self) -> dict[str, Figure]:
        """Over every judgement that was made in both orders, clustered by conversation."""
        steady, first, groups = [], [], []
        for rows in self.rows.values():
            for group, row in enumerate(rows):
                for verdict in map(row.part, judged_parts(row.setting)):
                    if verdict.orders and verdict.value is not None:
                        given, swapped = verdict.orders
                        steady.append(given.label == swapped.label)
                        first.append(((given.value or 0) + 1 - (swapped.value or 0)) / 2)
                        groups.append(group)
        if not groups:
            return {}
        return {
            "position_consistency": mean_interval(steady, (0, 1), np.array(groups)),
            "first_position_rate": mean_interval(first, (0, 1), np.array(groups)),
        }

    def _figures(self, rule: Rule) -> dict[str, Figure]:
        columns = {
            setting.name: {
                part: np.array([rule(row, part) for row in rows], dtype=float) * self._unit
                for part in judged_parts(setting)
            }
            for setting, rows in self.rows.items()
        }
        found: dict[str, Figure] = {}
        for setting in self.rows:
            own = columns[setting.name]
            means = {part: mean_interval(column, (0, self.top)) for part, column in own.items()}
            found |= {f"{k}{setting.suffix}": f for k, f in _with_totals(means, own).items()}
            if base := columns.get(setting.baseline or ""):
                gains = {p: paired_difference(base[p], own[p], (0, self.top)) for p in own}
                gains = _with_totals(gains, {part: own[part] - base[part] for part in own})
                found |= {f"{k}{setting.suffix}_gain": f for k, f in gains.items()}
        return found


def judged_parts(setting: Setting) -> Sequence[str]:
    return PARTS[setting.supplied :]


def _with_totals(figures: dict[str, Figure], columns: Mapping[str, Floats]) -> dict[str, Figure]:
    if len(figures) < len(PARTS):
        return figures
    groups, totals = np.arange(len(columns["S0"])), {}
    for name, weights in _WEIGHTS.items():
        parts = PARTS[: len(weights)]
        totals[name] = mean_of_means(
            [figures[part] for part in parts], [columns[part] for part in parts], groups, weights
        )
    return totals | figures
