"""Real-valued streams, as problems."""

import dataclasses
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.random import Stream
from jaxgt.checks import Range, check_names
from jaxgt.io.names import stored
from jaxgt.params import checked_params, make_params
from jaxgt.problems.base import BaseProblem
from jaxgt.problems.dynamics import DRAWS, DYNAMICS

_DYNAMICS, _SENSORS = range(2)  # purposes of the random stream


@stored("SignalParams")
class SignalParams(NamedTuple):
    """The numbers that `Signal.params` describes."""

    sensor_noise: Array

    def checked(self) -> "SignalParams":
        return SignalParams(*checked_params(self, {"sensor_noise": Range(0)}))


@stored("SignalState", "stream memory")
class SignalState(NamedTuple):
    stream: Stream
    memory: Array


@stored("Signal")
@dataclasses.dataclass(frozen=True)
class Signal(BaseProblem):
    """A real-valued stream to predict, chosen by name. Each has its own inputs and discount.

    docs/signals.md describes the streams, and `jaxgt/problems/dynamics.py` has their equations.

    Args:
        name: "delay", "product", "narma", "mackey_glass", "pendulum", "dead_zone", "lorenz",
            "backlash", "channel", "demand", "neuron", "predators", "cue_size", "narma10",
            "random_walk", "ramp" or "noise".

    >>> import jax, jaxgt
    >>> problem = jaxgt.Signal("delay")
    >>> params = problem.params()
    >>> state = problem.init(params, jax.random.key(0))
    >>> _, (seen, cumulants) = jax.lax.scan(lambda s, _: problem.step(params, s), state, length=20)
    >>> print(problem.input_names, problem.discount(params), cumulants[13] == seen[0, 0])
    ('noise',) 0.0 True
    """

    name: str

    def __post_init__(self) -> None:
        check_names([self.name], DYNAMICS, "signal")

    @property
    def input_names(self) -> tuple[str, ...]:
        """A name for each entry of the observation."""
        return DYNAMICS[self.name].input_names

    def params(self, **values: ArrayLike) -> SignalParams:
        """Returns the problem's params, checked.

        Args:
            sensor_noise: the standard deviation of the normal noise added to each input (0).
        """
        return make_params(SignalParams, {"sensor_noise": 0}, values)

    def discount(self, params: SignalParams) -> float:
        """Returns the discount with which this stream's cumulant is to be predicted."""
        return DYNAMICS[self.name].discount

    def _init(self, params: SignalParams, key: Array) -> SignalState:
        memory = jnp.array(DYNAMICS[self.name].first_memory, jnp.float32)
        return SignalState(Stream.from_key(key), memory)

    def _step(
        self, params: SignalParams, state: SignalState
    ) -> tuple[SignalState, tuple[Array, Array]]:
        stream, step = state.stream, DYNAMICS[self.name].step
        memory, inputs, cumulant = step(state.memory, stream.normal(_DYNAMICS, DRAWS))
        noise = params.sensor_noise * stream.normal(_SENSORS, self.num_inputs)
        return SignalState(stream.advance(), memory), (jnp.stack(inputs) + noise, cumulant)
