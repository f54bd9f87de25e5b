"""What a built kernel is called with, on either kind of device."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]


class NoKernelError(Exception):
    """The kernel cannot run here. The message is a clause that says why, and may give a remedy."""


class Buffers(NamedTuple):
    """A chunk's contiguous arrays, in the order of the kernel's arguments."""

    params: Words  # [runs, words]
    carries: Words  # [runs, words], advanced in place
    lengths: NDArray[np.int32]  # [bins]
    bins: Words  # [runs, bins, words], zeros to be filled
    records: Words  # [runs, steps, words], likewise; with no steps, nothing is recorded

    @property
    def counts(self) -> tuple[int, int]:
        """The numbers of bins and of recorded steps, which are the kernel's next arguments."""
        return len(self.lengths), self.records.shape[1]


Launch = Callable[[Buffers], None]
"""A built kernel. It returns when the buffers hold the results, and other threads run meanwhile."""
