"""Building blocks that make a step fast: random bits, reductions and skipped work."""
