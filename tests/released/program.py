"""A program that was written against fab1046. A later release must run it as it is.

Where only the interface is at stake, `jax.eval_shape` traces the calls and nothing is compiled.
"""

import contextlib
import dataclasses
import io
import json

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pytest

import jaxgt
from jaxgt import plots
from jaxgt.checks import JaxgtError
from jaxgt.cli.main import main
from jaxgt.study.job import Reducer
from tests.released import cases, users


def traced(function):
    """Calls it with a key, inside a trace."""
    return lambda folder: jax.eval_shape(function, jax.random.key(0))


def fields(value):
    return " ".join(value._fields)


def basics(folder):
    jaxgt.configure_cpu()  # a second call does nothing
    assert jaxgt.__version__.split(".")[0].isdecimal()
    assert jaxgt.JaxgtError is JaxgtError
    with pytest.raises(JaxgtError, match="step_sise"):
        jaxgt.Agent(num_inputs=2).params(step_sise=1)
    parts = {"learner": jaxgt.Learner(), "generator": jaxgt.Generator(), "tester": jaxgt.Tester()}
    assert jaxgt.Agent.v1(2, 4, 1, **parts).name == "v1"
    assert jaxgt.Agent(2, generator=jaxgt.Generator(0.2, 0.4, gate_share=0)).name == "custom"
    assert jaxgt.Agent.thesis(2) == jaxgt.ThesisAgent(2)
    assert jaxgt.Agent.paced(2) == jaxgt.ThesisAgent(2, period=100, onsets=False, weighted=True)
    assert isinstance(jaxgt.Agent.thesis(2).params(), jaxgt.ThesisParams)
    lanes, labels = jaxgt.grid(jaxgt.Agent(2).params(), step_size=[0.5, 1], lambda_=[0, 0.5, 1])
    assert isinstance(lanes, jaxgt.AgentParams)
    assert (lanes.discount.shape, list(labels["step_size"])) == ((6,), [0.5] * 3 + [1] * 3)


def saving(folder):
    agent, _ = cases.AGENTS["v1"]
    params, state = jaxgt.load_state(cases.FOLDER / "states" / "v1.npz", agent)
    assert isinstance(state, jaxgt.AgentState)
    jaxgt.save_state(folder / "again.npz", agent, params, state)
    again = jaxgt.load_state(folder / "again.npz", agent)
    assert jax.tree.all(jax.tree.map(np.array_equal, again, (params, state)))

    features = agent.inspect(params, state)
    assert isinstance(features, jaxgt.Features)
    names = cases.PATTERNING.input_names
    described = jaxgt.describe(features, names, prediction=0)
    assert isinstance(described[0], jaxgt.FeatureDescription)
    assert all(each.name in str(each) and features.live[each.row] for each in described)
    assert plots.dependency_graph(features, names).get_yticklabels()
    plt.close("all")


@traced
def agents(key):
    for name in ("linear", "designed"):
        agent, params = cases.AGENTS[name][0], cases.params_of(name)
        flags = {"learn": True, "search": jnp.array(False), "reset": False}
        _, info = agent.step(params, agent.init(params, key), [0.0] * 8, cumulant=1, **flags)
        assert isinstance(info, jaxgt.AgentInfo)
        assert (info.prediction.shape, info.held_inputs.shape) == ((), (8,))
    rivals = jaxgt.DesignedAgent, jaxgt.BpttAgent, jaxgt.RtrlAgent, jaxgt.RtuAgent, jaxgt.CcnAgent
    assert [rival(num_inputs=3).num_inputs for rival in rivals] == [3] * 5


