"""A whole problem, as a new file in jaxgt/problems/ would have it, and what it then works with."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec

import jaxgt
from jaxgt.checks import UNIT
from jaxgt.params import checked_params, make_params
from jaxgt.problems.base import BaseProblem

pytestmark = pytest.mark.usefixtures("_quick_compiles")


class EchoParams(NamedTuple):
    rate: jax.Array

    def checked(self):
        return checked_params(self, {"rate": UNIT})


@dataclasses.dataclass(frozen=True)
class Echo(BaseProblem):
    """A cue comes at random, and the cumulant repeats it `delay` steps later."""

    delay: int = 1
    input_names = ("cue",)

    def params(self, **values):
        return make_params(EchoParams, {"rate": 0.5}, values)

    def _init(self, params, key):
        return key, jnp.zeros(self.delay)

    def _step(self, params, state):
        (key, cue_key), cues = jax.random.split(state[0]), state[1]
        cue = jax.random.bernoulli(cue_key, params.rate, (1,)).astype(jnp.float32)
        return (key, jnp.concatenate([cues[1:], cue])), (cue, cues[0])


def test_a_study_varies_its_params():
    agent, settings = jaxgt.DesignedAgent(1, "presence"), {"discount": 0, "step_size": 0.01}
    study = jaxgt.prediction_study(
        agent, Echo(), {"rate": [0, 0.5]}, settings=settings, seeds=1, steps=2000
    )
    never, often = np.ravel(study.run(progress=False)["final_rmsre"])
    assert never == 0
    assert 0 < often < 0.05
    with pytest.raises(jaxgt.JaxgtError, match=r"rate is 2; pass a number in \[0, 1\]"):
        Echo().params(rate=2)


def test_it_takes_sharded_keys():
    def cumulants(keys):
        problem, params = Echo(), Echo().params()
        state = problem.init(params, keys[0])
        return jax.lax.scan(lambda state, _: problem.step(params, state), state, length=5)[1][1]

    mesh, lanes = Mesh(jax.devices("cpu")[:2], ("lanes",)), PartitionSpec("lanes")
    sharded = jax.shard_map(cumulants, mesh=mesh, in_specs=lanes, out_specs=lanes)
    assert jax.eval_shape(lambda: sharded(jax.random.split(jax.random.key(0)))).shape == (10,)
