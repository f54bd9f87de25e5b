"""Real-time recurrent learning (Williams and Zipser 1989)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.varying import varying_as
from jaxgt.base import Params
from jaxgt.baselines.cells import Cell, make_cell
from jaxgt.baselines.forward import ForwardAgent
from jaxgt.checks import check_count
from jaxgt.io.names import stored


@stored("_Memory", "state sensitivity")
class _Carry(NamedTuple):
    state: Array
    sensitivity: Params  # like the weights, with a leading axis over the state


def _mix(shares: Array, rows: Array) -> Array:
    return jnp.tensordot(shares, rows, 1, precision=lax.Precision.HIGHEST)


@stored("RtrlAgent")
@dataclasses.dataclass(frozen=True)
class RtrlAgent(ForwardAgent):
    """A recurrent network that predicts online, trained by real-time recurrent learning.

    RTRL (Williams and Zipser 1989) carries the exact gradient forward in time, so nothing is
    truncated. It learns by TD(λ) with Adam, whose `step_size` is 0.0003 by default.

    Args:
        num_inputs: the length of an observation.
        cell: "rnn", "gru" or "lstm", or a cell object such as a `Dnc` or an `ArithmeticLstm`.
        units: the number of hidden units, for a cell that is given by name. A step is O(units⁴).

    >>> import jax, jaxgt
    >>> agent = jaxgt.RtrlAgent(num_inputs=2, cell="gru", units=4)
    >>> params = agent.params(discount=0.9)
    >>> state = agent.init(params, jax.random.key(0))
    >>> jax.jit(agent.step)(params, state, [1.0, 0.0], 0.0)[1].features.shape
    (7,)
    """

    num_inputs: int
    cell: str | Cell = "gru"
    units: int = 8

    def __post_init__(self) -> None:
        check_count("num_inputs", self.num_inputs, 1)
        make_cell(self.cell, self.units)

    def _init_network(self, key: Array) -> tuple[Params, _Carry, None, int]:
        cell = make_cell(self.cell, self.units)
        weights, (size, num_outputs) = cell.init(key, self.num_inputs), cell.sizes()
        sensitivity = jax.tree.map(lambda w: jnp.zeros((size, *w.shape), jnp.float32), weights)
        return weights, _Carry(jnp.zeros(size, jnp.float32), sensitivity), None, num_outputs

    def _advance(
        self, weights: Params, carry: _Carry, persistent: None, observation: Array
    ) -> tuple[_Carry, None, Array]:
        def step(weights: Params, state: Array) -> tuple[Array, Array]:
            return make_cell(self.cell, self.units).step(weights, state, observation)

        def row(unit: Array) -> Params:
            direct, through_state = pull_back(unit)
            return jax.tree.map(
                lambda now, past: now + _mix(through_state, past), direct, carry.sensitivity
            )

        state, pull_back, output = jax.vjp(step, weights, carry.state, has_aux=True)
        # A product of two matrices would take XLA's CPU backend out of its fused loop.
        sensitivity = lax.map(row, varying_as(jnp.eye(len(state), dtype=jnp.float32), state))
        return _Carry(state, sensitivity), None, output

    def _gradient(self, carry: _Carry, persistent: None, readout: Array) -> Params:
        return jax.tree.map(lambda rows: _mix(readout, rows[: len(readout)]), carry.sensitivity)
