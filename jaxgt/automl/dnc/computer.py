"""The differentiable neural computer, whose controller may be another one."""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.automl.dnc.memory import Interface, Memory, access
from jaxgt.baselines.cells import Cell, Lstm
from jaxgt.checks import check_count, check_part
from jaxgt.io.names import stored

_LARGEST = 20.0
Shapes = Sequence[tuple[int, ...]]


@stored("_Weights", "controller projection interface")
class _Weights(NamedTuple):
    controller: Any
    projection: eqx.nn.Linear | None
    interface: eqx.nn.Linear


def _size(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def _unflatten(vector: Array, shapes: Shapes) -> list[Array]:
    parts = jnp.split(vector, list(itertools.accumulate(map(math.prod, shapes[:-1]))))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


@stored("Dnc")
@dataclasses.dataclass(frozen=True)
class Dnc:
    """A recurrent cell with an external memory, for `BpttAgent` or your own scan.

    Its output is the controller's, and then what the heads read.

    Args:
        units: the length of the controller's output.
        slots, width, heads: the memory's rows and columns, and how many heads read it.
        controller: any cell, by default an LSTM. An output of another length is projected to
            `units`, and clipped to ±20.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> cell = jaxgt.Dnc(units=8, slots=4, width=3, heads=2).grafted()
    >>> weights = jax.eval_shape(lambda key: cell.init(key, num_inputs=5), jax.random.key(0))
    >>> jax.eval_shape(cell.step, weights, jnp.zeros(cell.sizes()[0]), jnp.ones(5))[1].shape
    (14,)
    """

    units: int = 64
    slots: int = 16
    width: int = 16
    heads: int = 2
    controller: Cell | None = None

    def __post_init__(self) -> None:
        for name in ("units", "slots", "width", "heads"):
            check_count(name, getattr(self, name), 1)
        check_part("controller", self._controller, Cell)

    def grafted(self, slots: int = 5, width: int = 10, heads: int = 2) -> "Dnc":
        """Returns this DNC, but controlled by a second one that has a memory of this size."""
        inner = Dnc(self.units, slots, width, heads, self.controller)
        return dataclasses.replace(self, controller=inner)

    @property
    def _controller(self) -> Cell:
        return Lstm(self.units) if self.controller is None else self.controller

    @property
    def _shapes(self) -> Shapes:
        """The shapes of the controller's output, the reads, its state, and the memory's parts."""
        own = (self.units,), (self.heads * self.width,), self._controller.sizes()[:1]
        return [*own, *Memory.shapes(self.slots, self.width, self.heads)]

    def sizes(self) -> tuple[int, int]:
        """Returns the lengths of the state, which starts at 0, and of the output."""
        return _size(self._shapes), _size(self._shapes[:2])

    def init(self, key: Array, num_inputs: int) -> _Weights:
        """Returns the first weights."""
        keys, given = jax.random.split(key, 3), self._controller.sizes()[1]
        size = _size(Interface.shapes(self.width, self.heads))
        projection = eqx.nn.Linear(given, self.units, dtype=jnp.float32, key=keys[1])
        return _Weights(
            self._controller.init(keys[0], num_inputs + self.heads * self.width),
            None if given == self.units else projection,
            eqx.nn.Linear(self.units, size, dtype=jnp.float32, key=keys[2]),
        )

    def step(self, weights: _Weights, state: Array, inputs: Array) -> tuple[Array, Array]:
        """Returns the next state, and the output."""
        _, reads, inner, *parts = _unflatten(state, self._shapes)
        inner, hidden = self._controller.step(weights.controller, inner, jnp.append(inputs, reads))
        if weights.projection is not None:
            hidden = jnp.clip(weights.projection(hidden), -_LARGEST, _LARGEST)
        interface = _unflatten(weights.interface(hidden), Interface.shapes(self.width, self.heads))
        memory, reads = access(Memory(*parts), Interface(*interface))
        output = jnp.append(hidden, reads)
        return jnp.concatenate([output, inner, *(part.ravel() for part in memory)]), output
