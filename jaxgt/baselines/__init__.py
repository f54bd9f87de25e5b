"""The rivals: recurrent networks, and designed features."""
