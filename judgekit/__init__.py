"""Grade model answers with a judge, and see how far that judge can be trusted.

Names load on first use, because pytest imports this package at every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.analysis.alignment.api import align
    from judgekit.analysis.calibration.api import calibrate, estimate
    from judgekit.analysis.difference.api import diff
    from judgekit.analysis.ranking.api import rank
    from judgekit.benchmarks.api import bench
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
    from judgekit.grading.api import acompare, ascore, compare, evaluate, score
    from judgekit.judges import Judge
    from judgekit.rubrics import Rubric

_HOMES = {
    "analysis.alignment.api": ("align",),
    "benchmarks.api": ("bench",),
    "benchmarks.memories.interface": ("Memory", "Round"),
    "analysis.calibration.api": ("calibrate", "estimate"),
    "core.errors": ("DataError", "JudgekitError", "ProviderError", "RubricError", "UsageError"),
    "judges": ("Judge",),
    "analysis.ranking.api": ("rank",),
    "rubrics": ("Rubric",),
    "core.resources": ("__version__",),
    "grading": ("Comparison", "Evaluation", "Scores"),
    "grading.api": ("acompare", "ascore", "compare", "evaluate", "score"),
    "analysis.difference.api": ("diff",),
    "core.types": ("Case", "Verdict"),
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
    "rank",
    "score",
]

if not TYPE_CHECKING:  # A type checker should still catch a misspelt name.

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"judgekit.{home}"), name)
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__, "__version__"})
