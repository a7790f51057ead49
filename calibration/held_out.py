"""The local or lexical judge, made fair to measure on the sets that it was fitted on."""

import asyncio
from pathlib import Path

from calibration.fitting import Fitting
from calibration.sets import fold_of
from judgekit.judges.local import LexicalJudge
from judgekit.judges.local.verdicts import verdict_for
from judgekit.rubrics import Rubric
from judgekit.types import Case, Verdict


class HeldOutJudge:
    """Grades each case with weights that were fitted without its question."""

    def __init__(self, folder: Path, judge: str) -> None:
        self.name = self.fingerprint = f"{judge}, cross-validated"
        self._fitting = Fitting(folder, judge)

    def check(self, rubric: Rubric) -> None:
        LexicalJudge().check(rubric)

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        weights = self._fitting.by_fold[fold_of(case)]
        return await asyncio.to_thread(verdict_for, rubric, case, self._fitting.infer, weights)
