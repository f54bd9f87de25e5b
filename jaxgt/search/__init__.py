"""Generators and testers: `v1`'s and `v2`'s here and in `guided`, and `Memory`'s in `rollouts`."""
