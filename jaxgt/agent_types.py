"""The pytrees that go into and come out of an agent's `step`."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt.checks import UNIT, JaxgtError, Range, checked_all, is_concrete
from jaxgt.inputs import DEFAULT_MAX_GAP, Inputs
from jaxgt.kernels.random import Stream
from jaxgt.learners.tidbd import Tidbd
from jaxgt.search.rounds import Structure

DEFAULTS = {
    "discount": 0.9,
    "step_size": 0.01,
    "meta_step_size": 0.01,
    "lambda_": 0.9,
    "utility_decay": 0.99,
    "protection": 0.5,
    "selection_noise": 1,
    "max_gap": DEFAULT_MAX_GAP,
}
_RANGES = (
    dict.fromkeys(("discount", "lambda_", "utility_decay", "protection"), UNIT)
    | dict.fromkeys(("step_size", "meta_step_size", "selection_noise", "max_gap"), Range(0))
    | dict.fromkeys(("trace_capacity", "imprint_capacity"), Range(0, whole=True))
)


class AgentParams(NamedTuple):
    """Every number that a study might vary. Make it with `Agent.params`, which checks the values.

    Each leaf is a float32 scalar, so a new value never recompiles and `jax.grad` accepts it.

    Attributes:
        discount: γ, in [0, 1]. Changed mid-run, the weights relearn the new return.
        step_size: α₀ ≥ 0, the step-size of a new feature. Changed mid-run, it scales every
            feature's learned step-size by the same factor.
        meta_step_size: θ ≥ 0, the rate at which step-sizes adapt; 0 gives TD(λ). Set to 0 mid-run,
            it keeps the step-sizes learned so far.
        lambda_: λ, in [0, 1]. Changed mid-run, eligibility fades at the new rate from then on.
        utility_decay: μ, in [0, 1], of the moving average of |weight| that ranks features. Changed
            mid-run, the averages carry on at the new rate.
        protection: p, in [0, 1], the share of each pool that is never removed. A change applies
            from the next test.
        selection_noise: the standard deviation of ε in Eq. 5.2, in units of 1/m for m imprintable
            inputs. A change applies to the imprints made from then on.
        trace_capacity: how many of the `max_traces` slots are in use. Raised mid-run, the new slots
            fill up. Lowered, it stops at the slots filled so far, as traces may depend on them.
        imprint_capacity: the same for the `max_imprints` slots.
        max_gap: for how many steps in a row the agent goes on learning from held values when the
            cumulant, or every input, is NaN or infinite. After that, learning and search pause
            until the stream is back. A change applies at once.

    >>> import jaxgt
    >>> params = jaxgt.Agent(num_inputs=12).params(discount=0.5)
    >>> print(params.discount, params.trace_capacity)
    0.5 100.0
    """

    discount: Array
    step_size: Array
    meta_step_size: Array
    lambda_: Array
    utility_decay: Array
    protection: Array
    selection_noise: Array
    trace_capacity: Array
    imprint_capacity: Array
    max_gap: Array

    def check_variation(self, name: str, values: ArrayLike) -> None:
        """For `grid`, which knows of the agent's slots only what these params say."""
        own = getattr(self, name)
        if name.endswith("_capacity") and is_concrete(own) and jnp.max(values) > own:
            raise JaxgtError(
                f"{name} goes above the {own:g} of the params given, so the agent may lack the "
                "slots; start from params with the largest capacity"
            )

    def checked(self) -> "AgentParams":
        """As float32; a concrete value that is out of range raises `JaxgtError`."""
        return AgentParams(**checked_all(self._asdict(), _RANGES))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class AgentState:
    """All that an agent has learned, and its random stream. Read it with `Agent.inspect`.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent(num_inputs=12)
    >>> agent.init(agent.params(discount=0.9), jax.random.key(0))
    AgentState(113 features)
    """

    _inputs: Inputs
    _features: Array
    _learner: Tidbd
    _structure: Structure
    _stream: Stream
    _phase: Array  # t mod period

    def __repr__(self) -> str:
        shape = getattr(self._features, "shape", ("?",))
        return f"AgentState({' × '.join(map(str, shape))} features)"


class AgentInfo(NamedTuple):
    """What one step reports. Vectors over features run: traces, imprints, inputs, bias.

    Attributes:
        prediction: Yₜ, the estimate of cₜ₊₁ + γcₜ₊₂ + …, made before this step's update.
        td_error: cₜ + γYₜ − w·fₜ₋₁.
        features: float32[features], fₜ, from which the prediction was made.
        replaced: bool[features], the slots that were emptied or filled in this step.
        diverged: whether a weight is NaN or beyond ±10¹⁰. Lower the step-sizes.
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
        activation: the feature's value, which the next step starts from.
        weight: w.
        eligibility: z.
        step_size: α.
        utility: the moving average of |w|; 0 for inputs and the bias.
        age: steps since the slot was filled, at most 2³¹ − 2; 0 for inputs and the bias.
        dependants: how many traces have this feature as their source.
        source: for a trace, its source's row; otherwise −1.
        decay: for a trace, ψ; otherwise 0.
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
    activation: Array
    weight: Array
    eligibility: Array
    step_size: Array
    utility: Array
    age: Array
    dependants: Array
    source: Array
    decay: Array
    pattern: Array


def lay_open(params: AgentParams, state: AgentState) -> Features:
    traces, trace_pool, imprints, imprint_pool = state._structure
    size, num_inputs = len(state._features), len(state._inputs.observation)

    def rows(*parts: Array, fill: int = 0) -> Array:
        values = jnp.concatenate(parts)
        return jnp.pad(values, (0, size - len(values)), constant_values=fill)

    live = rows(trace_pool.live, imprint_pool.live, fill=True)
    is_trace = rows(trace_pool.live)
    source = jnp.where(is_trace, rows(traces.source), -1)
    # The search counts only the dependants of slots, since inputs are never removed.
    inputs = jnp.arange(size - 1 - num_inputs, size - 1, dtype=jnp.int32)
    of_inputs = jnp.sum(source[None, :] == inputs[:, None], axis=1, dtype=jnp.int32)
    return Features(
        live=live,
        activation=state._features,
        weight=state._learner.weights,
        eligibility=state._learner.eligibility,
        step_size=state._learner.step_sizes(params.step_size),
        utility=rows(trace_pool.utility, imprint_pool.utility),
        age=jnp.where(live, rows(trace_pool.age, imprint_pool.age), 0),
        dependants=rows(trace_pool.dependants, imprint_pool.dependants, of_inputs),
        source=source,
        decay=jnp.where(is_trace, rows(traces.decay), 0),
        pattern=jnp.pad(imprints.patterns(num_inputs), ((trace_pool.size, num_inputs + 1), (0, 0))),
    )
