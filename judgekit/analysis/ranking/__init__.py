"""Leaderboards of many systems: from graded rows, from votes, or from answers and a judge."""
