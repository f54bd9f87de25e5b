"""The learner of `Agent.v2`: ridge regression of λ-returns on the admitted features.

It keeps the moments of the current round apart from those of the past, since only the round has
seen the candidates. All predictions share one scatter, and so one factorisation.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from jaxgt._xla.control import settled
from jaxgt.io.names import stored
from jaxgt.learners.challenger import Challenger
from jaxgt.learners.extent import Extent, Interval, widened
from jaxgt.learners.link import Link
from jaxgt.learners.moments import Moments, cholesky, dot, ratio
from jaxgt.learners.returns import return_errors

FIRST_PENALTY = 1.0
_DAMPING, _MOST_DAMPING = 1e-5, 1e-2  # of a feature's squares; it keeps the Cholesky factor real
_ROUNDING = 1e-6  # a feature that varies by less than this share of its mean is constant
_REMEMBERED = 1 / 3  # of the steps so far, so that early, poor targets fade


def trace_decay(discount: Array, bootstrap: Array) -> Array:
    """Returns γλ, for the λ at which predictions stand in for this share of a return."""
    return jnp.maximum(discount - bootstrap, 0) / (1 - bootstrap)


def units(moments: Moments, floor: Array) -> Array:
    """Returns 1 ÷ the root of each feature's squares, or 0 for one that is constant."""
    varies = moments.squares > moments.count * (_ROUNDING * moments.mean) ** 2
    squares = moments.squares + moments.count * floor**2
    return jnp.where(varies, lax.rsqrt(jnp.where(varies, squares, 1)), 0)


@stored("Readout", "level weight centre scale extent link")
class Readout(NamedTuple):
    """The predictions are level + weight·(x − centre), within the extent, through the link."""

    level: Array  # float32[predictions]
    weight: Array  # float32[predictions, rows]
    centre: Array
    scale: Array  # 1 ÷ each admitted feature's deviation, and 0 for the others
    extent: Extent
    link: Link


class Steps(NamedTuple):
    """Consecutive steps. Each but the first ends a transition, from the step before it."""

    features: Array  # float32[steps, rows]
    cumulant: Array  # float32[steps, predictions], as are the next two
    discount: Array
    teaches: Array  # bool
    cumulants: Interval  # their range so far

    @property
    def counted(self) -> Array:
        """Whether each step but the last has something to learn."""
        return jnp.any(self.teaches[1:], axis=1)

    @property
    def usual_discount(self) -> Array:
        """Each prediction's mean discount, or its latest if no step teaches it."""
        count = self.teaches.sum(axis=0, dtype=jnp.float32)
        mean = ratio(jnp.where(self.teaches, self.discount, 0).sum(axis=0), count)
        return jnp.where(count > 0, mean, self.discount[-1])

    def values(self, readout: Readout) -> Array:
        """Returns each prediction less its level, before it is clipped."""
        return dot(self.features - readout.centre, readout.weight.T)

    def errors(self, readout: Readout, values: Array, bootstrap: Array) -> Array:
        """Returns the target less the value, for all steps but the last; 0 if it has none."""
        discount, teaches = self.discount[1:], self.teaches[1:]
        low, high = readout.extent.bounds(self.cumulants, self.usual_discount)
        clipped = jnp.clip(values, *settled((low - readout.level, high - readout.level)))
        centred = self.cumulant[1:] - (1 - discount) * readout.level
        td_errors = jnp.where(teaches, centred + discount * clipped[1:] - clipped[:-1], 0)
        errors = return_errors(td_errors, jnp.where(teaches, trace_decay(discount, bootstrap), 0))
        return jnp.where(teaches, errors + (clipped - values)[:-1], 0)


class System(NamedTuple):
    """The normal equations of the admitted features, scaled to a diagonal near 1."""

    whole: Moments
    unit: Array  # what each feature was multiplied by; 0 if it takes no part
    ridge: Array
    root: Array  # the lower Cholesky factor
    weight: Array
    slope: Array  # of the penalised fit, in the weights
    sound: Array  # whether rounding has left them fit to solve


