"""The gain with its interval, whether the judge is adopted, and the judge to save."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from judgekit.analysis.alignment.learners import Learner, learners, monotone_map
from judgekit.analysis.alignment.prompting import PromptTrial
from judgekit.analysis.alignment.selection import (
    Selector,
    baseline_grades,
    cross_validated,
    merit_of,
)
from judgekit.analysis.alignment.training_data import FOLDS, TrainingData
from judgekit.analysis.calibration.measures import Estimator, Pairing
from judgekit.core.types import Figure
from judgekit.judges.aligned.recalibration import Recalibration, Steps
from judgekit.judges.aligned.saved import SavedJudge, SavedRubric
from judgekit.stats.intervals import Floats, Z
from judgekit.stats.paired import Z_POWER
from judgekit.stats.resampling import mean_of, ratio

ERRORS = ("mae", "rmse")
_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)
# Folds share most of what they learn from, so their grades vary more than fresh rows would. This
# is Nadeau and Bengio's allowance: the ratio of the rows tested to those learnt from.
_WIDER = math.sqrt(1 + 1 / (FOLDS - 1))
# The best constant is chosen on the very rows that it is tested on, which lowers its error. So a
# lead over it need only be 90% sure. On shuffled labels that still adopts under 5% of judges.
_Z_OVER_A_CONSTANT = 1.2816
_WORTHWHILE = 0.05
_WORTHWHILE_SHARE_OF_SCALE = 0.02


class AlignmentOutcome:
    """Chooses a method and measures its gain: a rise in agreement, or a fall in error."""

    def __init__(
        self, data: TrainingData, prompted: Sequence[PromptTrial] = (), *, recalibrate: bool = True
    ) -> None:
        self.data = data
        self._estimator = Estimator(data.study)
        self.measure = data.measure
        self.prompted = prompted
        everything = np.ones(len(data.rows), bool)
        as_given = {
            name: data.on_label_scale(name, judge.values[data.usable])
            for name, judge in data.study.judges.items()
        }
        self.judge, *rest = sorted(
            as_given, key=lambda name: -merit_of(data, as_given[name], everything)
        )
        """The best of those given. Choosing it on these very rows can only lower the gain."""
        selector = Selector(data, as_given[self.judge], prompted)
        recalibrations = list(learners(data)) if recalibrate else []
        self._selection = selector.select(recalibrations)
        self.new = self._selection.grades
        self._unscored = np.isnan(self.new)
        self.old = as_given[self.judge]
        self._close_second: Floats | None = None
        if rest and not _above_zero(self._difference(self.old, as_given[rest[0]]), Z):
            self._close_second = as_given[rest[0]]
        chosen = self._selection.chosen
        self.method = chosen.method if chosen else None
        self.before, self.after = self.figure(self.old), self.figure(self.new)
        self.gain = self.gain_of(self.new)
        nothing = baseline_grades(data)
        self.baseline, self.lead = self.figure(nothing), self._difference(self.new, nothing)
        """Of a judge that reads nothing, and the aligned judge's gain over that one."""
        by_kappa = self.measure.endswith("kappa")
        if by_kappa and not np.ptp(nothing):
            self.lead = self.after  # A constant's kappa is 0, with no doubt to allow for.
        self.beats_baseline = _above_zero(self.lead, Z if by_kappa else _Z_OVER_A_CONSTANT)
        self.adopted = bool(self.method) and _above_zero(self.gain, Z) and self.beats_baseline

    def figure(self, grades: Floats) -> Figure:
        return self._estimator.figure(self._pairing(grades), self.measure)

    def _pairing(self, grades: Floats) -> Pairing:
        return self._estimator.judge(self.data.judged(np.where(self._unscored, np.nan, grades)))

    def gain_of(self, grades: Floats) -> Figure:
        found = self._difference(grades, self.old)
        if found.value is None or found.ci is None:
            return found
        low, high = found.ci
        # The best of several judges was partly lucky, so the true gain may be that over the next.
        if self._close_second is not None:
            over_second = self._difference(grades, self._close_second).ci or found.ci
            high = max(high, over_second[1])
        low, high = (round(found.value + _WIDER * (end - found.value), 12) for end in (low, high))
        return replace(found, ci=(low, high))

    def _difference(self, grades: Floats, over: Floats) -> Figure:
        new, old = self._pairing(grades), self._pairing(over)
        if self.measure.endswith("kappa"):
            return self._estimator.difference(new, old, self.measure)
        resampler = self._estimator.resampler
        power = 2 if self.measure == "rmse" else 1
        terms = {"mae": "mae", "rmse": "squared_error"}.get(self.measure, "accuracy")
        is_accuracy = terms == "accuracy"
        against, in_favour = resampler.unseen[0], resampler.unseen[2]
        draws = []
        for parts in zip(new.parts, old.parts, strict=True):
            after, before = (getattr(part, terms) for part in parts)
            # An unseen row may count for either judge, by as much as any that was seen.
            if is_accuracy:
                step, extra = 1.0, (in_favour, against)
            else:
                largest = abs(after.values - before.values).max()
                step, extra = float(largest or np.ptp(self.data.levels)), (against, in_favour)
            total = resampler.total(after.rows, np.ones(len(after.rows))) + against + in_favour
            new_mean, old_mean = (
                ratio(resampler.total(each.rows, each.values) + step * unseen, total) ** (1 / power)
                for each, unseen in zip((after, before), extra, strict=True)
            )
            draws.append(new_mean - old_mean if is_accuracy else old_mean - new_mean)
        gains = mean_of(draws, new.weights)
        return resampler.figure(gains, new.rows, new.why_empty, (-math.inf, math.inf))

    @cached_property
    def by_method(self) -> dict[str, tuple[Figure, Figure]]:
        """Each method's own figure and gain. Picking the best of these would flatter it."""
        found = self._selection.by_method.items()
        return {method: (self.figure(grades), self.gain_of(grades)) for method, grades in found}

    @cached_property
    def curve(self) -> dict[int, Figure]:
        """The best recalibration's gain, by the number of rows that it learnt from."""
        if (learner := self._selection.learner) is None:
            return {}
        found = dict(cross_validated(self.data, learner, share) for share in _SHARES)
        return {size: self.gain_of(grades) for size, grades in found.items()}

    @cached_property
    def worthwhile(self) -> float:
        span = float(np.ptp(self.data.levels))
        return _WORTHWHILE_SHARE_OF_SCALE * span if self.measure in ERRORS else _WORTHWHILE

    @cached_property
    def more_labels(self) -> int | None:
        """The further labels for an 80% chance of showing this gain, or a worthwhile one."""
        doubted = self.lead if _above_zero(self.gain, Z) else self.gain
        if self.adopted or doubted.value is None or doubted.ci is None:
            return None
        error = (doubted.value - doubted.ci[0]) / Z
        sought = max(doubted.value, self.worthwhile)
        more = doubted.n * (((Z + Z_POWER) * error / sought) ** 2 - 1)
        return max(int(float(f"{more:.2g}")), 0)

    @cached_property
    def recalibration(self) -> Recalibration | None:
        """The chosen one, learnt from every row."""
        data = self.data
        chosen = self._selection.chosen
        if isinstance(chosen, Learner):
            return chosen.learn(data.sample(np.ones(len(data.rows), bool)))
        return data.default_mapping(chosen.judge) if chosen else None

    @cached_property
    def saved(self) -> SavedJudge | None:
        data = self.data
        chosen = self._selection.chosen
        if not (self.adopted and chosen):
            return None
        inputs = data.inputs
        recalibration = self.recalibration
        fallback = None
        pairs = data.coding.pairwise
        slices = tuple(data.study.rows.slices)
        if isinstance(chosen, PromptTrial):
            inputs = {chosen.judge: inputs[chosen.judge]}
            slices = ()
        elif isinstance(recalibration, Steps):
            inputs = {recalibration.of: inputs[recalibration.of]}
            slices = ()
        elif inputs[self.judge].middle is not None and data.runnable and not pairs:
            sample = data.sample(np.ones(len(data.rows), bool))
            fallback = monotone_map(self.judge, data.levels, self.measure, sample)
        keys = data.keys(list(inputs), slices)
        runs = data.rubric and any(each.judge for each in inputs.values())
        return SavedJudge(
            method=chosen.method,
            result={
                "measure": self.measure,
                "rows": self.gain.n,
                "before": f"{self.before:.3f}",
                "after": f"{self.after:.3f}",
                "gain": f"{self.gain:.3f}",
            },
            rubric=SavedRubric.of(data.rubric) if data.rubric and runs else None,
            criterion=data.criterion if runs else None,
            scale_kind=data.scale.field,
            levels=tuple(data.scale.levels),
            inputs=tuple(sorted(inputs.values(), key=lambda each: not each.judge)),
            made_from=data.made_from,
            slices=slices,
            guidance=chosen.guidance if isinstance(chosen, PromptTrial) else None,
            recalibration=recalibration,
            fallback=fallback,
            learnt={
                key: None if math.isnan(grade) else grade
                for key, grade in sorted(zip(keys, self.new.tolist(), strict=True))
            },
        )


def _above_zero(figure: Figure, z: float) -> bool:
    """Whether the figure is more than `z` standard errors above zero."""
    if figure.value is None or figure.ci is None:
        return False
    return figure.value - (figure.value - figure.ci[0]) * z / Z > 1e-12
