"""Whether two computations of the same lanes differ by rounding alone."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TOLERANCE = 1e-3  # of the largest magnitude in a lane's array
_NEGLIGIBLE = 1e-7


def agreeing_lanes(
    actual: Mapping[str, NDArray[Any]],
    expected: Mapping[str, NDArray[Any]],
    diverged: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """Returns which lanes' rows agree. Of a lane that `diverged`, only the flags must match."""
    agreed = np.ones(len(diverged), bool)
    for name in expected:
        ours, theirs = (np.reshape(each[name], (len(diverged), -1)) for each in (actual, expected))
        same = ours == theirs
        if theirs.dtype.kind == "f":
            with np.errstate(all="ignore"):
                scale = np.abs(theirs).max(axis=1, keepdims=True, initial=0)
                same |= np.abs(ours - theirs) <= _TOLERANCE * scale + _NEGLIGIBLE
        agreed &= same.all(axis=1) | (diverged & (theirs.dtype != bool))
    return agreed
