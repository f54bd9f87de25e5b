"""Recurrent cells, behind the one interface that truncated BPTT and RTRL train."""

import dataclasses
from typing import Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt.base import Params
from jaxgt.checks import check_count, check_names, check_part
from jaxgt.io.names import stored


class Cell(Protocol):
    """A recurrent cell. Its state is a vector that is 0 at first and begins with its output."""

    def sizes(self) -> tuple[int, int]:
        """Returns the lengths of the state and of the output."""

    def init(self, key: Array, num_inputs: int) -> Params:
        """Returns the first weights, as any pytree."""

    def step(self, weights: Params, state: Array, inputs: Array) -> tuple[Array, Array]:
        """Returns the next state and the output."""


def _layer(key: Array, num_inputs: int, units: int, gates: int) -> Array:
    """Returns random weights, with a row for each input and a last one for the bias."""
    shape, bound = (num_inputs + 1, gates * units), units**-0.5
    return jax.random.uniform(key, shape, jnp.float32, -bound, bound)


def affine(weights: Array, *inputs: Array) -> Array:
    """Returns [inputs…, 1] @ weights, so the last row of the weights is the bias."""
    joined = jnp.concatenate([*inputs, jnp.ones(1, jnp.float32)])
    return jnp.dot(joined, weights, precision=lax.Precision.HIGHEST)


def sigmoid(values: Array) -> Array:
    """Returns the logistic function by way of tanh, which XLA's CPU backend computes faster."""
    return 0.5 + 0.5 * jnp.tanh(0.5 * values)


def lstm_update(gates: Array, memory: Array) -> tuple[Array, Array]:
    """Returns the output and memory. The gates' rows are: input, forget, output, candidate."""
    memory = sigmoid(gates[1]) * memory + sigmoid(gates[0]) * jnp.tanh(gates[3])
    return sigmoid(gates[2]) * jnp.tanh(memory), memory


@dataclasses.dataclass(frozen=True)
class _Sized:
    units: int

    def sizes(self) -> tuple[int, int]:
        return self.units, self.units


@stored("Rnn", "units")
class Rnn(_Sized):
    def init(self, key: Array, num_inputs: int) -> Array:
        return _layer(key, num_inputs + self.units, self.units, 1)

    def step(self, weights: Array, state: Array, inputs: Array) -> tuple[Array, Array]:
        state = jnp.tanh(affine(weights, inputs, state))
        return state, state


@stored("Gru", "units")
class Gru(_Sized):
    def init(self, key: Array, num_inputs: int) -> tuple[Array, Array]:
        first, second = jax.random.split(key)
        return _layer(first, num_inputs, self.units, 3), _layer(second, self.units, self.units, 3)

    def step(self, weights: Params, state: Array, inputs: Array) -> tuple[Array, Array]:
        from_inputs = affine(weights[0], inputs).reshape(3, -1)
        from_state = affine(weights[1], state).reshape(3, -1)
        reset, update = sigmoid(from_inputs[:2] + from_state[:2])
        state = update * state + (1 - update) * jnp.tanh(from_inputs[2] + reset * from_state[2])
        return state, state


@stored("Lstm", "units")
class Lstm(_Sized):
    def sizes(self) -> tuple[int, int]:
        return 2 * self.units, self.units

    def init(self, key: Array, num_inputs: int) -> Array:
        weights = _layer(key, num_inputs + self.units, self.units, 4)
        return weights.at[-1, self.units : 2 * self.units].add(1)  # the forget gate's bias

    def step(self, weights: Array, state: Array, inputs: Array) -> tuple[Array, Array]:
        gates = affine(weights, inputs, state[: self.units]).reshape(4, -1)
        output, memory = lstm_update(gates, state[self.units :])
        return jnp.concatenate([output, memory]), output


_CELLS: dict[str, type[Rnn | Gru | Lstm]] = {"rnn": Rnn, "gru": Gru, "lstm": Lstm}


def make_cell(cell: str | Cell, units: int) -> Cell:
    """Returns the cell with this name and size, or the given cell once it is checked."""
    if not isinstance(cell, str):
        check_part("cell", cell, Cell)
        return cell
    check_names([cell], _CELLS, "cell")
    check_count("units", units, 1)
    return _CELLS[cell](units)
