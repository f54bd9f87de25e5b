"""What a built kernel is called with, on either kind of device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.kernels.words import Words


class NoKernelError(Exception):
    """Why the kernel cannot run here, as a clause that may end with a remedy."""


class Buffers(NamedTuple):
    """Contiguous arrays, in the order of the kernel's arguments."""

    params: Words  # [runs, words]
    carries: Words  # [runs, words], advanced in place
    lengths: NDArray[np.int32]  # [bins]
    bins: Words  # [runs, bins, words], zeros to be filled
    records: Words  # [runs, steps, words], likewise; with no steps, nothing is recorded

    @property
    def counts(self) -> tuple[int, int]:
        """The arguments that follow the arrays."""
        return len(self.lengths), self.records.shape[1]


Launch = Callable[[Buffers], None]
"""It returns when the buffers hold the results, and lets other threads run until then."""
