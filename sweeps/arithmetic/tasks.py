"""What the arithmetic units learn. Each is tested outside the range that it is trained on."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.dnc import sequences
from jaxgt.io.names import stored
from jaxgt.study.job import Outputs

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "hard tanh": jax.nn.hard_tanh,
    "sigmoid": jax.nn.sigmoid,
    "tanh": jnp.tanh,
    "softsign": jax.nn.soft_sign,
    "ReLU6": jax.nn.relu6,
    "ELU": jax.nn.elu,
    "ReLU": jax.nn.relu,
    "none": lambda values: values,
}

# By the number of inputs. Each function takes [inputs, batch].
FUNCTIONS: dict[int, dict[str, Callable[[Any], Any]]] = {
    1: {"2x": lambda x: 2 * x[0], "x + 3": lambda x: x[0] + 3},
    2: {
        "x + y": lambda x: x[0] + x[1],
        "x × y": lambda x: x[0] * x[1],
        "x ÷ y": lambda x: x[0] / x[1],
        "x ^ ln y": lambda x: x[0] ** jnp.log(x[1]),
    },
    4: {"(a + b)(a + b + c + d)": lambda x: (x[0] + x[1]) * (x[0] + x[1] + x[2] + x[3])},
}
TEST_STREAM = Stream(np.uint32(0), np.uint32(0))  # type: ignore[arg-type]


def _uniform(stream: Stream, low: float, high: float, *shape: int) -> Array:
    stream = Stream(*map(jnp.asarray, stream))
    return low + (high - low) * stream.uniform(0, int(np.prod(shape))).reshape(shape)


@stored("Identity")
@dataclasses.dataclass(frozen=True)
class Identity:
    """Trask et al.'s autoencoder of one number. The task is the index of an activation."""

    test_inputs = np.linspace(-20, 20, 81, dtype=np.float32)

    def init(self, key: Array) -> list[eqx.nn.Linear]:
        sizes = zip((1, 8, 8, 8), (8, 8, 8, 1), jax.random.split(key, 4), strict=True)
        return [eqx.nn.Linear(m, n, dtype=jnp.float32, key=own) for m, n, own in sizes]

    def _errors(self, task: Array, layers: list[eqx.nn.Linear], numbers: Array) -> Array:
        values = numbers[:, None]
        for layer in layers[:-1]:
            values = lax.switch(task, list(ACTIVATIONS.values()), jax.vmap(layer)(values))
        return jax.vmap(layers[-1])(values)[:, 0] - numbers

    def loss(self, task: Array, weights: Any, stream: Stream) -> Array:
        return jnp.mean(self._errors(task, weights, _uniform(stream, -5, 5, 32)) ** 2)

    def test(self, task: Array, weights: Any) -> Outputs:
        return {"error": jnp.abs(self._errors(task, weights, jnp.asarray(self.test_inputs)))}


@stored("Function", "layers num_inputs batch")
@dataclasses.dataclass(frozen=True)
class Function:
    """Units that learn a function on U[1, 2], and are tested on U[2, 6]. The task is its index."""

    layers: tuple[jaxgt.ArithmeticUnit, ...]
    num_inputs: int
    batch: int

    def init(self, key: Array) -> list[Any]:
        widths = self.num_inputs, *(layer.outputs for layer in self.layers)
        keys = jax.random.split(key, len(self.layers))
        return [layer.init(keys[k], widths[k]) for k, layer in enumerate(self.layers)]

    def project(self, weights: list[Any]) -> list[Any]:
        return [layer.project(own) for layer, own in zip(self.layers, weights, strict=True)]

    def _errors(self, task: Array, weights: list[Any], inputs: Array) -> tuple[Array, Array]:
        targets = jnp.stack([f(inputs) for f in FUNCTIONS[self.num_inputs].values()])[task]
        for layer, own in zip(self.layers, weights, strict=True):
            inputs = jax.vmap(layer.apply, (None, 1), 1)(own, inputs)
        return inputs[0] - targets, targets

    def loss(self, task: Array, weights: Any, stream: Stream) -> Array:
        return jnp.mean(self._errors(task, weights, self.training_inputs(stream))[0] ** 2)

    def test(self, task: Array, weights: Any) -> Outputs:
        errors, targets = self._errors(task, weights, self.test_inputs(self.num_inputs))
        return {"error": jnp.sqrt(jnp.mean(errors**2) / jnp.mean(targets**2))}

    def training_inputs(self, stream: Stream) -> Array:
        return _uniform(stream, 1, 2, self.num_inputs, self.batch)

    @staticmethod
    def test_inputs(num_inputs: int) -> Array:
        return _uniform(TEST_STREAM, 2, 6, num_inputs, 1024)


@stored("RunningSum", "cell")
@dataclasses.dataclass(frozen=True)
class RunningSum:
    """A cell that sums numbers from U[−1, 1]. Errors are shares of the target's variance."""

    cell: jaxgt.ArithmeticLstm

    def init(self, key: Array) -> Any:
        return sequences.init(self.cell, key, 1, 1)

    def _squares(self, weights: Any, inputs: Array) -> tuple[Array, Array]:
        sums = jnp.cumsum(inputs, axis=0)
        return (sequences.unroll(self.cell, weights, inputs) - sums) ** 2, sums

    def loss(self, task: None, weights: Any, stream: Stream) -> Array:
        return jnp.mean(self._squares(weights, _uniform(stream, -1, 1, 10, 8, 1))[0])

    def test(self, task: None, weights: Any) -> Outputs:
        squares, sums = self._squares(weights, _uniform(TEST_STREAM, -1, 1, 100, 128, 1))
        return {f"error_{n}": jnp.mean(squares[:n]) / jnp.var(sums[:n]) for n in (10, 100)}
