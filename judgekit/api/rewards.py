"""`reward`: a judge as the reward function of a trainer, in TRL's form and in verl's."""

import atexit
import logging
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import fmean
from typing import Any, Literal

from judgekit.api.calls import public
from judgekit.core.declaring import checked
from judgekit.core.errors import DataError, ProviderError, RubricError, UsageError
from judgekit.core.keywords import in_python_terms
from judgekit.core.options import CallOptions, JudgeOptions
from judgekit.core.types import Cause, FailedCase, Json, Usage, Verdict, to_json, without_reasoning
from judgekit.datasets import Dataset, Row, by_field, map_columns
from judgekit.datasets.values import plain
from judgekit.execution import run_sync
from judgekit.grading import Grading
from judgekit.grading.columns import CaseReader
from judgekit.grading.job import rubrics_to_score
from judgekit.judges import JudgeChoice
from judgekit.models import Runtime, gather_all
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubric

OnFailure = float | Literal["mean"] | None

_NOT_WHILE_TRAINING = ("dry_run", "batch", "batch_folder", "executor", "ray_address", "progress")
_COMPLETION, _PROMPT = "completion", "prompt"
_REFERENCES_IN_TRAINING = ("answer", "solution")
"""Elsewhere `answer` is the model's own. In a training set, the model has not answered yet."""
_ANSWER_TAGS = re.compile(r"<answer>((?:(?!<answer>).)*)</answer>", re.DOTALL)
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
        self.judged = self.failed = 0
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
            for name, values in {**given, _PROMPT: prompts}.items()
            if _is_column(values, len(completions)) and name != "completion_ids"
        }
        rows = [
            {name: values[index] for name, values in columns.items()} | {_COMPLETION: completion}
            for index, completion in enumerate(completions)
        ]
        rewards = self._rewards(rows)
        if rewards and callable(log_metric := given.get("log_metric")):
            log_metric(f"rewards/{self.__name__}/failed", rewards.count(None) / len(rewards))
        if self._on_failure == "mean":
            return _with_group_means(rewards, [to_json(plain(row.get(_PROMPT))) for row in rows])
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
        row = {**(extra_info or {}), "data_source": data_source, _COMPLETION: solution_str}
        if ground_truth is not None:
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
            cases = [_case_of(row, grading, self._columns) for row in rows]
            verdicts = run_sync(gather_all(map(grading.run, cases)))
        scale = grading.rubric.scale
        rewards: list[float | None] = []
        for verdict in verdicts:
            if verdict.cause is Cause.UPSTREAM:  # It stopped without answering, which is its fault.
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


def _case_of(given: Json, grading: Grading, columns: Mapping[str, str]) -> Any:
    """A missing column raises. A fault in this row alone leaves it without a reward."""
    values = plain(given)
    values[_COMPLETION] = _answer_in(values[_COMPLETION])
    table = Dataset(None, tuple(values), lambda: iter([Row("The row", values)]))
    # The prompt holds the conversation. A column of messages would also hold the wanted answer.
    chosen = {"prediction": _COMPLETION, "history": "", "id": "", "group": "", "system": ""}
    if _PROMPT in values:
        chosen["question"] = _PROMPT
    chosen |= columns
    if "reference" not in chosen and "reference" not in map_columns(table, ["reference"], chosen):
        found = [name for name in _REFERENCES_IN_TRAINING if name in values]
        chosen["reference"] = found[0] if found else ""
    reader = CaseReader(table, [grading.rubric], chosen)
    try:
        [row] = reader
    except DataError as error:
        return FailedCase(error=str(error), cause=Cause.UNSUPPORTED)
    return row.cases[0]


def _answer_in(completion: Any) -> Any:
    """The completion without its reasoning. A lone message becomes its text."""
    if isinstance(completion, str):
        text = without_reasoning(completion).strip()
        tagged = _ANSWER_TAGS.fullmatch(text)
        return tagged[1].strip() if tagged else text
    if not isinstance(completion, list):
        return completion
    messages = []
    for message in completion:
        is_reply = isinstance(message, dict) and message.get("role") == "assistant"
        if is_reply and isinstance(message.get("content") or "", str):
            message = message | {"content": _answer_in(message.get("content") or "")}
            if len(completion) == 1 and not message.get("tool_calls"):
                return message["content"]
        messages.append(message)
    return messages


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
