"""The generator of `Agent.v2`, whose proposals are guided by the errors of the last round."""
