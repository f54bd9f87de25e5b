"""Columnar-Constructive Networks (Javed et al. 2023)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.control import run_if, select, unfused
from jaxgt.baselines.base import DEFAULTS
from jaxgt.baselines.cells import affine, lstm_update
from jaxgt.baselines.forward import ForwardAgent, ForwardState
from jaxgt.checks import Range, check_count
from jaxgt.io.names import stored
from jaxgt.params import RANGES, checked_params, make_params

_STATISTICS_RATE = 1e-5
_RANGES = RANGES | {"stage_steps": Range(1, 2**30), "variance_floor": Range(1e-12)}


@stored("CcnParams")
class CcnParams(NamedTuple):
    """The numbers that `CcnAgent.params` describes."""

    discount: Array
    step_size: Array
    lambda_: Array
    max_gap: Array
    stage_steps: Array
    variance_floor: Array

    def checked(self) -> "CcnParams":
        return CcnParams(*checked_params(self, _RANGES))


@stored("_Memory", "output cell output_sensitivity cell_sensitivity")
class _Carry(NamedTuple):
    output: Array  # [stages, columns]
    cell: Array
    output_sensitivity: Array  # of the newest stage, shaped as its weights
    cell_sensitivity: Array


@stored("_Lasting", "frozen newest age mean variance variance_floor")
class _Stack(NamedTuple):
    """What a reset leaves alone: the frozen stages, and the statistics of all the outputs."""

    # A stage's weights are [rows, 4·columns]. The rows are for a column's own output, the inputs,
    # the outputs of all stages but the last, and a bias. The newest stage's are in the optimiser.
    frozen: Array
    newest: Array  # the index of the stage that learns
    age: Array  # its steps so far
    mean: Array  # [stages, columns]
    variance: Array
    variance_floor: Array


@stored("CcnAgent")
@dataclasses.dataclass(frozen=True)
class CcnAgent(ForwardAgent):
    """A Columnar-Constructive Network (Javed et al. 2023), which predicts online as it grows.

    A *column* is an LSTM with one unit, and columns are added in *stages*. A column reads the
    inputs and the standardised outputs of earlier stages. The newest stage and the linear readout
    learn by TD(λ) with RMSProp, on their exact gradient. Earlier stages are frozen.

    Args:
        num_inputs: the length of an observation.
        stages: how many stages it grows to; 1 gives a columnar network.
        columns: the number of columns in each stage.

    >>> import jax, jaxgt
    >>> agent = jaxgt.CcnAgent(num_inputs=2, stages=2, columns=4)
    >>> params = agent.params(discount=0.9, stage_steps=1000)
    >>> state = agent.init(params, jax.random.key(0))
    >>> jax.jit(agent.step)(params, state, [1.0, 0.0], 0.0)[1].features.shape
    (11,)
    """

    num_inputs: int
    stages: int = 4
    columns: int = 4
    _optimiser = optax.scale_by_rms(0.9999, eps=1e-16, bias_correction=True)

    def __post_init__(self) -> None:
        for name in ("num_inputs", "stages", "columns"):
            check_count(name, getattr(self, name), 1)

    def params(self, **values: ArrayLike) -> CcnParams:
        """Returns the agent's params, checked. A change mid-run applies at once.

        Args:
            discount: γ, in [0, 1] (0.9).
            step_size: RMSProp's (0.0003).
            lambda_: λ, in [0, 1] (0.99).
            max_gap: for how many steps in a row it goes on learning while the cumulant, or every
                input, is missing (10).
            stage_steps: the steps from one stage to the next (500,000).
            variance_floor: the least variance by which a column's output is standardised (0.01).
        """
        own = {"step_size": 3e-4, "lambda_": 0.99, "stage_steps": 5e5, "variance_floor": 0.01}
        return make_params(CcnParams, DEFAULTS | own, values)

    def _init_network(self, key: Array) -> tuple[Array, _Carry, _Stack, int]:
        rows = self.num_inputs + (self.stages - 1) * self.columns + 2
        shape = (self.stages, rows, 4 * self.columns)
        weights = jax.random.uniform(key, shape, jnp.float32, -0.01, 0.01)
        zeros = jnp.zeros_like(weights[0])
        rest = jnp.zeros((self.stages, self.columns), jnp.float32)
        stack = _Stack(weights, jnp.int32(0), jnp.int32(0), rest, rest + 1, jnp.float32(1))
        return weights[0], _Carry(rest, rest, zeros, zeros), stack, rest.size

    def _grow(self, params: CcnParams, state: ForwardState, search: Array) -> ForwardState:
        stack = state._persistent
        growing = search & (stack.newest < self.stages - 1)
        due = growing & (stack.age >= params.stage_steps.astype(jnp.int32))
        stack = stack._replace(age=stack.age + growing, variance_floor=params.variance_floor)
        state = dataclasses.replace(state, _persistent=stack)
        return run_if(due, _add_stage, state) if self.stages > 1 else state

    def _advance(
        self, weights: Array, carry: _Carry, stack: _Stack, observation: Array
    ) -> tuple[_Carry, _Stack, Array]:
        scale = _scale(stack)
        earlier = jnp.zeros((self.stages, self.columns), jnp.float32)
        outputs, cells, newest = [], [], tuple[Array, ...]()
        for stage in range(self.stages):
            own = jnp.where(stage == stack.newest, weights, stack.frozen[stage])
            seen = jnp.concatenate([observation, earlier[:-1].ravel()])
            recalled = jnp.tile(carry.output[stage], 4)
            gates = affine(own[1:], seen) + own[0] * recalled
            exists = stage <= stack.newest
            output, cell = unfused(lstm_update, gates.reshape(4, -1), carry.cell[stage])
            outputs.append(jnp.where(exists, output, 0))
            cells.append(jnp.where(exists, cell, 0))
            earlier = earlier.at[stage].set((outputs[-1] - stack.mean[stage]) * scale[stage])
            this = seen, recalled, gates, carry.cell[stage]
            newest = select(stage == stack.newest, this, newest) if stage else this

        sensitivities = _sensitivities(weights[0], carry, *newest)
        carry = _Carry(jnp.stack(outputs), jnp.stack(cells), *sensitivities)
        rate = jnp.where(jnp.arange(self.stages) <= stack.newest, _STATISTICS_RATE, 0)[:, None]
        deviation = carry.output - stack.mean
        stack = stack._replace(
            mean=stack.mean + rate * deviation,
            variance=stack.variance + rate * (deviation**2 - stack.variance),
        )
        return carry, stack, earlier.ravel()

    def _gradient(self, carry: _Carry, stack: _Stack, readout: Array) -> Array:
        slopes = (readout.reshape(self.stages, -1) * _scale(stack))[stack.newest]
        return jnp.tile(slopes, 4)[None, :] * carry.output_sensitivity


def _scale(stack: _Stack) -> Array:
    return jax.lax.rsqrt(jnp.maximum(stack.variance, stack.variance_floor))


def _sensitivities(
    recurrent: Array, carry: _Carry, seen: Array, recalled: Array, gates: Array, cell: Array
) -> list[Array]:
    """Returns the derivatives of each column's output and cell by the newest stage's weights."""

    # Columns do not interact, so one pull-back serves all.
    def slopes(gates: Array, cell: Array, recurrent: Array) -> list[tuple[Array, Array, Array]]:
        pull_back = jax.vjp(lstm_update, gates.reshape(4, -1), cell)[1]
        one, zero = jnp.ones_like(cell), jnp.zeros_like(cell)
        found = []
        for by_gates, by_cell in map(pull_back, ((one, zero), (zero, one))):
            by_output = jnp.sum(by_gates * recurrent.reshape(4, -1), axis=0)
            found.append((by_gates.ravel(), jnp.tile(by_output, 4), jnp.tile(by_cell, 4)))
        return found

    rows = jnp.broadcast_to(jnp.append(seen, 1)[:, None], (len(seen) + 1, len(recalled)))
    read = unfused(jnp.concatenate, [recalled[None, :], rows])
    return [
        by_gates[None, :] * read
        + by_output[None, :] * carry.output_sensitivity
        + by_cell[None, :] * carry.cell_sensitivity
        for by_gates, by_output, by_cell in unfused(slopes, gates, cell, recurrent)
    ]


def _add_stage(state: ForwardState) -> ForwardState:
    """Freezes the newest stage, and starts to train the next."""
    stack, zeros = state._persistent, jnp.zeros_like(state._weights.network)
    is_newest = (jnp.arange(len(stack.frozen)) == stack.newest)[:, None, None]
    frozen = jnp.where(is_newest, state._weights.network[None], stack.frozen)
    return dataclasses.replace(
        state,
        _weights=state._weights._replace(network=frozen[stack.newest + 1]),
        _carry=state._carry._replace(output_sensitivity=zeros, cell_sensitivity=zeros),
        _persistent=stack._replace(frozen=frozen, newest=stack.newest + 1, age=jnp.int32(1)),
        _eligibility=state._eligibility._replace(network=zeros),
    )
