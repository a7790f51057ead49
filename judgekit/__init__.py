"""Grade model answers with a judge, and see how far that judge can be trusted.

Names load on first use, because pytest imports this package at every start.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from judgekit.benchmarks.api import bench
    from judgekit.benchmarks.memgallery.memory import Memory, Round
    from judgekit.calibration.api import calibrate, estimate
    from judgekit.errors import DataError, JudgekitError, ProviderError, RubricError, UsageError
    from judgekit.judges import Judge
    from judgekit.rubrics import Rubric
    from judgekit.scoring import Comparison, Scores
    from judgekit.scoring.api import acompare, ascore, compare, score
    from judgekit.types import Case, Verdict

_HOMES = {
    "benchmarks.api": ("bench",),
    "benchmarks.memgallery.memory": ("Memory", "Round"),
    "calibration.api": ("calibrate", "estimate"),
    "errors": ("DataError", "JudgekitError", "ProviderError", "RubricError", "UsageError"),
    "judges": ("Judge",),
    "rubrics": ("Rubric",),
    "scoring": ("Comparison", "Scores"),
    "scoring.api": ("acompare", "ascore", "compare", "score"),
    "types": ("Case", "Verdict"),
}

__all__ = [
    "Case",
    "Comparison",
    "DataError",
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
    "ascore",
    "bench",
    "calibrate",
    "compare",
    "estimate",
    "score",
]

if not TYPE_CHECKING:  # A type checker should still catch a misspelt name.

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"judgekit.{home}"), name)
        raise AttributeError(f"module 'judgekit' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
