"""`Memory`: one bank of features for a host that has many environments."""
