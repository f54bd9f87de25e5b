"""The Atari Prediction Benchmark (Javed, Shah, Sutton and White 2023)."""
