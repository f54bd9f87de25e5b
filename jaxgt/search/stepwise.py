"""Stepwise regression on sums: the tester of `Agent.v2` and of `Memory`.

Forward selection admits the candidates that explain most of what the admitted features leave, and
backward elimination removes the features whose loss would cost least. So a copy is worth nothing,
and one that helps only beside others is seen. A t² is the largest over the targets.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from jaxgt._xla.control import settled
from jaxgt._xla.varying import varying_as
from jaxgt.learners.least_squares import units
from jaxgt.learners.moments import Moments, cholesky, dot, ratio

_MOST_ADMITTED, _MOST_REMOVED = 10, 16  # in a round


class Fitted(NamedTuple):
    """A least-squares fit, in the form from which a feature can be removed without a new solve."""

    inverse: Array  # float32[rows, rows], of the scatter
    weight: Array  # float32[targets, rows]
    admitted: Array  # bool[rows]


def regress(sums: Moments, on: Array, floor: Array, damping: Array) -> tuple[Array, Array, Array]:
    """Regresses the features and errors on the features that are `on`.

    Returns the features' units, the slopes as float32[rows, rows + targets], and the scatter that
    is left, as its transpose.
    """
    unit = settled(units(sums, floor))
    scaled = jnp.vstack([unit[:, None] * sums.scatter, sums.gradient]) * unit
    ridge = settled(jnp.where(on & (unit > 0), damping, 1))
    root = cholesky(jnp.where(on[:, None] & on, scaled[: len(on)], 0), ridge)
    explained = solve_triangular(root, jnp.where(on, scaled, 0).T, lower=True)
    slopes = solve_triangular(root, explained, lower=True, trans="T")
    return unit, slopes, scaled - dot(explained.T, explained[:, : len(on)])


def forward(
    left: Array,
    candidates: Array,
    gain_of: Callable[[Array, Array], Array],
    novelty: Array | float,
    bar: Array,
) -> Array:
    """Returns which candidates to admit, taking each time the one with the largest t².

    `gain_of` makes that from the squares of what is left of the gradients, and the share of each
    feature that is its own. A gain counts in full only if that share is well over `novelty`.
    """
    rows = len(candidates)

    def admit(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        left, chosen = carry
        own = jnp.maximum(jnp.diagonal(left), 0) + novelty
        gains = jnp.where(candidates & ~chosen, gain_of(left[rows:] ** 2, own), -1)
        best = jnp.argmax(gains)
        left -= jnp.outer(left[:, best], left[best] / own[best])
        return left, chosen | ((jnp.arange(rows) == best) & (gains[best] > bar))

    start = varying_as((left, jnp.zeros(rows, bool)))
    chosen: Array = lax.fori_loop(0, _MOST_ADMITTED, admit, start)[1]
    return chosen


def inverse_of(root: Array) -> Array:
    """Returns the inverse of the matrix that has this lower Cholesky factor."""
    half = solve_triangular(root, jnp.eye(len(root), dtype=jnp.float32), lower=True)
    return dot(half.T, half)


def without(fitted: Fitted, row: Array, goes: Array) -> Fitted:
    """Returns the fit with the feature in `row` removed if `goes`, and otherwise unchanged."""
    inverse, weight, admitted = fitted
    spread = jnp.where(goes, ratio(inverse[row], inverse[row, row]), 0)
    return Fitted(
        inverse - jnp.outer(inverse[row], spread),
        weight - jnp.outer(weight[:, row], spread),
        admitted & ~(goes & (jnp.arange(len(admitted)) == row)),
    )


def losses(fitted: Fitted, variance: Array) -> Array:
    """Returns the t² that removing each feature would lose."""
    inverse, weight, _ = fitted
    return ratio(jnp.max(ratio(weight**2, variance), axis=0), jnp.diagonal(inverse))


def backward(
    fitted: Fitted, price: Callable[[Fitted], Array], capacity: int, bar: Array | float
) -> Fitted:
    """Removes the cheapest features, while there are too many or their price is below the bar."""

    def remove(_: int, fitted: Fitted) -> Fitted:
        costs = jnp.where(fitted.admitted, price(fitted), jnp.inf)
        worst = jnp.argmin(costs)
        goes = costs[worst] < jnp.where(fitted.admitted.sum() > capacity, jnp.inf, bar)
        return without(fitted, worst, goes)

    left: Fitted = lax.fori_loop(0, _MOST_REMOVED, remove, varying_as(fitted))
    return left
