"""What a feature is, and how one is generated."""
