"""Runs a study of the thesis's agent in C++, from one source that is built for a GPU or a CPU."""
