"""What the runner runs: an `init`, a `step`, and a reducer of what the steps put out."""

import abc
import dataclasses
from typing import Any, ClassVar, NamedTuple, Protocol

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jaxgt.base import Params, State
from jaxgt.io.names import Arrays as Arrays
from jaxgt.io.names import stored

Outputs = dict[str, Array]
GAPS = "#gaps"
"""Ends the name of `Mean`'s counts for an output: of its NaNs, and of the values after one."""


class Reducer(Protocol):
    """Turns each bin of steps into a few numbers inside the scan, and a run's bins into results."""

    def init(self, params: Params, outputs: Outputs) -> Any:
        """Returns the tally before the first step. Only the shapes of `outputs` are meaningful."""

    def update(self, params: Params, tally: Any, outputs: Outputs) -> Any:
        """Returns the tally after one more step."""

    def close(self, params: Params, tally: Any) -> tuple[Any, Outputs]:
        """Returns the tally that the next bin starts from, and this bin's numbers."""

    def finish(self, bins: Arrays, ends: NDArray[np.int64]) -> tuple[Arrays, Arrays]:
        """Returns a run's totals and its curves, in NumPy. `ends` has the step that ends each bin.

        A run that diverged has only its earlier bins, perhaps none, and its totals are dropped.
        """


@stored("Mean")
@dataclasses.dataclass(frozen=True)
class Mean:
    """Gives each output's mean over the run as NAME, and over each bin as binned_NAME.

    A NaN is a step without a value, and is left out. But an output that is NaN from some step on,
    after a value at every step before, has blown up, and its mean is NaN.
    """

    def init(self, params: Params, outputs: Outputs) -> Outputs:
        sums = {name: jnp.zeros(value.shape, jnp.float32) for name, value in outputs.items()}
        floats = (n for n, value in outputs.items() if jnp.issubdtype(value.dtype, jnp.floating))
        return sums | {name + GAPS: jnp.zeros((2, *sums[name].shape), jnp.int32) for name in floats}

    def update(self, params: Params, tally: Outputs, outputs: Outputs) -> Outputs:
        tally = dict(tally)
        for name in [name for name in tally if not name.endswith(GAPS)]:
            value = outputs[name]
            if name + GAPS in tally:
                counts, is_gap = tally[name + GAPS], jnp.isnan(value)
                tally[name + GAPS] = counts + jnp.stack([is_gap, ~is_gap & (counts[0] > 0)])
                value = jnp.where(is_gap, 0, value)
            tally[name] += value.astype(jnp.float32)
        return tally

    def close(self, params: Params, tally: Outputs) -> tuple[Outputs, Outputs]:
        return {name: jnp.zeros_like(value) for name, value in tally.items()}, tally

    def finish(self, bins: Arrays, ends: NDArray[np.int64]) -> tuple[Arrays, Arrays]:
        totals, curves = {}, {}
        for name in (name for name in bins if not name.endswith(GAPS)):
            sums = bins[name]
            no_gaps = np.zeros((len(sums), 2, *sums.shape[1:]), np.int32)
            gaps, after_a_gap = bins.get(name + GAPS, no_gaps).swapaxes(0, 1)
            counts = (np.diff(ends, prepend=0) - gaps.T).T
            in_a_later_bin = (gaps.cumsum(axis=0) > gaps) & (counts > 0)
            comes_back = np.any((after_a_gap > 0) | in_a_later_bin, axis=0)
            sums = np.where((gaps > 0) & ~comes_back, np.nan, sums)
            with np.errstate(invalid="ignore"):
                totals[name] = sums.sum(axis=0, dtype=np.float64) / counts.sum(axis=0)
                curves[f"binned_{name}"] = sums / counts
        return totals, curves


@stored("Job")
class Job(abc.ABC):
    """One run of anything that steps. Subclass it as a frozen dataclass of its static settings.

    Each output NAME of `step` becomes two arrays of the result: NAME is its mean over the run, and
    binned_NAME its mean over each bin. If an output exists only at some steps, as an episode's
    return does, make it NaN at the others, and they are left out.

    Attributes:
        reducer: set it to a `Reducer` to reduce the outputs in another way.
        chunk_steps: about how many steps a run takes between two returns to Python, which is when
            progress is shown, a callback is called and a checkpoint can be written. Lower it if a
            step is slow.

    >>> import dataclasses, jax, jaxgt
    >>> @dataclasses.dataclass(frozen=True)
    ... class Coin(jaxgt.Job):
    ...     def init(self, bias, key):
    ...         return key
    ...     def step(self, bias, key):
    ...         key, toss = jax.random.split(key)
    ...         return key, {"heads": jax.random.uniform(toss) < bias}
    >>> def setting(bias):
    ...     return jaxgt.Setting(Coin(), params=bias, steps=10_000)
    >>> result = jaxgt.Study(setting, {"bias": [0.2, 0.7]}, seeds=4).run(progress=False)
    >>> print(result["heads"].mean(axis=-1).round(1))
    [0.2 0.7]
    """

    reducer: Reducer = Mean()
    chunk_steps: ClassVar[int] = 50_000

    @abc.abstractmethod
    def init(self, params: Params, key: Array) -> State:
        """Returns the state before the first step: a pytree of arrays."""

    @abc.abstractmethod
    def step(self, params: Params, state: State) -> tuple[State, Outputs]:
        """Returns the next state and named arrays. Those not reduced or recorded cost nothing."""

    def has_diverged(self, state: State) -> Array | bool:
        """Returns, at the end of each bin, whether the run is to stop and count as diverged."""
        return False

    def probe(self, params: Params, state: State) -> Outputs:
        """Returns named arrays that are read off the state at the end of each bin."""
        return {}

    def final(self, params: Params, state: State) -> Any:
        """Returns a pytree to keep of the last state, for `Result.state`; by default, nothing."""
        return None


class Setting(NamedTuple):
    """One point of a grid. Settings that differ only in `params` share a compilation.

    Attributes:
        job: static, and hashable.
        params: a pytree of the traced numbers.
        steps: the length of a run.
        bin_size: steps in a bin. A run can be interrupted only between bins.
        cuts: step counts at which a bin must end, beside the multiples of `bin_size`.
        record: the steps whose outputs are kept in full; `slice(-300, None)` is the last 300.

    >>> import jaxgt
    >>> jaxgt.Setting(job=None, params=None, steps=2500, cuts=(2250,)).bin_ends().tolist()
    [1000, 2000, 2250, 2500]
    """

    job: Job
    params: Params
    steps: int
    bin_size: int = 1000
    cuts: tuple[int, ...] = ()
    record: slice | None = None

    def bin_ends(self) -> NDArray[np.int64]:
        """Returns how many steps have been taken at the end of each bin."""
        regular = np.arange(self.bin_size, self.steps, self.bin_size, dtype=np.int64)
        cuts = [cut for cut in self.cuts if 0 < cut < self.steps]
        return np.union1d(regular, np.array([*cuts, self.steps], np.int64))

    def window(self) -> range:
        """Returns the steps that are recorded."""
        return range(self.steps)[self.record] if self.record else range(0)
