"""Streams of observations, and their ideal predictors."""
