"""Arithmetic units: Trask et al.'s (2018), Vaccaro et al.'s, and Madsen and Johansen's (2020)."""

import dataclasses
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from jaxgt.automl.arithmetic.tetration import iterated_exp
from jaxgt.checks import check_count, check_names
from jaxgt.io.names import stored

_TOWERS = "nalubtc", "nalubtc_free", "nalubtc_unclamped"
KINDS = ("nac", "nac_product", "nalu", "nalub", *_TOWERS, "nau", "nmu")
_EPSILON, _LARGEST_EXPONENT, _HEIGHT_UNITS = 1e-7, 30.0, 8
_BOUNDS = {"nau": (-1, 1), "nmu": (0, 1)}
Weights = dict[str, Any]


def _matvec(matrix: Array, vector: Array) -> Array:
    """Multiplies without `dot`, which an accelerator may round too coarsely for exact sums."""
    return jnp.sum(matrix * vector[None, :], axis=1)


@stored("ArithmeticUnit")
@dataclasses.dataclass(frozen=True)
class ArithmeticUnit:
    """A layer that is meant to learn arithmetic exactly, and so to extrapolate.

    Args:
        kind: "nac" adds and "nac_product" multiplies, with weights drawn to −1, 0 and 1. "nalu"
            gates between the two, and "nalub" adds a bias. "nalubtc" adds in a space that is some
            number of logarithms down, from 0 to 2, which a small network chooses. In
            "nalubtc_free" that number is one free weight, and "nalubtc_unclamped" also lets the
            towers leave their domain. "nau" adds and "nmu" multiplies, with clipped weights.
        outputs: the length of the output.

    >>> import jax, jax.numpy as jnp, jaxgt
    >>> unit = jaxgt.ArithmeticUnit("nmu", outputs=1)
    >>> weights = unit.init(jax.random.key(0), num_inputs=3)
    >>> print(unit.apply(weights | {"w": jnp.array([[1.0, 1, 0]])}, jnp.array([3.0, -5, 7])))
    [-15.]
    """

    kind: str
    outputs: int

    def __post_init__(self) -> None:
        check_names([self.kind], KINDS, "kind of unit")
        check_count("outputs", self.outputs, 1)

    def init(self, key: Array, num_inputs: int) -> Weights:
        """Returns the first weights, as a dict."""
        keys, bound = jax.random.split(key, 4), (6 / (num_inputs + self.outputs)) ** 0.5

        def uniform(index: int, low: float, high: float) -> Array:
            shape = self.outputs, num_inputs
            return jax.random.uniform(keys[index], shape, jnp.float32, low, high)

        if self.kind in _BOUNDS:
            reach = min(0.5, bound)
            return {"w": uniform(0, *((-reach, reach) if self.kind == "nau" else (0.25, 0.75)))}
        weights: Weights = {"w": uniform(0, -bound, bound), "m": uniform(1, -bound, bound)}
        if self.kind in ("nalu", "nalub"):
            weights["gate"] = uniform(2, -bound, bound)
        if self.kind.startswith("nalub"):
            weights["bias"] = jnp.zeros(self.outputs, jnp.float32)
        if self.kind == "nalubtc":
            weights["height"] = (
                eqx.nn.Linear(num_inputs, _HEIGHT_UNITS, dtype=jnp.float32, key=keys[2]),
                eqx.nn.Linear(_HEIGHT_UNITS, "scalar", dtype=jnp.float32, key=keys[3]),
            )
        elif self.kind in _TOWERS:
            weights["height"] = jax.random.uniform(keys[2], (), jnp.float32, 0, 2)
        return weights

    def apply(self, weights: Weights, inputs: Array) -> Array:
        """Returns the output for one vector of inputs."""
        if self.kind == "nau":
            return _matvec(weights["w"], inputs)
        if self.kind == "nmu":
            return jnp.prod(weights["w"] * inputs[None, :] + 1 - weights["w"], axis=1)
        matrix, bias = jnp.tanh(weights["w"]) * jax.nn.sigmoid(weights["m"]), weights.get("bias", 0)
        if self.kind in _TOWERS:
            height, clamped = weights["height"], self.kind != "nalubtc_unclamped"
            if self.kind == "nalubtc":
                height = 2 * jax.nn.sigmoid(height[1](jnp.tanh(height[0](inputs))))
            lowered = iterated_exp(-height, inputs, clamped)
            return iterated_exp(height, _matvec(matrix, lowered) + bias, clamped)
        added: Array = _matvec(matrix, inputs) + bias
        exponent = _matvec(matrix, jnp.log(jnp.abs(inputs) + _EPSILON)) + bias
        multiplied = jnp.exp(jnp.minimum(exponent, _LARGEST_EXPONENT))  # as when dividing by 0
        if "gate" not in weights:
            return added if self.kind == "nac" else multiplied
        gate = jax.nn.sigmoid(_matvec(weights["gate"], inputs))
        return gate * added + (1 - gate) * multiplied

    def project(self, weights: Weights) -> Weights:
        """Returns the weights, clipped for "nau" and "nmu". Call it after each update."""
        bounds = _BOUNDS.get(self.kind)
        return {"w": jnp.clip(weights["w"], *bounds)} if bounds else weights
