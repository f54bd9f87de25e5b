"""Checks on the arguments of a `Memory`."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxgt.agents.memory.bank import Bank
from jaxgt.agents.memory.inherited import SourceAgent
from jaxgt.checks import JaxgtError, check_shape, is_concrete
from jaxgt.features.inputs import as_numbers


def check_source_agent(agent: Any) -> None:
    if not isinstance(agent, SourceAgent):
        raise JaxgtError(
            f"the agent is a {type(agent).__name__}; pass an Agent.v1, or an Agent.v2 of up to 100 "
            "inputs"
        )


def check_bank(memory: Any, bank: Bank) -> None:
    wanted = (memory.slots,), (memory._size,), (memory._signals, memory.reach)
    if not isinstance(bank, Bank):
        raise JaxgtError(f"the bank is a {type(bank).__name__}; pass what the memory's init made")
    lags = bank._round.evidence.screens.lagged.shape[1:]
    if (bank._rows.shown.shape, bank._merit.shape, lags) != wanted:
        raise JaxgtError(
            f"{bank} is not one bank of {memory}; pass what its init made, and share it between "
            "environments with in_axes=None"
        )


def check_carry(memory: Any, carry: Any, batch: tuple[int, ...]) -> None:
    if not hasattr(carry, "recent"):
        raise JaxgtError(f"the carry is a {type(carry).__name__}; get it from initial_carry")
    shapes = carry.recent.inputs.shape, carry.recent.memory[0].shape
    if shapes != ((*batch, memory.reach + 2, memory._signals), (*batch, memory._size)):
        wanted = f"{batch[0]} environments" if batch else "one environment"
        raise JaxgtError(
            f"the carry is not that of {wanted} of {memory}; make one for each environment with "
            "initial_carry, and batch step with jax.vmap"
        )


def checked_rollout(
    num_inputs: int, observations: ArrayLike, actions: ArrayLike | None, resets: ArrayLike
) -> tuple[Array, Array | None, Array]:
    observations, resets = as_numbers("observations", observations), jnp.asarray(resets, bool)
    if observations.shape[2:] != (num_inputs,) or not observations.size:
        raise JaxgtError(
            f"observations has shape {observations.shape}; pass [time, environments, {num_inputs}]"
        )
    shape, actions = observations.shape[:2], None if actions is None else jnp.asarray(actions)
    for name, each in {"actions": actions, "resets": resets}.items():
        if each is not None:
            check_shape(each, shape, f"{name} has shape {{}}; pass {shape}, as observations has")
    return observations, actions, resets


def checked_sample(num_inputs: int, sample: Any) -> tuple[Array, Array | None, Array]:
    if not isinstance(sample, tuple | list) or len(sample) != 3:
        raise JaxgtError("sample is not a rollout; pass (observations, actions, resets)")
    return checked_rollout(num_inputs, *sample)


def check_policy(actions: Array, policy: Array) -> None:
    """Refuses log-probabilities, and actions that are out of range. Traced values pass."""
    if not is_concrete(actions, policy):
        return
    if np.any(np.asarray(policy) < 0):
        raise JaxgtError("policy has negative entries; pass probabilities, and not their logs")
    if not np.isin(actions, range(count := policy.shape[-1])).all():
        raise JaxgtError(
            f"an action is not among the policy's; pass integers from 0 to {count - 1}"
        )


def checked_targets(targets: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Returns them with a vector at each step, even if one number was given."""
    targets = as_numbers("targets", targets)
    if targets.ndim > 3 or targets.shape[:2] != shape or not targets.size:
        raise JaxgtError(
            f"targets has shape {targets.shape}; pass a vector for each of the {shape} steps"
        )
    return targets.reshape(*shape, -1)
