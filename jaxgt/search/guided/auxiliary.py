"""The auxiliary network: a small network on the window, whose own output is never used.

Frozen copies of its units become candidates, as in cascade-correlation (Fahlman and Lebiere 1990).
That finds a non-linearity after a linear filter, which random directions do not.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from numpy.typing import NDArray

from jaxgt._xla.control import select, settled
from jaxgt._xla.random import Stream
from jaxgt._xla.varying import varying_as
from jaxgt.base import State
from jaxgt.features.recipes import Bend, bent
from jaxgt.features.window import Window
from jaxgt.io.names import stored
from jaxgt.learners.moments import Moments, cholesky, dot
from jaxgt.search.guided.units import UNITS, Units, WindowStats

_BENDS = np.resize(np.array([Bend.HINGE, Bend.STEP] * 2 + [Bend.SQUARE], np.int32), UNITS)
_BENDS[-2:] = Bend.NONE
_STAGES = np.repeat(np.resize([2, 3, 3, 3, 8, 64, 64, 64], UNITS // 2), 2)  # that each unit reads
_BATCH, _STEP_SIZE = 128, 0.01
_ANNEALING, _OLDEST = 500, 25  # the step-size falls as the root of 1 + updates ÷ 500, to a fifth
_FLOOR = 1e-4  # of an entry's variance, below which whitening does not amplify
_KEPT = 0.8  # of the moments, each round
_ADAM = optax.scale_by_adam(b2=0.99)


@stored("Network", "filters outputs")
class Network(NamedTuple):
    filters: Array  # float32[1 + window, UNITS], on a constant and the whitened window
    outputs: Array  # float32[predictions, UNITS]


def _reach(window: Window) -> NDArray[np.bool_]:
    """Returns which entries each unit reads. Those that read little learn fast and steadily."""
    return np.asarray(np.arange(1 + window.size)[:, None] <= _STAGES * window.num_inputs)


@stored("Scout", "network optimiser moments")
class AuxiliaryNetwork(NamedTuple):
    """The network, its optimiser's state, and the moments that whiten its inputs."""

    network: Network
    optimiser: State
    moments: Moments  # of the window, and then the targets

    @classmethod
    def start(cls, window: Window, predictions: int, stream: Stream) -> "AuxiliaryNetwork":
        reach = _reach(window)
        sizes = np.asarray(reach / np.sqrt(reach[1:].sum(axis=0)), np.float32)
        sizes[0] = 0.5
        filters = stream.normal(0, reach.size).reshape(reach.shape) * sizes
        network = Network(filters, jnp.zeros((predictions, UNITS), jnp.float32))
        return cls(network, _ADAM.init(network), Moments.empty(window.size + predictions, 0))

    def trained(
        self, window: Window, entries: Array, targets: Array, counted: Array, updates: Array
    ) -> tuple["AuxiliaryNetwork", WindowStats, Units]:
        """Trains on these steps. Returns the network, the window's statistics, and the units."""
        size, columns = window.size, jnp.hstack([entries, targets])
        moments = Moments.of(columns[::2], columns[::2, :0], counted[::2])
        moments = self.moments.faded(jnp.float32(_KEPT)).merged(moments)
        both = settled(WindowStats.of(moments))
        spread = both.first(size)
        # A triangular whitening keeps the order, so its first entries are of the newest stages.
        root = cholesky(spread.correlation, jnp.float32(_FLOOR))
        whitening = solve_triangular(root, jnp.eye(size, dtype=jnp.float32), lower=True).T

        # A step that does not count is all zeros, and so is the network's output for it.
        scaled = jnp.where(counted[:, None], (columns - both.mean) * both.unit, 0)
        whitened = jnp.column_stack([counted, dot(scaled[:, :size], whitening)])
        network, optimiser = self._descend(_reach(window), whitened, scaled[:, size:], updates)
        filters = dot(whitening, network.filters[1:])
        units = spread.units(filters, network.filters[0], jnp.asarray(_BENDS))
        sound = jnp.all(jnp.isfinite(units.offsets))
        return select(sound, AuxiliaryNetwork(network, optimiser, moments), self), spread, units

    def _descend(
        self, reach: NDArray[np.bool_], whitened: Array, targets: Array, updates: Array
    ) -> tuple[Network, State]:
        # Each batch takes steps from all through the round.
        batches = [x.reshape(_BATCH, -1, x.shape[1]).swapaxes(0, 1) for x in (whitened, targets)]

        def loss(network: Network, whitened: Array, targets: Array) -> Array:
            hidden = bent(jnp.asarray(_BENDS), dot(whitened, network.filters))
            return jnp.mean((dot(hidden, network.outputs.T) - targets) ** 2)

        def update(index: Array, learned: tuple[Network, State]) -> tuple[Network, State]:
            slope = jax.grad(loss)(learned[0], *(rows[index % len(rows)] for rows in batches))
            slope = slope._replace(filters=jnp.where(reach, slope.filters, 0))
            direction, optimiser = _ADAM.update(slope, learned[1])
            age = jnp.minimum(1 + optimiser.count.astype(jnp.float32) / _ANNEALING, _OLDEST)
            # This is a square root. As a factorisation it keeps XLA from fusing the loop, which
            # would slow the matrix products.
            step_size = _STEP_SIZE / lax.linalg.cholesky(age[None, None])[0, 0]
            return jax.tree.map(lambda w, d: w - step_size * d, learned[0], direction), optimiser

        start = varying_as((self.network, self.optimiser), batches)
        learned: tuple[Network, State] = lax.fori_loop(jnp.int32(0), updates, update, start)
        return learned
