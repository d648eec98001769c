"""The OSU Micro-Benchmarks: finds them, runs them, and turns their output into records."""
