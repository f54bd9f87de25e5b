"""Figs. 3.1 to 3.4, 4.2, 4.4 and 5.2, computed by the real problems and features."""

import argparse
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import matplotlib
import numpy as np
from numpy.typing import NDArray

import jaxgt
from jaxgt import plots
from jaxgt.cli.cache import use_compilation_cache
from jaxgt.cli.terminal import Rows, one_line_errors
from jaxgt.features.imprints import Imprints, inputs_on, pack
from jaxgt.features.traces import Traces
from jaxgt.io.archive import prepare_folder
from jaxgt.plots.recordings import realised_returns
from jaxgt.plots.style import colour, styled_axes
from sweeps._common.command import Parser, count_trials
from sweeps._common.output import Output
from sweeps._common.thesis import new_figure

Array = NDArray[Any]
ISI = 15


def _rows(steps: Sequence[int], columns: dict[str, Any]) -> Rows:
    return [
        {"step": step} | {name: float(values[index]) for name, values in columns.items()}
        for index, step in enumerate(steps)
    ]


def _one_trial(agent: jaxgt.DesignedAgent, trials: int) -> tuple[jaxgt.Result, int]:
    """A recording of the agent on trace conditioning, and where a late trial starts in it."""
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
    output.result("", run)
    shown, steps = slice(onset - 5, onset + 30), range(-5, 30)
    us, cs = run["recorded_observation"][shown].T
    prediction, cumulant = run["recorded_prediction"], run["recorded_cumulant"]
    returns = realised_returns(cumulant, 1 - 1 / ISI, prediction[-1])[shown]

    for part, title in (
        ("", f"Fig. 3.1. A trial of trace conditioning, at ISI {ISI}"),
        ("presence", f"Fig. 3.2. The presence representation, after {trials:,} trials"),
    ):
        figure = new_figure(8.5, 4.5)
        upper, lower = figure.subplots(2, sharex=True)
        plots.stimuli(np.stack([cs, us], axis=1), ["CS", "US"], ax=upper, first_step=-5)
        columns = {"CS": cs, "US": us, "return": returns}
        if part:
            plots.predictions(
                prediction, cumulant, 1 - 1 / ISI, ax=lower, shown=shown, first_step=-5
            )
            plots.legend_beside(figure)
            columns["prediction"] = prediction[shown]
        else:
            styled_axes(lower).plot(steps, returns, color="0.65", linewidth=3)
            lower.set_ylabel("Return")
            for name, start, height in (("ISI", -0.5, -0.1), ("trace interval", 3.5, 0.45)):
                arrow = {"arrowstyle": "<->", "shrinkA": 0, "shrinkB": 0}
                upper.annotate(
                    "", (start, height - 0.1), (ISI - 0.5, height - 0.1), arrowprops=arrow
                )
                shift = -0.35 if name == "ISI" else 0
                upper.text((start + ISI) / 2, height + shift, name, ha="center")
        upper.set_xlabel("")
        lower.set_xlabel("Steps from the CS's onset")
        output.figure(part, figure, title, _rows(steps, columns))


def microstimuli(output: Output) -> None:
    run, onset = _one_trial(jaxgt.DesignedAgent(2, "microstimulus", features_per_input=10), 0)
    steps = range(30)
    of_the_cs = run["recorded_features"][onset : onset + 30, 10:20][:, ::-1]
    figure = new_figure(8.5, 4)
    ax = styled_axes(figure.subplots())
    ax.set_prop_cycle(color=matplotlib.colormaps["viridis"](np.linspace(0, 0.9, 10)))
    names = [f"centre {(10 - index) / 10:.1f}" for index in range(10)]
    ax.plot(steps, of_the_cs, marker=".", label=names)
    ax.set(xlabel="Steps from the CS's onset", ylabel="Activation")
    plots.legend_beside(figure)
    rows = _rows(steps, dict(zip(names, of_the_cs.T, strict=True)))
    output.figure("microstimuli", figure, "Fig. 3.3. Ten microstimuli of the CS", rows)


def trace_chain(decays: Sequence[float], signal: Array) -> Array:
    """[steps, traces]: the first traces the signal, and each other the one before."""
    size = len(decays)
    traces = Traces(jnp.array([size, *range(size - 1)], jnp.int32), jnp.array(decays, jnp.float32))

    def step(activations: jax.Array, event: jax.Array) -> tuple[jax.Array, jax.Array]:
        activations = traces.activations(jnp.append(activations, event))
        return activations, activations

    return np.asarray(jax.lax.scan(step, jnp.zeros(size, jnp.float32), jnp.float32(signal))[1])


