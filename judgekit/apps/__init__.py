"""Asking the user's own app for its answers, and then grading them."""
