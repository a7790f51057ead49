"""Matching Pairs."""
