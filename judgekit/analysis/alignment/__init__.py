"""Improving a judge from labels, and measuring the gain on rows that it did not learn from."""
