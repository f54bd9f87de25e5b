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
        """Returns the state before the first step.

        Args:
            params: from `params`.
            key: a JAX random key, which decides the whole stream.
        """
        return self._init(params, key)

    @fusing
    @shardable
    def step(self, params: Params, state: State) -> tuple[State, tuple[Array, Array]]:
        """Advances the stream by one step.

        Args:
            params: from `params`.
            state: from `init`, or from the last step.

        Returns:
            The next state, and `(observation, cumulant)`, which an agent's `step` takes. The
            observation is `float32[num_inputs]`, and the cumulant is a scalar.
        """
        return self._step(params, state)


class TrialProblem(BaseProblem):
    """The base class of a stream of trials, whose observation is `[US, CSs…, distractors…]`."""

    @abc.abstractmethod
    def _cues(self, params: Params) -> list[tuple[float, float]]:
        """Returns, for each kind of cue, its probability and that of the US after it."""

    def discount(self, params: Params) -> float:
        """Returns the discount that the thesis uses: 1 − 1/ISI."""
        return 1 - 1 / float(params.isi)

    def steps(self, params: Params, trials: int) -> int:
        """Returns the number of steps in so many `trials` of average length."""
        mean_iti = (float(params.iti_min) + float(params.iti_max)) / 2
        return round(trials * (float(params.isi) + mean_iti))

    def ideal(self, params: Params, discount: float | None = None) -> IdealPredictor:
        """Returns the `IdealPredictor` of this problem, which no agent can beat.

        Args:
            params: from `params`. They must be concrete, so call it outside `jax.jit`.
            discount: γ of the return to predict. By default it is `discount(params)`.
        """
        discount = self.discount(params) if discount is None else discount
        return solve(params, self._cues(params), discount)


def numbered(name: str, count: int) -> tuple[str, ...]:
    """Returns names such as "CS1" and "CS2", counted from 1."""
    return tuple(f"{name}{number}" for number in range(1, count + 1))
