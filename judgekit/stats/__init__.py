"""Statistics as pure functions: arrays and an explicit `rng` in, numbers out."""
