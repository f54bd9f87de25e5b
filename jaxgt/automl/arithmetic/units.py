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
_GATED = "nalu", "nalub", "nalub_separate"
KINDS = ("nac", "nac_product", *_GATED, *_TOWERS, "nau", "nmu")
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

    Most kinds have the weight matrix `W = tanh(w) * sigmoid(m)`, whose entries tend to settle at
    −1, 0 or 1. Then `W @ x` adds and subtracts inputs, and `exp(W @ log|x|)` multiplies and divides
    them. The kinds are:

    - `"nac"`: the neural accumulator of Trask et al. (2018), which is `W @ x`.
    - `"nac_product"`: its multiplying form, `exp(W @ log|x|)`.
    - `"nalu"`: their neural arithmetic logic unit, in which a gate `sigmoid(G @ x)` blends the two.
    - `"nalub"`: Vaccaro et al.'s (2021) NALU, which adds one bias after both products with `W`.
    - `"nalub_separate"`: our variant, in which each path and the gate have a bias of their own.
      It learns to add a constant far more often.
    - `"nalubtc"`: takes the logarithm h times, applies `W` and a bias, and exponentiates h times.
      So the height h = 0 adds, and h = 1 multiplies. A small network chooses a real h from 0 to 2.
    - `"nalubtc_free"`: the same, but h is one learned number.
    - `"nalubtc_unclamped"`: as `"nalubtc_free"`, without the guard against overflow. It can
      return NaN.
    - `"nau"`: Madsen and Johansen's (2020) neural addition unit, `w @ x`.
    - `"nmu"`: their neural multiplication unit, `prod(w * x + 1 - w)`. These last two need
      `project` after each update.

    Args:
        kind: one of the names above.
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
        """Returns random initial weights, as a dict.

        Args:
            key: a JAX random key.
            num_inputs: the length of the vectors that `apply` will be given.
        """
        keys, bound = jax.random.split(key, 4), (6 / (num_inputs + self.outputs)) ** 0.5

        def uniform(index: int, low: float, high: float) -> Array:
            shape = self.outputs, num_inputs
            return jax.random.uniform(keys[index], shape, jnp.float32, low, high)

        if self.kind in _BOUNDS:
            reach = min(0.5, bound)
            return {"w": uniform(0, *((-reach, reach) if self.kind == "nau" else (0.25, 0.75)))}
        weights: Weights = {"w": uniform(0, -bound, bound), "m": uniform(1, -bound, bound)}
        if self.kind in _GATED:
            weights["gate"] = uniform(2, -bound, bound)
        if self.kind.startswith("nalub"):
            weights["bias"] = jnp.zeros(self.outputs, jnp.float32)
        if self.kind == "nalub_separate":
            weights["product_bias"] = jnp.zeros(self.outputs, jnp.float32)
            weights["gate_bias"] = jnp.zeros(self.outputs, jnp.float32)
        if self.kind == "nalubtc":
            weights["height"] = (
                eqx.nn.Linear(num_inputs, _HEIGHT_UNITS, dtype=jnp.float32, key=keys[2]),
                eqx.nn.Linear(_HEIGHT_UNITS, "scalar", dtype=jnp.float32, key=keys[3]),
            )
        elif self.kind in _TOWERS:
            weights["height"] = jax.random.uniform(keys[2], (), jnp.float32, 0, 2)
        return weights

    def apply(self, weights: Weights, inputs: Array) -> Array:
        """Returns the output, of shape `[outputs]`, for one vector of inputs.

        Args:
            weights: a dict like the one that `init` returns.
            inputs: an array of shape `[num_inputs]`. Use `jax.vmap` for a batch.
        """
        if self.kind == "nau":
            return _matvec(weights["w"], inputs)
        if self.kind == "nmu":
            return jnp.prod(weights["w"] * inputs[None, :] + 1 - weights["w"], axis=1)
        matrix = jnp.tanh(weights["w"]) * jax.nn.sigmoid(weights["m"])
        bias: Array | int = weights.get("bias", 0)
        if self.kind in _TOWERS:
            height, clamped = weights["height"], self.kind != "nalubtc_unclamped"
            if self.kind == "nalubtc":
                height = 2 * jax.nn.sigmoid(height[1](jnp.tanh(height[0](inputs))))
            lowered = iterated_exp(-height, inputs, clamped)
            return iterated_exp(height, _matvec(matrix, lowered) + bias, clamped)
        added: Array = _matvec(matrix, inputs) + bias
        logarithms = jnp.log(jnp.abs(inputs) + _EPSILON)
        product_bias: Array | int = weights.get("product_bias", bias)
        exponent = _matvec(matrix, logarithms) + product_bias
        multiplied = jnp.exp(jnp.minimum(exponent, _LARGEST_EXPONENT))  # as when dividing by 0
        if "gate" not in weights:
            return added if self.kind == "nac" else multiplied
        gate = jax.nn.sigmoid(_matvec(weights["gate"], inputs) + weights.get("gate_bias", 0))
        return gate * added + (1 - gate) * multiplied

    def project(self, weights: Weights) -> Weights:
        """Returns the weights, clipped to their allowed range. Call it after each update.

        The range is [−1, 1] for `"nau"` and [0, 1] for `"nmu"`. Other kinds have no limits.
        """
        bounds = _BOUNDS.get(self.kind)
        return {"w": jnp.clip(weights["w"], *bounds)} if bounds else weights
