"""The search of the default agent: its generator, its tester, and the round that joins them."""
