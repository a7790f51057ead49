"""ConvBench's figures. A conversation gives one value to each, so it is the unit of sampling."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from judgekit.benchmarks.convbench.data import PARTS, SETTINGS, HistorySetting, setting_of
from judgekit.benchmarks.protocol import ExportedRow, Run
from judgekit.core.types import Figure, Json, Verdict
from judgekit.results.migrations import upgraded_parts
from judgekit.stats.averages import mean_of_means
from judgekit.stats.intervals import Floats, mean_interval
from judgekit.stats.paired import paired_difference

NAMES = ("R1", "R2", *PARTS)
# R2 is the mean of the three turns, and R1 the mean of R2 and S0.
_WEIGHTS = {"R1": (1, 1, 1, 3), "R2": (1, 1, 1)}


@dataclass(frozen=True)
class ConvBenchRow:
    """One conversation in one setting. The model is always side a."""

    id: str
    conversation: str
    setting: HistorySetting
    record: Json
    """The answer's record. Empty if the conversation has not been run yet."""
    verdict: Verdict
    attempted: bool
    """Whether it was judged or failed. False if the run stopped before reaching it."""

    def part(self, name: str) -> Verdict:
        if name == "S0":
            return self.verdict
        turns = self.verdict.turns
        return turns[PARTS.index(name)] if turns else Verdict(error=self.verdict.error)

    def won_upstream(self, name: str) -> float | None:
        """Upstream's rule: one order, and anything but a win is a loss, a failure included."""
        if not self.attempted:
            return None
        verdict = self.part(name)
        shown = verdict.orders[self.record["position"]] if verdict.orders else verdict
        return float(shown.label == "a")


def read_rows(run: Run) -> Iterator[ConvBenchRow]:
    shown_once = run.options["grading"] == "pairwise" and run.options["positions"] == "paper"
    for item in run.items():
        record = item.answer.data if item.answer else {}
        verdict = Verdict.from_dict(upgraded_parts(item.grade.data)) if item.grade else item.failure
        if shown_once and record.get("position"):
            verdict = _shown_second(verdict)
        attempted = bool(item.grade or (item.answer and item.answer.error))
        yield ConvBenchRow(item.id, item.unit, setting_of(item.id), record, verdict, attempted)


def _shown_second(verdict: Verdict) -> Verdict:
    """Note in each reason that the judge saw the model as B, since our labels call it A."""
    explained = verdict.reason and verdict.value is not None
    reason = f"(The judge's B is the model.) {verdict.reason}" if explained else verdict.reason
    return replace(verdict, reason=reason).with_parts("turn", map(_shown_second, verdict.turns))


def exported_rows(run: Run) -> Iterator[ExportedRow]:
    pairwise = run.options["grading"] == "pairwise"
    model, reference = ("answer_a", "answer_b") if pairwise else ("prediction", "reference")
    for row in read_rows(run):
        record = row.record
        whole = record and len(record["answers"]) == len(record["questions"])
        values = {
            "group": row.conversation,
            "setting": row.setting.name,
            "category": record["categories"][-1] if record else None,
            "question": record.get("questions"),
            model: record["answers"] if whole else None,
            reference: record.get("references"),
            "context": record.get("caption"),
            "focus_points": record.get("demands"),
            **{name: row.part(name).value for name in PARTS[:-1]},
        }
        is_normal = row.setting.name == "normal"
        if is_normal:
            parts = np.array([row.part(name).value for name in PARTS], dtype=float)
            total = float(np.average(parts, weights=_WEIGHTS["R1"])) * (100 if pairwise else 1)
            values["R1"] = None if np.isnan(total) else total
        in_headline = is_normal or "normal" not in run.options["setting"]
        yield ExportedRow(values, replace(row.verdict, id=row.id), row.conversation, in_headline)


Rule = Callable[[ConvBenchRow, str], float | None]


class ConvBenchScores:
    def __init__(self, rows: Sequence[ConvBenchRow], options: Json) -> None:
        self.pairwise: bool = options["grading"] == "pairwise"
        self.top = 100.0 if self.pairwise else 10.0
        self._unit = 100 if self.pairwise else 1
        self._as_upstream = (
            options["supplied_verdict"] == "reference" or not options["turn_judgements"]
        )
        # Every setting has the same conversations in the same order, so its rows pair up.
        self.rows: dict[HistorySetting, list[ConvBenchRow]] = {}
        for setting in SETTINGS.values():
            if chosen := [row for row in rows if row.setting == setting]:
                self.rows[setting] = chosen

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
        for setting in self.rows:
            if setting.supplied and not self._as_upstream:
                for name in (f"S0{setting.suffix}", f"S0{setting.suffix}_gain"):
                    if name in figures:
                        figures[name] = Figure(None, why="needs --supplied-verdict reference")
        return {f"{name}_upstream": figure for name, figure in figures.items()}

    def by_category(self, setting: HistorySetting) -> dict[str, dict[str, Figure]]:
        """For each part, its score in each of its own categories, the largest first."""
        found = {}
        for part in setting.parts:
            values = defaultdict(list)
            for row in self.rows[setting]:
                if (value := row.part(part).value) is not None:
                    values[row.record["categories"][PARTS.index(part)]].append(value * self._unit)
            order = sorted(values, key=lambda name: (-len(values[name]), name))
            found[part] = {name: mean_interval(values[name], (0, self.top)) for name in order}
        return found

    def position_figures(self) -> dict[str, Figure]:
        """Over every judgement that was made in both orders, clustered by conversation."""
        consistent, first, groups = [], [], []
        for rows in self.rows.values():
            for group, row in enumerate(rows):
                for verdict in map(row.part, row.setting.parts):
                    if verdict.orders and verdict.value is not None:
                        given, swapped = verdict.orders
                        consistent.append(given.label == swapped.label)
                        first.append(((given.value or 0) + 1 - (swapped.value or 0)) / 2)
                        groups.append(group)
        if not groups:
            return {}
        return {
            "position_consistency": mean_interval(consistent, (0, 1), np.array(groups)),
            "first_position_rate": mean_interval(first, (0, 1), np.array(groups)),
        }

    def _figures(self, rule: Rule) -> dict[str, Figure]:
        columns = {
            setting.name: {
                part: np.array([rule(row, part) for row in rows], dtype=float) * self._unit
                for part in setting.parts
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


def _with_totals(figures: dict[str, Figure], columns: Mapping[str, Floats]) -> dict[str, Figure]:
    if len(figures) < len(PARTS):
        return figures
    groups = np.arange(len(columns["S0"]))
    totals = {}
    for name, weights in _WEIGHTS.items():
        parts = PARTS[: len(weights)]
        totals[name] = mean_of_means(
            [figures[part] for part in parts], [columns[part] for part in parts], groups, weights
        )
    return totals | figures
