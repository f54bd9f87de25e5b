"""Brainf*ck, its reflective dialect, and the searches for programs of Vaccaro et al. (2021)."""
