"""The search of `Agent.v1`: its generator, its tester, and the round that joins them."""
