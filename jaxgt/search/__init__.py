"""Slots, their utilities, and the tester that empties them."""