@stored(
    "Fit", "readout past round admitted penalty worth noise squares naive challenger steps damping"
)
class Fit(NamedTuple):
    """The weights, and the sums that they are solved from.

    Methods take a `floor`, the least standard deviation that each feature is treated as having.
    """

    readout: Readout
    past: Moments
    round: Moments
    admitted: Array  # bool[rows]
    penalty: Array  # of the ridge, in steps
    worth: Array  # float32[predictions, rows]: the mean squared error that losing each would add
    noise: Array  # float32[predictions], the usual mean squared error
    squares: Array  # the sum of squared errors in this round
    naive: Array  # the same, had the last cumulant been expected to last
    challenger: Challenger
    steps: Array  # learned from in earlier rounds
    damping: Array

    @classmethod
    def start(cls, admitted: Array, predictions: int) -> "Fit":
        moments = Moments.empty(len(admitted), predictions)
        zero, rows, _, each, weights = moments
        return cls(
            readout=Readout(
                each, weights, rows, rows, Extent.empty(predictions), Link.start(predictions)
            ),
            past=moments,
            round=moments,
            admitted=admitted,
            penalty=rows + FIRST_PENALTY,
            worth=weights,
            noise=each,
            squares=each,
            naive=each,
            challenger=Challenger(each, weights, each, each, each),
            steps=zero,
            damping=zero + _DAMPING,
        )

    def absorbed(self, steps: Steps, bootstrap: Array) -> "Fit":
        """Returns the fit with these steps in its sums. The weights are as they were."""
        readout, teaches = self.readout, steps.teaches[1:]
        values = steps.values(readout)
        errors = settled(steps.errors(readout, values, bootstrap))
        targets = readout.level + values[:-1] + errors
        returns = widened(readout.extent.returns, targets, teaches)
        bounds = readout.extent.bounds(steps.cumulants, steps.usual_discount)
        beyond = values[:-1] - jnp.clip(values[:-1], *(bound - readout.level for bound in bounds))
        link = readout.link.learned(
            readout.level + values[:-1],
            jnp.where(teaches, errors + beyond, 0),
            teaches,
            readout.extent.returns,
            self.steps + self.round.count,
        )
        lasting = ratio(steps.cumulant[:-1], 1 - steps.usual_discount)
        # The last step has no error yet. Masking it is quicker than a copy without it.
        padded = jnp.pad(errors, ((0, 1), (0, 0))), jnp.append(steps.counted, False)
        centred = steps.features - readout.centre
        return self._replace(
            readout=readout._replace(extent=Extent(returns, steps.cumulants), link=link),
            round=self.round.merged(Moments.of(steps.features, *padded)),
            squares=self.squares + jnp.sum(errors**2, axis=0),
            naive=self.naive + jnp.sum(jnp.where(teaches, targets - lasting, 0) ** 2, axis=0),
            challenger=self.challenger.updated(centred, errors, teaches, self.noise),
        )

    def system(self, floor: Array) -> System:
        """Returns the factorised normal equations of the past and this round together."""
        whole = self.past.merged(self.round)
        unit = settled(jnp.where(self.admitted, units(whole, floor), 0))
        ridge = settled(jnp.where(unit > 0, ratio(self.penalty, whole.count), 1))
        root = cholesky(unit[:, None] * whole.scatter * unit, ridge + self.damping)
        weight = ratio(self.readout.weight, unit)
        slope = unit * whole.gradient - ridge * weight
        # Exact sums would give no pivot below the damping.
        sound = jnp.all(jnp.diagonal(root) ** 2 > self.damping / 2) & jnp.isfinite(slope).all()
        return System(whole, unit, ridge, root, weight, slope, sound)

    def solved(self, floor: Array) -> "Fit":
        """Returns the fit with the best weights."""
        whole, unit, _, root, _, slope, sound = self.system(floor)
        change = settled(jnp.where(sound, cho_solve((root, True), slope.T).T, 0))
        fit = self.refitted(whole, unit, unit * change)
        # What the damping held back is dropped. Kept, rounding could make it grow at each solve.
        past = fit.past._replace(gradient=fit.past.gradient - self.damping * ratio(change, unit))
        damping = jnp.where(sound, 0.9, 4).astype(jnp.float32) * self.damping
        return fit._replace(past=past, damping=jnp.clip(damping, _DAMPING, _MOST_DAMPING))

    def refitted(self, whole: Moments, unit: Array, change: Array) -> "Fit":
        """Returns the fit with `change` added to its weights, and the best levels for those."""
        old, scale = self.readout, unit * jnp.sqrt(whole.count)
        level = old.level + (dot(old.weight, whole.mean - old.centre) + whole.error)
        return self._replace(
            readout=old._replace(
                level=level, weight=old.weight + change, centre=whole.mean, scale=scale
            ),
            past=self.past.corrected(change, whole.mean, whole.error),
            round=self.round.corrected(change, whole.mean, whole.error),
        )

    def share_to_keep(self, memory: Array, trust: Array) -> Array:
        """Returns the share of the past that outlasts this round, given the challenger's trust."""
        steps = self.round.count
        usual = jnp.exp(-ratio(steps, jnp.minimum(memory, _REMEMBERED * self.steps + steps)))
        # A weight of 1 − trust would suit one round. A change lasts, so the past gets less.
        warranted = jnp.where(
            trust > 0, ratio((1 - trust) ** 3 * steps, trust * self.past.count), 1
        )
        spoiled = self.damping >= _MOST_DAMPING
        return jnp.where(spoiled, 0, jnp.minimum(usual, warranted))

    def emptied_round(self) -> "Fit":
        """Returns the fit with the round's sums moved to the past."""
        return self._replace(
            past=self.past.merged(self.round),
            round=jax.tree.map(jnp.zeros_like, self.round),
            squares=jnp.zeros_like(self.squares),
            naive=jnp.zeros_like(self.naive),
            steps=self.steps + self.round.count,
        )
