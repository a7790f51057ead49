"""The job of grading cases with one judge and one rubric."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from judgekit.errors import DataError, RunStopped
from judgekit.judges import Judge, build_judge, judge_name, revision, sees
from judgekit.models import Runtime
from judgekit.options import JudgeOptions
from judgekit.rubrics import Rubric
from judgekit.runs import execute
from judgekit.types import Case, Verdict, revised


@dataclass(frozen=True)
class Grading:
    """Gradings that share a runtime share its cache, its limits and its spending cap."""

    rubric: Rubric
    judge: Judge
    runtime: Runtime

    @classmethod
    def of(cls, rubric: Rubric, options: JudgeOptions, runtime: Runtime) -> "Grading":
        return cls(rubric, build_judge(options, rubric, runtime), runtime)

    @property
    def name(self) -> str:
        return judge_name(self.judge)

    @property
    def judge_fingerprint(self) -> str:
        return revised(self.judge.fingerprint, revision(self.judge))

    @property
    def revisions(self) -> dict[str, int]:
        """judgekit's own side of a verdict. A first revision is left out."""
        found = {"judge": revision(self.judge), "rubric": self.rubric.revision}
        return {name: number for name, number in found.items() if number > 1}

    def check(self, case: Case, where: str) -> None:
        """Refuse, before anything is spent, a case that this judge cannot take in."""
        if (case.images or case.history) and case.all_images and not sees(self.judge):
            raise DataError(
                f"{where} has images, and the judge {self.name} cannot see. Name a judge that "
                "can, or leave the images out (--column images=)."
            )

    async def run(self, case: Case) -> Verdict:
        return self._sign(await self.judge.grade(self.rubric, case), case)

    async def stream(
        self, cases: Iterable[Case], total: int, deliver: Callable[[Case, Verdict], None]
    ) -> None:
        """Deliver a verdict for each case, in order. After a stop, the rest say why they failed."""

        def as_verdict(case: Case, result: Verdict | RunStopped) -> None:
            if isinstance(result, RunStopped):
                result = self._sign(Verdict(error=f"not graded: {result}"), case)
            deliver(case, result)

        await execute(self, cases, as_verdict, total=total, label="Grading", ordered=True)

    async def collect(self, cases: Sequence[Case]) -> list[Verdict]:
        """The verdicts in order. If the run stopped, `runtime.stopped` says why."""
        for number, case in enumerate(cases, 1):
            self.check(case, f"Row {number}")
        verdicts: list[Verdict] = []
        await self.stream(cases, len(cases), lambda _, verdict: verdicts.append(verdict))
        return verdicts

    def _sign(self, verdict: Verdict, case: Case) -> Verdict:
        return replace(
            verdict, id=case.id, judge=self.judge_fingerprint, rubric=self.rubric.fingerprint
        )
