"""Remembered events, from which the patterns of new imprints and timers are taken."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxgt._xla.varying import varying_as
from jaxgt.io.names import stored
from jaxgt.learners.moments import dot, ratio

_KEPT, _PER_ROUND = 512, 32
_REFINEMENTS = 6
_SHARED = 0.8  # the least mean sign, in a cluster, of an input that joins its pattern


@stored("Events", "signs errors")
class Events(NamedTuple):
    """Steps at which inputs came on, newest first."""

    signs: Array  # float32[inputs, events]: +1 on, −1 off; an empty place has 0
    errors: Array  # of the prediction, in units of the usual

    @classmethod
    def empty(cls, num_inputs: int) -> "Events":
        return cls(jnp.zeros((num_inputs, _KEPT), jnp.float32), jnp.zeros(_KEPT, jnp.float32))

    def extended(self, on: Array, errors: Array) -> "Events":
        """Adds, from each stretch of these steps, the one at which most inputs came on.

        `on` starts a step before the errors.
        """
        onsets = jnp.sum(on[1:] > on[:-1], axis=1, dtype=jnp.int32).reshape(_PER_ROUND, -1)
        steps = jnp.argmax(onsets, axis=1) + onsets.shape[1] * np.arange(_PER_ROUND, dtype=np.int32)
        happened = (onsets.max(axis=1) > 0) & (errors[steps] != 0)
        signs, errors = (
            jnp.where(happened, x, 0) for x in (2 * on[steps + 1].T - 1, errors[steps])
        )
        older = self.signs[:, :-_PER_ROUND], self.errors[:-_PER_ROUND]
        return Events(jnp.hstack([signs, older[0]]), jnp.hstack([errors, older[1]]))

    @property
    def surprise(self) -> Array:
        """The odds of each event as a seed. An old error may have been learned away since."""
        return self.errors**2 * np.exp(-np.arange(_KEPT, dtype=np.float32) / 128)

    def patterns(self, seeds: Array) -> Array:
        """Returns for each seed, an event, what it shares with like events that erred as it did.

        That is expectation-maximisation, for one cluster against a background of all events.
        """
        signs, direction = self.signs[:, seeds].T, jnp.sign(self.errors[seeds])[:, None]
        usual = 0.9 * ratio(self.signs.sum(axis=1), jnp.abs(self.signs).sum(axis=1))
        weights = jnp.maximum(direction * self.errors, 0) ** 2

        def refine(_: int, means: Array) -> Array:
            on, off = jnp.log((1 + means) / (1 + usual)), jnp.log((1 - means) / (1 - usual))
            odds = dot(on - off, self.signs) / 2 + jnp.sum(on + off, axis=1, keepdims=True) / 2
            members = weights * jax.nn.sigmoid(odds - 2)
            return 0.97 * ratio(dot(members, self.signs.T), members.sum(axis=1, keepdims=True))

        means: Array = lax.fori_loop(
            0, _REFINEMENTS, refine, varying_as((signs + usual) / 2, weights)
        )
        return jnp.where(jnp.abs(means) > _SHARED, jnp.sign(means), 0).T
