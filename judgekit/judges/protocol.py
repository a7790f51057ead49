"""What every judge offers."""

from typing import Protocol, runtime_checkable

from judgekit.rubrics import Rubric
from judgekit.types import Case, Verdict


@runtime_checkable
class Judge(Protocol):
    """Anything that can grade a case: a language model, a classifier or a rule.

    Two attributes are optional: `name`, for reports, and `sees`, which is False for a judge
    that cannot look at pictures.
    """

    @property
    def fingerprint(self) -> str:
        """Changes whenever this judge's grades could change."""

    def check(self, rubric: Rubric) -> None:
        """Raise `RubricError`, before anything is spent, if this judge cannot apply the rubric."""

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        """Grade one case. Trouble with this case alone goes in the verdict; a bad key raises."""


def judge_name(judge: Judge) -> str:
    return str(getattr(judge, "name", type(judge).__name__))


def sees(judge: Judge) -> bool:
    return bool(getattr(judge, "sees", True))


def revision(judge: Judge) -> int:
    """How often judgekit has revised its own part of this judge, counting from 1."""
    return int(getattr(judge, "revision", 1))
