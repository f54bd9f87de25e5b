"""Whole chunks of a study as one kernel, from one C++ source that is built for a GPU or a CPU."""
