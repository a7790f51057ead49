"""The two judges that need no key."""

import asyncio
from functools import cache
from pathlib import Path

from judgekit.errors import RubricError, UsageError
from judgekit.judges.local.entailment import Infer, shared_model
from judgekit.judges.local.verdicts import RUBRICS, verdict_for
from judgekit.judges.local.weights import shipped_weights
from judgekit.rubrics import Rubric
from judgekit.types import Case, Verdict, digest

VERSION = 1


class _Classifier:
    name: str
    sees = False

    @property
    def fingerprint(self) -> str:
        return f"{self.name}:{VERSION}:{_source_digest()}"

    def check(self, rubric: Rubric) -> None:
        if not (rubric.builtin and rubric.name in RUBRICS):
            raise RubricError(
                f"The {self.name} judge reads no prompt, so it cannot apply rubric "
                f"{rubric.name!r}; it knows only the built-in {', '.join(RUBRICS)}. "
                "Name an LLM with --judge, such as --judge openai/gpt-5."
            )

    async def grade(self, rubric: Rubric, case: Case) -> Verdict:
        self.check(rubric)
        infer = await self._model()
        return await asyncio.to_thread(verdict_for, rubric, case, infer, shipped_weights(self.name))

    async def _model(self) -> Infer | None:
        return None


class LexicalJudge(_Classifier):
    """Compares words, numbers and phrases. It downloads nothing."""

    name = "lexical"


class LocalJudge(_Classifier):
    """The lexical judge's features, and an entailment model that is downloaded once."""

    name = "local"

    def __init__(self, version: int | None = None) -> None:
        if version not in (None, VERSION):
            raise UsageError(
                f"This judgekit has no version {version} of the local judge. "
                f"Use --judge local:{VERSION}, or --judge local for the newest."
            )

    async def _model(self) -> Infer:
        return await asyncio.wrap_future(shared_model())


@cache
def _source_digest() -> str:
    """A hash of this package, which holds the rules, the weights and the model's revision.

    A revision number would do the same until somebody forgot to raise it.
    """
    files = sorted(p for p in Path(__file__).parent.rglob("*") if p.suffix in (".py", ".json"))
    return digest([path.read_text(encoding="utf-8") for path in files])[:12]
