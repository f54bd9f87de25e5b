"""Recurrent Trace Units (Elelimy et al. 2024)."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import unfused
from jaxgt.baselines.cells import affine
from jaxgt.baselines.forward import ForwardAgent
from jaxgt.checks import check_count, check_switch
from jaxgt.io.names import stored


@stored("_Weights", "poles first second")
class _Weights(NamedTuple):
    poles: Array  # [2, units]: ν and ln φ, for a radius exp(−e^ν) and an angle φ
    first: Array  # [inputs + 1, units], into each unit's a
    second: Array  # and into its b


@stored("_Memory", "a b a_sensitivity b_sensitivity")
class _Carry(NamedTuple):
    a: Array
    b: Array
    a_sensitivity: _Weights  # a unit depends only on its own column of each weight
    b_sensitivity: _Weights


@stored("RtuAgent")
@dataclasses.dataclass(frozen=True)
class RtuAgent(ForwardAgent):
    """Recurrent Trace Units (Elelimy et al. 2024), which predict online with an exact gradient.

    A unit is a pair of numbers that rotates and decays at learned rates, and is driven by the
    inputs. Units do not read one another, so their gradient is cheap to carry forward in time. It
    learns by TD(λ) with Adam, whose `step_size` is 0.0003 by default.

    Args:
        num_inputs: the length of an observation.
        units: the number of pairs. Each gives two features.
        nonlinear: whether the ReLU is inside the recurrence, and not only on the output.

    >>> import jax, jaxgt
    >>> agent = jaxgt.RtuAgent(num_inputs=2, units=4)
    >>> params = agent.params(discount=0.9)
    >>> state = agent.init(params, jax.random.key(0))
    >>> jax.jit(agent.step)(params, state, [1.0, 0.0], 0.0)[1].features.shape
    (11,)
    """

    num_inputs: int
    units: int = 32
    nonlinear: bool = False

    def __post_init__(self) -> None:
        check_count("num_inputs", self.num_inputs, 1)
        check_count("units", self.units, 1)
        object.__setattr__(self, "nonlinear", check_switch("nonlinear", self.nonlinear))

    def _init_network(self, key: Array) -> tuple[_Weights, _Carry, None, int]:
        pole_key, input_key = jax.random.split(key)
        squared_radius, turn = jax.random.uniform(pole_key, (2, self.units), jnp.float32, 1e-6)
        poles = jnp.log(jnp.stack([-0.5 * jnp.log(squared_radius), 2 * jnp.pi * turn]))
        shape, bound = (2, self.num_inputs + 1, self.units), (3 / self.num_inputs) ** 0.5
        inputs = jax.random.uniform(input_key, shape, jnp.float32, -bound, bound).at[:, -1].set(0)
        weights = _Weights(poles, *inputs)
        zeros, rest = jax.tree.map(jnp.zeros_like, weights), jnp.zeros(self.units, jnp.float32)
        return weights, _Carry(rest, rest, zeros, zeros), None, 2 * self.units

    def _advance(
        self, weights: _Weights, carry: _Carry, persistent: None, observation: Array
    ) -> tuple[_Carry, None, Array]:
        rate, angle, cos, sin, gain = unfused(_rotation, weights.poles)
        turned_a, turned_b = cos * carry.a - sin * carry.b, cos * carry.b + sin * carry.a
        into_a, into_b = affine(weights.first, observation), affine(weights.second, observation)
        a, b = turned_a + gain * into_a, turned_b + gain * into_b

        gain_slope = rate * (1 - gain**2) / gain
        direct = jnp.append(observation, 1)[:, None] * gain[None, :]
        a_poles = jnp.stack([gain_slope * into_a - rate * turned_a, -angle * turned_b])
        b_poles = jnp.stack([gain_slope * into_b - rate * turned_b, angle * turned_a])
        a_now = _Weights(a_poles, direct, jnp.zeros_like(direct))
        b_now = _Weights(b_poles, jnp.zeros_like(direct), direct)

        def carried(
            value: Array, now: _Weights, own: _Weights, other: _Weights, sin: Array
        ) -> _Weights:
            passes = jnp.logical_or(value > 0, not self.nonlinear)[None, :]
            terms = zip(now, own, other, strict=True)
            return _Weights(
                *(jnp.where(passes, n + cos[None] * s + sin[None] * o, 0) for n, s, o in terms)
            )

        a_sensitivity = carried(a, a_now, carry.a_sensitivity, carry.b_sensitivity, -sin)
        b_sensitivity = carried(b, b_now, carry.b_sensitivity, carry.a_sensitivity, sin)
        outputs = jnp.maximum(a, 0), jnp.maximum(b, 0)
        pair = outputs if self.nonlinear else (a, b)
        return _Carry(*pair, a_sensitivity, b_sensitivity), None, jnp.concatenate(outputs)

    def _gradient(self, carry: _Carry, persistent: None, readout: Array) -> _Weights:
        of_a = jnp.where(carry.a > 0, readout[: self.units], 0)[None, :]
        of_b = jnp.where(carry.b > 0, readout[self.units :], 0)[None, :]
        pairs = zip(carry.a_sensitivity, carry.b_sensitivity, strict=True)
        return _Weights(*(of_a * a + of_b * b for a, b in pairs))


def _rotation(poles: Array) -> tuple[Array, ...]:
    """Returns e^ν, φ, r cos φ, r sin φ and √(1 − r²), for each unit's radius r and angle φ."""
    rate, angle = jnp.exp(poles)
    radius = jnp.exp(-rate)
    gain = jnp.sqrt(jnp.maximum(1 - radius**2, 1e-7))
    return rate, angle, radius * jnp.cos(angle), radius * jnp.sin(angle), gain
