"""Rivals that learn their state by gradient."""
