"""`reward`: a judge as the reward function of a trainer, in TRL's form and in verl's."""

import atexit
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any, Literal

from judgekit.api.calls import public
from judgekit.core.declaring import checked
from judgekit.core.errors import ProviderError, RubricError, UsageError
from judgekit.core.keywords import in_python_terms
from judgekit.core.options import CallOptions, JudgeOptions
from judgekit.core.types import Cause, Json, Usage, Verdict, to_json
from judgekit.datasets import by_field
from judgekit.datasets.values import plain
from judgekit.execution import run_sync
from judgekit.grading import Grading
from judgekit.grading.completions import COMPLETION, PROMPT, case_of
from judgekit.grading.job import rubrics_to_score
from judgekit.judges import JudgeChoice, is_function, with_own_code
from judgekit.models import Runtime, gather_all
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubric
from judgekit.rubrics.scale import ANY_NUMBER

OnFailure = float | Literal["mean"] | None

_NOT_WHILE_TRAINING = ("dry_run", "batch", "batch_folder", "executor", "ray_address", "progress")
_MOST_FAILURES_IN_A_ROW = 100
_log = logging.getLogger("judgekit")


class Reward:
    """Call it as TRL does. `judged`, `failed` and `usage` add up all of its calls."""

    def __init__(
        self,
        rubric: Rubric,
        lower_is_better: bool,
        on_failure: OnFailure,
        columns: Mapping[str, str],
        judging: JudgeOptions,
        calls: CallOptions,
    ) -> None:
        self.__name__ = rubric.name
        self.judged = self.failed = self._failures_in_a_row = 0
        self.usage = Usage()
        self._settings = rubric, lower_is_better, on_failure, columns, judging, calls
        self._lower_is_better, self._on_failure = lower_is_better, on_failure
        self._columns = columns
        self._lock = threading.Lock()
        self._start = partial(_grading_of, rubric, judging, calls)
        self._grading, self._process = self._start(), os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return Reward, self._settings  # A worker opens connections of its own.

    def __call__(
        self, prompts: Sequence[Any] | None = None, completions: Sequence[Any] = (), **given: Any
    ) -> list[float | None]:
        """A reward for each completion. Any other list of the same length is a column."""
        columns = {
            name: values
            for name, values in {**given, PROMPT: prompts}.items()
            if _is_column(values, len(completions)) and name != "completion_ids"
        }
        rows = [
            {name: values[index] for name, values in columns.items()} | {COMPLETION: completion}
            for index, completion in enumerate(completions)
        ]
        rewards = self._rewards(rows)
        if rewards and callable(log_metric := given.get("log_metric")):
            log_metric(f"rewards/{self.__name__}/failed", rewards.count(None) / len(rewards))
        if self._on_failure == "mean":
            return _with_group_means(rewards, [to_json(plain(row.get(PROMPT))) for row in rows])
        return [self._on_failure if reward is None else reward for reward in rewards]

    def for_verl(self, on_failure: float | None = None) -> Callable[..., dict[str, float]]:
        """verl's `compute_score`. It cannot take None, so say what a failure is worth."""
        worth = self._on_failure if on_failure is None else on_failure
        if worth is None or worth == "mean":
            raise UsageError(
                "verl needs a number for each sample, even if the judge fails on it. Choose one, "
                "as in for_verl(on_failure=0.0)."
            )
        return partial(self._compute_score, checked("on_failure", worth, float))

    def _compute_score(
        self,
        on_failure: float,
        data_source: object = None,
        solution_str: str = "",
        ground_truth: object = None,
        extra_info: Mapping[str, Any] | None = None,
        **_: object,
    ) -> dict[str, float]:
        row = {**(extra_info or {}), "data_source": data_source, COMPLETION: solution_str}
        if ground_truth is not None or row.keys().isdisjoint(("reference", "answer", "solution")):
            row["reference"] = ground_truth
        [reward] = self._rewards([row])
        return {"score": on_failure if reward is None else reward, "failed": float(reward is None)}

    def _rewards(self, rows: Sequence[Json]) -> list[float | None]:
        with self._lock:
            # A connection cannot be shared with a forked process, and a refusal ends a runtime.
            has_ended = isinstance(self._grading.runtime.stopped, ProviderError)
            if has_ended or self._process != os.getpid():
                self._grading, self._process = self._start(), os.getpid()
            grading = self._grading
        with in_python_terms():
            cases = [case_of(row, grading.rubric, self._columns) for row in rows]
            verdicts = run_sync(gather_all(map(grading.run, cases)))
        scale = grading.rubric.scale
        rewards: list[float | None] = []
        for verdict in verdicts:
            # A policy that stops without answering has not made the judge fail.
            if verdict.cause is Cause.UPSTREAM and scale != ANY_NUMBER:
                rewards.append(float(scale.low))
            elif verdict.value is not None and self._lower_is_better:
                rewards.append(float(scale.low + scale.high - verdict.value))
            else:
                rewards.append(None if verdict.value is None else float(verdict.value))
        self._count(verdicts, rewards)
        return rewards

    def _count(self, verdicts: Sequence[Verdict], rewards: Sequence[float | None]) -> None:
        failures = [v for v, reward in zip(verdicts, rewards, strict=True) if reward is None]
        with self._lock:
            before = self.failed
            self.judged += len(verdicts)
            self.failed += len(failures)
            self.usage += Usage.total(verdict.usage for verdict in verdicts)
            # Only when the count has doubled, so that a long run's log stays readable.
            if self.failed.bit_length() > before.bit_length():
                _log.warning(
                    "%s has no reward for %s of %s completions so far (%.1f%%). The latest: %s",
                    *(self.__name__, self.failed, self.judged, 100 * self.failed / self.judged),
                    failures[-1].error or failures[-1].reason,
                )
            for verdict in verdicts:
                if verdict.value is not None:
                    self._failures_in_a_row = 0
                elif verdict.failed and verdict.cause not in (Cause.UPSTREAM, Cause.UNSUPPORTED):
                    self._failures_in_a_row += 1
            # Otherwise the policy would go on training on whatever a failure is worth.
            if failures and self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
                raise ProviderError(
                    f"The judge has failed on {self._failures_in_a_row} completions in a row. The "
                    f"last: {failures[-1].error}"
                )


