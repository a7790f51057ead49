"""Judges that add one thing to another judge."""

import asyncio
from dataclasses import replace
from numbers import Real

from judgekit.errors import JudgekitError, UsageError, excerpt
from judgekit.judges.protocol import Judge, judge_name, revision, sees
from judgekit.models import Runtime
from judgekit.models.function import describe
from judgekit.rubrics import Rubric, Scale
from judgekit.types import Case, Usage, Verdict, digest, revised


class Wrapper:
    """Passes for the judge inside it, under the same name and fingerprint."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.name = judge_name(judge)
        self.fingerprint = str(judge.fingerprint)
        self.revision = revision(judge)

    @property
    def sees(self) -> bool:
        return sees(self._judge)

    def check(self, rubric: Rubric) -> None:
        self._judge.check(rubric)


class Remembered(Wrapper):
    """Keeps the verdicts of a judge that costs time and no money, so that a run can resume."""

    def __init__(self, judge: Judge, runtime: Runtime) -> None:
        super().__init__(judge)
        self._runtime = runtime

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        if self._runtime.settings.dry_run:
            return Verdict(*rubric.scale.levels[0], confidence=0)
        key = digest(revised(self.fingerprint, self.revision), rubric.fingerprint, case.fingerprint)
        async with self._runtime.slot(key, self.name) as slot:
            if slot.entry and slot.entry.get("value") is not None:
                return replace(Verdict.from_dict(slot.entry), usage=Usage(cached=1))
            verdict = await self._judge.grade(rubric, case)
            if verdict.error is None:
                slot.keep(verdict.to_dict(usage=False))
            return verdict


class Checked(Wrapper):
    """Holds the user's own judge to the rule that a failure is never a grade."""

    def __init__(self, judge: Judge, runtime: Runtime) -> None:
        super().__init__(judge)
        self._runtime = runtime

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        if self._runtime.settings.dry_run:
            return Verdict(*rubric.scale.levels[0], confidence=0)
        try:
            async with self._runtime.own_code:
                verdict: object = await self._judge.grade(rubric, case)
        except JudgekitError:
            raise
        except (Exception, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return Verdict(error=describe(error, self.name))
        if not isinstance(verdict, Verdict):
            raise UsageError(f"{self.name}.grade returned {excerpt(verdict)}, not a Verdict.")
        return _on_scale(verdict, rubric.scale)


def _on_scale(verdict: Verdict, scale: Scale) -> Verdict:
    value = verdict.value
    if verdict.error is not None:
        return replace(verdict, value=None, label=None)
    if value is None and (named := scale.find(verdict.label)):
        return replace(verdict, value=named.value, label=named.label)
    if not isinstance(value, Real) or not scale.low <= value <= scale.high:
        given = excerpt(verdict.label if value is None else value)
        return replace(
            verdict, value=None, label=None, error=f"{given} is not on the scale ({scale})"
        )
    label = next((level.label for level in scale.levels if level.value == value), None)
    return replace(verdict, value=float(value), label=verdict.label or label)


class Escalation:
    """Sends only the rows that the first judge is unsure of to a second one."""

    def __init__(self, first: Judge, second: Judge, below: float) -> None:
        self._first, self._second, self._below = first, second, below
        self.name = f"{judge_name(first)}, escalating to {judge_name(second)}"
        self.fingerprint = digest("escalation", first.fingerprint, second.fingerprint, below)[:16]
        self.revision = max(revision(first), revision(second))

    @property
    def sees(self) -> bool:
        return sees(self._first) and sees(self._second)

    def check(self, rubric: Rubric) -> None:
        self._first.check(rubric)
        self._second.check(rubric)

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        first = await self._first.grade(rubric, case)
        if first.value is not None and (first.confidence or 0) >= self._below:
            return replace(first, escalated=False)
        # If the second judge fails, so does the row: the first does not stand in for it.
        second = await self._second.grade(rubric, case)
        return replace(second, escalated=True, usage=first.usage + second.usage)
