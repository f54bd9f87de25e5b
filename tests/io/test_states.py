"""Saved states, their stored names, and writes that are killed."""

import dataclasses
import json
import os
from collections.abc import Callable
from typing import NamedTuple

import chex
import filelock
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.io import archive
from jaxgt.io.names import STORED, from_named, stored, to_named
from tests.agents.parts import Latch
from tests.helpers import start
from tests.study.toys import Echo

pytestmark = pytest.mark.usefixtures("_quick_compiles")
OURS = [
    jaxgt.Agent(3, 4, 2, num_predictions=2, learner=jaxgt.Tidbd(), generator=jaxgt.Generator(0.1)),
    jaxgt.Agent(3),
    jaxgt.Agent.paced(3, 4, 2, not_imprintable=[1]),
    jaxgt.StateBuilder(3, 4, 2, num_actions=2),
    jaxgt.LinearAgent(3),
    jaxgt.DesignedAgent(3, "tile_coded", 4),
    jaxgt.BpttAgent(3, "gru", 2, 2),
    jaxgt.RtrlAgent(3, "lstm", 2),
    jaxgt.RtuAgent(3, 2),
    jaxgt.CcnAgent(3, 2, 2),
    jaxgt.TraceConditioning(1),
    jaxgt.NoisyPatterning(),
    jaxgt.CartPole(hidden=True),
    jaxgt.MountainCar(),
    jaxgt.TMaze(length=3),
]


def scrambled(owner):
    """Params, and a state of the right shapes in which every array differs from every other."""
    key, rng = jax.random.key(0), np.random.default_rng(0)
    params = owner.params() if hasattr(owner, "params") else None
    like = jax.eval_shape(lambda: owner.init(params, key) if params else owner.reset(key)[0])
    return params, jax.tree.map(lambda x: rng.integers(0, 99, x.shape).astype(x.dtype), like)


@pytest.mark.parametrize("owner", OURS, ids=lambda owner: type(owner).__name__)
def test_every_kind_of_state_loads_with_no_agent_at_hand(owner, tmp_path):
    both = scrambled(owner)
    jaxgt.save_state(tmp_path / "state.npz", owner, *both)
    rebuilt, *loaded = jaxgt.load_agent(tmp_path / "state.npz")
    assert rebuilt == owner
    chex.assert_trees_all_equal(tuple(loaded), both, strict=True)

    def classes(node):
        kind, _ = node.node_data() or (tuple, None)
        return {kind}.union(*map(classes, node.children()))

    ours = {k for k in classes(jax.tree.structure(both)) if k.__module__.startswith("jaxgt")}
    assert ours <= STORED.keys()


def test_a_users_agent_is_passed_in_and_never_mistaken_for_ours(tmp_path):
    namesake = dataclasses.make_dataclass("Tester", [], bases=(jaxgt.Tester,), frozen=True)
    for agent in jaxgt.Agent(3, 4, tester=namesake()), jaxgt.StateBuilder(3, 4, kinds=[Latch()]):
        both = scrambled(agent)
        jaxgt.save_state(tmp_path / "state.npz", agent, *both)
        chex.assert_trees_all_equal(jaxgt.load_state(tmp_path / "state.npz", agent), both)
        with pytest.raises(jaxgt.JaxgtError, match="pass it to load_state"):
            jaxgt.load_agent(tmp_path / "state.npz")


def test_a_batch_of_typed_keys_saves_too(tmp_path):
    params, keys = start(Echo(), discount=0)[0], jax.random.split(jax.random.key(0))
    jaxgt.save_state(tmp_path / "states.npz", Echo(), params, keys)
    assert (jaxgt.load_state(tmp_path / "states.npz", Echo())[1] == keys).all()


@dataclasses.dataclass(frozen=True)
class Halving(jaxgt.Job):
    scale: Callable = abs

    def params(self):
        return 0.5

    def init(self, params, key):
        return jnp.array([1.5, -3], jnp.bfloat16)

    def step(self, params, state):
        return state / 2, {}

    def final(self, params, state):
        return state


def rewrite_header(path, change):
    with np.load(path) as file:
        arrays, header = dict(file), json.loads(file["header"].item())
    np.savez(path, **arrays | {"header": json.dumps(header | change(header))})


def test_bfloat16_loads_from_states_and_checkpoints(tmp_path):
    job, path = Halving(), tmp_path / "state.npz"
    jaxgt.save_state(path, job, 0.5, state := job.init(0.5, None))
    chex.assert_trees_all_equal(jaxgt.load_state(path, job)[1], state, strict=True)
    rewrite_header(path, lambda _: {"format_version": 1, "dtypes": {}})
    chex.assert_trees_all_equal(jaxgt.load_state(path, job)[1], state, strict=True)
    study = jaxgt.Study(lambda: jaxgt.Setting(job, 0.5, 1), seeds=1)
    for _ in "computed", "found":
        last = study.run(tmp_path, progress=False).state(state)
        chex.assert_trees_all_equal(last, state / 2, strict=True)