@public(JudgeOptions, CallOptions, without=_NOT_WHILE_TRAINING)
def reward(
    rubric: RubricChoice | None = None,
    *,
    criteria: Criteria | None = None,
    judge: JudgeChoice | None = None,
    on_failure: OnFailure = None,
    better: Literal["higher", "lower"] | None = None,
    columns: Mapping[str, str] | None = None,
    **options: Any,
) -> Reward:
    """A reward function for TRL. Its `for_verl` gives verl's form.

    The reward is the rubric's grade, turned over if lower is `better`. A completion that the judge
    fails on gets `on_failure`: None, a number, or the `"mean"` of the others for its prompt.

    >>> exact = reward("exact")
    >>> exact(prompts=["2 + 2?"] * 2, completions=["<think>Easy.</think> 4", "5"], answer=[4, 4])
    [1.0, 0.0]
    """
    judging = JudgeOptions.from_keywords(options, judge=judge)
    named = None if rubric is None else load_rubric(rubric, criteria)
    [chosen] = rubrics_to_score(named, criteria, judging)
    if rubric is None and criteria is None and is_function(with_own_code(judging).judge):
        chosen = replace(chosen, name="reward", scale=ANY_NUMBER)  # As from a reward model.
    if not chosen.scale.ordered:
        raise RubricError(f"The categories of {chosen.name!r} have no order, so give no reward.")
    direction = checked("better", better, Literal["higher", "lower"] | None) or chosen.better
    if direction == "unstated":
        raise UsageError(
            f"The rubric {chosen.name!r} does not say which way is better. Give "
            'better="lower" to train against it, or better="higher" to train for it.'
        )
    if on_failure != "mean":
        on_failure = checked("on_failure", on_failure, float | None)
    calls = CallOptions.from_keywords(options)
    return Reward(chosen, direction == "lower", on_failure, by_field(columns), judging, calls)


def _grading_of(rubric: Rubric, judging: JudgeOptions, calls: CallOptions) -> Grading:
    """A grading whose connections and cache stay open until the process ends."""
    runtime = Runtime(calls)
    grading = Grading.of(rubric, judging, runtime)
    run_sync(runtime.__aenter__())
    process = os.getpid()

    @atexit.register
    def close() -> None:
        if os.getpid() == process:
            run_sync(runtime.__aexit__(None, None, None))

    return grading


def _is_column(values: Any, length: int) -> bool:
    is_listed = isinstance(values, list | tuple) or getattr(values, "ndim", 0) > 0
    return is_listed and len(values) == length


def _with_group_means(rewards: Sequence[float | None], groups: Sequence[str]) -> list[float | None]:
    """Each gap filled with its group's mean, which neither favours nor punishes the completion."""
    known = defaultdict(list)
    for group, value in zip(groups, rewards, strict=True):
        if value is not None:
            known[group].append(value)
    return [
        fmean(known[group]) if value is None and known[group] else value
        for group, value in zip(groups, rewards, strict=True)
    ]
