"""Recurrent cells, behind the one interface that truncated BPTT and RTRL train."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt.checks import check_count, check_names, check_part
from jaxgt.io.names import stored


class Cell(Protocol):
    """Its weights are any pytree. Its state is a vector, 0 at first, led by its output."""

    def sizes(self) -> tuple[int, int]:
        """The lengths of the state and of the output."""

    def init(self, key: Array, num_inputs: int) -> Any:
        """The first weights."""

    def step(self, weights: Any, state: Array, inputs: Array) -> tuple[Array, Array]:
        """The next state, and the output."""


def _layer(key: Array, num_inputs: int, units: int, gates: int) -> Array:
    """A row for each input, and a last one for the bias."""
    shape, bound = (num_inputs + 1, gates * units), units**-0.5
    return jax.random.uniform(key, shape, jnp.float32, -bound, bound)


def affine(weights: Array, *inputs: Array) -> Array:
    joined = jnp.concatenate([*inputs, jnp.ones(1, jnp.float32)])
    return jnp.dot(joined, weights, precision=lax.Precision.HIGHEST)


def sigmoid(values: Array) -> Array:
    """Through tanh, which XLA's CPU backend computes faster than the logistic function."""
    return 0.5 + 0.5 * jnp.tanh(0.5 * values)


def lstm_update(gates: Array, memory: Array) -> tuple[Array, Array]:
    """The output and memory, from rows for the input, forget and output gates and the candidate."""
    memory = sigmoid(gates[1]) * memory + sigmoid(gates[0]) * jnp.tanh(gates[3])
    return sigmoid(gates[2]) * jnp.tanh(memory), memory


@stored("Rnn", "units")
@dataclasses.dataclass(frozen=True)
class Rnn:
    units: int

    def sizes(self) -> tuple[int, int]:
        return self.units, self.units

    def init(self, key: Array, num_inputs: int) -> Array:
        return _layer(key, num_inputs + self.units, self.units, 1)

    def step(self, weights: Array, state: Array, inputs: Array) -> tuple[Array, Array]:
        state = jnp.tanh(affine(weights, inputs, state))
        return state, state


@stored("Gru", "units")
@dataclasses.dataclass(frozen=True)
class Gru:
    units: int

    def sizes(self) -> tuple[int, int]:
        return self.units, self.units

    def init(self, key: Array, num_inputs: int) -> tuple[Array, Array]:
        first, second = jax.random.split(key)
        return _layer(first, num_inputs, self.units, 3), _layer(second, self.units, self.units, 3)

    def step(self, weights: Any, state: Array, inputs: Array) -> tuple[Array, Array]:
        seen, recalled = (
            affine(layer, values).reshape(3, -1)
            for layer, values in zip(weights, (inputs, state), strict=True)
        )
        recall, keep = sigmoid(seen[:2] + recalled[:2])
        state = keep * state + (1 - keep) * jnp.tanh(seen[2] + recall * recalled[2])
        return state, state


@stored("Lstm", "units")
@dataclasses.dataclass(frozen=True)
class Lstm:
    units: int

    def sizes(self) -> tuple[int, int]:
        return 2 * self.units, self.units

    def init(self, key: Array, num_inputs: int) -> Array:
        weights = _layer(key, num_inputs + self.units, self.units, 4)
        return weights.at[-1, self.units : 2 * self.units].add(1)  # remember, at first

    def step(self, weights: Array, state: Array, inputs: Array) -> tuple[Array, Array]:
        gates = affine(weights, inputs, state[: self.units]).reshape(4, -1)
        output, memory = lstm_update(gates, state[self.units :])
        return jnp.concatenate([output, memory]), output


_CELLS: dict[str, Callable[[int], Cell]] = {"rnn": Rnn, "gru": Gru, "lstm": Lstm}


def make_cell(cell: str | Cell, units: int) -> Cell:
    if not isinstance(cell, str):
        check_part("cell", cell, Cell)
        return cell
    check_names([cell], _CELLS, "cell")
    check_count("units", units, 1)
    return _CELLS[cell](units)
