"""Episodic worlds to act in."""
