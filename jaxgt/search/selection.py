"""The tester of `Agent.v2`: stepwise regression, once a round, on the learner's sums."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.control import select, settled
from jaxgt._xla.varying import varying_as
from jaxgt.base import Params
from jaxgt.learners.least_squares import FIRST_PENALTY, Fit, trace_decay
from jaxgt.learners.moments import Moments, dot, ratio
from jaxgt.search.stepwise import Fitted, backward, forward, inverse_of, losses, regress, without

_REMOVAL = 1 / 8  # of the t² that admits
_EXACT = 1e-10  # noise below this share of the prediction's variance is rounding
_LUCK = 0.3  # the tests' thresholds fall as this power of the unexplained share of variance
_STUCK = 1e-4  # of a feature's usual deviation
_WILDEST_PAST = 100  # a newcomer's imputed variance, as a multiple of that in the round


class Constraints(NamedTuple):
    """Which features the tester may admit and remove, and how many it may keep."""

    candidates: Array  # bool[rows], those that it may admit
    removable: Array
    reads: Array  # float32[rows, rows]; a row that an admitted one reads must stay
    capacity: int


class _Noise(NamedTuple):
    """The size and the correlation of each prediction's errors, which scale its t² tests."""

    latest: Array  # the round's mean squared error
    usual: Array  # the same, but slow to rise, so that one bad round does not empty the slots
    unexplained: Array  # that as a share of the return's variance
    relative_to_naive: Array  # or of the errors of a naive forecast, if that is more
    correlation: Array  # the steps that an error lasts, which together are one piece of evidence

    @classmethod
    def of(cls, fit: Fit, trace_decay: Array) -> "_Noise":
        weight, scatter = fit.readout.weight, fit.past.scatter + fit.round.scatter
        squares = jnp.maximum(jnp.sum(weight * dot(weight, scatter), axis=1), 0)
        explained = ratio(squares, fit.past.count + fit.round.count)
        latest = jnp.maximum(ratio(fit.squares, fit.round.count), _EXACT * explained)
        usual = jnp.where(fit.noise > 0, jnp.minimum(latest, 2 * fit.noise), latest)
        unexplained = ratio(usual, usual + explained)
        relative_to_naive = jnp.clip(ratio(usual * fit.round.count, fit.naive), unexplained, 1)
        return cls(
            latest, usual, unexplained, relative_to_naive, 1 / jnp.maximum(1 - trace_decay, 0.004)
        )

    @property
    def inflation(self) -> Array:
        """The factor on the noise in a test. It is larger where little is explained."""
        return self.correlation * self.relative_to_naive**_LUCK


def _imputed(past: Moments, round_: Moments, slopes: Array, old: Array, new: Array) -> Moments:
    """Returns the past, with each `new` feature taken to have been its regression on the `old`."""
    mix = jnp.where(new, slopes, old * np.eye(len(new), dtype=np.float32))
    scatter, gap = dot(mix.T, dot(past.scatter, mix)), dot(past.mean - round_.mean, mix)
    # A feature that was nearly still in this round can have any slope, and imply a wild past.
    implied = jnp.abs(ratio(jnp.diagonal(scatter), past.count)) + gap**2
    shrink = jnp.sqrt(ratio(_WILDEST_PAST * ratio(round_.squares, round_.count), implied))
    shrink = settled(jnp.where(new, jnp.minimum(shrink, 1), 1))
    mean = jnp.where(new, round_.mean + shrink * gap, past.mean)
    scatter, gradient = shrink[:, None] * scatter * shrink, shrink * dot(past.gradient, mix)
    return Moments(past.count, mean, scatter.ravel(), past.error, gradient)


def _admit(fit: Fit, params: Params, floor: Array, candidates: Array, noise: _Noise) -> Fit:
    """Admits candidates, forgets some of the past, and moves the round's sums into it."""
    rows = len(floor)
    unit, slopes, left = regress(fit.round, fit.admitted, floor, fit.damping)
    sound = jnp.all(jnp.isfinite(slopes))
    slopes = jnp.where(sound, unit[:, None] * slopes, 0)
    variance, novelty = (
        (noise.inflation * noise.latest)[:, None],
        1e-6 + 0.01 * noise.unexplained.min(),
    )
    candidates = candidates & ~fit.admitted & (unit > 0)

    def gain(squares: Array, own: Array) -> Array:
        return jnp.max(ratio(squares, variance), axis=0) / own

    chosen = forward(left, candidates, gain, novelty, params.significance)
    # A jump in the errors makes a change in the world likelier.
    alarm = jnp.clip(ratio(noise.latest, fit.noise), 1, 4)
    trust = fit.challenger.trust(noise.correlation, alarm * params.vigilance)
    chosen, kept = settled((sound & chosen, fit.share_to_keep(params.memory, trust)))
    mix = ratio(slopes[:, :rows], unit)
    # The slope on an input that has stuck is fitted to rounding, and would swamp the challenger.
    moved = fit.round.squares * fit.readout.scale**2 > _STUCK**2 * fit.round.count
    change = jnp.where(moved, slopes[:, rows:].T, 0)
    rise = fit.round.error - dot(change, fit.round.mean - fit.readout.centre)
    return fit._replace(
        past=_imputed(fit.past.faded(kept), fit.round, mix, fit.admitted, chosen),
        admitted=fit.admitted | chosen,
        penalty=jnp.where(chosen, FIRST_PENALTY, fit.penalty),
        noise=noise.usual,
        challenger=fit.challenger.next_round(rise, change, acted_on=trust > 0),
    ).emptied_round()


