"""The real-valued streams on which agents are compared, and the error by which they are."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.signal import lfilter

import jaxgt
from jaxgt.base import Params, Predictor, State

STEPS = 200_000
DESIGN = "delay", "product", "narma", "mackey_glass", "pendulum", "dead_zone"
HELD_OUT = "lorenz", "backlash", "channel", "demand", "neuron", "predators"
_BINS = 100
_SURVEY_SEED = 2000  # neither tuned on nor reported


def sample(name: str, seed: int, steps: int = STEPS) -> tuple[NDArray[Any], NDArray[Any]]:
    """Returns a stream's observations and cumulants."""
    problem = jaxgt.Signal(name)
    params = problem.params()
    first = problem.init(params, jax.random.key(seed))
    samples = jax.lax.scan(lambda state, _: problem.step(params, state), first, length=steps)[1]
    return np.asarray(samples[0]), np.asarray(samples[1])


def returns_of(cumulants: NDArray[Any], discount: float) -> NDArray[np.float64]:
    return np.append(lfilter([1], [1, -discount], cumulants[:0:-1].astype(float))[::-1], 0)


def discount_of(name: str) -> float:
    problem = jaxgt.Signal(name)
    return problem.discount(problem.params())


@dataclasses.dataclass(frozen=True)
class Standardised:
    """A stream whose inputs and cumulant have a mean of 0 and a deviation of 1, as rivals want."""

    signal: jaxgt.Signal
    means: tuple[float, ...]  # the cumulant's is last
    deviations: tuple[float, ...]
    return_deviation: float  # in the stream's own units

    @property
    def num_inputs(self) -> int:
        return self.signal.num_inputs

    def params(self, **values: float) -> Params:
        return self.signal.params(**values)

    def discount(self, params: Params) -> float:
        return self.signal.discount(params)

    def init(self, params: Params, key: Array) -> State:
        return self.signal.init(params, key)

    def step(self, params: Params, state: State) -> tuple[State, tuple[Array, Array]]:
        state, (observation, cumulant) = self.signal.step(params, state)
        means, deviations = np.array([self.means, self.deviations], np.float32)
        observation = (observation - means[:-1]) / deviations[:-1]
        return state, (observation, (cumulant - means[-1]) / deviations[-1])


@functools.cache
def standardised(name: str) -> Standardised:
    observations, cumulants = sample(name, _SURVEY_SEED)
    columns = np.column_stack([observations, cumulants]).astype(float)
    spread = float(returns_of(cumulants, discount_of(name))[:-1000].std())
    moments = (tuple(moment.tolist()) for moment in (columns.mean(axis=0), columns.std(axis=0)))
    return Standardised(jaxgt.Signal(name), *moments, spread)  # type: ignore[call-arg,arg-type]


def point(agent: Predictor, name: str, raw: bool = False, **values: Any) -> dict[str, Any]:
    """Returns the named values of the grid point that runs the agent on a stream."""
    return {"agent": agent, "problem": jaxgt.Signal(name) if raw else standardised(name), **values}


def study(grid: Any, seeds: int | range, steps: int, **options: Any) -> jaxgt.Study:
    """Returns a prediction study whose grid names its agents and problems."""
    options |= {"agent": None, "problem": None, "bin_size": max(1, steps // _BINS)}
    return jaxgt.prediction_study(grid=grid, seeds=seeds, steps=steps, **options)


def unit(name: str, raw: bool = False) -> float:
    """Returns the return's deviation, in the units that the agent was given."""
    stream = standardised(name)
    return stream.return_deviation / (1 if raw else stream.deviations[-1])


def last_quarter(result: jaxgt.Result) -> NDArray[np.float64]:
    """Returns each run's RMSRE over its last quarter."""
    squares = result["binned_msre"].astype(float)
    errors: NDArray[np.float64] = np.sqrt(squares[..., 3 * squares.shape[-1] // 4 :].mean(axis=-1))
    return errors


def final_error(result: jaxgt.Result, name: str, raw: bool = False) -> NDArray[np.float64]:
    """Returns that as a share of the return's deviation."""
    return last_quarter(result) / unit(name, raw)