def own_parts(folder):
    used = set()

    @dataclasses.dataclass(frozen=True)
    class Learner(jaxgt.Learner):
        defaults = {"step_size": 0.25}  # noqa: RUF012

        def init(self, params, trusted):
            assert (trusted.shape, trusted.dtype) == ((10,), bool)
            return {"inner": super().init(params, trusted)}

        def step(self, params, state, features_tm1, features, cumulant, learn):
            assert isinstance(params, jaxgt.AgentParams)
            assert features_tm1.shape == features.shape == (10,)
            assert jnp.shape(cumulant) == jnp.shape(learn) == ()
            inner, *outputs = super().step(
                params, state["inner"], features_tm1, features, cumulant, learn
            )
            return {"inner": inner}, *outputs

        def review(self, params, state):
            return {"inner": super().review(params, state["inner"])}

        def report(self, params, state):
            report = super().report(params, state["inner"])
            for name in ("weight", "utility", "admitted", "evidence", "step_size", "eligibility"):
                assert report[name].shape == (10,)
            return report

        def forget(self, state, slots):
            assert (slots.shape, slots.dtype) == ((10,), bool)
            used.add("forget")
            return {"inner": super().forget(state["inner"], slots)}

    @dataclasses.dataclass(frozen=True)
    class Generator(jaxgt.Generator):
        def trace(self, key, outlook):
            rows = outlook.traces, outlook.imprints, outlook.inputs
            assert rows == (range(4), range(4, 6), range(6, 9))
            for values in (outlook.live, outlook.utility, outlook.credit, outlook.values):
                assert values.shape == (9,)
            assert (outlook.inputs_on.shape, outlook.new_imprint.shape) == ((3,), ())
            start, stop = outlook.edge(outlook.new_imprint), outlook.edge(row=6, offset=True)
            proposals = (
                outlook.deep_trace(source=6, decay=jax.random.uniform(key)),
                outlook.timer(start=start, delay=outlook.steps_since(start), width=2, stop=stop),
                outlook.timer(start, 1, 2),
                super().trace(key, outlook),
            )
            used.add("trace")
            return jax.tree.map(lambda *each: jnp.stack(each)[0], *proposals)

        def imprint(self, key, outlook):
            proposals = outlook.imprint(pattern=[1, -1, 0], gate=0), outlook.imprint([1, 0, 0])
            used.add("imprint")
            return jax.tree.map(lambda *each: jnp.stack(each)[0], *proposals)

    @dataclasses.dataclass(frozen=True)
    class Tester(jaxgt.Tester):
        def rank(self, params, standing):
            assert fields(standing) == "live admitted utility evidence age tenure"
            assert {values.shape for values in standing} in ({(4,)}, {(2,)})
            assert jnp.shape(params.maturity + params.patience + params.protection) == ()
            used.add("rank")
            return super().rank(params, standing)

    agent = jaxgt.Agent(3, 4, 2, learner=Learner(), generator=Generator(), tester=Tester())
    params = agent.params()
    assert (agent.num_features, params.step_size) == (10, 0.25)
    jax.eval_shape(
        lambda key: agent.step(params, agent.init(params, key), jnp.ones(3), 0), jax.random.key(0)
    )
    assert used == {"forget", "trace", "imprint", "rank"}


@traced
def hosting(key):
    builder = jaxgt.StateBuilder(2, max_traces=3, num_actions=2, generator=users.ShortTimers())
    params, weights = builder.params(maturity=3), {"actor": jnp.ones((2, builder.num_features))}
    state, features = builder.step(params, builder.init(params, key), [0, 1], action=1, reset=True)
    state, replaced = builder.search(params, state, weights, axis=-1)
    assert builder.search(params, state, utility=features)[1].shape == replaced.shape == (8,)
    assert builder.inspect(params, state).live.shape == (8,)
    assert jaxgt.reset_rows(weights, replaced, axis=-1)["actor"].shape == (2, 8)

    critic = jaxgt.LinearAgent(8, learner=jaxgt.Tidbd(), num_predictions=2)
    params = critic.params(discount=(0.5, 0.9))
    linear = critic.linear(params, critic.forget(critic.init(params), replaced))
    assert (fields(linear), linear.weights.shape) == ("weights bias", (2, 8))


def problems(folder):
    key = jax.random.key(0)
    for problem in (jaxgt.TraceConditioning(2), jaxgt.TracePatterning(), jaxgt.NoisyPatterning()):
        params = problem.params(isi=10)
        state = jax.eval_shape(problem.init, params, key)
        _, (observation, cumulant) = jax.eval_shape(problem.step, params, state)
        assert observation.shape == (problem.num_inputs,) == (len(problem.input_names),)
        assert (cumulant.shape, problem.discount(params)) == ((), pytest.approx(0.9))
        assert problem.steps(params, trials=2) > 20
    assert jax.eval_shape(problem.patterns, state).shape == (1, 6)
    ideal = problem.ideal(params, discount=0.5)
    assert isinstance(ideal, jaxgt.IdealPredictor)
    assert ideal.rmsre**2 == pytest.approx(ideal.msre)
    assert jax.eval_shape(ideal.predict, state).shape == ()

    log = jaxgt.RecordedLog({"rain": [0, 1, 0], "river": [2.0, -9, 3.5]}, "river", missing=[-9])
    params = log.params(horizon=4)
    assert (log.input_names, log.num_inputs, log.rows) == (("rain", "river"), 2, 3)
    assert log.discount(params) == 0.75
    assert jax.eval_shape(lambda: log.step(params, log.init(params, key)))[1][0].shape == (2,)


