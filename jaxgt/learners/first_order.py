"""The learners that read all of a wide agent's inputs: true online TD(λ), with a bound.

That is SwiftTD's update. But the step-sizes are given, and all predictions share them.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import settled
from jaxgt._xla.reductions import total
from jaxgt.io.names import stored

Vectors = tuple[Array, ...]


@stored("Affine", "vectors bias")
class Affine(NamedTuple):
    """A number for each feature: a vector for each view of the inputs, and one for the bias."""

    vectors: Vectors
    bias: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...], views: int, rows: int) -> "Affine":
        return cls((jnp.zeros((*shape, rows), jnp.float32),) * views, jnp.zeros(shape, jnp.float32))

    def __call__(self, views: Vectors) -> Array:
        if self.bias.ndim:
            return jax.vmap(Affine.__call__, (0, None))(self, views)
        products = (own * view for own, view in zip(self.vectors, views, strict=True))
        return total(functools.reduce(lax.add, products)) + self.bias


def _combined(*terms: tuple[Array | int, Affine]) -> Affine:
    """Returns the sum of each factor times its numbers. A factor may differ by prediction."""

    def add(*arrays: Array) -> Array:
        return sum(jnp.expand_dims(a, -1) * x for (a, _), x in zip(terms, arrays, strict=True))  # type: ignore[return-value]

    vectors = tuple(map(add, *(each.vectors for _, each in terms)))
    return Affine(vectors, sum(factor * each.bias for factor, each in terms))  # type: ignore[arg-type]


class Transition(NamedTuple):
    """What the learners need to know of one step. All but `drift` have the cumulant's shape."""

    cumulant: Array
    discount: Array
    trace_decay: Array  # γλ
    teaches: Array
    drift: Array  # the share of the views that their means have just taken up


@stored("FirstOrder", "weights traces lead steps size value moved")
class FirstOrder(NamedTuple):
    """One linear learner's state.

    All but `steps` and `size` have a leading axis if there are several predictions.
    """

    weights: Affine
    traces: Affine
    lead: Affine | None  # the weights less their recent mean, if it predicts with that
    steps: Affine  # each feature's step-size times its last value
    size: Array  # the share of those that the bound allowed
    value: Array  # the last prediction of the weights themselves, without averaging
    moved: Array  # how much the update that followed changed that prediction

    @classmethod
    def zeros(cls, shape: tuple[int, ...], views: int, rows: int, averages: bool) -> "FirstOrder":
        own, shared = Affine.zeros(shape, views, rows), Affine.zeros((), views, rows)
        return cls(own, own, own if averages else None, shared, shared.bias, own.bias, own.bias)

    def step(
        self, views: Vectors, steps: Affine, bound: Array, transition: Transition
    ) -> tuple["FirstOrder", Array, Array]:
        """Returns the next learner, the prediction, and the TD error or 0 if it taught nothing."""
        cumulant, discount, trace_decay, teaches, drift = transition
        value, overlap, echo = self.weights(views), self.traces(views), self.steps(views)
        prediction = value - self.lead(views) if self.lead else value
        size = bound / jnp.maximum(bound, steps(views))
        error = jnp.where(teaches, cumulant + discount * value - self.value, 0)
        undone = jnp.where(teaches, -self.moved * self.size, 0)
        gain, moved = size * (1 - trace_decay * overlap), error * overlap + undone * echo
        error, undone, gain, moved, prediction = settled((error, undone, gain, moved, prediction))

        change = (error, self.traces), (undone, self.steps)
        weights = _combined((1, self.weights), *change)
        # The bias makes up for the new means, so that no prediction moves.
        weights = weights._replace(bias=weights.bias + drift * (value - self.weights.bias))
        lasts = jnp.where(teaches, jnp.minimum(discount, 0.999), 1)
        lead = self.lead and _combined((lasts, self.lead), *change)
        # Done first, so that the traces can then be changed in place.
        weights, lead, traces = settled((weights, lead, self.traces))
        traces = _combined((trace_decay, traces), (gain, steps))
        return FirstOrder(weights, traces, lead, steps, size, value, moved), prediction, error
