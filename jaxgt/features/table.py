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
"""Those of a wide layer."""


@stored("Features")
class Features(NamedTuple):
    """What `Agent.inspect` returns. The rows are: traces, imprints, inputs, added kinds, bias.

    For `Agent.v2` they are: slots, inputs, bias. Its `activation` and `weight` are of standardised
    features, its `utility` is a feature's worth, and it has no eligibility or step-size.

    Attributes:
        live: false for an empty slot, whose other entries are 0, −1 or the initial step-size.
        admitted: whether it takes part in a prediction, and is no longer a candidate.
        activation: the feature's value, which the next step starts from.
        weight: w. With `num_predictions`, this and the next two have a leading axis.
        eligibility: z.
        step_size: α.
        utility: what the tester ranks by. For `Agent`, the variance that the feature adds to the
            prediction, as a share of the sum over features; for the thesis's, an average of |w|.
        utilities: the same for each prediction, with `weight`'s shape; `utility` is their mean.
        age: steps since the slot was filled, at most 2³¹ − 2; 0 for inputs and the bias. `Agent`
            counts only whole rounds of search.
        dependants: how many features have this one as their source.
        source: the row that a trace or timer reads, or that must be active for an imprint to be
            on; for an added kind, its first source; otherwise −1.
        decay: for a deep trace, ψ; otherwise 0.
        edge: int8; for a timer, +1 if its source's onset starts it and −1 if the offset does.
        delay: for a timer, the steps from its start to its peak.
        width: for a timer, the steps from its peak to 0.
        stop, stop_edge: the row and edge that end a timer early; −1 and 0 if none does.
        pattern: int8[features, inputs]; for an imprint, +1 where an input must be on and −1 where
            it must be off; otherwise 0.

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
    """What a `WideAgent` has beneath its head."""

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
