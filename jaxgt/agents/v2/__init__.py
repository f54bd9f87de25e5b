"""`Agent.v2`: generate-and-test with a least-squares learner and tester."""
