"""Grading rows: from Python, or streamed from a file."""

from judgekit.scoring.grading import Grading
from judgekit.scoring.results import Comparison, Scores

__all__ = ["Comparison", "Grading", "Scores"]
