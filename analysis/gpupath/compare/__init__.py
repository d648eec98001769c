"""What changed between two sets of runs, beyond noise. See docs/compare.md."""
