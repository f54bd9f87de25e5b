"""A plot of an agent's most useful features, in words."""

import textwrap
from collections.abc import Sequence

from matplotlib import ticker
from matplotlib.axes import Axes

from jaxgt.checks import check_count
from jaxgt.features.description import describe
from jaxgt.features.table import Features
from jaxgt.plots.style import COLOURS, styled_axes


def feature_worth(
    features: Features,
    input_names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    count: int = 12,
    prediction: int = 0,
) -> Axes:
    """Draws a bar for each of the `count` features with most utility, from `agent.inspect`.

    With several predictions, the utilities are those of `prediction`.

    >>> import jax, jaxgt
    >>> from jaxgt import plots
    >>> agent = jaxgt.Agent.thesis(num_inputs=1, max_traces=5, fixed=True)
    >>> features = agent.inspect(agent.params(), agent.init(agent.params(), jax.random.key(0)))
    >>> len(plots.feature_worth(features, ["bell"], count=3).patches)
    3
    """
    check_count("count", count, 1)
    described = describe(features, input_names, prediction)
    best = sorted(described, key=lambda feature: -feature.utility)[:count]
    labels = [textwrap.fill(f"{f.name}: {f.timing}".removesuffix(": "), 64) for f in best]
    ax = styled_axes(ax)
    ax.barh(range(len(best)), [feature.utility for feature in best], color=COLOURS[0])
    ax.set_yticks(range(len(best)), labels, size="small", parse_math=False)
    ax.set_ylim(len(best) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    ax.set_xlabel("Share of all the features' worth")
    return ax
