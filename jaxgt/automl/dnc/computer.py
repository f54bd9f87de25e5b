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
    """The differentiable neural computer of Graves et al. (2016): a recurrent cell with a memory.

    At each step a controller network sees the input and the previous reads. It then writes to a
    matrix, the memory, and reads from it. Use it as the cell of a `BpttAgent`, or in your own scan.
    The output is the controller's output followed by the reads, `units + heads * width` numbers.

    No weight depends on `slots`, so trained weights also run with a larger memory. In our tests on
    copying, a small controller (`units=16`) that is trained by Adam with a step-size of 0.01
    generalises to longer sequences most reliably.

    Args:
        units: the length of the controller's output.
        slots: the number of rows in the memory. The time for a step grows with its square.
        width: the length of each row.
        heads: the number of rows that are read at each step, each as a weighted average.
        controller: any recurrent cell; by default, an LSTM. If its output's length is not `units`,
            the output is projected to that length and clipped to ±20.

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
        """Returns this DNC with a second DNC as its controller: Vaccaro et al.'s (2021) graft.

        Args:
            slots: the number of rows in the inner DNC's memory.
            width: the length of each of those rows.
            heads: the number of the inner DNC's read heads.
        """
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
        """Returns random initial weights, as a pytree, for input vectors of this length."""
        keys, controller_outputs = jax.random.split(key, 3), self._controller.sizes()[1]
        size = _size(Interface.shapes(self.width, self.heads))
        projection = eqx.nn.Linear(controller_outputs, self.units, dtype=jnp.float32, key=keys[1])
        return _Weights(
            self._controller.init(keys[0], num_inputs + self.heads * self.width),
            None if controller_outputs == self.units else projection,
            eqx.nn.Linear(self.units, size, dtype=jnp.float32, key=keys[2]),
        )

    def step(self, weights: _Weights, state: Array, inputs: Array) -> tuple[Array, Array]:
        """Returns the next state and the output, for one step of one sequence.

        Args:
            weights: weights like those that `init` returns.
            state: a vector of length `sizes()[0]`, which is zero at the start of a sequence.
            inputs: a vector of length `num_inputs`.
        """
        _, reads, inner, *parts = _unflatten(state, self._shapes)
        inner, hidden = self._controller.step(weights.controller, inner, jnp.append(inputs, reads))
        if weights.projection is not None:
            hidden = jnp.clip(weights.projection(hidden), -_LARGEST, _LARGEST)
        interface = _unflatten(weights.interface(hidden), Interface.shapes(self.width, self.heads))
        memory, reads = access(Memory(*parts), Interface(*interface))
        output = jnp.append(hidden, reads)
        return jnp.concatenate([output, inner, *(part.ravel() for part in memory)]), output
