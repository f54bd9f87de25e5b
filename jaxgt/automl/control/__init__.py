"""The actor-critic and DQN agents of Vaccaro et al. (2021), with and without capsules."""
