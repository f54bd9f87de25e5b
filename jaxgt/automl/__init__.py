"""The systems of Vaccaro et al.'s AutoML paper (2021)."""
