"""When the agent finds the activation pattern's imprint, and what that does to the CSs' weights."""

import collections
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib import ticker
from numpy.typing import NDArray

import jaxgt
from jaxgt.io.names import stored
from jaxgt.plots.curves import pool_bins
from jaxgt.study.prediction import Snapshot
from sweeps._common.example_runs import Run
from sweeps._common.figures import STYLES, draw_mean
from sweeps._common.output import Output, Row, rows_of
from sweeps._common.tasks import PATTERNING

DEADLINE = 500_000
_IMPRINT = {"color": "#999933"}


def _cs_read(pattern: Array, features: jaxgt.Features) -> Array:
    """Returns how many CSs each imprint reads if it always fires on the pattern, or else 0."""
    target = jnp.zeros(features.pattern.shape[1], jnp.int8)
    target = target.at[1 : 1 + len(pattern)].set(2 * pattern.astype(jnp.int8) - 1)[None]
    reads = features.pattern != 0
    return jnp.all(~reads | (features.pattern == target), axis=1) * reads.sum(axis=1)


@stored("pattern_probe")
def pattern_probe(run: Snapshot) -> dict[str, Array]:
    """Looks for the pattern's imprint, which reads all six CSs and no distractor."""
    assert isinstance(run.agent, jaxgt.ThesisAgent)
    assert isinstance(run.problem, jaxgt.TracePatterning)
    features = run.agent.inspect(run.params, run.state)
    pattern = run.problem.patterns(run.problem_state)[0]
    exact = _cs_read(pattern, features) == len(pattern)
    cs_weights = features.weight[-run.agent.num_inputs :][: len(pattern)]
    return {
        "has_imprint": exact.any(),
        "imprint_weight": jnp.sum(features.weight * exact),
        "cs_weight": jnp.mean(jnp.abs(cs_weights)),
    }


def pattern_of(seed: int) -> Array:
    """Returns the CSs that are on in a run's pattern. Its problem has the first half of its key."""
    problem = jaxgt.TracePatterning()
    state = problem.init(problem.params(), jax.random.split(jax.random.key(seed))[0])
    return problem.patterns(state)[0]


def _descent(result: jaxgt.Result) -> dict[str, NDArray[Any]]:
    """Returns, for each run, the share of its last traces and of their |weight| by origin."""
    shares = collections.defaultdict(list)
    for run in Run.each(PATTERNING, result):
        traces = run.traces()
        roots, weights = np.array([f.root for f in traces]), np.abs([f.weight for f in traces])
        cs_read = np.asarray(_cs_read(pattern_of(run.seed), run.features()))[roots]
        inputs = roots - PATTERNING.max_traces - PATTERNING.max_imprints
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


def _claims(both: jaxgt.Result, alone: jaxgt.Result, found: NDArray[np.bool_]) -> list[Row]:
    ends = both["bin_ends"][0]
    deadline = max(0, int(np.searchsorted(ends, DEADLINE, side="right")) - 1)
    early, late = slice(len(ends) // 50, len(ends) // 20 + 1), slice(len(ends) * 9 // 10, None)
    summaries = {f"found by step {ends[at]}": both.summary(found[:, at]) for at in (deadline, -1)}
    summaries |= {name: both.summary(shares) for name, shares in _descent(both).items()}
    for result, label in ((both, "with imprints"), (alone, "traces alone")):
        before, after = (result["cs_weight"][:, part].mean(axis=1) for part in (early, late))
        summaries[f"CS |weight| at 2 to 5% of the run, {label}"] = result.summary(before)
        summaries[f"CS |weight| in the last tenth, {label}"] = result.summary(after)
        summaries[f"its change, {label}"] = result.summary(after - before)
    return [{"quantity": name, "mean": own.mean, "se": own.se} for name, own in summaries.items()]


def report(both: jaxgt.Result, alone: jaxgt.Result, output: Output) -> None:
    # An imprint that is made and dropped again has not been found.
    found = np.logical_and.accumulate(both["has_imprint"][:, ::-1], axis=1)[:, ::-1]
    title = "Fig. 5.9. The weights of the pattern's imprint and of the CSs, and when it is found"
    output = output.noting(". The pattern's imprint reads all six CSs and no distractor.")
    with output.figure("weights", title, (13, 4.6)) as (figure, rows):
        panels = figure.subplot_mosaic([["weight", "found"]])
        for panel, result, values, label, style in (
            ("weight", both, both["imprint_weight"], "the pattern's imprint", _IMPRINT),
            ("weight", both, both["cs_weight"], "the CSs' mean |weight|", STYLES["thesis"]),
            (
                "weight",
                alone,
                alone["cs_weight"],
                "the same, with traces alone",
                STYLES["traces alone"],
            ),
            ("found", both, found, "the pattern's imprint", _IMPRINT),
        ):
            steps, points = pool_bins(result, values, 100)
            curve = draw_mean(panels[panel], steps, result, points, label=label, **style)
            rows += rows_of({"panel": panel, "line": label} | curve._asdict())
        panels["weight"].set(ylabel="Weight (mean ± s.e.)", ylim=(0, None))
        panels["found"].set(ylabel="Runs that have it from then on (± s.e.)", ylim=(0, 1.02))
        panels["found"].yaxis.set_major_formatter(ticker.PercentFormatter(1))
        if both["steps"].max() > DEADLINE:
            panels["found"].axvline(DEADLINE, color="0.5", ls=":", label=f"{DEADLINE:,} steps")
    output.table("discovery", _claims(both, alone, found))
