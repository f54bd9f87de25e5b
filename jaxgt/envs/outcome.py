"""What an episodic environment's step returns, beside its state."""

from typing import NamedTuple

from jax import Array


class Outcome(NamedTuple):
    """As in Gymnasium: a `terminated` episode has no future, and a `truncated` one was cut off."""

    observation: Array
    reward: Array
    terminated: Array
    truncated: Array