def test_a_function_counts_by_its_bytecode_only_if_this_python_saved_it(tmp_path):
    path, first, second = tmp_path / "state.npz", Halving(lambda x: x), Halving(lambda x: -x)
    jaxgt.save_state(path, first, 0.5, first.init(0.5, None))
    with pytest.raises(jaxgt.JaxgtError, match="saved by an agent with scale="):
        jaxgt.load_state(path, second)
    rewrite_header(path, lambda header: {"versions": header["versions"] | {"python": "3.9.0"}})
    assert jaxgt.load_state(path, second)[0] == 0.5


def test_a_rename_in_python_changes_no_stored_name():
    @stored("Pair", "first second")
    class Before(NamedTuple):
        first: int
        second: dict

    @stored("Pair", "first second")
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class After:
        left: int
        right: dict

    named = to_named([Before(1, {"x": 2, "y": None})], "state.")
    assert named == {"state.0.first": 1, "state.0.second.x": 2}
    like = [After(0, {"x": 0, "y": None})]
    assert from_named(named, like, "state.") == [After(1, {"x": 2, "y": None})]


def test_files_that_do_not_fit_are_refused(tmp_path):
    agent, path = jaxgt.Agent(3), tmp_path / "state.npz"
    with pytest.raises(jaxgt.JaxgtError, match="does not fit this agent"):
        jaxgt.save_state(path, agent, *scrambled(jaxgt.LinearAgent(3)))
    jaxgt.save_state(path, agent, *scrambled(agent))
    with pytest.raises(jaxgt.JaxgtError, match="saved by an agent with period=100"):
        jaxgt.load_state(path, jaxgt.Agent(3, period=2))
    with pytest.raises(jaxgt.JaxgtError, match=r"holds jaxgt\.state, not jaxgt\.result"):
        jaxgt.Result.load(path)
    np.savez(path, header=json.dumps({"format": "jaxgt.state", "format_version": 99}))
    with pytest.raises(jaxgt.JaxgtError, match=r"format version 99.*upgrade jaxgt"):
        jaxgt.load_state(path, agent)


def test_the_next_write_clears_a_killed_one_away_but_not_a_live_one(tmp_path):
    def write():
        with archive.replacing(tmp_path / "other"):
            pass
        return {path.name for path in tmp_path.iterdir()}

    (tmp_path / ".notes.12345678.tmp").touch()  # not ours
    tidy = write()
    with archive.replacing(tmp_path / "state.npz"):
        drafts = write() - tidy
    assert {name.rpartition(".")[2] for name in drafts} == {"tmp", "jaxgt-lock"}
    for name in drafts:  # as a killed writer leaves them
        (tmp_path / name).touch()
    assert write() == {"state.npz", "other", ".notes.12345678.tmp"}


def test_a_draft_with_no_lock_goes_once_it_is_old(tmp_path):
    old, new, others = (tmp_path / f".{n}.tmp" for n in ("a.0123abcd", "a.4567abcd", "b.0123abcd"))
    for draft in old, new, others:
        draft.touch()
        os.utime(draft, None if draft == new else (0, 0))
    archive.touch(tmp_path / "a")
    assert [draft.exists() for draft in (old, new, others)] == [False, True, True]


def test_an_old_draft_stays_while_it_is_locked(tmp_path):
    with archive.replacing(tmp_path / "a") as file:
        os.utime(file.name, (0, 0))
        archive.touch(tmp_path / "a")
        file.write(b"slow")
    assert (tmp_path / "a").read_bytes() == b"slow"


def test_a_study_clears_its_folder_of_drafts_with_no_lock_at_once(tmp_path):
    (draft := tmp_path / ".runs-other.npz.0123abcd.tmp").touch()
    jaxgt.Study(lambda: jaxgt.Setting(Halving(), 0.5, 1), seeds=1).run(tmp_path, progress=False)
    assert not draft.exists()


def test_a_file_system_without_locks_takes_a_state(tmp_path, monkeypatch):
    def acquire(*_):
        raise NotImplementedError

    monkeypatch.setattr(filelock.FileLock, "acquire", acquire)
    jaxgt.save_state(tmp_path / "state.npz", Echo(), *start(Echo(), discount=0))
    assert [path.name for path in tmp_path.iterdir()] == ["state.npz"]