@traced
def worlds(key):
    for world in (jaxgt.TMaze(length=2), jaxgt.CartPole(hidden=True), jaxgt.MountainCar()):
        state, observation = world.reset(key)
        state, outcome = world.step(state, world.num_actions - 1)
        assert fields(outcome) == "observation reward terminated truncated"
        assert observation.shape == outcome.observation.shape == (world.num_inputs,)
    assert world.frame(state).shape == (100, 150)


@traced
def networks(key):
    for cell in (jaxgt.ArithmeticLstm(4, "nac"), jaxgt.Dnc(4, 3, 2, heads=1).grafted(2, 2, 1)):
        size, outputs = cell.sizes()
        state, output = cell.step(cell.init(key, num_inputs=2), jnp.zeros(size), jnp.ones(2))
        assert (state.shape, output.shape) == ((size,), (outputs,))
    unit = jaxgt.ArithmeticUnit("nmu", outputs=1)
    weights = unit.project(unit.init(key, num_inputs=3) | {"w": jnp.ones((1, 3))})
    assert unit.apply(weights, jnp.ones(3)).shape == (1,)
    layer = jaxgt.CapsuleLayer(outputs=2, width=3, iterations=1)
    scores, poses = layer.apply(layer.init(key, (8, 1, 4)), jnp.zeros(8), jnp.ones((8, 1, 4)))
    assert (scores.shape, poses.shape) == ((2,), (2, 1, 3))


def programs(folder):
    machine = jaxgt.TapeMachine(max_output=2)
    run = jax.eval_shape(machine.run, machine.encode("+++.", 8))
    assert (fields(run), run.output.shape) == ("tape output printed steps halted", (2,))
    plain = machine.interpret("+++.", given=b"\1")
    assert (fields(plain), plain.output[:1]) == ("tape output steps halted", b"\4")
    saved = cases.copy("programs", folder)
    found = jaxgt.find_program({"a": "b"}, "enumerate", evaluations=500, folder=saved)
    assert (fields(found), found[:2]) == ("program solved evaluations", ("+", True))


@dataclasses.dataclass(frozen=True)
class Largest(Reducer):
    def init(self, params, outputs):
        return jnp.zeros(outputs["value"].shape)

    def update(self, params, tally, outputs):
        return jnp.maximum(tally, outputs["value"])

    def close(self, params, tally):
        return 0 * tally, {"largest": tally}

    def finish(self, bins, ends):
        return {"peak": bins["largest"].max(initial=0)}, {"slope": bins["largest"] / ends}


@dataclasses.dataclass(frozen=True)
class Climb(jaxgt.Job):
    limit: float
    reducer = Largest()
    chunk_steps = 4

    def init(self, params, key):
        return jnp.zeros(())

    def step(self, params, state):
        return state + params["rate"], {"value": state + params["rate"]}

    def has_diverged(self, state):
        return state > self.limit

    def probe(self, params, state):
        return {"twice": 2 * state}

    def final(self, params, state):
        return {"height": state}


