"""Predicting the columns of a recorded log."""
