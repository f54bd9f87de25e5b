"""One step of each round is kept for the generator, drawn in proportion to its surprise."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import unfused
from jaxgt._xla.random import Stream
from jaxgt.features.bank import Activations
from jaxgt.features.layout import Layout
from jaxgt.io.names import stored

_ONSET_WEIGHT = 10.0  # patterns are to be found where several inputs come on together
_ERROR_RATE = 1e-3
_DRAW = 0  # a purpose of the stream


@stored("Reservoir", "signals surprise usual_error")
class Reservoir(NamedTuple):
    """A weighted reservoir sample of one of the round's steps."""

    signals: Array  # at that step
    surprise: Array  # summed over the round so far
    usual_error: Array  # each prediction's mean δ², by which several are put on one scale

    @classmethod
    def start(cls, layout: Layout, blank: Activations, shape: tuple[int, ...]) -> "Reservoir":
        zeros = jnp.zeros(shape, jnp.float32)
        return cls(_signals(layout, blank), jnp.zeros((), jnp.float32), zeros)

    def offer(
        self, layout: Layout, now: Activations, td_error: Array, first: Array, stream: Stream
    ) -> "Reservoir":
        """Keeps this step or the one held. Sampling starts afresh at a round's `first` step."""
        now, error = lax.stop_gradient((now, td_error**2))

        def weigh(error: Array) -> tuple[Array, Array, Array]:
            usual = self.usual_error
            if error.ndim:
                usual += _ERROR_RATE * (error - usual)
                error = jnp.sum(jnp.where(usual > 0, error / usual, 0))
            onsets = jnp.sum(now.onset_clocks[layout.num_imprints :] == 0, dtype=jnp.float32)
            surprise = error * (1 + _ONSET_WEIGHT * onsets**2)
            so_far = jnp.where(first, 0, self.surprise) + surprise
            return stream.uniform(_DRAW) * so_far <= surprise, so_far, usual

        taken, so_far, usual = unfused(weigh, error)
        return Reservoir(
            lax.cond(taken, lambda: _signals(layout, now), lambda: self.signals), so_far, usual
        )


def _signals(layout: Layout, now: Activations) -> Array:
    return jnp.concatenate([now.features[: layout.num_rows], *now.clocks()])
