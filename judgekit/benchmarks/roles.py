"""Checks and choices that several benchmarks make about their models and judges."""

from typing import Any

from judgekit.benchmarks.setup import Setup
from judgekit.errors import UsageError
from judgekit.judges import JudgeOptions
from judgekit.models import Chat
from judgekit.scoring import Grading


def require_sight(model: Chat, what: str, remedy: str | None = None) -> None:
    if not model.sees:
        otherwise = f", or {remedy}" if remedy else ""
        raise UsageError(
            f"{model.name} cannot see, and would be sent {what}. Name one that can{otherwise}."
        )


def refusal_grading(setup: Setup[Any], judge: str) -> Grading:
    """The main judge's endpoint and key are not for any other model."""
    same = setup.judging.judge in (judge, [judge])
    return setup.grading("refusal", **{} if same else vars(JudgeOptions(judge=judge)))
