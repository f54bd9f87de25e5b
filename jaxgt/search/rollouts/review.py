"""The tester of a `Memory`: which candidates have earned the place of which features."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt._xla.control import select
from jaxgt.learners.moments import dot, ratio
from jaxgt.search.rollouts.evidence import (
    DAMPING,
    OF_ACTIONS,
    OF_NEXT,
    OF_TARGETS,
    Evidence,
    ridge_weights,
    system,
)
from jaxgt.search.stepwise import Fitted, backward, forward, inverse_of, losses, regress

_NOVELTY = 0.003
_TENURE = 2  # a candidate must be worth this many times a useful feature to displace it
_REMEMBERED = 0.8  # of a merit, for a round: once the host has learned, its gradient says little
# The next observation counts for this share of its t², and at most this multiple of the bar. So it
# fills the slots that are idle, and gives way to whatever the targets clearly need.
_NEXT_SHARE, _NEXT_MOST = 0.5, 1.5

_SHARING, _RELIANCE = 0.1, 8e4  # a ridge; and the t² that all of the actions' variance counts for
_CHANCE = 4  # the t² that is taken off that, as noise
_LEAST_UNEXPLAINED = 0.02


class Selection(NamedTuple):
    """The result of a round's test, with an entry for each slot."""

    kept: Array  # bool, for as many as were admitted
    merit: Array  # the t² that losing a kept one would cost the host, or lately would have
    worth: Array  # the same, or what it earns by the next observation


def _reliance(evidence: Evidence, on: Array) -> Array:
    """Returns how much the host seems to lean on each feature.

    Stepwise regression would call either of two near copies free, but a host trained by gradient
    spreads its weights over both, as a ridge regression does.
    """
    of_actions = evidence.sums._replace(gradient=evidence.sums.gradient[OF_ACTIONS])
    _, weights = ridge_weights(of_actions, on, _SHARING)
    share = ratio(jnp.sum(weights**2, axis=1), evidence.totals[OF_ACTIONS].sum())
    return _RELIANCE * jnp.maximum(share - _CHANCE / evidence.sums.count, 0)


def _unexplained_actions(evidence: Evidence) -> Array:
    """Returns the share of the actions' variance that the features leave, or 1 if none is seen.

    A host whose policy is nearly deterministic has little to gain from a new feature, and much to
    lose.
    """
    left, whole = (each[OF_ACTIONS].sum() for each in (evidence.squares, evidence.totals))
    return jnp.where(whole > 0, jnp.clip(ratio(left, whole), _LEAST_UNEXPLAINED, 1), 1)


def review(evidence: Evidence, admitted: Array, count: int, merit: Array, bar: Array) -> Selection:
    """Ends a round. `admitted` marks `count` of the slots, which the inputs follow in the sums."""
    sums, slots, variance = evidence.sums, len(admitted), evidence.variance
    inputs = len(sums.mean) - slots
    on = jnp.pad(admitted, (0, inputs), constant_values=True)
    # The actions may keep a feature, but not admit one: the host chose them without it.
    of_host = jnp.where(OF_TARGETS[:, None] | (on & ~OF_NEXT[:, None]), variance, 0)

    def for_next(t_squared: Array) -> Array:
        return jnp.minimum(_NEXT_SHARE * t_squared, _NEXT_MOST * bar)

    def gain(squares: Array, own: Array) -> Array:
        ahead = ratio(squares[OF_NEXT], variance[OF_NEXT]).max(axis=0) / own
        return jnp.maximum(ratio(squares, of_host).max(axis=0) / own, for_next(ahead))

    unit, _, left = regress(sums, on, jnp.float32(0), jnp.float32(DAMPING))
    tried = on | forward(
        left, ~on & (unit > 0), gain, _NOVELTY, bar / _unexplained_actions(evidence)
    )
    unit, root = system(sums, tried)
    inverse, earned = inverse_of(root), jnp.pad(_REMEMBERED * merit, (0, inputs))
    earned = jnp.maximum(earned, _reliance(evidence, on))

    def merits(fitted: Fitted) -> tuple[Array, Array]:
        ahead = losses(fitted._replace(weight=fitted.weight[OF_NEXT]), variance[OF_NEXT])
        return jnp.maximum(losses(fitted, of_host), earned), for_next(ahead)

    def price(fitted: Fitted) -> Array:
        own, ahead = merits(fitted)
        held = jnp.maximum(jnp.where(own > bar, _TENURE * own, own), 1.01 * ahead)
        return jnp.where(on, held, jnp.maximum(own, ahead)).at[slots:].set(jnp.inf)

    fitted = Fitted(inverse, dot(unit * sums.gradient, inverse), tried)
    fitted = backward(fitted, price, count + inputs, -1)
    kept, (own, ahead) = fitted.admitted[:slots], (each[:slots] for each in merits(fitted))
    sound = jnp.isfinite(own + ahead).all() & (kept.sum() == count)
    found = Selection(kept, kept * own, kept * jnp.maximum(own, ahead))
    return select(sound, found, Selection(admitted, merit, merit))


def screening_noise(evidence: Evidence) -> Array:
    """Returns each question's noise, raised for the next observation so that it counts for less."""
    return evidence.noise / jnp.where(OF_NEXT, _NEXT_SHARE, 1)
