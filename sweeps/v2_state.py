"""The state that Agent.v2 finds on one stream, in words, and what it predicts from it."""

import jax

import jaxgt
from jaxgt import plots
from sweeps._common import signals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output

PROBLEM = jaxgt.Signal("narma")
AGENT = jaxgt.Agent.v2(PROBLEM.num_inputs)
_LAW = "The stream's law: yₜ₊₁ = tanh(0.3yₜ + 0.05yₜ(yₜ + … + yₜ₋₉) + 1.5·driveₜ₋₉·driveₜ + 0.1). "
_SHOWN, _LISTED = 80, 14


def studies(size: Size) -> Studies:
    options = {"record": slice(-_SHOWN - 1, None), "keep_state": True}
    settings = signals.point(AGENT, PROBLEM.name, raw=True)
    return {"": signals.study(None, size.seeds, size.trials, settings=settings, **options)}


def report(results: Results, output: Output) -> None:
    run, params = results[""].select(seed=0), AGENT.params()
    state = run.state(jax.eval_shape(AGENT.init, params, jax.random.key(0)))
    features = AGENT.inspect(params, state)
    title, caption = "The state that Agent.v2 found, seeing only the drive", _LAW + output.caption
    with output.figure("", title, (9, 7), caption) as (figure, rows):
        above, below = figure.subfigures(2, height_ratios=(3, 1.3), squeeze=False).flat
        plots.feature_worth(features, PROBLEM.input_names, ax=above.subplots(), count=_LISTED)
        recorded = run["recorded_prediction"], run["recorded_cumulant"]
        ax = plots.predictions(*recorded, 0, ax=below.subplots(), shown=slice(_SHOWN))
        ax.set_ylabel("Next y")
        ax.legend(ncols=2, loc="upper right")
        for feature in jaxgt.describe(features, PROBLEM.input_names):
            if feature.admitted:
                rows.append(
                    {"name": feature.name, "words": feature.timing, "worth": feature.utility}
                )
    print(*jaxgt.describe(features, PROBLEM.input_names)[:_LISTED], sep="\n")


_SIZES = Size(1, 50_000, unit="steps"), Size(1, signals.STEPS, unit="steps")
SWEEP = Sweep("v2_state", __doc__, *_SIZES, studies, report)

if __name__ == "__main__":
    SWEEP.main()
