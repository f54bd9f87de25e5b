"""Figs. 3.1 to 3.4, 4.2, 4.4 and 5.2, computed by the real problems and features."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import one_line_errors
from jaxgt.features.imprints import Imprints, inputs_on, pack
from jaxgt.features.traces import Traces
from jaxgt.plots.recordings import realised_returns
from jaxgt.plots.style import colour, styled_axes
from sweeps._common.command import Parser, count_trials, start
from sweeps._common.output import Output, rows_of

Array = NDArray[Any]
ISI = 15
_FROM_ONSET = "Steps from the CS's onset"


def _one_trial(agent: jaxgt.DesignedAgent, trials: int) -> tuple[jaxgt.Result, int]:
    """Returns a recording of the agent on trace conditioning, and where a late trial starts."""
    study = jaxgt.prediction_study(
        agent,
        jaxgt.TraceConditioning(num_distractors=0),
        seeds=1,
        steps=600 + 115 * trials,
        settings={"isi": ISI, "step_size": 1e-3},
        record=slice(-600, None),
    )
    run = study.run(progress=trials > 100_000).select(seed=0)
    onsets = np.flatnonzero(np.diff(run["recorded_observation"][:, 1]) > 0) + 1
    return run, int(onsets[1])


def conditioning(output: Output, trials: int) -> None:
    run, onset = _one_trial(jaxgt.DesignedAgent(2, "presence"), trials)
    run.save(output.path("", "npz"))
    shown, steps = slice(onset - 5, onset + 30), np.arange(-5, 30)
    us, cs = run["recorded_observation"][shown].T
    prediction, cumulant = run["recorded_prediction"], run["recorded_cumulant"]
    returns = realised_returns(cumulant, 1 - 1 / ISI, prediction[-1])[shown]
    columns = {"step": steps, "CS": cs, "US": us, "return": returns}

    def panels(figure: Figure) -> tuple[Axes, Axes]:
        upper, lower = figure.subplots(2, sharex=True)
        plots.stimuli(np.stack([cs, us], 1), ["CS", "US"], ax=upper, first_step=-5).set_xlabel("")
        return upper, styled_axes(lower)

    title = f"Fig. 3.1. A trial of trace conditioning, at ISI {ISI}"
    with output.figure("", title, (8.5, 4.5)) as (figure, rows):
        upper, lower = panels(figure)
        lower.plot(steps, returns, color="0.65", linewidth=3)
        lower.set(xlabel=_FROM_ONSET, ylabel="Return")
        arrow = {"arrowstyle": "<->", "shrinkA": 0, "shrinkB": 0}
        for name, x, y, text_y in (("ISI", -0.5, -0.2, -0.45), ("trace interval", 3.5, 0.35, 0.45)):
            upper.annotate("", (x, y), (ISI - 0.5, y), arrowprops=arrow)
            upper.text((x + ISI) / 2, text_y, name, ha="center")
        rows += rows_of(columns)

    title = f"Fig. 3.2. The presence representation, after {trials:,} trials"
    with output.figure("presence", title, (8.5, 4.5)) as (figure, rows):
        lower = panels(figure)[1]
        plots.predictions(prediction, cumulant, 1 - 1 / ISI, ax=lower, shown=shown, first_step=-5)
        lower.set_xlabel(_FROM_ONSET)
        rows += rows_of(columns | {"prediction": prediction[shown]})


def microstimuli(output: Output, part: str, title: str) -> None:
    run, onset = _one_trial(jaxgt.DesignedAgent(2, "microstimulus", features_per_input=10), 0)
    of_the_cs = run["recorded_features"][onset : onset + 30, 10:20][:, ::-1]
    names = [f"centre {(10 - index) / 10:.1f}" for index in range(10)]
    with output.figure(part, title, (8.5, 4)) as (figure, rows):
        ax = styled_axes(figure.subplots())
        ax.set_prop_cycle(color=matplotlib.colormaps["viridis"](np.linspace(0, 0.9, 10)))
        ax.plot(of_the_cs, marker=".", label=names)
        ax.set(xlabel=_FROM_ONSET, ylabel="Activation")
        rows += rows_of({"step": range(30)} | dict(zip(names, of_the_cs.T, strict=True)))


def trace_chain(decays: Sequence[float], signal: Array) -> Array:
    """Returns [steps, traces], where the first traces the signal and each other the one before."""
    size = len(decays)
    traces = Traces(jnp.array([size, *range(size - 1)], jnp.int32), jnp.array(decays, jnp.float32))

    def step(activations: jax.Array, event: jax.Array) -> tuple[jax.Array, jax.Array]:
        activations = traces.activations(jnp.append(activations, event))
        return activations, activations

    return np.asarray(jax.lax.scan(step, jnp.zeros(size, jnp.float32), jnp.float32(signal))[1])


def traces(output: Output, part: str, title: str, decays: Sequence[float], length: int) -> None:
    signal = (np.arange(length) == 3).astype(int)
    columns = dict(zip("abc", trace_chain(decays, signal).T, strict=False))
    with output.figure(part, title, (8.5, 4.2)) as (figure, rows):
        upper, lower = map(styled_axes, figure.subplots(2, sharex=True, height_ratios=(1, 3)))
        plots.stimuli(signal[:, None], ["input"], ax=upper).set_xlabel("")
        for index, (name, values) in enumerate(columns.items()):
            label = f"{name}, tracing {('the input', 'a', 'b')[index]}"
            lower.plot(values, label=label, color=colour(index), marker="osD"[index], markersize=4)
        lower.set(xlabel="Step", ylabel="Activation")
        rows += rows_of({"step": range(length), "input": signal} | columns)


def patterning_trials(num_distractors: int) -> list[Array]:
    """Returns a trial of the real stream for each cue of two CSs. CS1 alone is the pattern."""
    problem = jaxgt.TracePatterning(num_cs=2, num_distractors=num_distractors)
    params = problem.params(isi=10, iti_min=8, iti_max=8, pattern_probability=0.25)
    states = (problem.init(params, jax.random.key(seed)) for seed in itertools.count())
    state = next(state for state in states if problem.patterns(state)[0, 0])
    observations, _ = jax.lax.scan(lambda s, _: problem.step(params, s), state, length=18 * 200)[1]
    by_cue = {tuple(trial[0, 1:]): trial for trial in np.asarray(observations).reshape(200, 18, -1)}
    return [by_cue[cue] for cue in sorted(by_cue)]


def imprint_of_cs1_alone(observations: Array) -> Array:
    """Returns the activity of an imprint of CS1 on and CS2 off, given rows of [US, CS1, CS2]."""
    selected, on = pack(jnp.array([False, True, True])), pack(jnp.array([False, True, False]))
    imprints = Imprints.empty(1, 3).put(jnp.int32(0), selected, on)
    return np.asarray(jax.vmap(lambda o: imprints.activations(inputs_on(o), True))(observations))


def patterning(output: Output, part: str, title: str, with_imprint: bool) -> None:
    trials = patterning_trials(num_distractors=0 if with_imprint else 1)
    names = ["CS1", "CS2", "imprint" if with_imprint else "distractor", "US"]
    with output.figure(part, title, (11, 3.2 if with_imprint else 5.2)) as (figure, rows):
        panels = figure.subplots(len(trials) // 4, 4, sharex=True, squeeze=False).T.flat
        for case, (ax, trial) in enumerate(zip(panels, trials, strict=True), start=1):
            extra = [imprint_of_cs1_alone(trial)] if with_imprint else []
            signals = np.hstack([trial[:, 1:], *extra, trial[:, :1]])
            plots.stimuli(signals, names, ax=ax).label_outer()
            ax.set_title("The US follows" if trial[:, 0].any() else "No US", size="medium")
            columns = dict(zip(names, signals.T, strict=True))
            rows += rows_of({"case": case, "step": range(len(trial))} | columns)


@one_line_errors()
def main() -> None:
    parser = Parser("illustrations", __doc__, "no effect, nor has --seeds: these have one size")
    add = parser.add_argument
    add("--trials", type=count_trials, default=2000, metavar="N", help="for Fig. 3.2")
    output = start("illustrations", flags := parser.parse_args())
    conditioning(output, flags.trials)
    microstimuli(output, "microstimuli", "Fig. 3.3. Ten microstimuli of the CS")
    patterning(output, "patterning", "Fig. 3.4. Trace patterning: CS1 without CS2", False)
    traces(output, "trace", "Fig. 4.2. A deep trace with decay 0.9", [0.9], 40)
    traces(output, "chain", "Fig. 4.4. A chain of three traces with decay 0.6", [0.6] * 3, 25)
    patterning(output, "imprint", "Fig. 5.2. An imprint of CS1 on and CS2 off", True)
    output.list_files()


if __name__ == "__main__":
    main()
