"""The params and state of the thesis's agent."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.random import Stream
from jaxgt.agents.thesis.search import Structure
from jaxgt.features.inputs import Inputs
from jaxgt.features.table import Features, column
from jaxgt.io.names import stored
from jaxgt.learners.tidbd import TidbdRows
from jaxgt.params import DEFAULT_MAX_GAP, check_capacity, checked_params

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


@stored("ThesisParams")
class ThesisParams(NamedTuple):
    """The hyper-parameters of `ThesisAgent`. Make them with `agent.params`.

    Each is a float32 scalar, so a new value never recompiles and `jax.grad` accepts it. You may
    change them during a run. docs/algorithm.md has the equations.

    Attributes:
        discount: γ, in [0, 1]. Default 0.9.
        step_size: α₀, the step-size of a new feature. Changing it during a run scales every
            feature's learned step-size by the same factor. Default 0.01.
        meta_step_size: θ, the rate at which step-sizes adapt. At 0 they stay as they are, which
            gives TD(λ). Default 0.01.
        lambda_: λ of TD(λ), in [0, 1]. Default 0.9.
        utility_decay: μ, in [0, 1], the decay of the moving average of a weight's size, by which
            features are ranked. Default 0.99.
        protection: p, in [0, 1], the share of the traces, and of the imprints, that a test cannot
            remove. A change applies from the next test. Default 0.5.
        selection_noise: the standard deviation of the noise ε with which an imprint's inputs are
            selected (Eq. 5.2), in units of 1/m for m imprintable inputs. Default 1.
        trace_capacity: how many of the `max_traces` slots are in use, by default all. If you raise
            it during a run, the new slots fill up. If you lower it, filled slots stay in use, since
            other traces may read them.
        imprint_capacity: the same for the `max_imprints` slots.
        max_gap: for how many steps in a row the agent keeps learning while the cumulant, or every
            input, is NaN or infinite. After that it pauses. Default 10.

    >>> import jaxgt
    >>> params = jaxgt.Agent.thesis(num_inputs=12).params(discount=0.5)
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

    def checked(self) -> "ThesisParams":
        """Returns these params with every value as float32.

        Raises:
            JaxgtError: if a value is out of range. Traced values are not checked.
        """
        return ThesisParams(*checked_params(self))

    def check_variation(self, name: str, values: ArrayLike) -> None:
        """Refuses values of a capacity that are above its value in these params. `grid` calls it.

        Args:
            name: the parameter that a grid varies. Only the two capacities can be refused.
            values: the values that the grid gives it.
        """
        check_capacity(self, name, values)


@stored("ThesisState", "_inputs _features _learner _structure _discount _stream _phase")
@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False)
class ThesisState:
    """All that an agent has learned, and its random stream. Read it with `inspect`.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent.thesis(num_inputs=12)
    >>> agent.init(agent.params(discount=0.9), jax.random.key(0))
    ThesisState(113 features)
    """

    _inputs: Inputs
    _features: Array
    _learner: TidbdRows
    _structure: Structure
    _discount: Array  # of the last step, by which eligibility fades
    _stream: Stream
    _phase: Array  # t mod period

    def __repr__(self) -> str:
        shape = getattr(self._features, "shape", ("?",))
        return f"ThesisState({' × '.join(map(str, shape))} features)"


def tabulate(params: ThesisParams, state: ThesisState) -> Features:
    """Returns the state as arrays with a row for each feature."""
    traces, trace_pool, imprints, imprint_pool = state._structure
    size, num_inputs = len(state._features), len(state._inputs.observation)
    rows = functools.partial(column, size)
    live = rows(trace_pool.live, imprint_pool.live, fill=True)
    is_trace = rows(trace_pool.live)
    source = jnp.where(is_trace, rows(traces.source), -1)
    # The search counts only the dependants of slots, since inputs are never removed.
    inputs = jnp.arange(size - 1 - num_inputs, size - 1, dtype=jnp.int32)
    of_inputs = jnp.sum(source[None, :] == inputs[:, None], axis=1, dtype=jnp.int32)
    no_edge, no_time = jnp.zeros(size, jnp.int8), jnp.zeros(size, jnp.float32)
    return Features(
        live=live,
        admitted=live,
        activation=state._features,
        weight=state._learner.weights,
        eligibility=state._learner.eligibility,
        step_size=state._learner.step_sizes(params.step_size),
        utility=rows(trace_pool.utility, imprint_pool.utility),
        utilities=rows(trace_pool.utility, imprint_pool.utility),
        age=jnp.where(live, rows(trace_pool.age, imprint_pool.age), 0),
        dependants=rows(trace_pool.dependants, imprint_pool.dependants, of_inputs),
        source=source,
        decay=jnp.where(is_trace, rows(traces.decay), 0),
        edge=no_edge,
        delay=no_time,
        width=no_time,
        stop=jnp.full(size, -1, jnp.int32),
        stop_edge=no_edge,
        pattern=jnp.pad(imprints.patterns(num_inputs), ((trace_pool.size, num_inputs + 1), (0, 0))),
    )
