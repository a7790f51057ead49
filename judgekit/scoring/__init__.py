"""Grading rows: from Python, or streamed from a file."""

from judgekit.scoring.grading import Grading
from judgekit.scoring.scores import Comparison, Evaluation, Scores

__all__ = ["Comparison", "Evaluation", "Grading", "Scores"]
