"""A plot of which feature is the source of which trace."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxgt.features.description import describe
from jaxgt.features.table import Features, FeaturesWithWords
from jaxgt.plots.style import COLOURS, styled_axes

_COLOURS = {"input": COLOURS[0], "imprint": COLOURS[1]}
_LARGEST_DOT = 110


def dependency_graph(
    features: Features,
    input_names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    colours: Mapping[str, str] | None = None,
) -> Axes:
    """Draws a tree for each feature at the root of some traces, from `agent.inspect`.

    Each trace is a dot joined to its source, and its area grows with the size of its weight. A
    tree's label ends with its number of traces. Of `Agent.v2` it draws the admitted features, each
    joined to its first source alone; `feature_worth` says more.

    Args:
        colours: by the name of a tree's root, as `jaxgt.describe` gives it; the rest are grey.
            Without it, trees of inputs are blue, those of imprints orange, and others green.

    >>> import jax, jaxgt
    >>> from jaxgt import plots
    >>> agent = jaxgt.Agent.thesis(num_inputs=1, max_traces=5, fixed=True)
    >>> features = agent.inspect(agent.params(), agent.init(agent.params(), jax.random.key(0)))
    >>> plots.dependency_graph(features, ["bell"]).get_yticklabels()[0].get_text()
    'bell (5)'
    """
    described = {feature.row: feature for feature in describe(features, input_names)}
    if isinstance(features, FeaturesWithWords):  # most of its slots may hold candidates
        described = {row: feature for row, feature in described.items() if feature.admitted}
    chains = {row: f.sources if f.root != row else () for row, f in described.items()}
    rows = {(f.root, f.name, *chains[row]): row for row, f in described.items()}
    parents = {row: rows[f.root, *chains[row]] for row, f in described.items() if chains[row]}
    children = collections.defaultdict(list)
    for row, parent in parents.items():
        children[parent].append(row)
    sizes = collections.Counter(described[row].root for row in parents)
    largest_weight = max(abs(feature.weight) for feature in described.values()) or 1
    gap = max(1.0, sum(row not in children for row in described) / 45)  # room for a label

    ax, top, ticks, labels = styled_axes(ax), 0.0, [], []
    for root, size in sizes.most_common():
        heights = _heights(root, children, top)
        top = max(heights.values()) + 1 + gap
        places = {row: (len(chains[row]), y) for row, y in heights.items()}
        name, kind = described[root].name, described[root].kind
        color = _COLOURS.get(kind, COLOURS[2]) if colours is None else colours.get(name, "0.55")
        edges = [(places[parents[row]], place) for row, place in places.items() if row != root]
        ax.add_collection(LineCollection(edges, colors=color, linewidths=0.7))
        areas = [5 + _LARGEST_DOT * abs(described[row].weight) / largest_weight for row in places]
        x, y = np.array(list(places.values())).T
        ax.scatter(x, y, areas, color=color, edgecolors="white", linewidths=0.3, zorder=2)
        ticks.append(heights[root])
        labels.append(f"{name} ({size})")
    ax.set_yticks(ticks, labels, size="small", parse_math=False)
    ax.set_ylim(max(top - gap, 1), -gap)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.set_xlabel("Links from the input or imprint (dot area: |weight|)")
    return ax


def _heights(root: int, children: Mapping[int, list[int]], top: float) -> dict[int, float]:
    """Gives each leaf a line, in depth-first order, and puts a parent midway along its children."""
    order, waiting = [], [root]
    while waiting:
        order.append(waiting.pop())
        waiting += reversed(children.get(order[-1], []))
    leaves = [row for row in order if row not in children]
    heights = {row: top + index for index, row in enumerate(leaves)}
    for row in reversed(order):
        if row in children:
            heights[row] = (heights[children[row][0]] + heights[children[row][-1]]) / 2
    return heights
