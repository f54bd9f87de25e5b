"""An agent's state as a table, with a row for each feature."""

import collections
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxgt.checks import JaxgtError
from jaxgt.io.names import stored

_OLDEST = 2.0**31 - 128  # the largest float32 that an int32 holds

LEARNERS = "bold", "tracking"
"""The names of a wide layer's two linear learners."""


@stored("Features")
class Features(NamedTuple):
    """An agent's state as a table of arrays, which `inspect` returns and `describe` puts in words.

    Each array has a row for each feature, in the order of `AgentInfo.features`. For `Agent.v1` and
    the thesis's agent, the order is traces, imprints, inputs, any added kinds, and the bias. For
    `Agent.v2` and `Memory` it is slots, inputs and the bias.

    Attributes:
        live: bool, false for an empty slot. Its other entries are 0, −1 or the initial step-size.
        admitted: bool, true if the feature takes part in a prediction, and false for a candidate.
        activation: the feature's value after the latest step. `Agent.v2` standardises it.
        weight: w, the weight on that value. With `num_predictions`, this, `eligibility`,
            `step_size` and `utilities` have a leading axis of that length.
        eligibility: z, the eligibility trace. It is 0 for `Agent.v2`.
        step_size: α, the feature's own step-size. It is 0 for `Agent.v2`.
        utility: how much the feature matters. For `Agent.v2` and `Memory` it is the feature's
            worth, and for `Agent.v1` the variance that it adds to the prediction, each as a share
            of the sum over features. For the thesis's agent it is a moving average of the weight's
            size.
        utilities: the utility for each prediction. `utility` is their mean.
        age: int32, the steps since the slot was filled, at most 2³¹ − 2. It is 0 for inputs and the
            bias. `Agent.v1` counts only whole rounds of the search.
        dependants: int32, how many features have this one as their source.
        source: int32, the row that the feature reads, or the first if it reads several. For an
            imprint of `Agent.v1` it is the trace that gates it. It is −1 if there is none.
        decay: ψ for a trace, and otherwise 0.
        edge: int8, +1 for a timer that starts when its source comes on, −1 for one that starts when
            it goes off, and otherwise 0.
        delay: for a timer, the steps from its start to its peak.
        width: for a timer, the steps from its peak to 0.
        stop: int32, the row of the input that ends a timer early, or −1.
        stop_edge: int8, +1 if that input stops the timer by coming on, −1 if by going off, and
            otherwise 0.
        pattern: int8[features, inputs]. For an imprint it is +1 where an input must be on and −1
            where it must be off. Elsewhere it is 0.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent.thesis(num_inputs=2, max_traces=3, fixed=True)
    >>> params = agent.params(discount=0.9)
    >>> features = agent.inspect(params, agent.init(params, jax.random.key(0)))
    >>> print(features.live, features.dependants.sum())
    [ True  True  True  True  True  True] 3
    """

    live: Array
    admitted: Array
    activation: Array
    weight: Array
    eligibility: Array
    step_size: Array
    utility: Array
    utilities: Array
    age: Array
    dependants: Array
    source: Array
    decay: Array
    edge: Array
    delay: Array
    width: Array
    stop: Array
    stop_edge: Array
    pattern: Array


_Columns = collections.namedtuple("_Columns", [*Features._fields, "pools"])  # type: ignore[misc]


class FeaturesWithPools(_Columns, Features):  # type: ignore[misc]
    """The table of an agent with added kinds, whose definitions are in `pools`."""


_Worded = collections.namedtuple("_Worded", [*Features._fields, "wording"])  # type: ignore[misc]


class FeaturesWithWords(_Worded, Features):  # type: ignore[misc]
    """The table of `Agent.v2`, whose `wording` can say what each slot computes."""


class LayerTable(NamedTuple):
    """What `WideAgent.inspect` reports about the linear layer beneath the head."""

    utility: Array  # float32[inputs]: each one's share of the variance of the bold learner's terms
    picks: Array  # int32: the inputs that the head reads, or −1
    shares: Array  # in the prediction: of the bold learner, the tracking one and the head

    def head_names(
        self, input_names: Sequence[str] | None, cumulant_names: Sequence[str] | None
    ) -> list[str]:
        """Returns the names of the head's inputs, from those of the agent's."""
        check_input_names(input_names, len(self.utility))
        count = len(self.shares) if self.shares.ndim > 1 else 1
        if cumulant_names is None:
            numbered = [f"cumulant {n}" for n in range(count)]
            cumulant_names = numbered if count > 1 else ["cumulant"]
        endings = [f" of {name}" for name in cumulant_names] if count > 1 else [""]
        own = [f"{learner} prediction{end}" for end in endings for learner in LEARNERS]
        named = "input {}".format if input_names is None else input_names.__getitem__
        picked = [named(index) if index >= 0 else "nothing" for index in self.picks.tolist()]
        return [*own, *cumulant_names, *picked]


_Wide = collections.namedtuple("_Wide", [*_Worded._fields, "layer"])  # type: ignore[misc]


class FeaturesWithLayer(_Wide, Features):  # type: ignore[misc]
    """The table of a `WideAgent`'s head, and its `layer`."""


def check_input_names(input_names: Sequence[str] | None, count: int) -> None:
    if input_names is not None and len(input_names) != count:
        raise JaxgtError(f"got {len(input_names)} input names; pass {count}, one for each input")


def ages(steps: Array) -> Array:
    """Returns counts of steps that were kept in float32, as the table's int32."""
    return jnp.minimum(steps, _OLDEST).astype(jnp.int32)


def count_dependants(source: Array) -> Array:
    """Returns how many rows have each as their source. A source of −1 is none."""
    return jnp.zeros(len(source) + 1, jnp.int32).at[source].add(1)[:-1]


def column(size: int, *parts: Array, fill: int = 0) -> Array:
    """Returns one of the table's columns: the parts in turn, and then `fill` up to `size` rows."""
    values = jnp.concatenate(parts)
    return jnp.pad(values, (0, size - len(values)), constant_values=fill)
