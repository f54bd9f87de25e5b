"""The classes that problems are built on."""

import abc

from jax import Array

from jaxgt._xla.compiled import fusing
from jaxgt._xla.varying import shardable
from jaxgt.base import Params, State
from jaxgt.problems.ideal import IdealPredictor, solve


class BaseProblem(abc.ABC):
    """The base class of a `Problem`, which makes it fast on a CPU and fit for `jax.shard_map`.

    A new problem is a frozen dataclass with `params`, and with the three abstract members below
    in plain JAX. tests/problems/test_new_problem.py has a whole one.
    """

    @property
    @abc.abstractmethod
    def input_names(self) -> tuple[str, ...]:
        """A name for each entry of the observation."""

    @abc.abstractmethod
    def _init(self, params: Params, key: Array) -> State: ...

    @abc.abstractmethod
    def _step(self, params: Params, state: State) -> tuple[State, tuple[Array, Array]]: ...

    @property
    def num_inputs(self) -> int:
        """The length of an observation."""
        return len(self.input_names)

    @shardable
    def init(self, params: Params, key: Array) -> State:
        """Returns the state before the first step."""
        return self._init(params, key)

    @fusing
    @shardable
    def step(self, params: Params, state: State) -> tuple[State, tuple[Array, Array]]:
        """Returns the next state, and `(observation, cumulant)`."""
        return self._step(params, state)


class TrialProblem(BaseProblem):
    """A stream of trials, from the first step. It shows `[US, CSs…, distractors…]`."""

    @abc.abstractmethod
    def _cues(self, params: Params) -> list[tuple[float, float]]:
        """Returns, for each kind of cue, its probability and that of the US after it."""

    def discount(self, params: Params) -> float:
        """Returns the discount that the thesis uses: 1 − 1/ISI."""
        return 1 - 1 / float(params.isi)

    def steps(self, params: Params, trials: int) -> int:
        """Returns the length of a run of so many trials of average length."""
        mean_iti = (float(params.iti_min) + float(params.iti_max)) / 2
        return round(trials * (float(params.isi) + mean_iti))

    def ideal(self, params: Params, discount: float | None = None) -> IdealPredictor:
        """Returns the predictor that no agent can beat. It needs concrete `params`, so no `jit`."""
        discount = self.discount(params) if discount is None else discount
        return solve(params, self._cues(params), discount)


def numbered(name: str, count: int) -> tuple[str, ...]:
    return tuple(f"{name}{number}" for number in range(1, count + 1))
