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
    """Gives each output's mean over the run as NAME, and over each bin as binned_NAME."""

    def init(self, params: Params, outputs: Outputs) -> Outputs:
        return {name: jnp.zeros(value.shape, jnp.float32) for name, value in outputs.items()}

    def update(self, params: Params, tally: Outputs, outputs: Outputs) -> Outputs:
        return {name: sum_ + outputs[name].astype(jnp.float32) for name, sum_ in tally.items()}

    def close(self, params: Params, tally: Outputs) -> tuple[Outputs, Outputs]:
        return self.init(params, tally), tally

    def finish(self, bins: Arrays, ends: NDArray[np.int64]) -> tuple[Arrays, Arrays]:
        lengths = np.diff(ends, prepend=0)
        steps = max(1, lengths.sum())
        totals = {name: sums.sum(axis=0, dtype=np.float64) / steps for name, sums in bins.items()}
        return totals, {f"binned_{name}": (sums.T / lengths).T for name, sums in bins.items()}


@stored("Job")
class Job(abc.ABC):
    """One run of anything that steps. Subclass it as a frozen dataclass of its static settings.

    By default each output is averaged. Set `reducer` to reduce them in another way. If a step is
    slow, lower `chunk_steps`, the steps that a run takes between two chances of a checkpoint.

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
