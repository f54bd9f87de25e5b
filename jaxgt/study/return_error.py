"""Squared return error, exactly, from six numbers a bin.

Let eₜ = Gₜ − Yₜ. Then eₜ₋₁ = dₜ + γeₜ, where dₜ = cₜ + γYₜ − Yₜ₋₁ is known at step t. So each error
of a bin is linear in the latest one, E, and their squares sum to a quadratic in E. One backward
pass over the bins then finds each bin's last error from the next one's. Only differences are
accumulated, never Y², which would cancel in float32.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxgt.base import Params
from jaxgt.io.names import stored
from jaxgt.study.job import Arrays, Outputs


@stored("_Tally", "constant linear quadratic offset gain prediction")
class _Tally(NamedTuple):
    # The bin's Σe² so far is constant + 2·linear·E + quadratic·E².
    constant: Array
    linear: Array
    quadratic: Array
    # The previous bin's last error is offset + gain·E.
    offset: Array
    gain: Array
    prediction: Array


def _fresh(prediction: Array) -> _Tally:
    zero = jnp.zeros_like(prediction)
    return _Tally(zero, zero, zero, zero, zero + 1, prediction)


def last_tenth_starts(steps: int) -> int:
    return steps - max(1, steps // 10)


@stored("ReturnError")
@dataclasses.dataclass(frozen=True)
class ReturnError:
    """Reduces the outputs `prediction` and `cumulant`, under `params.discount`.

    What follows the run's end is unknown, so the last prediction stands in for the last return.
    Taking 0 instead would charge the agent with any offset in the cumulant.
    """

    def init(self, params: Params, outputs: Outputs) -> _Tally:
        return _fresh(jnp.zeros(outputs["prediction"].shape, jnp.float32))

    def update(self, params: Params, tally: _Tally, outputs: Outputs) -> _Tally:
        discount, prediction = params.discount, outputs["prediction"]
        # Grouped so that large terms cancel before they are rounded.
        d = (outputs["cumulant"] - (1 - discount) * prediction) + (prediction - tally.prediction)
        return _Tally(
            constant=tally.constant + (2 * tally.linear + tally.quadratic * d) * d,
            linear=discount * (tally.linear + tally.quadratic * d),
            quadratic=discount * discount * tally.quadratic + 1,
            offset=tally.offset + tally.gain * d,
            gain=discount * tally.gain,
            prediction=prediction,
        )

    def close(self, params: Params, tally: _Tally) -> tuple[_Tally, Outputs]:
        return _fresh(tally.prediction), {"return_error": jnp.stack(tally[:5])}

    def finish(self, bins: Arrays, ends: NDArray[np.int64]) -> tuple[Arrays, Arrays]:
        squares = _squared_errors(bins["return_error"])
        steps = int(ends[-1]) if len(ends) else 1
        tenth = last_tenth_starts(steps)
        totals = {
            "msre": squares.sum(axis=0) / steps,
            "final_rmsre": np.sqrt(squares[ends > tenth].sum(axis=0) / (steps - tenth)),
        }
        binned = (squares.T / np.diff(ends, prepend=0)).T
        return totals, {"binned_msre": binned.astype(np.float32)}


def _squared_errors(tallies: NDArray[Any]) -> NDArray[np.float64]:
    """Returns each bin's Σe², with a last axis over predictions if there are several."""
    if tallies.ndim == 3:
        return np.stack([_squared_errors(each) for each in np.moveaxis(tallies, -1, 0)], axis=-1)
    sums, error = [], 0.0
    for constant, linear, quadratic, offset, gain in tallies[::-1].tolist():
        sums.append(constant + (2 * linear + quadratic * error) * error)
        error = offset + gain * error
    return np.maximum(sums[::-1], 0.0)
