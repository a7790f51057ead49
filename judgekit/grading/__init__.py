"""Grading rows: from Python, or streamed from a file."""

from judgekit.grading.runner import Grading
from judgekit.grading.scores import Comparison, Evaluation, Scores

__all__ = ["Comparison", "Evaluation", "Grading", "Scores"]