def own_job(folder):
    def setting(rate):
        return jaxgt.Setting(Climb(20), {"rate": rate}, 10, 4, cuts=(5,), record=slice(None))

    assert (setting(1).bin_ends().tolist(), setting(1).window()) == ([4, 5, 8, 10], range(10))
    study = jaxgt.Study(setting, {"rate": [1.0, 2.0, 3.0]}, seeds=2)
    assert (study.axes, study.total_steps) == ({"rate": [1, 2, 3], "seed": [0, 1]}, 60)
    options = {"progress": False, "width": 1, "devices": jax.devices()[:1], "chunk_steps": 8}
    study.run_shard(1, 1, folder, **options)
    study.run(folder, checkpoint_seconds=30, **options).save(folder / "result.npz")

    result = jaxgt.Result.load(folder / "result.npz")
    assert (result.shape, len(result.settings), result.seconds > 0) == ((3, 2), 3, True)
    assert result.versions[0]["jaxgt"] == jaxgt.__version__
    assert {"steps", "bin_ends", "slope"} <= set(result.names)
    assert result["diverged"][:, 0].tolist() == [False, False, True]
    assert fields(result.summary("peak")) == "mean se median"
    assert result.best("peak", highest=True) == {"rate": 2}
    row = {"rate": 1, "seeds": 2, "diverged": 0, "peak": 10, "peak_se": 0, "peak_median": 10}
    assert result.table("peak")[0] == row
    result.save_csv(folder / "result.csv", "peak")
    assert (folder / "result.csv").read_text().splitlines()[0] == ",".join(row)
    run = result.select(rate=1, seed=0)
    assert run["twice"].tolist() == [8, 10, 16, 20]
    assert run["recorded_value"].tolist() == list(range(1, 11))
    assert run.state({"height": np.float32(0)}) == {"height": 10}


def probing_and_plotting(folder):
    def probe(snapshot):
        assert fields(snapshot) == "agent params state problem problem_params problem_state"
        assert (snapshot.agent, snapshot.problem) == (users.Lms(), users.Wave())
        assert snapshot.state["_learner"].rows.shape == (2,)
        angle = snapshot.problem_params.speed * snapshot.problem_state["time"]
        return {"rate": snapshot.params.rate, "angle": angle}

    options = {"settings": {"speed": 0.5}, "bin_size": 10, "record": slice(None), "probe": probe}
    grid = {"rate": [0.125, 0.25]}
    study = jaxgt.prediction_study(users.Lms(), users.Wave(), grid, seeds=2, steps=20, **options)
    result = study.run(progress=False)
    run = result.select(rate=0.25, seed=1)
    assert (run["rate"].tolist(), run["angle"].tolist()) == ([0.25] * 3, [5, 9, 10])

    figure, axes = plt.subplots(5)
    observations, names = run["recorded_observation"], ["sine", "later"]
    drawn = [
        plots.learning_curves(result, ax=axes[0], median=True, points=2),
        plots.sensitivity(result, "rate", "final_rmsre", ax=axes[1], log_x=True),
        plots.predictions(run["recorded_prediction"], run["recorded_cumulant"], 0.5, ax=axes[2]),
        plots.stimuli(observations > 0, names, ax=axes[3], first_step=5),
        plots.feature_activity(abs(observations), names, ax=axes[4]),
    ]
    assert drawn == list(axes)
    assert all(ax.has_data() for ax in drawn)
    assert plots.ideal_line(0.25, ax=axes[1]).lines[-1].get_ydata()[0] == 0.25
    plots.legend_beside(figure)
    assert figure.legends
    plt.close(figure)


def predicting(folder):
    log = cases.log(0, 100)
    forecast = jaxgt.predict(log, "level", horizon=3, missing=[-999], max_traces=2, max_imprints=0)
    assert isinstance(forecast, jaxgt.Forecast)
    assert (forecast.predictions["level"].shape, forecast.summary["earlier_rows"]) == ((100,), 0)
    forecast.save(folder / "agent.npz")

    rows = zip(*cases.log(100, 200).values(), strict=True)
    (folder / "log.csv").write_text("time,level\n" + "".join(f"{t},{x}\n" for t, x in rows))
    flags = folder / "log.csv", "--resume", folder / "agent.npz", "--out", folder
    main(["predict", *map(str, flags)])
    assert json.loads((folder / "summary.json").read_text())["earlier_rows"] == 100
    with contextlib.redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit):
        main(["--version"])
    assert out.getvalue() == f"jaxgt {jaxgt.__version__}\n"


PARTS = {
    "basics": basics,
    "saving": saving,
    "agents": agents,
    "own_parts": own_parts,
    "hosting": hosting,
    "problems": problems,
    "worlds": worlds,
    "networks": networks,
    "programs": programs,
    "own_job": own_job,
    "probing_and_plotting": probing_and_plotting,
    "predicting": predicting,
}
