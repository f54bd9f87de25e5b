"""The DNC against a plain NumPy one, which sorts and loops; and its data."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.dnc import babi
from jaxgt.automl.dnc.memory import Interface, Memory
from jaxgt.baselines.cells import Rnn
from sweeps.memory.tasks import copying_batch, encode
from tests.automl.helpers import random_weights

pytestmark = pytest.mark.usefixtures("_quick_compiles")
UNITS, SLOTS, WIDTH, HEADS = 5, 4, 3, 2
GRAFT = jaxgt.Dnc(UNITS, SLOTS, WIDTH, HEADS).grafted(SLOTS, WIDTH, HEADS)
STORY = """1 Ann ran to the yard.
2 Bob sat.
3 Where is Ann? \tyard\t1
4 Cy sat.
5 And Ann?\tyard\t1
"""


def lookup(contents, key, strength):
    cosines = [row @ key / np.sqrt((row @ row + 1e-6) * (key @ key + 1e-6)) for row in contents]
    return softmax(np.array(cosines) * (1 + np.log1p(np.exp(strength))))


def plain_access(memory, orders):
    contents, usage, links, precedence, write, reads = (np.array(x, float) for x in memory)
    usage = usage + write - usage * write
    for free, read in zip(expit(orders.free), reads, strict=True):
        usage *= 1 - free * read
    room, earlier = np.zeros(SLOTS), 1
    for slot in np.argsort(usage, kind="stable"):
        room[slot], earlier = (1 - usage[slot]) * earlier, earlier * usage[slot]
    similar = lookup(contents, orders.write_key[0], orders.write_strength[0])
    write = expit(orders.write) * (similar + expit(orders.allocate) * (room - similar))
    contents = contents * (1 - np.outer(write, expit(orders.erase))) + np.outer(write, orders.value)
    for i, j in np.ndindex(SLOTS, SLOTS):
        links[i, j] = (i != j) * (
            (1 - write[i] - write[j]) * links[i, j] + write[i] * precedence[j]
        )
    for head, read in enumerate(reads.copy()):
        similar = lookup(contents, orders.read_keys[head], orders.read_strengths[head])
        reads[head] = softmax(orders.modes[:, head]) @ [links.T @ read, similar, links @ read]
    precedence = (1 - write.sum()) * precedence + write
    return Memory(contents, usage, links, precedence, write, reads), reads @ contents


def cut(vector, shapes):
    ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
    return [*map(np.reshape, np.split(vector, ends[:-1]), shapes)]


def plain_lstm(weights, state, inputs):
    admit, keep, show, candidate = (np.r_[inputs, state[:UNITS], 1] @ weights).reshape(4, -1)
    cell = expit(keep) * state[UNITS:] + expit(admit) * np.tanh(candidate)
    output = expit(show) * np.tanh(cell)
    return np.r_[output, cell], output


def plain_dnc(weights, state, inputs):
    """The state is the output, then the controller's state, and then the memory."""
    shapes = Memory.shapes(SLOTS, WIDTH, HEADS)
    ends = UNITS, UNITS + HEADS * WIDTH, -sum(map(np.prod, shapes))
    _, reads, inner, memory = np.split(state, ends)
    controller = plain_lstm if weights.projection is None else plain_dnc
    inner, hidden = controller(weights.controller, inner, np.r_[inputs, reads])
    if weights.projection is not None:
        hidden = np.clip(weights.projection.weight @ hidden + weights.projection.bias, -20, 20)
    orders = weights.interface.weight @ hidden + weights.interface.bias
    orders = Interface(*cut(orders, Interface.shapes(WIDTH, HEADS)))
    memory, reads = plain_access(cut(memory, shapes), orders)
    for weighting in (memory.written, memory.precedence, *memory.read, *memory.links):
        assert weighting.min() > -1e-6
        assert weighting.sum() < 1 + 1e-5
    output = np.r_[hidden, reads.ravel()]
    return np.concatenate([output, inner, *map(np.ravel, memory)]), output


@pytest.mark.parametrize(("start", "gain", "steps"), [(0, 1, 1), (0.2, 1, 40), (0.2, 30, 10)])
def test_a_graft_follows_the_equations(start, gain, steps):
    """Long runs start unevenly, as rounding reorders equal usages. A large gain is clipped."""
    weights, rng = random_weights(GRAFT.init, 2, scale=1), np.random.default_rng(0)
    weights.projection.weight[:] *= gain
    weights.interface.weight[:] /= gain**0.5
    state = start * rng.random(GRAFT.sizes()[0], np.float32)
    step = jax.jit(jaxgt.Dnc.step, static_argnums=0)
    for inputs in np.float32(rng.normal(size=(steps, 2))):
        expected = plain_dnc(weights, np.float64(state), inputs)
        state, _ = found = jax.device_get(step(GRAFT, weights, state, inputs))
        np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), 1e-4, 1e-4)


def test_gradients_are_finite_from_an_empty_memory_and_reach_every_weight():
    cell = jaxgt.Dnc(UNITS, SLOTS, WIDTH, HEADS, controller=Rnn(2))

    @jax.jit
    @functools.partial(jax.grad, argnums=(0, 1), has_aux=True)
    def gradients(weights, state):
        state, _ = cell.step(weights, state, np.zeros(2, np.float32))
        return state.sum(), state

    for scale in (0, 50, 0.5):
        weights = random_weights(cell.init, 2, scale=scale)
        state = np.zeros(cell.sizes()[0], np.float32)
        for _ in range(4):
            found, state = jax.device_get(gradients(weights, state))
            assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(found))
    assert all(leaf.any() for leaf in jax.tree.leaves(found))


def test_a_copy_is_due_after_the_mark():
    stream = Stream(np.uint32(1), jnp.uint32(2))
    inputs, targets, due = jax.device_get(
        jax.jit(copying_batch, static_argnums=2)(stream, np.array([2]), 3)
    )
    assert inputs[:, 0, -1].tolist() == [0, 0, 1, 0, 0, 0, 0]
    assert not inputs[2:, 0, :-1].any()
    assert np.flatnonzero(due).tolist() == [3, 4]
    np.testing.assert_array_equal(targets[3:5], inputs[:2, :, :-1])


def test_a_story_is_read_cut_and_encoded(tmp_path):
    (tmp_path / "qa1.txt").write_text(STORY * 2, "utf-8-sig", newline="\r\n")
    story, _ = babi.read_stories(tmp_path / "qa1.txt")
    (short,) = babi.cut_short(story)
    words = "ann ran to the yard . bob sat where is ? -".split()  # noqa: SIM905
    assert encode([short], words)[0].T.tolist() == [
        [0, 1, 2, 3, 4, 5, 6, 7, 5, 8, 9, 0, 10, 11],
        [-1] * 13 + [4],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 Bob", "Bob", "line 2, column 1: expected a number"),
        ("4 Cy", "7 Cy", "line 4, column 1: expected sentence 4"),
        ("Ann?\tyard\t1", "Ann?", "line 5, column 11: expected an answer"),
        ("Ann?\tyard\t1", "Ann?\tyard\t3", "line 5, column 17: 3 is no earlier fact"),
        ("Cy sat.", "Cy s", "line 4, column 7: expected a full stop"),
    ],
)
def test_a_malformed_story_gets_its_position(old, new, message, tmp_path):
    (tmp_path / "qa1.txt").write_text(STORY.replace(old, new))
    with pytest.raises(jaxgt.JaxgtError, match=message):
        babi.read_stories(tmp_path / "qa1.txt")
