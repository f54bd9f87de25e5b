"""An agent's state in words."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxgt.checks import JaxgtError, check_count
from jaxgt.features.kinds import KindPool
from jaxgt.features.table import Features, check_input_names
from jaxgt.features.words import Wording

_EDGES = {1: "onset", -1: "offset"}


class FeatureDescription(NamedTuple):
    """One feature, as `describe` returns it. `str` gives a line of text, and `_asdict` a dict.

    Attributes:
        row: its index in the feature vector.
        kind: "trace", "timer", "imprint", "input", "bias", an added kind's class name in lower
            case, or a kind of `Agent.v2` or `Memory`, such as "tap" or "product".
        name: its kind and row, such as "trace 7", or an input's name. An imprint of `Agent.v1` or
            the thesis's agent is named by its pattern, such as "CS1 & not CS2".
        sources: the name of its first source, then of that one's source, and so on.
        root: the row of the input or imprint at the end of that chain, or its own if it has no
            source.
        decay: ψ for a trace, and otherwise 0.
        weight: its weight in the prediction that was described.
        step_size: its step-size, or 0 if the agent has none.
        age: the steps since its slot was filled.
        timing: what it computes, in words, for `Agent.v2`, `Memory` and added kinds. For a timer of
            `Agent.v1`, it says when the timer is active. Otherwise it is empty.
        utility: how much it matters to that prediction, as in `Features`.
        admitted: false for a candidate, which has no weight yet.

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
    timing: str = ""
    utility: float = 0.0
    admitted: bool = True

    def __str__(self) -> str:
        facts = [f"weight {self.weight:+.3g}" if self.admitted else "candidate"]
        facts += [self.timing] if self.timing else []
        facts += [f"decay {self.decay:.3g}"] if self.kind == "trace" else []
        facts += [f"step-size {self.step_size:.3g}"]
        facts += [f"age {self.age:,}"] if self.kind not in ("input", "bias") else []
        return f"{' ← '.join((self.name, *self.sources))}: {', '.join(facts)}"


class WorthDescription(FeatureDescription):
    """A feature of `Agent.v2`, whose line leads with its words and its worth."""

    def __str__(self) -> str:
        facts = (
            f"worth {self.utility:.1%}, weight {self.weight:+.3g}" if self.admitted else "candidate"
        )
        if not self.timing:
            return f"{self.name}: {facts}"
        return f"{self.name}, {self.timing}: {facts}, age {self.age:,}"


class MemoryDescription(FeatureDescription):
    """A feature of a `Memory`, whose weights are the host's."""

    def __str__(self) -> str:
        facts = f"{self.timing}: worth {self.utility:.1%}, age {self.age:,}"
        return f"{self.name}, {facts}" if self.timing else self.name


def describe(
    features: Features,
    input_names: Sequence[str] | None = None,
    prediction: int = 0,
    *,
    cumulant_names: Sequence[str] | None = None,
) -> list[FeatureDescription]:
    """Puts an agent's features in words, the most important first.

    Args:
        features: the table from `inspect`, for one state and not a batch.
        input_names: a name for each input. By default they are "input 0", "input 1" and so on.
        prediction: for an agent with several predictions, the index of the one whose weights,
            step-sizes and utilities are reported.
        cumulant_names: a name for each prediction's cumulant. Only a `WideAgent` uses them, since
            only its features can read the cumulant.

    Returns:
        A `FeatureDescription` for each live feature. For `Agent.v2` and `Memory` they are in order
        of worth, with candidates last. For the other agents they are in order of the weight's size.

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
    weights, step_sizes, utilities = np.atleast_2d(
        features.weight, features.step_size, features.utilities
    )
    check_count("prediction", prediction, 0, len(weights) - 1)
    if cumulant_names is not None and len(cumulant_names) != len(weights):
        raise JaxgtError(
            f"got {len(cumulant_names)} cumulant names; pass {len(weights)}, one for each "
            "prediction"
        )
    size, num_inputs = features.pattern.shape
    if layer := getattr(features, "layer", None):
        input_names = layer.head_names(input_names, cumulant_names)
    wording: Wording | None = getattr(features, "wording", None)
    line = WorthDescription if wording else FeatureDescription
    if wording and wording.episodic:
        input_names, line = wording.episodic.names(input_names, num_inputs), MemoryDescription
    check_input_names(input_names, num_inputs)
    if input_names is None:
        input_names = [f"input {index}" for index in range(num_inputs)]
    pools: tuple[KindPool, ...] = getattr(features, "pools", ())
    added = [(pool, slot) for pool in pools for slot in range(len(pool.live))]
    first_added, sources = size - 1 - len(added), features.source.tolist()
    first_input = first_added - num_inputs

    def identify(row: int) -> tuple[str, str]:
        if row == size - 1:
            return "bias", "bias"
        if row >= first_added:
            kind = added[row - first_added][0].name
            return kind, f"{kind} {row}"
        if row >= first_input:
            return "input", input_names[row - first_input]
        if wording:
            return wording.kind(row), f"{wording.kind(row)} {row}"
        if not features.pattern[row].any():
            kind = "timer" if features.edge[row] else "trace"
            return kind, f"{kind} {row}"
        pattern = zip(input_names, features.pattern[row], strict=True)
        terms = [("not " * int(v < 0)) + name for name, v in pattern if v]
        return "imprint", " & ".join(terms + [identify(s)[1] for s in [sources[row]] if s >= 0])

    def timing(row: int) -> str:
        if wording:
            return wording.words(row, input_names) if row < first_input else ""
        if first_added <= row < size - 1:
            pool, slot = added[row - first_added]
            return pool.describe(slot, [identify(read)[1] for read in pool.sources[slot].tolist()])
        if not features.edge[row]:
            return ""
        start, stop = _EDGES[int(features.edge[row])], int(features.stop[row])
        text = f"{features.delay[row]:g} ± {features.width[row]:.3g} steps after its {start}"
        if stop >= 0:
            text += f" until the {_EDGES[int(features.stop_edge[row])]} of {identify(stop)[1]}"
        return text

    described = []
    for row in np.flatnonzero(features.live).tolist():
        chain = [row]
        while sources[chain[-1]] >= 0 and (wording or not features.pattern[chain[-1]].any()):
            chain.append(sources[chain[-1]])
        described.append(
            line(
                row,
                *identify(row),
                sources=tuple(identify(source)[1] for source in chain[1:]),
                root=chain[-1],
                decay=features.decay[row].item(),
                weight=weights[prediction, row].item(),
                step_size=step_sizes[prediction, row].item(),
                age=features.age[row].item(),
                timing=timing(row),
                utility=utilities[prediction, row].item(),
                admitted=features.admitted[row].item(),
            )
        )
    if wording:
        return sorted(described, key=lambda feature: (not feature.admitted, -feature.utility))
    return sorted(described, key=lambda feature: -abs(feature.weight))
