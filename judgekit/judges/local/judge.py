"""The two judges that need no key."""

import asyncio

from judgekit.core.errors import RubricError, RunStopped, UsageError
from judgekit.core.types import Case, Verdict
from judgekit.judges.local.heads import shipped_heads
from judgekit.judges.local.limits import route_for
from judgekit.judges.local.model import MODELS, shared_model
from judgekit.judges.local.verdicts import RUBRICS, RUBRICS_OF_THE_MODEL, verdict_for
from judgekit.models import RECOMMENDED
from judgekit.rubrics import Rubric

REVISION = 4
"""Raise it when a change to this package alters a grade. A test of golden verdicts says when."""

# Recordings and runs of the first release are keyed by this suffix, so it never changes.
_IDENTITY = "1:f0a1f8ed051c"


class _Classifier:
    name: str
    rubrics: tuple[str, ...] = RUBRICS
    sees = False

    @property
    def fingerprint(self) -> str:
        return f"{self.name}:{_IDENTITY}"

    @property
    def revision(self) -> int:
        return REVISION

    def check(self, rubric: Rubric) -> None:
        if not (rubric.builtin and rubric.name in self.rubrics):
            has_a_model = rubric.builtin and rubric.name in RUBRICS_OF_THE_MODEL
            raise RubricError(
                f"The {self.name} judge reads no prompt, so it cannot apply rubric "
                f"{rubric.name!r}; it knows only the built-in {', '.join(self.rubrics)}. "
                f"Name an LLM with --judge, such as --judge {RECOMMENDED[0]}"
                + (", or use --judge local." if has_a_model else ".")
            )

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        self.check(rubric)
        route = await asyncio.to_thread(route_for, self.name, rubric, case)
        infer = None
        if route.grader in MODELS and not route.obstacle:
            infer = await asyncio.wrap_future(shared_model(route.grader))
        heads = shipped_heads(route.grader)
        return await asyncio.to_thread(verdict_for, rubric, case, route, infer, heads)


class LexicalJudge(_Classifier):
    """Compares words, numbers and phrases. It downloads nothing."""

    name = "lexical"


class LocalJudge(_Classifier):
    """Word features and a fine-tuned entailment model, which is downloaded once."""

    name = "local"
    rubrics = RUBRICS + RUBRICS_OF_THE_MODEL

    def __init__(self, revision: int | None = None) -> None:
        if revision is not None and not 1 <= revision <= REVISION:
            raise UsageError(
                f"This judgekit has no revision {revision} of the local judge. "
                f"Use --judge local:{REVISION}, or --judge local for the newest."
            )
        self.superseded = revision not in (None, REVISION)

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        if self.superseded:  # Its name still finds the verdicts that it recorded.
            raise RunStopped(
                "The revision of the local judge that you named is no longer shipped, and another "
                f"may grade differently. Name local:{REVISION}, and grade your baselines again."
            )
        return await super().grade(rubric, case)
