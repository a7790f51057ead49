"""Benchmarks that test a judge: JudgeBench, LLMBar, RM-Bench and RewardBench 2."""
