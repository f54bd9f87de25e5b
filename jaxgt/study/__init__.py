"""Grids, the chunked runner, devices, checkpoints and results."""
