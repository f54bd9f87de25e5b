"""What agents report: of one step, and of a state."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt.checks import JaxgtError, is_concrete

MOST_SLOTS = 2**16  # beyond this, a slot's position would crowd out the bits of its random lot


class AgentInfo(NamedTuple):
    """What one step reports. Vectors over features run: traces, imprints, inputs, bias.

    Attributes:
        prediction: Yₜ, the estimate of cₜ₊₁ + γcₜ₊₂ + …, made before this step's update. It has
            the cumulant's shape, as do `td_error` and `held_cumulant`.
        td_error: cₜ + γYₜ − w·fₜ₋₁.
        features: float32[features], fₜ, from which the prediction was made.
        replaced: bool[features], the slots that were emptied or filled in this step.
        diverged: whether learning has blown up: for `Agent`, the TD error is not finite; for the
            others, a weight is NaN or beyond ±10¹⁰.
        held_inputs: bool[inputs], those that were NaN or infinite, and kept their last good value.
        held_cumulant: the same for the cumulant.
        paused: whether learning and search were off, because of a gap longer than `max_gap`.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=2)
    >>> params = agent.params(discount=0.9)
    >>> state = agent.init(params, jax.random.key(0))
    >>> state, info = jax.jit(agent.step)(params, state, jnp.array([1.0, jnp.nan]), 1.0)
    >>> print(info.td_error, info.held_inputs)
    1.0 [False  True]
    """

    prediction: Array
    td_error: Array
    features: Array
    replaced: Array
    diverged: Array
    held_inputs: Array
    held_cumulant: Array
    paused: Array


class Features(NamedTuple):
    """A state laid open by `Agent.inspect`: a row a feature (traces, imprints, inputs, bias).

    Attributes:
        live: false for an empty slot, whose other entries are 0, −1 or the initial step-size.
        admitted: whether it takes part in a prediction, and is no longer a candidate.
        activation: the feature's value, which the next step starts from.
        weight: w. With `num_predictions`, this and the next two have a leading axis.
        eligibility: z.
        step_size: α.
        utility: what the tester ranks by. For `Agent`, the variance that the feature adds to the
            prediction, as a share of the sum over features; for the thesis's, an average of |w|.
        utilities: the same for each prediction, with `weight`'s shape; `utility` is their mean.
        age: steps since the slot was filled, at most 2³¹ − 2; 0 for inputs and the bias. `Agent`
            counts only whole rounds of search.
        dependants: how many features have this one as their source.
        source: the row that a trace or timer reads, or that must be active for an imprint to be
            on; otherwise −1.
        decay: for a deep trace, ψ; otherwise 0.
        edge: int8; for a timer, +1 if its source's onset starts it and −1 if the offset does.
        delay: for a timer, the steps from its start to its peak.
        width: for a timer, the steps from its peak to 0.
        stop, stop_edge: the row and edge that end a timer early; −1 and 0 if none does.
        pattern: int8[features, inputs]; for an imprint, +1 where an input must be on and −1 where
            it must be off; otherwise 0.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent.thesis(num_inputs=2, max_traces=3, fixed=True)
    >>> params = agent.params(discount=0.9)
    >>> features = agent.inspect(params, agent.init(params, jax.random.key(0)))
    >>> print(features.live, features.dependants.sum())
    [ True  True  True  True  True  True] 3
    """

    live: Array
    admitted: Array
    activation: Array
    weight: Array
    eligibility: Array
    step_size: Array
    utility: Array
    utilities: Array
    age: Array
    dependants: Array
    source: Array
    decay: Array
    edge: Array
    delay: Array
    width: Array
    stop: Array
    stop_edge: Array
    pattern: Array


def check_capacity(params: Any, name: str, values: ArrayLike) -> None:
    """For `grid`, which knows of an agent's slots only what its params say."""
    own = getattr(params, name)
    if name.endswith("_capacity") and is_concrete(own) and jnp.max(values) > own:
        raise JaxgtError(
            f"{name} goes above the {own:g} of the params given, so the agent may lack the "
            "slots; start from params with the largest capacity"
        )
