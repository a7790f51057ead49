"""A project: the evals that `judgekit.toml` names, their baselines, gates and history."""
