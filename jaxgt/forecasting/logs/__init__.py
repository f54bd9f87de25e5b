"""Recorded logs: reading them as people save them, and predicting their columns.

These modules load pandas, so `jaxgt` imports them only when they are called for.
"""
