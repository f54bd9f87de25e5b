import functools

import jax
import numpy as np

import jaxgt

SHORT_TRIALS = {"isi": 5, "iti_min": 6, "iti_max": 12}


@functools.partial(jax.jit, static_argnums=(0, 3))
def _stream(problem, params, key, steps):
    state = problem.init(params, key)
    return jax.lax.scan(lambda state, _: problem.step(params, state), state, length=steps)[1]


def stream(problem, steps, seed=0, **values):
    """Observations and cumulants, as NumPy arrays that may be written to."""
    length = 6000 if steps <= 6000 else steps  # short ones share a compilation
    whole = _stream(problem, problem.params(**values), jax.random.key(seed), length)
    return tuple(np.array(values)[:steps] for values in whole)


def busy_stream(steps, seed=0):
    """Patterning with 8 inputs and short trials, so that both pools turn over quickly."""
    return stream(jaxgt.TracePatterning(4, 1, 3), steps, seed, **SHORT_TRIALS)


def scan(agent, params, state, observations, cumulants, **flags):
    """The last state, and every step's info. A flag has a value for each step."""

    def step(state, inputs):
        return agent.step(params, state, *inputs[:2], **inputs[2])

    return jax.lax.scan(step, state, (observations, cumulants, flags))


_scan = jax.jit(scan, static_argnums=0)


def run(agent, params, state, observations, cumulants, learn=True, search=True, reset=False):
    """As `scan`, but in pieces of one length, so that an agent compiles once for all tests."""
    steps, infos = len(cumulants), []
    flags = {"learn": learn, "search": search, "reset": reset}
    flags = {name: np.broadcast_to(flag, steps) for name, flag in flags.items()}
    size = 10_000 if steps % 10_000 == 0 else 50
    for piece in (slice(first, first + size) for first in range(0, steps, size)):
        own = {name: flag[piece] for name, flag in flags.items()}
        state, info = _scan(agent, params, state, observations[piece], cumulants[piece], **own)
        infos.append(info)
    return state, jax.tree.map(lambda *pieces: np.concatenate(pieces), *infos)


@functools.partial(jax.jit, static_argnums=0)
def _history(agent, params, key, observations, cumulants):
    def step(state, inputs):
        state, info = agent.step(params, state, *inputs)
        return state, (info, agent.inspect(params, state))

    return jax.lax.scan(step, agent.init(params, key), (observations, cumulants))[1]


def history(agent, params, observations, cumulants, seed=0):
    """Every step's info, and the features after it."""
    return jax.device_get(_history(agent, params, jax.random.key(seed), observations, cumulants))


def start(agent, seed=0, **values):
    params = agent.params(**values)
    return params, agent.init(params, jax.random.key(seed))


def returns(cumulants, discount, last=0.0):
    """Gₜ in float64, given the last one."""
    result = np.full(len(cumulants), float(last))
    for t in range(len(cumulants) - 2, -1, -1):
        result[t] = float(cumulants[t + 1]) + float(discount) * result[t + 1]
    return result


def assert_same_results(actual, expected):
    assert actual.axes == expected.axes
    assert sorted(actual.names) == sorted(expected.names)
    for name in expected.names:
        np.testing.assert_array_equal(actual[name], expected[name], err_msg=name, strict=True)
