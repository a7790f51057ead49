"""Asking the user's own app for its answers, and then grading them."""

from judgekit.apps.job import AppJob

__all__ = ["AppJob"]