def traces(output: Output, part: str, title: str, decays: Sequence[float], length: int) -> None:
    signal = np.arange(length) == 3
    activations = trace_chain(decays, signal)
    figure = new_figure(8.5, 4.2)
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(1, 3))
    plots.stimuli(signal[:, None], ["input"], ax=upper).set_xlabel("")
    columns = {"input": signal}
    for index, (name, source) in enumerate(zip("abc", ("the input", "a", "b"), strict=False)):
        if index < len(decays):
            columns[name] = activations[:, index]
            style: dict[str, Any] = {
                "color": colour(index),
                "marker": "osD"[index],
                "markersize": 4,
            }
            styled_axes(lower).plot(columns[name], label=f"{name}, tracing {source}", **style)
    lower.set(xlabel="Step", ylabel="Activation")
    plots.legend_beside(figure)
    output.figure(part, figure, title, _rows(range(length), columns))


def patterning_trials(num_distractors: int) -> dict[tuple[int, ...], Array]:
    """For each cue of two CSs, a trial of the real stream, where CS1 alone is the pattern."""
    problem = jaxgt.TracePatterning(num_cs=2, num_distractors=num_distractors)
    params = problem.params(isi=10, iti_min=8, iti_max=8, pattern_probability=0.25)
    states = (problem.init(params, jax.random.key(seed)) for seed in itertools.count())
    state = next(state for state in states if problem.patterns(state)[0, 0])
    _, (observations, _) = jax.lax.scan(
        lambda s, _: problem.step(params, s), state, length=18 * 200
    )
    trials = np.asarray(observations).reshape(200, 18, -1)
    return dict(
        sorted({tuple(trial[0, 1:].astype(int).tolist()): trial for trial in trials}.items())
    )


def imprint_of_cs1_alone(observations: Array) -> Array:
    """For observations [US, CS1, CS2]: an imprint that needs CS1 on and CS2 off."""
    selected, on = pack(jnp.array([False, True, True])), pack(jnp.array([False, True, False]))
    imprints = Imprints.empty(1, 3).put(jnp.int32(0), selected, on)
    return np.asarray(jax.vmap(lambda o: imprints.activations(inputs_on(o), True))(observations))


def patterning(output: Output, part: str, title: str, with_imprint: bool) -> None:
    trials = patterning_trials(num_distractors=0 if with_imprint else 1)
    names = ["CS1", "CS2", "imprint" if with_imprint else "distractor", "US"]
    figure, rows = new_figure(11, 3.2 if with_imprint else 5.2), []
    panels = figure.subplots(len(trials) // 4, 4, sharex=True, squeeze=False).T.flat
    for case, (ax, trial) in enumerate(zip(panels, trials.values(), strict=True), start=1):
        extra = [imprint_of_cs1_alone(trial)] if with_imprint else []
        signals = np.hstack([trial[:, 1:], *extra, trial[:, :1]])
        plots.stimuli(signals, names, ax=ax).label_outer()
        ax.set_title("The US follows" if trial[:, 0].any() else "No US", size="medium")
        columns = dict(zip(names, signals.T, strict=True))
        rows += [{"case": case, **row} for row in _rows(range(len(trial)), columns)]
    output.figure(part, figure, title, rows)


def _draw_all(flags: argparse.Namespace) -> None:
    jaxgt.configure_cpu()
    use_compilation_cache()
    output = Output(prepare_folder(flags.out), "illustrations", caption="")
    conditioning(output, flags.trials)
    microstimuli(output)
    patterning(output, "patterning", "Fig. 3.4. Trace patterning: CS1 without CS2", False)
    traces(output, "trace", "Fig. 4.2. A deep trace with decay 0.9", [0.9], 40)
    traces(output, "chain", "Fig. 4.4. A chain of three traces with decay 0.6", [0.6] * 3, 25)
    patterning(output, "imprint", "Fig. 5.2. An imprint of CS1 on and CS2 off", True)
    output.list_files()


def main() -> None:
    parser = Parser(
        "illustrations", __doc__, full="no effect, nor has --seeds: these have one size"
    )
    parser.add_argument(
        "--trials", type=count_trials, default=2000, metavar="N", help="for Fig. 3.2"
    )
    with one_line_errors():
        _draw_all(parser.parse_args())


if __name__ == "__main__":
    main()
