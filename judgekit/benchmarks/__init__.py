"""Benchmarks that run end to end. Nothing is imported here: --help reads their options."""
