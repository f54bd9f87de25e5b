"""The search of a `Memory`, which sees rollouts of many environments, and a host's targets."""
