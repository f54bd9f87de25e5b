"""What an episodic environment's step returns, beside its state."""

from typing import NamedTuple

from jax import Array


class Outcome(NamedTuple):
    """A step's result. A `terminated` episode has no future; a `truncated` one was cut off."""

    observation: Array
    reward: Array
    terminated: Array
    truncated: Array
