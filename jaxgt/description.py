"""An agent's state in words."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxgt.agent_types import Features
from jaxgt.checks import JaxgtError


class FeatureDescription(NamedTuple):
    """One live feature. `str` gives a line of text, and `_asdict` a row of a table.

    Attributes:
        row: its place in the feature vector.
        kind: "trace", "imprint", "input" or "bias".
        name: "trace 7", an imprint's pattern such as "CS1 & not CS2", or an input's name.
        sources: for a trace, its source's name, then that one's source's, and so on.
        root: the row of the input or imprint at the end of that chain; for others, their own.
        decay: for a trace, ψ; otherwise 0.

    >>> import jaxgt
    >>> numbers = {"root": 9, "decay": 0.5, "weight": 1.25, "step_size": 0.01, "age": 40}
    >>> print(jaxgt.FeatureDescription(7, "trace", "trace 7", ("trace 2", "CS"), **numbers))
    trace 7 ← trace 2 ← CS: weight +1.25, decay 0.5, step-size 0.01, age 40
    """

    row: int
    kind: str
    name: str
    sources: tuple[str, ...]
    root: int
    decay: float
    weight: float
    step_size: float
    age: int

    def __str__(self) -> str:
        facts = [f"weight {self.weight:+.3g}"]
        facts += [f"decay {self.decay:.3g}"] if self.kind == "trace" else []
        facts += [f"step-size {self.step_size:.3g}"]
        facts += [f"age {self.age:,}"] if self.kind in ("trace", "imprint") else []
        return f"{' ← '.join((self.name, *self.sources))}: {', '.join(facts)}"


def describe(
    features: Features, input_names: Sequence[str] | None = None
) -> list[FeatureDescription]:
    """Each live feature of `agent.inspect(params, state)`, from the largest |weight| down.

    >>> import jax, jaxgt
    >>> agent = jaxgt.Agent.thesis(num_inputs=1, max_traces=1, fixed=True)
    >>> params = agent.params()
    >>> features = agent.inspect(params, agent.init(params, jax.random.key(0)))
    >>> [(f.name, f.sources) for f in jaxgt.describe(features, ["bell"])]
    [('trace 0', ('bell',)), ('bell', ()), ('bias', ())]
    """
    if not isinstance(features, Features) or np.ndim(features.live) != 1:
        raise JaxgtError("expected the features of one state; pass agent.inspect(params, state)")
    features = jax.device_get(features)
    size, num_inputs = features.pattern.shape
    if input_names is None:
        input_names = [f"input {index}" for index in range(num_inputs)]
    if len(input_names) != num_inputs:
        raise JaxgtError(
            f"got {len(input_names)} input names; pass {num_inputs}, one for each input"
        )
    first_input, sources = size - 1 - num_inputs, features.source.tolist()

    def identify(row: int) -> tuple[str, str]:
        if row == size - 1:
            return "bias", "bias"
        if row >= first_input:
            return "input", input_names[row - first_input]
        if sources[row] >= 0:
            return "trace", f"trace {row}"
        pattern = zip(input_names, features.pattern[row], strict=True)
        return "imprint", " & ".join(("not " * int(v < 0)) + name for name, v in pattern if v)

    described = []
    for row in np.flatnonzero(features.live).tolist():
        chain = [row]
        while sources[chain[-1]] >= 0:
            chain.append(sources[chain[-1]])
        names = tuple(identify(source)[1] for source in chain[1:])
        numbers = features.decay, features.weight, features.step_size, features.age
        described.append(
            FeatureDescription(
                row, *identify(row), names, chain[-1], *(values[row].item() for values in numbers)
            )
        )
    return sorted(described, key=lambda feature: -abs(feature.weight))
