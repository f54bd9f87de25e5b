"""Agents: assemblies of features, a search and a learner."""
