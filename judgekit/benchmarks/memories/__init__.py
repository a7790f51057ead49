"""Memory systems, and what the benchmarks that test them share."""
