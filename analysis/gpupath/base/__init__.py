"""Errors, units, files, secrets and processes. Nothing here knows of benchmarks."""
