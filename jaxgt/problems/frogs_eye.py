"""Frog's Eye (Martin and Modayil 2021): thousands of noisy sensors watch one insect."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxgt._xla.random import Stream
from jaxgt.checks import UNIT, check_count
from jaxgt.io.names import stored
from jaxgt.params import checked_params, make_params
from jaxgt.problems.base import BaseProblem, numbered

_HALF_WIDTH, _CATCH_RADIUS, _SENSOR_RADIUS, _NUM_STARTS = 8.0, 1.0, 1.1, 100
_PULL, _STRIDE = 0.99, 0.05
_MOVE, _JUMP, _NOISE = range(3)  # purposes of the random stream


@stored("FrogsEyeParams")
class FrogsEyeParams(NamedTuple):
    """The numbers that `FrogsEye.params` describes."""

    noise: Array

    def checked(self) -> "FrogsEyeParams":
        return FrogsEyeParams(*checked_params(self, {"noise": UNIT}))


@stored("FrogsEyeState", "stream sensors starts insect")
class FrogsEyeState(NamedTuple):
    stream: Stream
    sensors: Array  # float32[2, sensors]
    starts: Array  # float32[starts, 2]
    insect: Array


def _is_over(insect: Array) -> tuple[Array, Array]:
    """Returns whether an insect is caught, and whether it has left the square."""
    return jnp.sum(insect**2) < _CATCH_RADIUS**2, jnp.max(jnp.abs(insect)) > _HALF_WIDTH


@stored("FrogsEye")
@dataclasses.dataclass(frozen=True)
class FrogsEye(BaseProblem):
    """Frog's Eye (Martin and Modayil 2021): predict a catch from thousands of noisy sensors.

    An insect drifts at random towards the origin of a square. When it arrives the cumulant is 1,
    and it jumps to a new start. Each input is a sensor that reads 1 when the insect is near. The
    key that `init` is given scatters the sensors, so their order says nothing of their places.
    docs/wide-results.md has the exact rules.

    Args:
        num_sensors: the length of an observation.

    >>> import jax, jaxgt
    >>> problem = jaxgt.FrogsEye(num_sensors=2000)
    >>> params = problem.params(noise=0)
    >>> _, (seen, _) = problem.step(params, problem.init(params, jax.random.key(0)))
    >>> print(seen.shape, 0 < seen.sum() < 60, problem.discount(params))
    (2000,) True 0.99
    """

    num_sensors: int = 4000

    def __post_init__(self) -> None:
        check_count("num_sensors", self.num_sensors, 1, 2**24)

    @property
    def num_inputs(self) -> int:
        """The length of an observation, which is `num_sensors`."""
        return self.num_sensors

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs' names: "sensor 1", "sensor 2", …."""
        return numbered("sensor ", self.num_sensors)

    def params(self, **values: ArrayLike) -> FrogsEyeParams:
        """Returns the problem's params, checked.

        Args:
            noise: the probability that a reading is replaced by the toss of a coin (0.5).
        """
        return make_params(FrogsEyeParams, {"noise": 0.5}, values)

    def discount(self, params: FrogsEyeParams) -> float:
        """Returns the benchmark's discount, 0.99."""
        return 0.99

    def _init(self, params: FrogsEyeParams, key: Array) -> FrogsEyeState:
        stream = Stream.from_key(key)
        sensors, starts = (
            jax.random.uniform(stream.key(purpose), shape, jnp.float32, -_HALF_WIDTH, _HALF_WIDTH)
            for purpose, shape in enumerate([(2, self.num_sensors), (2 * _NUM_STARTS, 2)])
        )
        starts = starts[jnp.argsort(jax.vmap(_is_over)(starts)[0], stable=True)[:_NUM_STARTS]]
        return FrogsEyeState(stream.advance(), sensors, starts, starts[0])

    def _step(
        self, params: FrogsEyeParams, state: FrogsEyeState
    ) -> tuple[FrogsEyeState, tuple[Array, Array]]:
        stream, sensors, starts, insect = state
        insect = jnp.where(
            jnp.logical_or(*_is_over(insect)),
            starts[stream.integer(_JUMP, 0, _NUM_STARTS - 1)],
            _PULL * (insect + _STRIDE * stream.normal(_MOVE, 2)),
        )
        near = (sensors[0] - insect[0]) ** 2 + (sensors[1] - insect[1]) ** 2 < _SENSOR_RADIUS**2
        draws = stream.uniform(_NOISE, self.num_sensors)
        seen = jnp.where(draws < params.noise, draws < params.noise / 2, near)
        state = state._replace(stream=stream.advance(), insect=insect)
        return state, (seen.astype(jnp.float32), _is_over(insect)[0].astype(jnp.float32))
