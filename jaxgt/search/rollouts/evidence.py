"""The sums by which a `Memory` tests its features, gathered over a round's rollouts.

Each regression target is called a *question*, and its values are *answers*. There are five groups:

- the host's targets;
- the next observation, which finds state that no reward has yet depended on;
- the action chosen, which shows what the host relies on;
- errors in the targets, and in the actions, each times a *partner* feature. These show what matters
  only together with the partner, as a cue does with the card that it must match.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import cho_solve

from jaxgt._xla.random import Stream
from jaxgt.io.names import stored
from jaxgt.learners.least_squares import units
from jaxgt.learners.moments import Moments, cholesky, dot, ratio
from jaxgt.search.guided.draws import Draws
from jaxgt.search.rollouts.gates import Scales
from jaxgt.search.rollouts.screens import Screens

DAMPING = 1e-4
_EACH = 32  # questions of a plain group; where there are more, each round takes a sample
_PAIRED = 16, 8
_SIZES = _EACH, _EACH, _EACH, *_PAIRED
_GROUP = np.repeat(np.arange(len(_SIZES)), _SIZES)
OF_TARGETS, OF_NEXT, OF_ACTIONS = np.isin(_GROUP, (0, 3)), _GROUP == 1, _GROUP == 2
_BLOCK = 32  # steps, within which errors may be correlated
# Once a host has learned, what it leaves unexplained is slight, and a change can only harm it. So
# noise counts as at least this share of the answers' variance, which is remembered for a while.
_LEAST_NOISE, _REMEMBERED, _MOST_FALL = 0.3, 0.8, 1e3
_PARTNERS, _PAIRS, _SAMPLES = range(100, 103)


class Rollout(NamedTuple):
    """Arrays of [time, environments, …]."""

    features: Array  # every slot, and then the inputs
    inputs: Array  # they start `reach` steps earlier
    resets: Array
    answers: tuple[Array, Array, Array]  # targets, next observations and actions; NaN if unknown


@stored("Spread", "squares last usual")
class TargetVariance(NamedTuple):
    """How much each target varies. A variance is remembered once two rounds in a row have it."""

    squares: Array  # float32[targets], in this round
    last: Array  # the variance in the round before
    usual: Array

    @classmethod
    def none(cls) -> "TargetVariance":
        return cls(*[jnp.zeros(_EACH, jnp.float32)] * 3)

    def carried(self, count: Array) -> "TargetVariance":
        """Returns the variances for the next round, after one of `count` steps."""
        now = jnp.nan_to_num(ratio(self.squares, count), posinf=0)
        usual = jnp.maximum(self.usual, jnp.minimum(now, self.last))
        return TargetVariance(
            jnp.zeros_like(now), now, jnp.minimum(_REMEMBERED * usual, _MOST_FALL * now)
        )


@stored("Evidence", "sums spread totals squares blocks weighted screens partners stream")
class Evidence(NamedTuple):
    """A round's sums, for every question and every feature."""

    sums: Moments
    spread: TargetVariance
    totals: Array  # float32[questions], the answers' squares, or more if the targets have shrunk
    squares: Array  # of the errors that the admitted features leave
    blocks: Array  # the same, of their sums over blocks of steps
    weighted: Array  # float32[questions, rows], Σe²(x − mean)²
    screens: Screens
    partners: Array  # a row for each paired question
    stream: Stream

    @classmethod
    def empty(
        cls, stream: Stream, merit: Array, scales: Scales, reach: int, spread: TargetVariance
    ) -> "Evidence":
        """Starts a round, whose partners are inputs, and slots that have merit."""
        draw = Draws(stream, _PARTNERS, sum(_PAIRED))
        of_slots, of_inputs = jnp.sqrt(merit), (scales.deviation > 0).astype(jnp.float32)
        odds = jnp.append(ratio(of_slots, 3 * of_slots.sum()), ratio(of_inputs, of_inputs.sum()))
        sums = Moments.empty(len(odds), len(_GROUP))
        screens = Screens.empty(draw, len(_GROUP), scales, reach)
        zeros = sums.error, sums.error, sums.error, sums.gradient
        return cls(sums, spread, *zeros, screens, draw.pick(odds), stream.advance())

    @property
    def noise(self) -> Array:
        """Each question's variance, times the steps for which its errors last."""
        squares = jnp.maximum(self.squares, _LEAST_NOISE * self.totals * (OF_TARGETS | OF_NEXT))
        return jnp.maximum(ratio(self.blocks, self.squares), 1) * ratio(squares, self.sums.count)

    @property
    def variance(self) -> Array:
        """The same for each feature, and more where errors are large just as that feature is."""
        beside = ratio(self.weighted * self.sums.count, jnp.outer(self.squares, self.sums.squares))
        return self.noise[:, None] * jnp.maximum(beside, 1)

    def absorbed(self, rollout: Rollout, admitted: Array) -> "Evidence":
        """Returns the evidence with a rollout added. Errors are those of the `admitted` rows."""
        features = rollout.features.reshape(rollout.resets.size, -1)
        groups = [self._sample(group, n) for n, group in enumerate(rollout.answers)]
        counts = [group.shape[-1] for group in groups]
        plain = np.concatenate([n * _EACH + np.arange(count) for n, count in enumerate(counts)])
        answers = jnp.dstack(groups).reshape(len(features), -1)
        known = jnp.isfinite(answers)
        usual = ratio(jnp.where(known, answers, 0).sum(axis=0), known.sum(0, dtype=jnp.float32))
        answers = jnp.where(known, answers, usual)

        old = self.sums._replace(error=self.sums.error[plain], gradient=self.sums.gradient[plain])
        sums = old.merged(Moments.of(features, answers, jnp.ones(len(answers), bool)))
        centred = features - sums.mean
        unit, weights = ridge_weights(sums, admitted)
        weights = unit[:, None] * weights
        errors = jnp.where(known, answers - sums.error - dot(centred, weights), 0)

        among = np.repeat(counts[::2], [_PAIRED[0], _PAIRED[1] * (counts[2] > 0)])
        which = (self.stream.uniform(_PAIRS, len(among)) * among).astype(jnp.int32)
        which += sum(counts[:2]) * (np.arange(len(among)) >= _PAIRED[0])
        partners = centred[:, self.partners[: len(among)]]
        paired = errors[:, which] * partners
        totals = jnp.sum((answers - sums.error) ** 2, axis=0)
        spread, own = self.spread, slice(counts[0])
        if rollout.answers[0].shape[-1] <= _EACH:  # so they are the same targets in every round
            spread = spread._replace(squares=spread.squares.at[own].add(totals[own]))
            totals = totals.at[own].max(len(answers) * spread.usual[own])
        totals = jnp.append(totals, totals[which] * jnp.mean(partners**2, axis=0))
        pairs = 3 * _EACH + np.arange(len(among))
        gradient = self.sums.gradient.at[plain].set(sums.gradient)
        gradient = gradient.at[pairs].add(dot(paired.T, centred))

        asked, errors = np.append(plain, pairs), jnp.hstack([errors, paired])
        by_step = errors.reshape(*rollout.resets.shape, -1)
        first, rest = (np.flatnonzero(group[asked]) for group in (OF_TARGETS, OF_NEXT))
        screened = np.append(first, rest)
        return self._replace(
            sums=sums._replace(error=self.sums.error.at[plain].set(sums.error), gradient=gradient),
            spread=spread,
            totals=self.totals.at[asked].add(totals),
            squares=self.squares.at[asked].add(jnp.sum(errors**2, axis=0)),
            blocks=self.blocks.at[asked].add(_block_squares(by_step)),
            weighted=self.weighted.at[asked].add(dot((errors**2).T, centred**2)),
            screens=self.screens.absorbed(
                by_step[..., screened], asked[screened], len(first), rollout.inputs, rollout.resets
            ),
        )

    def _sample(self, columns: Array, group: int) -> Array:
        if columns.shape[-1] <= _EACH:
            return columns
        luck = self.stream.uniform(_SAMPLES + group, columns.shape[-1])
        return columns[..., lax.top_k(luck, _EACH)[1]]


def system(sums: Moments, admitted: Array, ridge: float = DAMPING) -> tuple[Array, Array]:
    """Returns what scales each admitted feature, or else 0, and the factor of their scatter."""
    unit = jnp.where(admitted, units(sums, jnp.float32(0)), 0)
    return unit, cholesky(unit[:, None] * sums.scatter * unit, jnp.where(unit > 0, ridge, 1))


def ridge_weights(sums: Moments, admitted: Array, ridge: float = DAMPING) -> tuple[Array, Array]:
    """Returns each feature's scale, and the scaled features' weights as [rows, questions]."""
    unit, root = system(sums, admitted, ridge)
    return unit, cho_solve((root, True), (unit * sums.gradient).T)


def _block_squares(errors: Array) -> Array:
    padded = jnp.pad(errors, ((0, -len(errors) % _BLOCK), (0, 0), (0, 0)))
    sums = padded.reshape(-1, _BLOCK, *errors.shape[1:]).sum(axis=1)
    return jnp.sum(sums**2, axis=(0, 1))
