"""Capsule layers, and the networks that read pictures with them."""
