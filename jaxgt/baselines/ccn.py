"""Columnar-Constructive Networks (Javed et al. 2023)."""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.control import run_if, select, unfused
from jaxgt.baselines.cells import affine, lstm_update
from jaxgt.baselines.forward import ForwardAgent, ForwardState
from jaxgt.baselines.params import RANGES, with_defaults
from jaxgt.checks import Range, check_count, checked_all
from jaxgt.io.names import stored

_STATISTICS_RATE = 1e-5
_RANGES = RANGES | {"stage_steps": Range(1, 2**30), "variance_floor": Range(1e-12)}


@stored("CcnParams")
class CcnParams(NamedTuple):
    """See `CcnAgent.params`."""

    discount: Array
    step_size: Array
    lambda_: Array
    max_gap: Array
    stage_steps: Array
    variance_floor: Array

    def checked(self) -> "CcnParams":
        return CcnParams(**checked_all(self._asdict(), _RANGES))


@stored("_Memory", "output cell output_sensitivity cell_sensitivity")
class _Memory(NamedTuple):
    output: Array  # [stages, columns]
    cell: Array
    output_sensitivity: Array  # of the newest stage, shaped as its weights
    cell_sensitivity: Array


@stored("_Lasting", "frozen newest age mean variance variance_floor")
class _Lasting(NamedTuple):
    # A stage's weights are [rows, 4·columns]. The rows are for a column's own output, the inputs,
    # the outputs of all stages but the last, and a bias. The newest stage's are in the optimiser.
    frozen: Array
    newest: Array
    age: Array
    mean: Array  # [stages, columns]
    variance: Array
    variance_floor: Array


@stored("CcnAgent")
@dataclasses.dataclass(frozen=True)
class CcnAgent(ForwardAgent):
    """A rival: one-unit LSTMs that are added in stages, with TD(λ) and RMSProp.

    A column reads the inputs and the standardised outputs of earlier stages. Only the newest stage
    learns, by its exact gradient; the readout always does.

    Args:
        num_inputs: the length of an observation.
        stages: how many there are in the end; 1 gives a columnar network.
        columns: in each stage.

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

    def __post_init__(self) -> None:
        for name in ("num_inputs", "stages", "columns"):
            check_count(name, getattr(self, name), 1)

    def params(self, **values: ArrayLike) -> CcnParams:
        """By default discount=0.9, step_size=0.0003 (RMSProp's), lambda_=0.99 and max_gap=10.

        Args:
            stage_steps: steps from one stage to the next (500,000).
            variance_floor: the least variance by which an output is standardised (0.01).

        A change mid-run applies at once.
        """
        own = {"step_size": 3e-4, "lambda_": 0.99, "stage_steps": 5e5, "variance_floor": 0.01}
        return CcnParams(**with_defaults(values, **own)).checked()

    def _optimiser(self) -> Any:
        return optax.scale_by_rms(0.9999, eps=1e-16, bias_correction=True)

    def _start(self, key: Array) -> tuple[Array, _Memory, _Lasting, int]:
        rows = self.num_inputs + (self.stages - 1) * self.columns + 2
        shape = (self.stages, rows, 4 * self.columns)
        weights = jax.random.uniform(key, shape, jnp.float32, -0.01, 0.01)
        zeros, rest = (
            jnp.zeros_like(weights[0]),
            jnp.zeros((self.stages, self.columns), jnp.float32),
        )
        lasting = _Lasting(weights, jnp.int32(0), jnp.int32(0), rest, rest + 1, jnp.float32(1))
        return weights[0], _Memory(rest, rest, zeros, zeros), lasting, rest.size

    def _before_step(self, params: CcnParams, state: ForwardState, search: Array) -> ForwardState:
        lasting = state._lasting
        growing = search & (lasting.newest < self.stages - 1)
        due = growing & (lasting.age >= params.stage_steps.astype(jnp.int32))
        lasting = lasting._replace(age=lasting.age + growing, variance_floor=params.variance_floor)
        state = dataclasses.replace(state, _lasting=lasting)
        return run_if(due, _add_stage, state) if self.stages > 1 else state

    def _advance(
        self, weights: Array, memory: _Memory, lasting: _Lasting, observation: Array
    ) -> tuple[_Memory, _Lasting, Array]:
        scale = _scale(lasting)
        earlier = jnp.zeros((self.stages, self.columns), jnp.float32)
        outputs, cells, newest = [], [], None
        for stage in range(self.stages):
            own = jnp.where(stage == lasting.newest, weights, lasting.frozen[stage])
            seen = jnp.concatenate([observation, earlier[:-1].ravel()])
            recalled = jnp.tile(memory.output[stage], 4)
            gates = affine(own[1:], seen) + own[0] * recalled
            exists = stage <= lasting.newest
            output, cell = unfused(lstm_update, gates.reshape(4, -1), memory.cell[stage])
            outputs.append(jnp.where(exists, output, 0))
            cells.append(jnp.where(exists, cell, 0))
            earlier = earlier.at[stage].set((outputs[-1] - lasting.mean[stage]) * scale[stage])
            this = seen, recalled, gates, memory.cell[stage]
            newest = this if newest is None else select(stage == lasting.newest, this, newest)

        assert newest is not None
        sensitivities = _sensitivities(weights[0], memory, *newest)
        memory = _Memory(jnp.stack(outputs), jnp.stack(cells), *sensitivities)
        rate = jnp.where(jnp.arange(self.stages) <= lasting.newest, _STATISTICS_RATE, 0)[:, None]
        deviation = memory.output - lasting.mean
        lasting = lasting._replace(
            mean=lasting.mean + rate * deviation,
            variance=lasting.variance + rate * (deviation**2 - lasting.variance),
        )
        return memory, lasting, earlier.ravel()

    def _gradient(self, memory: _Memory, lasting: _Lasting, readout: Array) -> Array:
        slopes = (readout.reshape(self.stages, -1) * _scale(lasting))[lasting.newest]
        return jnp.tile(slopes, 4)[None, :] * memory.output_sensitivity


def _scale(lasting: _Lasting) -> Array:
    return jax.lax.rsqrt(jnp.maximum(lasting.variance, lasting.variance_floor))


def _sensitivities(
    recurrent: Array, memory: _Memory, seen: Array, recalled: Array, gates: Array, cell: Array
) -> list[Array]:
    """Of each column's output and cell. Columns do not interact, so one pull-back serves all."""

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
        + by_output[None, :] * memory.output_sensitivity
        + by_cell[None, :] * memory.cell_sensitivity
        for by_gates, by_output, by_cell in unfused(slopes, gates, cell, recurrent)
    ]


def _add_stage(state: ForwardState) -> ForwardState:
    lasting, zeros = state._lasting, jnp.zeros_like(state._weights.network)
    is_newest = (jnp.arange(len(lasting.frozen)) == lasting.newest)[:, None, None]
    frozen = jnp.where(is_newest, state._weights.network[None], lasting.frozen)
    return dataclasses.replace(
        state,
        _weights=state._weights._replace(network=frozen[lasting.newest + 1]),
        _memory=state._memory._replace(output_sensitivity=zeros, cell_sensitivity=zeros),
        _lasting=lasting._replace(frozen=frozen, newest=lasting.newest + 1, age=jnp.int32(1)),
        _eligibility=state._eligibility._replace(network=zeros),
    )
