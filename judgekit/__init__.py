"""Grade model answers with a judge, and see how far that judge can be trusted.

Names load on first use, because pytest imports this package at every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.api.alignment import align
    from judgekit.api.benchmarks import bench
    from judgekit.api.calibration import calibrate
    from judgekit.api.comparing import diff, rank
    from judgekit.api.estimation import estimate
    from judgekit.api.grading import acompare, ascore, compare, evaluate, score
    from judgekit.api.labelling import label, review
    from judgekit.api.probing import probe
    from judgekit.api.reporting import report
    from judgekit.api.rewards import reward
    from judgekit.api.triage import triage
    from judgekit.benchmarks.memories.interface import Memory, Round
    from judgekit.core.errors import (
        DataError,
        JudgekitError,
        ProviderError,
        RubricError,
        UsageError,
    )
    from judgekit.core.resources import __version__ as __version__
    from judgekit.core.types import Case, Verdict
    from judgekit.grading import Comparison, Evaluation, Scores
    from judgekit.judges import Judge
    from judgekit.project.commands import history, init, run
    from judgekit.rubrics import Rubric

_HOMES = {
    "api.alignment": ("align",),
    "api.benchmarks": ("bench",),
    "api.calibration": ("calibrate",),
    "api.comparing": ("diff", "rank"),
    "api.estimation": ("estimate",),
    "api.grading": ("acompare", "ascore", "compare", "evaluate", "score"),
    "api.labelling": ("label", "review"),
    "api.probing": ("probe",),
    "api.reporting": ("report",),
    "api.rewards": ("reward",),
    "api.triage": ("triage",),
    "benchmarks.memories.interface": ("Memory", "Round"),
    "core.errors": ("DataError", "JudgekitError", "ProviderError", "RubricError", "UsageError"),
    "core.resources": ("__version__",),
    "core.types": ("Case", "Verdict"),
    "grading": ("Comparison", "Evaluation", "Scores"),
    "judges": ("Judge",),
    "project.commands": ("history", "init", "run"),
    "rubrics": ("Rubric",),
}

__all__ = [
    "Case",
    "Comparison",
    "DataError",
    "Evaluation",
    "Judge",
    "JudgekitError",
    "Memory",
    "ProviderError",
    "Round",
    "Rubric",
    "RubricError",
    "Scores",
    "UsageError",
    "Verdict",
    "acompare",
    "align",
    "ascore",
    "bench",
    "calibrate",
    "compare",
    "diff",
    "estimate",
    "evaluate",
    "history",
    "init",
    "label",
    "probe",
    "rank",
    "report",
    "review",
    "reward",
    "run",
    "score",
    "triage",
]

if not TYPE_CHECKING:  # A type checker should still catch a misspelt name.

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"judgekit.{home}"), name)
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__, "__version__"})
