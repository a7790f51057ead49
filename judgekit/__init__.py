"""Grade model answers with a judge, and see how far that judge can be trusted.

Names load on first use, because pytest imports this package at every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from judgekit.aligning.api import align
    from judgekit.benchmarks.api import bench
    from judgekit.benchmarks.memories.interface import Memory, Round
    from judgekit.calibration.api import calibrate, estimate
    from judgekit.diffing.api import diff
    from judgekit.errors import DataError, JudgekitError, ProviderError, RubricError, UsageError
    from judgekit.judges import Judge
    from judgekit.ranking.api import rank
    from judgekit.resources import __version__ as __version__
    from judgekit.rubrics import Rubric
    from judgekit.scoring import Comparison, Evaluation, Scores
    from judgekit.scoring.api import acompare, ascore, compare, evaluate, score
    from judgekit.types import Case, Verdict

_HOMES = {
    "aligning.api": ("align",),
    "benchmarks.api": ("bench",),
    "benchmarks.memories.interface": ("Memory", "Round"),
    "calibration.api": ("calibrate", "estimate"),
    "errors": ("DataError", "JudgekitError", "ProviderError", "RubricError", "UsageError"),
    "judges": ("Judge",),
    "ranking.api": ("rank",),
    "rubrics": ("Rubric",),
    "resources": ("__version__",),
    "scoring": ("Comparison", "Evaluation", "Scores"),
    "scoring.api": ("acompare", "ascore", "compare", "evaluate", "score"),
    "diffing.api": ("diff",),
    "types": ("Case", "Verdict"),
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
