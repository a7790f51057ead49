"""Labelling one file: which row comes next, what may be said of it, and what the labels show."""

import math
import re
from functools import cached_property
from typing import NamedTuple

import numpy as np

from judgekit.analysis.calibration.advice import advise, what_would_settle
from judgekit.analysis.calibration.agreement import analyse
from judgekit.analysis.calibration.study import Study
from judgekit.analysis.labelling import doubt_of
from judgekit.core.errors import UsageError, excerpt
from judgekit.core.options import CalibrationOptions, ReviewOptions
from judgekit.core.types import Case, Json, digest
from judgekit.datasets import fold
from judgekit.reports import RowView
from judgekit.results import Metric, known_metric, load_table, reviewed_sheet
from judgekit.results.labels import (
    KEY_COLUMN,
    LabellingRound,
    StoredLabel,
    find_raters,
    population_of,
)
from judgekit.review_page.files import ReviewedFile
from judgekit.stats.sampling import draw_sample, in_proportion, inclusion_probabilities

_DIGITS = 10
_NAME_LENGTH, _NOTE_LENGTH = 60, 20_000
_OTHER_SIDE = {"a": "b", "b": "a"}


class Choice(NamedTuple):
    key: str
    label: str | float
    name: str
    meaning: str = ""


class Labeller:
    def __init__(self, file: ReviewedFile, settings: ReviewOptions) -> None:
        self._file, self._store, self._settings = file, file.store, settings
        self._show = [file.file.table.column(name, "--show") for name in settings.show]
        if telling := file.file.added_columns & {name.partition(".")[0] for name in self._show}:
            raise UsageError(f"{min(telling)!r} is part of the verdict, which raters must not see.")
        # A rubric with criteria is labelled criterion by criterion.
        split = {metric.rubric for metric in file.metrics.values() if not metric.is_rubric}
        self.metrics = [
            known_metric(name, file.metrics, file.name) for name in settings.metric
        ] or [name for name, each in file.metrics.items() if not (each.is_rubric and name in split)]

    @cached_property
    def _population(self) -> str:
        return population_of(self._file.names)

    def draw(self) -> None:
        """Add a round, unless every row has been drawn. The first is `judgekit label`'s sample."""
        names, size, seed = self._file.names, self._settings.limit, self._settings.seed
        rounds = self._store.rounds(self._population)
        drawn = {name for each in rounds for name in each.appeals}
        if not len(left := np.flatnonzero([name not in drawn for name in names])):
            return
        sampled = next(iter(self._settings.metric or self._file.metrics))
        doubt = doubt_of(self._file.gists[sampled])
        appeals = inclusion_probabilities(doubt, len(rounds[0].appeals) if rounds else size)[left]
        chances, rate = appeals, 1.0
        if rounds:
            chances = in_proportion(appeals, size)
            rate = float((chances / appeals).max()) if chances.min() < 1 else float(len(names) ** 2)
        order = draw_sample(chances, np.random.default_rng(seed + len(rounds))).tolist()
        rows = {names[left[place]]: float(appeals[place]) for place in order}
        self._store.add(LabellingRound(self._population, len(rounds) + 1, rate, rows))

    def next_task(self, rater: str, *, more: bool = False, skipped: bool = False) -> Json:
        """The rater's next row, with no trace of its verdict, and how far they have come.

        With `more`, a finished sample is followed by another round. With `skipped`, the rows that
        were skipped come again.
        """
        _check_name(rater)
        self._store.refresh()
        if not self._store.rounds(self._population):
            self.draw()
        rounds = self._store.rounds(self._population)
        sample = [name for each in rounds for name in each.appeals]
        tasks = [(name, metric) for name in sample for metric in self.metrics]
        given = {task: self._store.get(*task, rater, blind=True) for task in tasks}
        passed = [task for task, each in given.items() if each and each.skipped]
        if skipped and passed:
            for each in filter(None, map(given.get, passed)):
                self._store.add(each._replace(skipped=False))
            return self.next_task(rater)
        waiting = [t for t, e in given.items() if not e or (e.label is None and not e.skipped)]
        if more and not waiting and len(sample) < self._file.size:
            self.draw()
            return self.next_task(rater)
        unfinished, left_out = {name for name, _ in waiting}, {name for name, _ in passed}
        return {
            "done": len(sample) - len(unfinished | left_out),
            "skipped": len(left_out),
            "sample": len(sample),
            "undrawn": min(self._file.size - len(sample), self._settings.limit),
            "task": self._task(*waiting[0], rater, given[waiting[0]]) if waiting else None,
        }

    def _task(self, name: str, metric: str, rater: str, earlier: StoredLabel | None) -> Json:
        file = self._file
        row = file.row(file.places[name])
        case = file.views.case(row)
        rubric = file.file.builtin_rubric(file.metrics[metric])
        # The id and the other columns may name the system, or hold a grade.
        fields = file.views.columns(row, [*self._show, *(rubric.columns if rubric else ())])
        shown = case.swapped() if self._is_swapped(name, rater) else case
        view = RowView("", shown, fields=fields | file.views.problems)
        place = f"{self.metrics.index(metric) + 1} of {len(self.metrics)}" * (len(self.metrics) > 1)
        return {
            "row": name,
            "view": view,
            "place": place,
            "note": earlier.note if earlier else "",
        } | self.question(metric, case)

    def _is_swapped(self, name: str, rater: str) -> bool:
        return "answer_a" in self._file.file.fields and int(digest(name, rater)[0], 16) % 2 == 1

    def question(self, name: str, case: Case) -> Json:
        """What a rater is asked: the rubric's words, and its levels with their keys."""
        metric = self._file.metrics[name]
        rubric = self._file.file.builtin_rubric(metric)
        guide = ""
        if rubric and not rubric.rule and not rubric.multi_turn:
            prompt = rubric.messages(Case(ability=case.ability))[1].text
            guide = re.split(r"\n\n" if rubric.parts else r"\n<", prompt)[0].strip()
        choices = [
            choice._replace(meaning=found[1]) if (found := _meaning(choice, guide)) else choice
            for choice in self._choices(metric)
        ]
        return {
            "metric": name,
            "summary": rubric.summary if rubric and metric.is_rubric else "",
            "guide": guide,
            "choices": [choice._asdict() for choice in choices],
            "range": str(metric.scale or "any number"),
        }

    def _choices(self, metric: Metric) -> list[Choice]:
        """Empty if the levels are too many for a key each, and the grade is typed."""
        rubric, scale = self._file.file.builtin_rubric(metric), metric.scale
        if rubric and rubric.parts:
            return [
                Choice("0", 0, "fail", "Not all of them."),
                Choice("1", 1, "pass", "All of them."),
            ]
        if scale is None or len(scale.levels) > _DIGITS:
            return []
        labels = [level.label or level.value for level in scale.levels]
        if {"a", "b"} <= {*labels} <= {"a", "b", "tie"}:
            labels = [label for label in ("a", "b", "tie") if label in labels]
            return [Choice(str(n), label, str(label)) for n, label in enumerate(labels, 1)]
        levels = sorted(scale.levels, key=lambda level: level.value)
        keys = [f"{level.value % _DIGITS:g}" for level in levels]
        if (
            len({*keys}) < len(keys)
            or scale.low < 0
            or scale.high > _DIGITS
            or max(map(len, keys)) > 1
        ):
            keys = [str(place % _DIGITS) for place in range(1, len(levels) + 1)]
        return [
            Choice(key, level.label or level.value, level.label or f"{level.value:g}")
            for key, level in zip(keys, levels, strict=True)
        ]

    def save(self, given: StoredLabel) -> None:
        """A blind label of a pair names the sides as they were shown."""
        _check_name(given.rater)
        file, label = self._file, given.label
        if given.row not in file.places:
            raise UsageError(f"That row is no longer in {file.name}. Reload the page.")
        metric = file.metrics[known_metric(given.metric, file.metrics, file.name)]
        if len(given.note) > _NOTE_LENGTH:
            raise UsageError(f"A note may have {_NOTE_LENGTH:,} characters. Shorten it.")
        if label is not None and not self._fits(label, metric):
            raise UsageError(f"{excerpt(label)} is not on the scale ({metric.scale or 'numbers'}).")
        if given.blind and label is not None and self._is_swapped(given.row, given.rater):
            label = self._mirrored(label, metric)
        self._store.add(given._replace(id=file.table.ids[file.places[given.row]], label=label))

    def _fits(self, label: str | float, metric: Metric) -> bool:
        if choices := self._choices(metric):
            return label in (choice.label for choice in choices)
        low, high = (metric.scale.low, metric.scale.high) if metric.scale else (-math.inf, math.inf)
        return not isinstance(label, str) and math.isfinite(label) and low <= label <= high

    @staticmethod
    def _mirrored(label: str | float, metric: Metric) -> str | float:
        assert metric.scale is not None
        if label in _OTHER_SIDE:
            return _OTHER_SIDE[str(label)]
        level = metric.scale.find(label)
        value = metric.scale.low + metric.scale.high - (level.value if level else float(label))
        found = (each for each in metric.scale.levels if math.isclose(each.value, value))
        return next((each.label or each.value for each in found), value)

    def agreement(self) -> list[Json]:
        """For each metric that has labels, the opening of `calibrate`'s report."""
        found, file = [], self._file.file
        labelled = {e.metric for e in self._store.entries if e.blind and e.label is not None}
        for metric in (name for name in file.metrics if name in labelled):
            if sheet := reviewed_sheet(file, metric):
                files = [file, sheet]
                table = load_table(files, (), find_raters(files, ()), by_judge=True, metric=metric)
                study = Study.of(table, CalibrationOptions())
                advice = advise(study, findings := analyse(study))
                lines = [*advice.summary, what_would_settle(study, findings, advice)]
                found.append({"metric": metric, "status": advice.status, "summary": lines})
        return found


def _meaning(choice: Choice, guide: str) -> re.Match[str] | None:
    return re.search(rf"^{re.escape(choice.name)}: (.+)", guide, re.M)


def _check_name(rater: str) -> None:
    if (
        not rater.strip()
        or len(rater) > _NAME_LENGTH
        or fold(rater) in map(fold, ("judgekit", KEY_COLUMN))
    ):
        raise UsageError(f"A rater cannot be called {excerpt(rater)}. Type another name.")
