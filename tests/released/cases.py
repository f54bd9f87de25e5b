"""What `write_format1.py` saved and the tests open again. A changed value makes another run."""

import functools
import shutil
from pathlib import Path

import jax
import numpy as np

import jaxgt
from tests.released import users

FOLDER = Path(__file__).parent / "format1"
SHORT_TRIALS = {"isi": 5, "iti_min": 6, "iti_max": 12}
CONDITIONING, PATTERNING = jaxgt.TraceConditioning(6), jaxgt.TracePatterning(4, 1, 3)
# Each is saved within a round, and the next steps cross several.
PERIOD, SAVED_AT, NEXT = 16, 1003, 100
BIN_SIZE, BINS_DONE, STEPS = 50, 11, 650
LOG_ROWS = 2550

_QUICK_SEARCH = {"maturity": 2, "patience": 2, "significance": 2}
_OWN_SEARCH = {"generator": users.ShortTimers(), "tester": users.WeakestMature()}
# Each agent, and its params. Those that are also in a study share their compilations with it.
AGENTS = {
    "v1": (jaxgt.Agent.v1(8, 10, 3, period=PERIOD), _QUICK_SEARCH),
    "several": (jaxgt.Agent.v1(8, 5, num_predictions=2, period=PERIOD), _QUICK_SEARCH),
    "tidbd": (jaxgt.Agent.v1(8, 5, period=PERIOD, learner=jaxgt.Tidbd()), {"maturity": 2}),
    "own_parts": (
        jaxgt.Agent.v1(8, 5, 2, period=PERIOD, learner=users.PlainTd(), **_OWN_SEARCH),
        {"step_size": 0.02},
    ),
    "thesis": (jaxgt.Agent.thesis(8, 10, 3), {}),
    "paced": (jaxgt.Agent.paced(8, 10, period=PERIOD), {}),
    "linear": (jaxgt.LinearAgent(8, period=PERIOD), {}),
    "designed": (jaxgt.DesignedAgent(8, features_per_input=2), {"step_size": 0.003}),
    "bptt": (jaxgt.BpttAgent(8, "gru", 2, truncation=4, update_every=4), {"step_size": 0.003}),
    "rtrl": (jaxgt.RtrlAgent(8, "rnn", 2), {"step_size": 0.003}),
    "rtu": (jaxgt.RtuAgent(8, 2), {"step_size": 0.003}),
    "ccn": (jaxgt.CcnAgent(8, stages=3, columns=1), {"step_size": 0.003, "stage_steps": 525}),
}
HOST = users.Host(
    jaxgt.StateBuilder(2, 4, 1, num_actions=2, period=PERIOD, **_OWN_SEARCH),
    jaxgt.LinearAgent(10, period=PERIOD),
)
# The agent whose last state each study keeps.
KEPT = {"v1": "v1", "thesis": "thesis", "probe": "linear"}
PROGRAMS = {"genetic": "\3", "enumerate": {"a": "b"}, "layered": {"a": "b"}}


def copy(name, into):
    """Running a study writes to its folder."""
    return shutil.copytree(FOLDER / name, into / name)


def params_of(name):
    agent, values = AGENTS[name]
    return agent.params(discount=0.8, **values)


def _study(agent, problem, grid=None, **options):
    agent, values = AGENTS[agent]
    settings = SHORT_TRIALS | values | {"discount": 0.8}
    options = {"seeds": 1, "steps": STEPS, "bin_size": BIN_SIZE, "settings": settings} | options
    return jaxgt.prediction_study(agent, problem, grid, **options)


def _own():
    options = {"seeds": [3, 5], "steps": STEPS, "bin_size": BIN_SIZE}
    return jaxgt.prediction_study(users.Lms(), users.Wave(), {"speed": [0.3, 0.5]}, **options)


def _others():
    """The agents and problems that no other study has, since each is hashed in its own way."""
    log = jaxgt.RecordedLog({f"x{k}": np.arange(40.0) % (k + 2) for k in range(8)}, "x1")
    problems = jaxgt.NoisyPatterning(4, 1, 3), log, *[CONDITIONING] * 5
    names = "paced", "designed", "rtrl", "rtu", "ccn", "tidbd", "own_parts"
    points = {
        name: {"agent": AGENTS[name][0], "problem": problem}
        for name, problem in zip(names, problems, strict=True)
    }
    return jaxgt.prediction_study(None, None, {"agent and problem": points}, seeds=1, steps=40)


_LAST_STEPS = slice(STEPS - 3 * BIN_SIZE, None)  # a stopped run has recorded a part of them
UNDER_WAY = {
    "v1": lambda: _study("v1", PATTERNING, keep_state=True),
    "thesis": lambda: _study("thesis", PATTERNING, {"step_size": [0.01, 50]}, keep_state=True),
    "rival": lambda: _study("bptt", CONDITIONING),
    "probe": lambda: _study(
        "linear", CONDITIONING, probe=users.probe, record=_LAST_STEPS, keep_state=True
    ),
    "job": lambda: jaxgt.Study(
        lambda: jaxgt.Setting(HOST, HOST.params(), STEPS, BIN_SIZE), seeds=1
    ),
    "own": _own,
}
FINISHED = UNDER_WAY | {"others": _others}


@functools.partial(jax.jit, static_argnums=0)
def play(agent, params, state, observations, cumulants):
    """The last state, and all that can be seen of the steps and of that state."""

    def step(state, signals):
        state, info = agent.step(params, state, *signals)
        return state, info._asdict()

    if getattr(agent, "num_predictions", None):
        cumulants = jax.numpy.stack([cumulants, observations[:, 1]], axis=1)
    state, seen = jax.lax.scan(step, state, (observations, cumulants))
    seen["features"] = seen["features"][::10]  # to keep the file small
    if hasattr(agent, "inspect"):
        seen |= agent.inspect(params, state)._asdict()
    return state, seen


def seen_in_kept_state(study, result, signals):
    """A study's first kept state, by what it does next."""
    run = result.select(**{axis: labels[0] for axis, labels in result.axes.items()})
    key = jax.random.key(0)
    if study == "job":
        params = HOST.params()
        state = run.state(jax.eval_shape(HOST.init, params, key))
        linear = HOST.critic.linear(params["critic"], state.critics[0]["main"])
        return HOST.builder.inspect(params["builder"], state.built)._asdict() | linear._asdict()
    if study not in KEPT:
        return {}
    agent, params = AGENTS[KEPT[study]][0], params_of(KEPT[study])
    return play(agent, params, run.state(jax.eval_shape(agent.init, params, key)), *signals)[1]


def log(start, stop):
    """It has the shape of the log behind `forecaster.npz`, and a time and missing values too."""
    rows = np.arange(start, stop)
    level = np.where(rows % 50 == 0, -999, 20 + 3 * (rows % 11 < 4) + rows % 7 / 8)
    return {"time": 60 * rows, "level": level}
