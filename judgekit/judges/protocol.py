"""What every judge offers, and the base of the judges that are made of other judges."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, runtime_checkable

from judgekit.core.types import Case, Usage, Verdict
from judgekit.rubrics import Rubric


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


def code_digest_of(judge: Judge) -> str:
    """A hash of each of the user's functions that this judge is made of; empty if it has none."""
    return str(getattr(judge, "code_digest", ""))


class CompositeJudge:
    """A judge made of judges. It takes its name and its fingerprint from the first of them."""

    def __init__(self, *judges: Judge) -> None:
        self._judges = judges
        self._judge = judges[0]
        self.name = judge_name(judges[0])
        self.fingerprint = str(judges[0].fingerprint)
        self.revision = max(map(revision, judges))
        self.code_digest = "".join(sorted(set(map(code_digest_of, judges))))

    @property
    def sees(self) -> bool:
        return all(map(sees, self._judges))

    def check(self, rubric: Rubric) -> None:
        for judge in self._judges:
            judge.check(rubric)


def drawing_on(verdict: Verdict, sources: Sequence[Verdict]) -> Verdict:
    """The verdict with the warnings, the usage and the models of those that it was made from."""
    warnings = sorted({warning for source in sources for warning in source.warnings})
    usage = Usage.total(source.usage for source in sources)
    served = ", ".join(sorted({name for each in sources for name in each.served_models}))
    return replace(verdict, warnings=tuple(warnings), usage=usage, served_model=served or None)


def failure_of(verdict: Verdict) -> Verdict:
    """Why a verdict has no value, without its parts."""
    return Verdict(reason=verdict.reason, error=verdict.error, cause=verdict.cause, raw=verdict.raw)
