"""The sums from which least squares is solved, in a form that is accurate in float32.

They are centred, and hold the errors of the current weights in place of the targets. The *scatter*
is the centred sum of outer products. Rounding in it slows the convergence of repeated solves, but
does not move the point that they converge to.
"""

import functools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import settled
from jaxgt._xla.ring import as_rows
from jaxgt.io.names import stored

dot = functools.partial(jnp.matmul, precision=lax.Precision.HIGHEST)


def ratio(above: Array, below: Array) -> Array:
    """Returns the quotient, or 0 where `below` is not positive."""
    return jnp.where(below > 0, above / jnp.where(below > 0, below, 1), 0)


def cholesky(matrix: Array, ridge: Array) -> Array:
    """Returns the lower factor of a symmetric matrix with a ridge on its diagonal."""
    ridged = matrix + np.eye(len(matrix), dtype=np.float32) * ridge
    # LAPACK reads by columns, so the transpose saves a slow copy.
    return lax.linalg.cholesky(settled(ridged).T, symmetrize_input=False)


@stored("Moments", "count mean flat_scatter error gradient")
class Moments(NamedTuple):
    """Sums over some steps, of the features x and of the predictions' errors e."""

    count: Array  # type: ignore[assignment]
    mean: Array  # float32[rows]
    flat_scatter: Array  # Σ(x − mean)(x − mean)ᵀ, kept flat like a ring
    error: Array  # float32[predictions], the mean
    gradient: Array  # float32[predictions, rows], Σe(x − mean)

    @classmethod
    def empty(cls, rows: int, predictions: int) -> "Moments":
        shapes = (), rows, rows * rows, predictions, (predictions, rows)
        return cls(*(jnp.zeros(shape, jnp.float32) for shape in shapes))

    @classmethod
    def of(cls, features: Array, errors: Array, counted: Array) -> "Moments":
        """Returns the moments of the steps that are `counted`. Time is the first axis."""
        counts = counted.astype(jnp.float32)
        shares = ratio(counts, counts.sum())
        mean, error = dot(shares, features), dot(shares, errors)
        centred = counts[:, None] * (features - mean)
        scatter, gradient = dot(centred.T, centred), dot((errors - error).T, centred)
        return cls(counts.sum(), mean, scatter.ravel(), error, gradient)

    @property
    def scatter(self) -> Array:
        return as_rows(self.flat_scatter, len(self.mean))

    @property
    def squares(self) -> Array:
        return self.flat_scatter[:: len(self.mean) + 1]

    def merged(self, other: "Moments") -> "Moments":
        """Returns the moments of both sets of steps (Chan, Golub and LeVeque 1979)."""
        count = self.count + other.count
        share = ratio(other.count, count)
        gap, miss = other.mean - self.mean, other.error - self.error
        between, gap = settled((self.count * share * gap, gap))
        return Moments(
            count,
            self.mean + share * gap,
            settled(self.scatter + other.scatter + jnp.outer(between, gap)).ravel(),
            self.error + share * miss,
            self.gradient + other.gradient + jnp.outer(miss, between),
        )

    def faded(self, kept: Array) -> "Moments":
        """Returns the moments with their weight times `kept`. At 0, even a NaN in them is gone."""
        scales: tuple[Array | int, ...] = kept, 1, kept, 1, kept
        return Moments(
            *(jnp.where(kept > 0, by * x, 0) for by, x in zip(scales, self, strict=True))
        )

    def corrected(self, change: Array, centre: Array, rise: Array) -> "Moments":
        """Returns the moments as if rise + change·(x − centre) were added to each prediction."""
        error = self.error - rise - dot(change, self.mean - centre)
        return self._replace(error=error, gradient=self.gradient - dot(change, self.scatter))
