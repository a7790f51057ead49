"""Judges that add one thing to another judge: a cache, a guard, or a second opinion."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

from judgekit.core.errors import JudgekitError, UsageError, excerpt
from judgekit.core.types import Case, Cause, Usage, Verdict, digest, revised
from judgekit.judges.code_digest import code_digest
from judgekit.judges.protocol import CompositeJudge, Judge, judge_name
from judgekit.models import Runtime, describe_error, function_name
from judgekit.rubrics import Rubric, Scale
from judgekit.rubrics.scale import ANY_NUMBER


class _JudgeWithoutCalls(CompositeJudge):
    """Wraps a judge that makes no call through `models`, so a dry run has to skip it here."""

    def __init__(self, judge: Judge, runtime: Runtime) -> None:
        super().__init__(judge)
        self._runtime = runtime

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        if self._runtime.dry_run:
            return Verdict(*rubric.scale.levels[0], confidence=0)
        return await self._grade(rubric, case)

    async def _grade(self, rubric: Rubric, case: Case) -> Verdict:
        raise NotImplementedError


class CachedJudge(_JudgeWithoutCalls):
    """Caches the verdicts of a judge that costs time and no money, so that a run can resume."""

    async def _grade(self, rubric: Rubric, case: Case) -> Verdict:
        key = digest(revised(self.fingerprint, self.revision), rubric.fingerprint, case.fingerprint)
        async with self._runtime.cache_entry(key, self.name) as entry:
            if entry.stored and "features" in entry.stored:
                stored = Verdict.from_dict(entry.stored)
                return replace(stored, features=entry.stored["features"], usage=Usage(cached=1))
            verdict = await self._judge.grade(rubric, case)
            if not verdict.failed:
                entry.store(verdict.to_dict(usage=False) | {"features": verdict.features})
            return verdict


class CustomJudge(_JudgeWithoutCalls):
    """Holds the user's own judge to the rule that a failure is never a grade."""

    def __init__(self, judge: Judge, runtime: Runtime) -> None:
        super().__init__(judge, runtime)
        self.revision = 1  # An attribute of that name on the user's object is not judgekit's.

    async def _grade(self, rubric: Rubric, case: Case) -> Verdict:
        try:
            async with self._runtime.user_code:
                verdict: object = await self._judge.grade(rubric, case)
        except JudgekitError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return Verdict(error=describe_error(error, self.name))
        if not isinstance(verdict, Verdict):
            raise UsageError(f"{self.name}.grade returned {excerpt(verdict)}, not a Verdict.")
        return _on_scale(verdict, rubric.scale)


def _on_scale(verdict: Verdict, scale: Scale) -> Verdict:
    value = verdict.value
    if verdict.error is not None:
        return replace(verdict, value=None, label=None)
    if not verdict.applies:
        return verdict
    if (value is None or not scale.ordered) and (named := scale.find(verdict.label)):
        return replace(verdict, value=named.value, label=named.label)
    if not (scale.ordered and isinstance(value, Real)) or not scale.low <= value <= scale.high:
        given = excerpt(verdict.label if value is None else value)
        error = f"{given} is not on the scale ({scale})"
        return replace(verdict, value=None, label=None, error=error, cause=Cause.UNREADABLE)
    label = next((level.label for level in scale.levels if level.value == value), None)
    return replace(verdict, value=float(value), label=verdict.label or label)


class FunctionJudge:
    """A plain function from a case to its grade, sync or async."""

    def __init__(self, function: Callable[[Case], object], runtime: Runtime) -> None:
        self._function = function
        self._runtime = runtime
        self.name = function_name(function)
        self.fingerprint = digest("function", self.name)[:16]
        self.code_digest = code_digest(function)

    def check(self, rubric: Rubric) -> None:
        try:
            inspect.signature(self._function).bind(None)
        except TypeError:
            raise UsageError(
                f"The judge {self.name} must take one argument: a case, with its prediction, "
                "reference, question and so on."
            ) from None

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        loop = asyncio.get_running_loop()
        result: Any = await loop.run_in_executor(self._runtime.threads, self._function, case)
        result = await result if inspect.isawaitable(result) else result
        if isinstance(result, Verdict):
            return result
        grade, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        reason = reason and str(reason)
        if hasattr(grade, "item"):  # A number from numpy or torch.
            grade = grade.item()
        scale = rubric.scale
        if isinstance(grade, bool) and (scale.low, scale.high) != (0, 1) and scale != ANY_NUMBER:
            return Verdict(error=f"{grade} is not on the scale ({scale})", reason=reason)
        if isinstance(grade, str):
            return Verdict(label=grade, reason=reason)
        return Verdict(grade, reason=reason)


class Escalation(CompositeJudge):
    """Sends only the rows that the first judge is unsure of to a second one."""

    def __init__(self, first: Judge, second: Judge, below: float) -> None:
        super().__init__(first, second)
        self._second = second
        self._below = below
        self.name = f"{judge_name(first)}, escalating to {judge_name(second)}"
        self.fingerprint = digest("escalation", first.fingerprint, second.fingerprint, below)[:16]

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        first = await self._judge.grade(rubric, case)
        if not first.failed and (first.confidence or 0) >= self._below:
            return replace(first, escalated=False)
        # If the second judge fails, so does the row: the first does not stand in for it.
        second = await self._second.grade(rubric, case)
        return replace(second, escalated=True, usage=first.usage + second.usage)
