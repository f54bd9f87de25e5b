"""A recorded log as a problem."""

import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import NDArray

from jaxgt._xla.varying import shardable
from jaxgt.checks import Range, check_names, checked
from jaxgt.io.names import stored


@stored("RecordedParams")
class RecordedParams(NamedTuple):
    horizon: Array


@stored("RecordedLog", "input_names _columns _values")
@dataclasses.dataclass(frozen=True, eq=False, init=False, repr=False)
class RecordedLog:
    """A recorded log as a problem, so that any agent can be run on it in a study.

    The log is held in memory, as float32. An observation is a row's numbers, in which a missing
    value is replaced by the one before. The cumulant is the target, or a vector for a list of
    targets. A study runs to the log's end unless it is given a length. Its errors are of the
    discounted sum, which is `horizon` times the average that `predict` reports.

    Args:
        log: a pandas or polars frame, a dict of columns, an array of rows, or a file's path.
        target: the name of a column, or a list of names.
        **reading: `time`, `ignore`, `missing`, `delimiter`, `decimal`, `encoding` or `header`, as
            for `predict`.

    Attributes:
        input_names: a name for each entry of the observation.

    >>> import jaxgt
    >>> log = jaxgt.RecordedLog({"rain": [0, 1, 0], "river": [2.0, None, 3.5]}, "river")
    >>> params = log.params(horizon=4)
    >>> log.input_names, log.rows, log.discount(params)
    (('rain', 'river'), 3, 0.75)
    >>> print(*log.step(params, log.init(params, None) + 1)[1])
    [1. 2.] 2.0
    """

    input_names: tuple[str, ...]
    _columns: int | tuple[int, ...]
    _values: NDArray[np.float32]

    def __init__(self, log: Any, target: str | int | Iterable[str | int], **reading: Any) -> None:
        import pandas as pd

        from jaxgt.forecasting.logs.log import Log
        from jaxgt.forecasting.logs.sources import ReadOptions

        read = Log(log, target, ReadOptions.of(reading))
        exact = pd.DataFrame(np.concatenate([values for values, _ in read.blocks()]))
        blurred = np.flatnonzero((exact.astype(np.float32) - exact).std() > exact.std() / 100)
        lost = [f"float32 blurs {read.inputs[k]!r}; subtract its mean first" for k in blurred]
        for warning in read.warnings + lost:
            warnings.warn(warning, stacklevel=2)
        columns = tuple(map(read.inputs.index, read.targets))
        several = np.iterable(target) and not isinstance(target, str) and not read.is_one_tuple
        object.__setattr__(self, "input_names", tuple(read.inputs))
        object.__setattr__(self, "_columns", columns if several else columns[0])
        object.__setattr__(self, "_values", exact.ffill().to_numpy(np.float32))

    def __repr__(self) -> str:
        return f"RecordedLog({self.rows:,} rows of {self.input_names})"

    @property
    def num_inputs(self) -> int:
        """The length of an observation."""
        return len(self.input_names)

    @property
    def rows(self) -> int:
        """The number of rows. After the last, `step` gives NaN."""
        return len(self._values)

    def params(self, **values: ArrayLike) -> RecordedParams:
        """Returns the problem's params, checked.

        Args:
            horizon: about how many rows ahead to predict, which sets the discount (10).
        """
        check_names(values, RecordedParams._fields)
        return RecordedParams(checked("horizon", values.get("horizon", 10), Range(1)))

    def discount(self, params: RecordedParams) -> float:
        """Returns 1 − 1/horizon."""
        return 1 - 1 / float(params.horizon)

    @shardable
    def init(self, params: RecordedParams, key: Array) -> Array:
        """Returns the state, which is the first row's index. `key` is not used."""
        return jnp.zeros((), jnp.int32)

    @shardable
    def step(self, params: RecordedParams, row: Array) -> tuple[Array, tuple[Array, Array]]:
        """Returns the next row's index, and this row's `(observation, cumulant)`."""
        observation = jnp.where(row < self.rows, jnp.asarray(self._values)[row], jnp.nan)
        return jnp.minimum(row + 1, self.rows), (observation, observation[np.array(self._columns)])
