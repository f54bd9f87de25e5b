"""What an agent does about NaN and infinity in its stream."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt.checks import JaxgtError, check_one_stream
from jaxgt.io.names import stored

_LONGEST_GAP = 2**30


def as_numbers(name: str, value: ArrayLike) -> Array:
    try:
        return jnp.asarray(value, jnp.float32)
    except (TypeError, ValueError):
        kind = type(value).__name__
        raise JaxgtError(f"{name} is a {kind}; pass numbers, with NaN for a missing one") from None


def last_action(action: ArrayLike | None, num_actions: int) -> Array:
    """Returns an action's one-hot code, as bools. One that is out of range stands for none."""
    if (action is None) != (num_actions == 0):
        remedy = "pass the last action" if action is None else "set it, or pass no action"
        raise JaxgtError(f"num_actions is {num_actions}; {remedy}")
    action = jnp.asarray(0 if action is None else action)
    check_one_stream("action", action, ())
    if jnp.issubdtype(action.dtype, jnp.floating):
        raise JaxgtError("action is a float; pass an integer, or put it in the observation")
    return jnp.arange(num_actions, dtype=jnp.int32) == action.astype(jnp.int32)


@stored("Inputs", "observation cumulant gap")
class Inputs(NamedTuple):
    """The last good value of each input and of the cumulant; 0 until there is one."""

    observation: Array  # float32[inputs]
    cumulant: Array  # float32[], or float32[predictions]
    gap: Array  # int32 like the cumulant: steps in a row without it, or without any input

    @classmethod
    def zeros(cls, num_inputs: int, cumulant_shape: tuple[int, ...] = ()) -> "Inputs":
        zero = jnp.zeros(cumulant_shape, jnp.float32)
        return cls(jnp.zeros(num_inputs, jnp.float32), zero, zero.astype(jnp.int32))

    def is_stale(self, max_gap: Array) -> Array:
        """Returns whether values have been held so long that learning from them would do harm."""
        return self.gap.astype(jnp.float32) > max_gap

    def checked(self, observation: ArrayLike, cumulant: ArrayLike) -> tuple[Array, Array]:
        """Returns both as float32, and refuses shapes that are not those of one step."""
        observation = as_numbers("observation", observation)
        cumulant = as_numbers("cumulant", cumulant)
        check_one_stream("observation", observation, self.observation.shape[-1:])
        remedy = "set num_predictions for a vector"
        check_one_stream("cumulant", cumulant, self.cumulant.shape, remedy)
        return observation, cumulant

    def read(self, observation: ArrayLike, cumulant: ArrayLike) -> tuple["Inputs", Array, Array]:
        """Returns this step's values, which inputs were held, and whether the cumulant was."""
        observation, cumulant = self.checked(observation, cumulant)
        held_inputs, held_cumulant = ~jnp.isfinite(observation), ~jnp.isfinite(cumulant)
        blind = held_cumulant | jnp.all(held_inputs)
        inputs = Inputs(
            observation=jnp.where(held_inputs, self.observation, observation),
            cumulant=jnp.where(held_cumulant, self.cumulant, cumulant),
            gap=jnp.where(blind, jnp.minimum(self.gap + 1, _LONGEST_GAP), 0),
        )
        return inputs, held_inputs, held_cumulant
