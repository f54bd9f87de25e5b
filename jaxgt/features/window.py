"""A fixed summary of the inputs' past, sharp for the latest steps and blurred for older ones.

Each input runs down a chain of stages. The first are plain delays, and each later one is a trace
of the one before, a little slower. Fitted units are filters on it.
"""

import dataclasses
import functools

import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxgt._xla.control import join

_ENTRIES, _FEWEST_STAGES, _MOST_STAGES = 64, 3, 48
_REACH = 2.5  # the last stage's mean delay, as a multiple of the number of stages


@dataclasses.dataclass(frozen=True)
class Window:
    """The window's shape. Its entries run stage by stage, from the newest."""

    num_inputs: int

    @property
    def stages(self) -> int:
        return int(np.clip(_ENTRIES // self.num_inputs, _FEWEST_STAGES, _MOST_STAGES))

    @property
    def size(self) -> int:
        return self.stages * self.num_inputs

    @functools.cached_property
    def delays(self) -> NDArray[np.float32]:
        """Each stage's mean delay, in steps."""
        stage = np.arange(self.stages, dtype=np.float32)
        blurred = np.maximum(stage - max(2, self.stages // 4), 0)
        extra = (_REACH - 1) * self.stages * (blurred / max(1.0, float(blurred[-1]))) ** 2.5
        return np.asarray(stage + extra, np.float32)

    @property
    def rates(self) -> NDArray[np.floating]:
        """How fast each stage after the first follows the one before; 1 is a plain delay."""
        return 1 / np.diff(self.delays)

    @functools.cached_property
    def responses(self) -> NDArray[np.float32]:
        """How much each stage holds of the input at each lag, as [lags, stages].

        Blurred stages overlap, so a filter's own weights say little of the lags that it reads.
        """
        lags = np.arange(int(3 * self.delays[-1]))
        stages = [1.0 * (lags == 0)]
        for rate in self.rates:
            trace = np.append(0, rate * (1 - rate) ** lags)
            stages.append(np.convolve(stages[-1], trace)[: len(lags)])
        return np.column_stack(stages).astype(np.float32)

    def advance(self, entries: Array, inputs: Array) -> Array:
        rates = np.repeat(self.rates, self.num_inputs)
        older, newer = entries[self.num_inputs :], entries[: -self.num_inputs]
        return join(inputs, older * (1 - rates) + newer * rates)
