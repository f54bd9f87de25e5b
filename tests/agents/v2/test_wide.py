"""What `Agent.v2` learns and survives on a wide stream. The runs share one compiled program."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxgt
from jaxgt import plots
from jaxgt.agents.v2.layer import Layer, LayerInput
from jaxgt.search.picks import Picks
from tests import helpers

pytestmark = pytest.mark.usefixtures("_quick_compiles")
INPUTS, STEPS = 120, 10_000
AGENT = jaxgt.Agent.v2(INPUTS, slots=32, picks=4, num_predictions=2, period=512)
PARAMS = AGENT.params(discount=np.zeros(2))


def run(seen, cumulants, state=None, **flags):
    state = AGENT.init(PARAMS, jax.random.key(0)) if state is None else state
    return helpers.run(AGENT, PARAMS, state, np.float32(seen), np.float32(cumulants), **flags)


def needles(steps):
    """One cumulant is a delayed input, and the other a product of two. All are in odd units."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(steps, INPUTS))
    cumulants = 500 + np.roll(noise[:, 7], 4), 1e-3 * np.roll(noise[:, 20] * noise[:, 90], 1)
    return (noise + 30) * 10 ** rng.uniform(-4, 4, INPUTS), np.column_stack(cumulants)


def errors(info, cumulants):
    return (info.prediction[-2001:-1] - cumulants[-2000:]).std(axis=0) / cumulants.std(axis=0)


def test_it_finds_a_delay_and_a_products_factors_among_distractors_and_faults(tmp_path):
    seen, cumulants = needles(2 * STEPS)
    faulty = cumulants.copy()
    seen[50] = seen[950] = 1e12  # while ranges are being set
    seen[0], seen[3000], seen[4000:4100], seen[:900, 7], faulty[5000] = (
        1e20,
        -1e30,
        *[np.nan] * 2,
        1e9,
    )
    state, info = run(seen, faulty)
    assert errors(info, cumulants)[0] < 0.02
    assert info.paused[4050].all()
    assert info.held_cumulant[5000].all()
    assert info.held_inputs[100].nonzero()[0].tolist() == [7]

    table = AGENT.inspect(PARAMS, state)
    assert {7, 20, 90} <= set(table.layer.picks.tolist())
    assert table.layer.utility.argmax() == 7
    names = [f"x{n}" for n in range(INPUTS)]
    assert "x7, 3 steps ago" in jaxgt.describe(table, names)[0].timing
    named = {f.name for f in jaxgt.describe(table, names, cumulant_names=["heat", "flow"])}
    assert {"heat", "flow", "bold prediction of flow"} <= named
    assert plots.feature_worth(table, ax=Figure().subplots(), count=2).patches
    assert plots.dependency_graph(table, names, ax=Figure().subplots()).get_yticklabels()
    with pytest.raises(jaxgt.JaxgtError, match="pass 120, one for each"):
        jaxgt.describe(table, names[:10])

    jaxgt.save_state(tmp_path / "wide.npz", AGENT, PARAMS, state)
    agent, _, loaded = jaxgt.load_agent(tmp_path / "wide.npz")
    assert agent == AGENT
    chex.assert_trees_all_equal(loaded, state)
    later, info = run(seen[-STEPS:], cumulants[-STEPS:], loaded, learn=False)
    assert errors(info, cumulants)[0] < 0.02
    chex.assert_trees_all_equal(later._layer.bold.weights, state._layer.bold.weights)


def test_without_the_search_it_is_linear_in_every_input():
    seen = np.random.default_rng(1).normal(size=(STEPS, INPUTS))
    cumulants = np.roll(seen @ np.random.default_rng(2).normal(size=(INPUTS, 2)), 1, axis=0)
    state, info = run(seen, cumulants, search=False)
    assert (errors(info, cumulants) < 0.2).all()
    assert (state._picks.index == -1).all()


def test_among_a_few_inputs_that_vary_all_are_picked():
    seen, cumulants = needles(STEPS)
    seen[:, np.setdiff1d(range(INPUTS), [7, 20, 90])] = 0
    assert {7, 20, 90} < set(run(seen, cumulants)[0]._picks.index.tolist())


def test_a_sparse_layer_learns_more_inputs_than_it_has_rows():
    inputs, rng = 6000, np.random.default_rng(0)
    weights, indices = rng.normal(size=inputs), rng.integers(0, inputs, (8000, 32), np.int32)
    indices[::3, 0], weights[5999] = 5999, 10
    cumulants = np.roll([weights[np.unique(row)].sum() for row in indices], 1)
    params, picks, yes = AGENT.params(discount=0), Picks.none(2), jnp.array(True)

    def step(layer, x):
        return layer.step(params, LayerInput(x[0], ~yes, yes, ~yes), picks, x[1], yes)[:2]

    layer, values = jax.lax.scan(step, Layer.start(inputs, 32, ()), (indices, cumulants))
    assert len(layer.views.mean) < inputs
    assert (values[-1001:-1, 0] - cumulants[-1000:]).std() < 0.65 * cumulants.std()
    assert np.corrcoef(layer.everywhere().bold.weights.vectors[0], weights)[0, 1] > 0.7
    assert 5999 in jax.jit(Layer.repicked)(layer, picks, np.zeros(2, bool)).index


def test_the_width_chooses_the_class_and_the_state_is_linear_in_it():
    assert type(jaxgt.Agent.v2(100, max_active=None)) is jaxgt.LeastSquaresAgent
    assert type(jaxgt.Agent.v2(101)) is type(jaxgt.Agent.v2(4, max_active=2)) is jaxgt.WideAgent
    agent = jaxgt.Agent.v2(250_000)
    state = jax.eval_shape(agent.init, agent.params(), jax.random.key(0))
    assert sum(leaf.size for leaf in jax.tree.leaves(state)) < 35 * 250_000


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: jaxgt.Agent.v2(2**24 + 1), "num_inputs is 16777217"),
        (lambda: jaxgt.Agent.v2("many"), "num_inputs is 'many'"),
        (lambda: jaxgt.Agent.v2(10, max_active=11), "max_active is 11"),
        (lambda: jaxgt.Agent.v2(500, slots=2), "slots is 2"),
        (lambda: AGENT.init(jaxgt.Agent.v2(3).params(), jax.random.key(0)), "this agent's params"),
        (lambda: AGENT.step(PARAMS, None, np.zeros(INPUTS), np.zeros(2)), "not one state"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(jaxgt.JaxgtError, match=message):
        call()
