"""The adaptive groups of Martin and Modayil (2021), the rival on Frog's Eye.

Some sensors' own returns are predicted linearly. The sensors with the largest weights in each such
prediction form a group, of which a fixed random layer makes features for the main prediction.
"""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxgt._xla.control import run_heavy, settled
from jaxgt._xla.reductions import total
from jaxgt.learners.moments import dot
from jaxgt.params import checked_params, make_params

MEMBERS, UNITS, THRESHOLD = 10, 100, 4.0


class GroupsParams(NamedTuple):
    discount: Array
    lambda_: Array
    step_size: Array
    sensor_step_size: Array

    def checked(self) -> "GroupsParams":
        return GroupsParams(*checked_params(self, {}))


class Grouping(NamedTuple):
    weights: Array  # float32[groups, sensors]; group n predicts sensor n
    trace: Array
    members: Array  # int32[groups, MEMBERS]


class GroupsState(NamedTuple):
    grouping: Grouping
    layer: Array  # float32[MEMBERS, UNITS]
    block: Array  # the last block's last observation, and then this one's
    place: Array
    weights: tuple[Array, Array]  # of the sensors with a bias, and of the groups' features
    traces: tuple[Array, Array]
    previous: Array  # the last features' value under today's weights


class GroupsInfo(NamedTuple):
    prediction: Array


def regrouped(grouping: Grouping, params: GroupsParams, block: Array) -> Grouping:
    """Makes a block's TD(λ) updates at once, as exactly as one by one, and chooses the groups.

    All predictions share a trace z, so the weights at a step are the first plus α·Σ δz before it.
    """
    discount, count = params.discount, len(grouping.weights)

    def traced(trace: Array, seen: Array) -> tuple[Array, Array]:
        return (discount * params.lambda_ * trace + seen,) * 2

    trace, traces = lax.scan(traced, grouping.trace, block[:-1])
    slopes = discount * block[1:] - block[:-1]
    unlearned = block[1:, :count] + dot(slopes, grouping.weights.T)
    earlier = -params.sensor_step_size * dot(slopes, traces.T)
    errors = jax.scipy.linalg.solve_triangular(earlier, unlearned, lower=True, unit_diagonal=True)
    weights = grouping.weights + dot(params.sensor_step_size * errors.T, traces)
    # In the sensors' order, so that a change of rank alone leaves the features as they were.
    return Grouping(weights, trace, jnp.sort(lax.top_k(jnp.abs(weights), MEMBERS)[1]))


@dataclasses.dataclass(frozen=True)
class AdaptiveGroups:
    """TD(λ) on the sensors, a bias and the groups' features. Groups change once a `period`."""

    num_inputs: int
    groups: int
    period: int = 100

    def params(self, **values: ArrayLike) -> GroupsParams:
        papers = {"discount": 0.99, "lambda_": 0.8, "step_size": 1e-6, "sensor_step_size": 3e-6}
        return make_params(GroupsParams, papers, values)

    def init(self, params: GroupsParams, key: Array) -> GroupsState:
        layer_key, group_key = jax.random.split(key)
        size, zeros = self.num_inputs, jnp.zeros
        members = jax.random.randint(group_key, (self.groups, MEMBERS), 0, size, jnp.int32)
        vectors = zeros(size + 1, "f4"), zeros(self.groups * UNITS, "f4")
        return GroupsState(
            Grouping(zeros((self.groups, size), "f4"), zeros(size, "f4"), members),
            jax.random.normal(layer_key, (MEMBERS, UNITS), "f4"),
            zeros((self.period + 1, size), "f4"),
            jnp.int32(1),
            vectors,
            vectors,
            jnp.float32(0),
        )

    def step(
        self, params: GroupsParams, state: GroupsState, observation: Array, cumulant: Array
    ) -> tuple[GroupsState, GroupsInfo]:
        made = jax.nn.relu(dot(observation[state.grouping.members], state.layer) - THRESHOLD)
        features = settled((jnp.append(observation, np.float32(1)), made.ravel()))
        value, overlap = (
            total(each[0] * features[0]) + total(each[1] * features[1])
            for each in (state.weights, state.traces)
        )
        change = settled(params.step_size * (cumulant + params.discount * value - state.previous))
        weights = jax.tree.map(lambda w, z: w + change * z, state.weights, state.traces)
        weights, traces = settled((weights, state.traces))
        traces = jax.tree.map(
            lambda z, x: params.discount * params.lambda_ * z + x, traces, features
        )

        def end_block(both: tuple[Grouping, Array], params: GroupsParams) -> tuple[Grouping, Array]:
            grouping, block = both
            return regrouped(grouping, params, block), block.at[0].set(block[-1])

        both = state.grouping, state.block.at[state.place].set(observation)
        grouping, block = run_heavy(state.place == self.period, end_block, both, params)
        place, previous = state.place % self.period + 1, value + change * overlap
        return GroupsState(
            grouping, state.layer, block, place, weights, traces, previous
        ), GroupsInfo(value)
