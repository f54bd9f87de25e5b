"""Who traces whom."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxgt.features.description import describe
from jaxgt.features.table import Features
from jaxgt.plots.style import COLOURS, styled_axes

_LARGEST_DOT = 110


def dependency_graph(
    features: Features,
    input_names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    colours: Mapping[str, str] | None = None,
) -> Axes:
    """A tree for each input or imprint that is traced, from `agent.inspect(params, state)`.

    Each trace is a dot joined to its source, with an area that grows with |weight|. A tree's label
    ends with its number of traces.

    Args:
        colours: by the name of a tree's root, as `jaxgt.describe` gives it; the rest are grey.
            Without it, trees of inputs are blue and those of imprints orange.

    >>> import jax, jaxgt
    >>> from jaxgt import plots
    >>> agent = jaxgt.Agent.thesis(num_inputs=1, max_traces=5, fixed=True)
    >>> features = agent.inspect(agent.params(), agent.init(agent.params(), jax.random.key(0)))
    >>> plots.dependency_graph(features, ["bell"]).get_yticklabels()[0].get_text()
    'bell (5)'
    """
    described = {feature.row: feature for feature in describe(features, input_names)}
    sources = np.asarray(features.source).tolist()
    children = collections.defaultdict(list)
    for row, feature in described.items():
        if feature.sources:
            children[sources[row]].append(row)
    sizes = collections.Counter(f.root for f in described.values() if f.sources)
    largest_weight = max(abs(feature.weight) for feature in described.values()) or 1
    gap = max(1.0, sum(row not in children for row in described) / 45)  # room for a label

    ax, top, ticks, labels = styled_axes(ax), 0.0, [], []
    for root, size in sizes.most_common():
        heights = _heights(root, children, top)
        top = max(heights.values()) + 1 + gap
        places = {row: (len(described[row].sources), y) for row, y in heights.items()}
        name, is_imprint = described[root].name, described[root].kind == "imprint"
        color = COLOURS[is_imprint] if colours is None else colours.get(name, "0.55")
        edges = [(places[sources[row]], place) for row, place in places.items() if row != root]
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
    """Leaves get a line each, in depth-first order, and a parent sits midway along its children."""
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
