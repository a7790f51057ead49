"""A judge that `align` improved: what it weighs, the file that holds it, and how it grades."""

from judgekit.judges.aligned.judge import AlignedJudge
from judgekit.judges.aligned.saved import AlignedResult, is_aligned, open_aligned

__all__ = ["AlignedJudge", "AlignedResult", "is_aligned", "open_aligned"]
