"""The tester of a `Memory`: which candidates have earned the place of which features."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt.learners.moments import dot
from jaxgt.search.rollouts.evidence import DAMPING, OF_TARGETS, Evidence, system
from jaxgt.search.stepwise import Fitted, backward, forward, gains, inverse_of, losses, regress

_NOVELTY = 0.003
_TENURE = 2  # a newcomer must be worth this many times the feature that it displaces
_REMEMBERED = 0.8  # of a merit, for a round: once the host has learned, its gradient says little
_PROMISING = 0.5  # of the t² that admits


class Verdict(NamedTuple):
    """An entry for each slot."""

    kept: Array  # bool, for as many as were admitted
    merit: Array  # the t² that losing a kept one would cost, or lately would have
    promising: Array  # bool: a candidate that deserves another round


def review(evidence: Evidence, admitted: Array, count: int, merit: Array, bar: Array) -> Verdict:
    """Ends a round. `admitted` marks `count` of the slots, which the inputs follow in the sums."""
    sums, slots = evidence.sums, len(admitted)
    inputs = len(sums.mean) - slots
    on, floor = jnp.pad(admitted, (0, inputs), constant_values=True), jnp.float32(0)
    variance = jnp.where(on | OF_TARGETS[:, None], evidence.variance, 0)
    unit, _, left = regress(sums, on, floor, jnp.float32(DAMPING))
    chosen = forward(left, ~on & (unit > 0), variance, _NOVELTY, bar)
    promising = ~chosen & (gains(left, variance, _NOVELTY)[0] > _PROMISING * bar)

    unit, root = system(sums, on | chosen)
    inverse, earned = inverse_of(root), jnp.pad(_REMEMBERED * merit, (0, inputs))

    def price(fitted: Fitted) -> Array:
        lost = losses(fitted, variance)
        lost = jnp.where(on, _TENURE * jnp.maximum(lost, earned), lost)
        return lost.at[slots:].set(jnp.inf)

    fitted = inverse, dot(unit * sums.gradient, inverse), on | chosen
    fitted = backward(fitted, price, count + inputs, -1)
    kept, worth = fitted[2][:slots], jnp.maximum(losses(fitted, variance), earned)[:slots]
    # A candidate that keeps losing to a near copy would otherwise hold its slot for good.
    promising = promising[:slots] & ~admitted & ~chosen.any()
    sound = jnp.isfinite(worth).all() & (kept.sum() == count)
    found = Verdict(kept, jnp.where(kept, worth, 0), promising)
    return select(sound, found, Verdict(admitted, merit, jnp.zeros_like(admitted)))
