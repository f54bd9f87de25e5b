"""One step of each round is kept for the generator, drawn in proportion to its surprise."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxgt._xla.control import unfused
from jaxgt._xla.random import Stream
from jaxgt.features.bank import Activity, Layout
from jaxgt.io.names import stored

_ONSET_WEIGHT = 10.0  # patterns are to be found where several inputs come on together
_ERROR_RATE = 1e-3
_DRAW = 0  # a purpose of the stream


@stored("Moment", "signals surprise usual_error")
class Moment(NamedTuple):
    signals: Array
    surprise: Array  # summed over the round so far
    usual_error: Array  # each prediction's mean δ², by which several are put on one scale

    @classmethod
    def blank(cls, layout: Layout, shape: tuple[int, ...]) -> "Moment":
        zeros = jnp.zeros(shape, jnp.float32)
        return cls(_signals(Activity.blank(layout)), jnp.zeros((), jnp.float32), zeros)

    def consider(
        self, layout: Layout, activity: Activity, td_error: Array, first: Array, stream: Stream
    ) -> "Moment":
        """Reservoir sampling, which starts afresh at a round's `first` step."""
        activity, error = lax.stop_gradient((activity, td_error**2))

        def weigh(error: Array) -> tuple[Array, Array, Array]:
            usual = self.usual_error
            if error.ndim:
                usual += _ERROR_RATE * (error - usual)
                error = jnp.sum(jnp.where(usual > 0, error / usual, 0))
            onsets = jnp.sum(activity.onset_clocks[layout.num_imprints :] == 0, dtype=jnp.float32)
            surprise = error * (1 + _ONSET_WEIGHT * onsets**2)
            so_far = jnp.where(first, 0, self.surprise) + surprise
            return stream.uniform(_DRAW) * so_far <= surprise, so_far, usual

        taken, so_far, usual = unfused(weigh, error)
        return Moment(
            lax.cond(taken, lambda: _signals(activity), lambda: self.signals), so_far, usual
        )


def _signals(activity: Activity) -> Array:
    return jnp.concatenate([activity.features[:-1], *activity.clocks()])
