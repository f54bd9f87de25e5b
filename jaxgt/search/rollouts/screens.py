"""Screens: cheap correlations of the errors with each input, at each lag or as held by a gate.

A screen is far cheaper than testing a candidate, and far rougher. It only tells the generator what
to propose.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from numpy.typing import NDArray

from jaxgt._xla.varying import varying_as
from jaxgt.io.names import stored
from jaxgt.learners.moments import dot, ratio
from jaxgt.search.guided.draws import Draws
from jaxgt.search.rollouts.gates import Gates, Scales

SHARED = 3  # the gates in a round that are tried on every input
_HOLDS = SHARED + 2  # there are also each input's own events, and the episode's start


class Scores(NamedTuple):
    """About the t² of each feature that was screened."""

    lags: Array  # float32[inputs, reach], from a lag of 1
    holds: Array  # float32[inputs, holds]: by the shared gates, its own, and the episode's start
    gates: Gates  # the shared ones, and then each input's own


@stored("Screens", "echoes holds spreads gates")
class Screens(NamedTuple):
    """The sums of a round's screens."""

    lagged: Array  # float32[questions, inputs, reach], Σe·x
    holds: Array  # float32[questions, holds · inputs], the same
    spreads: Array  # float32[holds · inputs], Σx²
    gates: Gates

    @classmethod
    def empty(cls, draw: Draws, questions: int, scales: Scales, reach: int) -> "Screens":
        inputs = len(scales.mean)
        shared = Gates.drawn(draw, draw.pick(scales.flag_odds**2), scales, either=True)
        each = jnp.arange(inputs, dtype=jnp.int32)
        own = Gates.on(each, 0 * each, scales, 0 * each, jnp.float32(0.4))
        gates = Gates(*(jnp.append(a[:SHARED], b) for a, b in zip(shared, own, strict=True)))
        shapes = (questions, inputs, reach), (questions, _HOLDS * inputs), _HOLDS * inputs
        lagged, holds, spreads = (jnp.zeros(shape, jnp.float32) for shape in shapes)
        return cls(lagged, holds, spreads, gates)

    def absorbed(
        self, errors: Array, asked: NDArray[Any], num_lagged: int, inputs: Array, resets: Array
    ) -> "Screens":
        """Adds the errors of the questions `asked`. The first `num_lagged` are tried at each lag.

        Arrays are [time, environments, …], and `inputs` starts `reach` steps early.
        """
        mean = inputs.mean(axis=(0, 1))
        lagged = _cross_correlations(errors[..., :num_lagged], inputs - mean)
        held = _held(self.gates, inputs[-len(errors) - 1 :], mean, resets)
        held -= held.mean(axis=0)
        return self._replace(
            lagged=self.lagged.at[asked[:num_lagged]].add(lagged),
            holds=self.holds.at[asked].add(dot(errors.reshape(len(held), -1).T, held)),
            spreads=self.spreads + jnp.sum(held**2, axis=0),
        )

    def scores(self, noise: Array, squares: Array) -> Scores:
        """Returns the scores, given each question's variance and each input's sum of squares."""
        lags = ratio(self.lagged**2, noise[:, None, None] * squares[:, None]).max(axis=0)
        holds = ratio(self.holds**2, noise[:, None] * self.spreads).max(axis=0)
        return Scores(lags, holds.reshape(_HOLDS, -1).T, self.gates)


def _cross_correlations(errors: Array, inputs: Array) -> Array:
    """Returns Σe·x at each lag. It reads across resets, which only adds noise."""
    length, reach = len(inputs), len(inputs) - len(errors)
    of_errors, of_inputs = (jnp.fft.rfft(x, length, axis=0) for x in (errors, inputs))
    spectra = jnp.einsum("fnq,fni->qif", of_errors.conj(), of_inputs, precision="highest")
    return jnp.fft.irfft(spectra, length)[..., :reach][..., ::-1]


def _held(gates: Gates, inputs: Array, mean: Array, resets: Array) -> Array:
    """Returns each input as each event left it, or else its mean, with a row for each step."""

    def step(held: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        values, open_, reset = now[0][:, None], now[1], now[2][:, None, None]
        events = open_[:, :SHARED, None], open_[:, None, SHARED:], reset
        takes = jnp.hstack([e | jnp.zeros(values.shape, bool) for e in events])
        held = jnp.where(takes, values, jnp.where(reset, 0, held))
        return held, held

    start = varying_as(jnp.zeros((resets.shape[1], _HOLDS, len(mean)), jnp.float32), inputs, gates)
    held = lax.scan(step, start, (inputs[1:] - mean, gates.are_open(inputs), resets))[1]
    return held.reshape(resets.size, -1)
