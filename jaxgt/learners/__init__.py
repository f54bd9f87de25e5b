"""Weight updates on a feature vector."""
