"""The differentiable neural computer, and its tasks."""
