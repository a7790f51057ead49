"""Grading cases: with one judge and one rubric, or with several of them in one pass."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from judgekit.core.errors import DataError, RunStopped
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Case, Cause, FailedCase, Image, Usage, Verdict, revised, with_code
from judgekit.execution import execute
from judgekit.judges import (
    Judge,
    adapted_rubric,
    build_judge,
    code_digest_of,
    has_own_judge,
    judge_name,
    revision,
    sees,
    with_own_code,
)
from judgekit.models import Runtime, gather_all
from judgekit.rubrics import Rubric

Cases = Sequence[Case]
"""One row as each of several rubrics sees it."""


@dataclass(frozen=True)
class Grading:
    """Gradings that share a runtime share its cache, its limits and its spending cap."""

    rubric: Rubric
    judge: Judge
    runtime: Runtime

    @classmethod
    def of(cls, rubric: Rubric, options: JudgeOptions, runtime: Runtime) -> "Grading":
        rubric = adapted_rubric(rubric, options.judge)
        if options.match and rubric.rule == "tool-calls":
            rubric = replace(rubric, match=options.match)
        options = with_own_code(options)
        if has_own_judge(options):
            rubric = replace(rubric, every_column=True)
        return cls(rubric, build_judge(options, rubric, runtime), runtime)

    @property
    def name(self) -> str:
        return judge_name(self.judge)

    @cached_property
    def judge_fingerprint(self) -> str:
        fingerprint = revised(self.judge.fingerprint, revision(self.judge))
        return with_code(fingerprint, code_digest_of(self.judge))

    @property
    def revisions(self) -> dict[str, int]:
        """judgekit's own side of a verdict. A first revision is left out."""
        found = {"judge": revision(self.judge), "rubric": self.rubric.revision}
        return {name: number for name, number in found.items() if number > 1}

    def check(self, case: Case, where: str) -> None:
        """Refuse, before anything is spent, a case that this judge cannot take in."""
        if any(not image.url for image in self._unseen(case)):
            raise DataError(
                f"{where} has images, and the judge {self.name} cannot see. Name a judge that "
                "can, or leave the images out (--column images=)."
            )

    def _unseen(self, case: Case) -> Sequence[Image]:
        if (case.images or case.history) and case.all_images and not sees(self.judge):
            return case.all_images
        return ()

    async def run(self, case: Case) -> Verdict:
        if isinstance(case, FailedCase):
            error = f"no answer: {case.error}" if case.cause is Cause.UPSTREAM else case.error
            return self.signed(Verdict(error=error, cause=case.cause), case)
        if self._unseen(case):
            error = f"the row links to an image, and the judge {self.name} cannot see"
            return self.signed(Verdict(error=error, cause=Cause.UNSUPPORTED), case)
        return self.signed(await self.judge.grade(self.rubric, case), case)

    async def stream(
        self, cases: Iterable[Case], total: int, deliver: Callable[[Case, Verdict], None]
    ) -> None:
        """Deliver a verdict for each case, in order. After a stop, the rest say why they failed."""
        rows = ((case,) for case in cases)
        await grade_rows([self], rows, total, lambda row, verdicts: deliver(row[0], verdicts[0]))

    async def collect(self, cases: Sequence[Case]) -> list[Verdict]:
        """The verdicts in order. If the run stopped, `runtime.stopped` says why."""
        for number, case in enumerate(cases, 1):
            self.check(case, f"Row {number}")
        verdicts: list[Verdict] = []
        await self.stream(cases, len(cases), lambda _, verdict: verdicts.append(verdict))
        return verdicts

    def signed(self, verdict: Verdict, case: Case) -> Verdict:
        judge, rubric = self.judge_fingerprint, self.rubric.fingerprint
        return verdict.signed(case.id, judge, rubric, in_prompt=self.rubric.quotes(case))

    def stopped(self, stop: RunStopped, case: Case) -> Verdict:
        return self.signed(Verdict(error=f"not graded: {stop}", cause=Cause.STOPPED), case)


async def grade_rows(
    gradings: Sequence[Grading],
    rows: Iterable[Cases],
    total: int,
    deliver: Callable[[Cases, Sequence[Verdict]], None],
) -> None:
    """Deliver each row's verdicts, in order. After a stop, the rest say why they failed."""

    def as_verdicts(row: Cases, result: Sequence[Verdict] | RunStopped) -> None:
        if isinstance(result, RunStopped):
            result = [each.stopped(result, case) for each, case in zip(gradings, row, strict=True)]
        deliver(row, result)

    job = _RowJob(gradings, gradings[0].runtime)
    await execute(job, rows, as_verdicts, total=total, label="Grading", ordered=True)


async def usage_of(
    gradings: Sequence[Grading], rows: Iterable[Cases], total: int
) -> tuple[Usage, Usage]:
    """What grading the rows takes: in all, and for the dearest row without a cache."""
    whole = dearest = Usage()

    def add(_: Cases, verdicts: Sequence[Verdict]) -> None:
        nonlocal whole, dearest
        usage = Usage.total(verdict.usage for verdict in verdicts)
        whole += usage
        dearest = max(dearest, usage, key=lambda each: each.known_cost + each.saved)

    await grade_rows(gradings, rows, total, add)
    return whole, dearest


@dataclass(frozen=True)
class _RowJob:
    gradings: Sequence[Grading]
    runtime: Runtime

    async def run(self, row: Cases) -> Sequence[Verdict]:
        if len(row) == 1:
            return [await self.gradings[0].run(row[0])]
        return await gather_all(map(self._keeping_the_others, self.gradings, row))

    async def _keeping_the_others(self, grading: Grading, case: Case) -> Verdict:
        """A stop must not cost the row the verdicts that it already has."""
        try:
            return await grading.run(case)
        except RunStopped as stop:
            await self.runtime.scheduler.stop(stop)
            return grading.stopped(stop, case)