def _prune(fit: Fit, params: Params, floor: Array, constraints: Constraints, noise: _Noise) -> Fit:
    """Removes features, and finds what losing each of the rest would cost, and its penalty."""
    whole, unit, ridge, root, weight, slope, sound = fit.system(floor)
    inverse, variance = inverse_of(root), noise.inflation * noise.usual
    fitted = Fitted(inverse, weight + dot(slope, inverse), fit.admitted)

    def price(fitted: Fitted) -> Array:
        is_read = dot(fitted.admitted.astype(jnp.float32), constraints.reads) > 0
        return jnp.where(
            constraints.removable & ~is_read, losses(fitted, variance[:, None]), jnp.inf
        )

    bar = _REMOVAL * params.significance
    inverse, weight, admitted = backward(fitted, price, constraints.capacity, bar)
    worth = jnp.where(admitted, ratio(weight**2, whole.count * jnp.diagonal(inverse)), 0)

    # MacKay's rule: a penalty is the noise over the weight's square, times how well it is known.
    known = jnp.maximum(1 - ridge * jnp.diagonal(inverse), 1e-3)
    signal = jnp.max(ratio(weight**2, variance[:, None]), axis=0) / whole.count
    wanted = jnp.clip(params.sparsity * known / jnp.maximum(signal, 1e-6), 1e-6, whole.count)
    # No weight should be far above the return's size, nor drift where the damping hides it.
    least = whole.count * fit.damping * jnp.minimum(100 * noise.unexplained.min(), 1)
    least = jnp.maximum(least, jnp.min(noise.correlation * noise.unexplained))
    penalty = jnp.where(unit > 0, jnp.maximum(jnp.sqrt(fit.penalty * wanted), least), FIRST_PENALTY)

    found, before = (admitted, penalty, worth), (fit.admitted, fit.penalty, fit.worth)
    admitted, penalty, worth = settled(select(sound & jnp.isfinite(worth).all(), found, before))
    fit = fit.refitted(whole, unit, jnp.where(admitted, 0, -fit.readout.weight))
    challenger = fit.challenger._replace(change=jnp.where(admitted, fit.challenger.change, 0))
    return fit._replace(admitted=admitted, penalty=penalty, worth=worth, challenger=challenger)


def review(
    fit: Fit, params: Params, discount: Array, floor: Array, constraints: Constraints
) -> Fit:
    """Ends a round. The weights that are left are not yet the best, so the caller solves."""
    noise = settled(_Noise.of(fit, trace_decay(discount, params.bootstrap)))
    return _prune(
        _admit(fit, params, floor, constraints.candidates, noise), params, floor, constraints, noise
    )


def worths(fit: Fit, floor: Array) -> Array:
    """Returns each feature's worth, the most squared error that losing it would add.

    Features are removed one at a time, cheapest first, and each keeps the highest cost that it had
    on the way. `fit.worth` is only the first such cost, which is near 0 for a useful feature that
    has a near copy. The last cost alone would miss one of two that help only together.
    """
    system = fit.system(floor)
    inverse = inverse_of(system.root)

    def remove(carry: tuple[Fitted, Array]) -> tuple[Fitted, Array]:
        fitted, most = carry
        inverse, weight, admitted = fitted
        costs = jnp.where(admitted, ratio(weight[0] ** 2, jnp.diagonal(inverse)), 0)
        cheapest = jnp.argmin(jnp.where(admitted, jnp.nan_to_num(costs), jnp.inf))
        return without(fitted, cheapest, admitted[cheapest]), jnp.maximum(most, costs)

    def of(weight: Array) -> Array:
        start = varying_as((Fitted(inverse, weight[None], system.unit > 0), jnp.zeros_like(weight)))
        most: Array = lax.while_loop(lambda carry: carry[0].admitted.any(), remove, start)[1]
        return most

    return jnp.where(system.sound, ratio(lax.map(of, system.weight), system.whole.count), fit.worth)
