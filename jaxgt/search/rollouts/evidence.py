"""What a round's rollouts say of each feature, as sums.

The sums answer *questions*. A plain one is a target of the host's, or whether an action was chosen,
which shows what the host relies on. A *paired* one is a plain one's error times a feature, and shows
what matters only together with that feature, as a cue does with the card that it must match.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.linalg import cho_solve

from jaxgt._xla.random import Stream
from jaxgt.io.names import stored
from jaxgt.learners.least_squares import units
from jaxgt.learners.moments import Moments, cholesky, dot, ratio

DAMPING = 1e-4
_EACH = 32  # targets, and actions, in a round; of more, each round takes a sample
_PAIRED, _PAIRED_ACTIONS = 16, 8
_PLAIN = 2 * _EACH
_QUESTIONS = _PLAIN + _PAIRED + _PAIRED_ACTIONS
_BLOCK = 32  # steps, within which errors may be correlated
_TARGETS, _ACTIONS, _PAIRS = range(100, 103)

OF_TARGETS = np.repeat([True, False, True, False], [_EACH, _EACH, _PAIRED, _PAIRED_ACTIONS])
"""Which questions may admit a feature. Those of the actions may only keep one."""


class Rollout(NamedTuple):
    """Arrays of [time, environments, …]. A target or action is NaN where it is unknown."""

    features: Array  # every slot, and then the inputs
    inputs: Array  # they start `reach` steps earlier
    targets: Array
    actions: Array  # those chosen, one-hot


@stored("Evidence", "sums squares blocks weighted echoes partners stream")
class Evidence(NamedTuple):
    sums: Moments
    squares: Array  # float32[questions], of the errors that the admitted features leave
    blocks: Array  # the same, of their sums over blocks of steps
    weighted: Array  # float32[questions, rows], Σe²(x − mean)²
    echoes: Array  # float32[questions of targets, inputs, lags], Σe·x
    partners: Array  # the row by which each paired question is multiplied
    stream: Stream

    @classmethod
    def empty(cls, rows: int, lags: tuple[int, int], partners: Array, stream: Stream) -> "Evidence":
        sums = Moments.empty(rows, _QUESTIONS)
        echoes = jnp.zeros((OF_TARGETS.sum(), *lags), jnp.float32)
        partners = partners[: _QUESTIONS - _PLAIN]
        return cls(sums, sums.error, sums.error, sums.gradient, echoes, partners, stream)

    @property
    def variance(self) -> Array:
        """The noise that each question has for each feature, as float32[questions, rows].

        It allows for errors that last, and for those that are large just where a feature is.
        """
        plain = ratio(self.squares, self.sums.count)[:, None]
        return self._lasting[:, None] * jnp.maximum(plain, ratio(self.weighted, self.sums.squares))

    @property
    def _lasting(self) -> Array:
        return jnp.maximum(ratio(self.blocks, self.squares), 1)

    def lag_scores(self, deviation: Array) -> Array:
        """Returns about the t² of each input at each lag from 1, as float32[inputs, lags]."""
        noise = (self._lasting * self.squares)[OF_TARGETS, None, None]
        return jnp.max(ratio(ratio(self.echoes, deviation[:, None]) ** 2, noise), axis=0)

    def absorbed(self, rollout: Rollout, admitted: Array) -> "Evidence":
        steps, envs, rows = rollout.features.shape
        features = rollout.features.reshape(-1, rows)
        targets = self._sample(rollout.targets, _TARGETS)
        actions = self._sample(rollout.actions, _ACTIONS)
        counts = targets.shape[-1], actions.shape[-1]
        plain = np.append(np.arange(counts[0]), _EACH + np.arange(counts[1]))

        answers = jnp.dstack([targets, actions]).reshape(steps * envs, -1)
        known = jnp.isfinite(answers)
        usual = ratio(jnp.where(known, answers, 0).sum(axis=0), known.sum(0, dtype=jnp.float32))
        answers = jnp.where(known, answers, usual)
        before = self.sums._replace(
            error=self.sums.error[plain], gradient=self.sums.gradient[plain]
        )
        sums = before.merged(Moments.of(features, answers, jnp.ones(len(answers), bool)))
        centred = features - sums.mean
        errors = answers - sums.error - dot(centred, _weights(sums, admitted))
        errors = jnp.where(known, errors, 0)

        among = np.repeat(counts, [_PAIRED, _PAIRED_ACTIONS * (counts[1] > 0)])
        which = (self.stream.uniform(_PAIRS, len(among)) * among).astype(jnp.int32)
        which += counts[0] * (np.arange(len(among)) >= _PAIRED)
        paired = errors[:, which] * centred[:, self.partners[: len(among)]]
        pairs = _PLAIN + np.arange(len(among))
        gradient = self.sums.gradient.at[plain].set(sums.gradient)
        gradient = gradient.at[pairs].add(dot(paired.T, centred))

        asked, errors = np.append(plain, pairs), jnp.hstack([errors, paired])
        by_step = errors.reshape(steps, envs, -1)
        heard = np.flatnonzero(OF_TARGETS[asked])
        echoes = _echoes(by_step[..., heard], rollout.inputs - rollout.inputs.mean(axis=(0, 1)))
        return self._replace(
            sums=sums._replace(error=self.sums.error.at[plain].set(sums.error), gradient=gradient),
            squares=self.squares.at[asked].add(jnp.sum(errors**2, axis=0)),
            blocks=self.blocks.at[asked].add(_block_squares(by_step)),
            weighted=self.weighted.at[asked].add(dot((errors**2).T, centred**2)),
            echoes=self.echoes.at[np.cumsum(OF_TARGETS)[asked[heard]] - 1].add(echoes),
        )

    def _sample(self, columns: Array, purpose: int) -> Array:
        if columns.shape[-1] <= _EACH:
            return columns
        return columns[..., jax.lax.top_k(self.stream.uniform(purpose, columns.shape[-1]), _EACH)[1]]


def system(sums: Moments, admitted: Array) -> tuple[Array, Array]:
    """Returns what scales each admitted feature, or else 0, and the factor of their scatter."""
    unit = jnp.where(admitted, units(sums, jnp.float32(0)), 0)
    return unit, cholesky(unit[:, None] * sums.scatter * unit, jnp.where(unit > 0, DAMPING, 1))


def _weights(sums: Moments, admitted: Array) -> Array:
    unit, root = system(sums, admitted)
    return unit[:, None] * cho_solve((root, True), (unit * sums.gradient).T)


def _block_squares(errors: Array) -> Array:
    padded = jnp.pad(errors, ((0, -len(errors) % _BLOCK), (0, 0), (0, 0)))
    sums = padded.reshape(-1, _BLOCK, *errors.shape[1:]).sum(axis=1)
    return jnp.sum(sums**2, axis=(0, 1))


def _echoes(errors: Array, inputs: Array) -> Array:
    """Returns Σe·x at each lag. It reads across resets, which only blurs where to look."""
    length, reach = len(inputs), len(inputs) - len(errors)
    of_errors, of_inputs = (jnp.fft.rfft(x, length, axis=0) for x in (errors, inputs))
    spectra = jnp.einsum("fnq,fni->qif", of_errors.conj(), of_inputs, precision="highest")
    return jnp.fft.irfft(spectra, length)[..., :reach][..., ::-1]
