"""When the agent finds the activation pattern's imprint, and what that does to the CSs' weights."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib import ticker

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import Rows, print_table
from jaxgt.plots.curves import Curve, draw_band, pool_bins
from jaxgt.plots.style import styled_axes
from jaxgt.study.prediction import Snapshot
from sweeps._common import example_runs
from sweeps._common.output import Output
from sweeps._common.thesis import PATTERNING, PRESET_COLOUR, STYLES, new_figure

DEADLINE = 500_000
_IMPRINT_COLOUR = "#999933"


def _cs_read(pattern: Array, features: jaxgt.Features) -> Array:
    """For each imprint that always fires on the pattern, how many CSs it reads; otherwise 0."""
    target = jnp.zeros(features.pattern.shape[1], jnp.int8)
    target = target.at[1 : 1 + len(pattern)].set(2 * pattern.astype(jnp.int8) - 1)[None]
    reads = features.pattern != 0
    return jnp.all(~reads | (features.pattern == target), axis=1) * reads.sum(axis=1)


def pattern_probe(run: Snapshot) -> dict[str, Array]:
    """The pattern's imprint reads all six CSs and no distractor."""
    features = run.agent.inspect(run.params, run.state)
    pattern = run.problem.patterns(run.problem_state)[0]
    exact = _cs_read(pattern, features) == len(pattern)
    cs_weights = features.weight[-run.agent.num_inputs :][: len(pattern)]
    return {
        "has_imprint": exact.any(),
        "imprint_weight": jnp.sum(features.weight * exact),
        "cs_weight": jnp.mean(jnp.abs(cs_weights)),
    }


def pattern_of(seed: Any) -> Array:
    """The CSs that are on in a run's pattern. The first half of a run's key is its problem's."""
    problem = jaxgt.TracePatterning()
    state = problem.init(problem.params(), jax.random.split(jax.random.key(seed))[0])
    return problem.patterns(state)[0]


def _kept_from_then_on(present: example_runs.Array) -> example_runs.Array:
    """An imprint that is made and dropped again has not been found."""
    return np.logical_and.accumulate(present[:, ::-1], axis=1)[:, ::-1]


def _descent(result: jaxgt.Result) -> dict[str, example_runs.Array]:
    """For each run, the share of its last traces, and of their |weight|, that has each origin."""
    shares = collections.defaultdict(list)
    for seed in result.axes["seed"]:
        features = example_runs.final_features(PATTERNING.agent, result.select(seed=seed))
        traces = [feature for feature in jaxgt.describe(features) if feature.kind == "trace"]
        roots, weights = np.array([f.root for f in traces]), np.abs([f.weight for f in traces])
        cs_read = np.asarray(_cs_read(pattern_of(seed), features))[roots]
        inputs = roots - PATTERNING.agent.max_traces - PATTERNING.agent.max_imprints
        origins = {
            "the pattern's imprint": cs_read == 6,
            "an imprint of 4 or 5 of its CSs": (cs_read == 4) | (cs_read == 5),
            "another imprint": (inputs < 0) & (cs_read < 4),
            "the US": inputs == 0,
            "a CS": (inputs >= 1) & (inputs <= 6),
            "a distractor": inputs > 6,
        }
        for origin, chosen in origins.items():
            shares[f"share of traces from {origin}"].append(chosen.mean())
            shares[f"share of |weight| from {origin}"].append(weights @ chosen / weights.sum())
    return {name: np.array(shares[name]) for name in sorted(shares)}


def _claims(both: jaxgt.Result, alone: jaxgt.Result) -> Rows:
    ends, found = both["bin_ends"][0], _kept_from_then_on(both["has_imprint"])
    deadline = max(0, int(np.searchsorted(ends, DEADLINE, side="right")) - 1)
    early, late = slice(len(ends) // 50, len(ends) // 20 + 1), slice(len(ends) * 9 // 10, None)
    quantities = {f"found by step {ends[at]}": (both, found[:, at]) for at in (deadline, -1)}
    quantities |= {name: (both, shares) for name, shares in _descent(both).items()}
    for result, label in ((both, "with imprints"), (alone, "traces alone")):
        before, after = (result["cs_weight"][:, part].mean(axis=1) for part in (early, late))
        quantities |= {
            f"CS |weight| at 2 to 5% of the run, {label}": (result, before),
            f"CS |weight| in the last tenth, {label}": (result, after),
            f"its change, {label}": (result, after - before),
        }
    summaries = {name: result.summary(values) for name, (result, values) in quantities.items()}
    return [
        {"quantity": name, "mean": float(summary.mean), "se": float(summary.se)}
        for name, summary in summaries.items()
    ]


def report(both: jaxgt.Result, alone: jaxgt.Result, output: Output) -> None:
    figure, rows = new_figure(13, 4.6), list[Any]()
    weights, found = map(styled_axes, figure.subplots(1, 2))
    imprint, has_it = {"color": _IMPRINT_COLOUR}, _kept_from_then_on(both["has_imprint"])
    for ax, result, values, label, style in (
        (weights, both, both["imprint_weight"], "the pattern's imprint", imprint),
        (weights, both, both["cs_weight"], "the CSs' mean |weight|", {"color": PRESET_COLOUR}),
        (weights, alone, alone["cs_weight"], "the same, with traces alone", STYLES["traces alone"]),
        (found, both, has_it, "the pattern's imprint", imprint),
    ):
        steps, points = pool_bins(result, values, 100)
        curve = Curve(steps, *result.summary(points))
        draw_band(ax, curve, label=label, **style)
        named = {"panel": "weight" if ax is weights else "found", "line": label}
        rows += [
            named | dict(zip(Curve._fields, at, strict=True)) for at in zip(*curve, strict=True)
        ]
    weights.set(ylabel="Weight (mean ± s.e.)", ylim=(0, None))
    found.set(ylabel="Runs that have it from then on (± s.e.)", ylim=(0, 1.02))
    found.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    if both["steps"].max() > DEADLINE:
        found.axvline(DEADLINE, color="0.5", linestyle=":", label=f"{DEADLINE:,} steps")
    plots.legend_beside(figure)
    caption = f"{output.caption}. The pattern's imprint reads all six CSs and no distractor."
    title = "Fig. 5.9. The weights of the pattern's imprint and of the CSs, and when it is found"
    output.figure("weights", figure, title, rows, caption)
    claims = _claims(both, alone)
    output.table("discovery", claims)
    print_table(claims)
