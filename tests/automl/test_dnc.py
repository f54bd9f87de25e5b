"""The DNC's memory against a plain NumPy one, which sorts and loops; and its data."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit, softmax

import jaxgt
from jaxgt._xla.random import Stream
from jaxgt.automl.dnc import babi
from jaxgt.automl.dnc.memory import Interface, Memory, access
from sweeps.memory.tasks import copying_batch, encode

pytestmark = pytest.mark.usefixtures("_quick_compiles")
SLOTS, WIDTH, HEADS = 4, 3, 2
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


def test_the_memory_follows_the_equations_and_its_weightings_stay_weightings():
    rng = np.random.default_rng(0)
    memory = Memory(*(np.zeros(shape, np.float32) for shape in Memory.shapes(SLOTS, WIDTH, HEADS)))
    for _ in range(40):
        draws = (rng.normal(0, 3, shape) for shape in Interface.shapes(WIDTH, HEADS))
        orders = Interface(*map(np.float32, draws))
        expected = plain_access(memory, orders)
        memory, _ = found = jax.device_get(jax.jit(access)(memory, orders))
        for ours, plain in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
            np.testing.assert_allclose(ours, plain, atol=5e-5)
        for weighting in (memory.written, memory.precedence, *memory.read, *memory.links):
            assert weighting.min() > -1e-6
            assert weighting.sum() < 1 + 1e-5


def test_a_graft_has_finite_gradients_from_an_empty_memory_and_zero_weights():
    cell = jaxgt.Dnc(3, SLOTS, WIDTH, HEADS).grafted()
    shapes = jax.eval_shape(lambda key: cell.init(key, 2), jax.random.key(0))

    def loss(weights):
        step = lambda state, inputs: cell.step(weights, state, inputs)  # noqa: E731
        return jax.lax.scan(step, jnp.zeros(cell.sizes()[0]), jnp.zeros((4, 2)))[1].sum()

    slope, rng = jax.jit(jax.grad(loss)), np.random.default_rng(0)
    for scale in (0, 50, 0.5):
        weights = jax.tree.map(lambda w, s=scale: np.float32(rng.normal(0, s, w.shape)), shapes)
        leaves = jax.tree.leaves(jax.device_get(slope(weights)))
        assert all(np.isfinite(leaf).all() for leaf in leaves)
    assert all(leaf.any() for leaf in leaves)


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
