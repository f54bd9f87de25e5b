"""What a `Memory` computes and finds. The searches share one compiled program."""

import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxgt
from jaxgt.features.recipes import Kind
from tests.helpers import run, start

pytestmark = pytest.mark.usefixtures("_quick_compiles")
MEMORY, NAMES, STEPS, ENVS = jaxgt.Memory(4, 2, slots=8, candidates=24, reach=24), "abcd", 64, 32
BIG = jaxgt.Memory(4, 2, slots=200, candidates=1, reach=5)


def new_bank(memory=MEMORY, seed=0):
    return memory.init(memory.params(), jax.random.key(seed))


def carries_of(memory, bank, envs=ENVS):
    return jax.tree.map(lambda x: np.stack([x] * envs), memory.initial_carry(bank))


@functools.partial(jax.jit, static_argnums=0)
def roll(memory, bank, carries, *seen):
    step = jax.vmap(lambda carry, o, a, first: memory.step(bank, carry, o, a, reset=first))
    return jax.lax.scan(lambda carries, now: step(carries, *now), carries, seen)


def episodes(rollouts, seed=0, envs=ENVS, length=50):
    """Three inputs are noise, and the last is a rare flag. Episodes end at different steps."""
    rng, shape = np.random.default_rng(seed), (rollouts * STEPS, envs)
    seen = np.dstack([rng.normal(size=(*shape, 3)), rng.random(shape) < 0.08]).astype(np.float32)
    resets = (np.arange(shape[0])[:, None] + 7 * np.arange(envs)) % length == 0
    resets[0] = True
    return seen, rng.integers(2, size=shape, dtype=np.int32), resets


def held(values, events, resets):
    result, now = np.zeros_like(values), 0
    for t in range(len(values)):
        now = result[t] = np.where(events[t], values[t], np.where(resets[t], 0, now))
    return result


def searches(stream, wanted, noise=1.0, **values):
    """Yields each rollout's features, and the bank, carries and `replaced` that followed it."""
    luck = noise * np.random.default_rng(9).normal(size=(*wanted.shape, 2))
    targets = np.float32(np.dstack([0 * wanted, wanted]) + luck)
    params, bank = MEMORY.params(**values), new_bank()
    carries = carries_of(MEMORY, bank)
    for first in range(0, len(wanted), STEPS):
        *seen, own = (each[first : first + STEPS] for each in (*stream, targets))
        ended, features = roll(MEMORY, bank, carries, *seen)
        before = bank
        bank, carries, replaced = MEMORY.search(params, bank, carries, *seen, own)
        yield np.asarray(features), bank, carries, np.asarray(replaced), (before, ended)


def best(bank):
    return jaxgt.describe(MEMORY.inspect(MEMORY.params(), bank), NAMES)[0]


def plain_slot(recipe, inputs):
    """One slot over one episode, from the table in the docs."""
    value, other, events, values = 0.0, 0.0, 0, []
    for t in range(len(inputs)):
        back = [0 if lag > BIG.reach else max(t - lag, 0) for lag in recipe.lag]
        reads = recipe.gain[:3] * inputs[back[:3], recipe.column[:3] - 201]
        p, q = reads[0] + reads[1] + recipe.offset[0], reads[2] + recipe.offset[1]
        match recipe.kind:
            case Kind.SUM:
                value = p + q
            case Kind.PRODUCT:
                value = p * q
            case Kind.TRACE:
                value += recipe.rate * (p - value)
            case Kind.WAVE:
                value += recipe.rate * (p - value) - recipe.span * other
                other += recipe.span * value - recipe.rate * other
            case Kind.PEAK:
                value = max(p, value + recipe.rate * (p - value))
            case Kind.LATCH:
                gate = np.clip(abs(q) - recipe.span if recipe.span else q, 0, 1)
                value += gate * recipe.rate * (p - value)
            case Kind.TALLY:
                value = p if q > 0 else value + p
            case Kind.SNAPSHOT:
                value = p if q > 0 and events == recipe.span else value
                events += q > 0
        values.append(np.clip(value, -5, 5))
    return values


def test_each_episode_has_the_features_of_a_plain_version_that_sees_it_alone():
    bank, (seen, actions, resets) = new_bank(BIG), episodes(1, envs=2, length=20)
    seen[10, 0, 1], actions[12, 0] = np.nan, -1
    features = np.asarray(roll(BIG, bank, carries_of(BIG, bank, 2), seen, actions, resets)[1])
    seen[10, 0, 1] = seen[9, 0, 1]
    inputs = np.dstack([seen, (actions[..., None] == [0, 1]) & ~resets[..., None]])
    np.testing.assert_array_equal(features[..., 200:], np.dstack([inputs, np.ones((STEPS, 2))]))

    recipes = jax.device_get(bank._recipes)
    assert len(set(recipes.kind)) == 8
    for slot in range(200):
        recipe = jax.tree.map(lambda x, slot=slot: x[..., slot], recipes)
        for env, episode in (0, slice(0, 20)), (1, slice(13, 33)):
            wanted = plain_slot(recipe, inputs[episode, env])
            np.testing.assert_allclose(features[episode, env, slot], wanted, atol=2e-3)
    assert len(jaxgt.describe(BIG.inspect(BIG.params(), bank))) == BIG.num_features


@pytest.mark.parametrize("task", ["tap", "start", "latch", "match", "units", "wild"])
def test_it_finds_what_the_targets_need_and_says_so(task):
    seen, _, resets = stream = episodes(24)
    wanted, words = {
        "tap": (np.roll(seen[..., 1], 19, 0), "b 19 steps ago"),
        "start": (held(seen[..., 2], resets, resets), "c at the episode's start"),
        "latch": (
            held(seen[..., 0], seen[..., 3] > 0, resets),
            "the last value of a, taken while d",
        ),
        "match": (np.roll(seen[..., 1], 7, 0) * seen[..., 0], "b 7 steps ago"),
        "units": (np.roll(seen[..., 1], 11, 0), "b 11 steps ago"),
        "wild": (np.roll(seen[..., 2], 13, 0), "c 13 steps ago"),
    }[task]
    if task == "wild":
        wanted[5, 0], wanted[4 * STEPS, 0] = 1e6, 1e25
    if task == "units":
        seen[...] = seen * [1, 1e-3, 1e4, 1] + [0, 0.3, -1e5, 0]
        wanted = np.where(np.arange(ENVS) < 4, np.nan, 1e3 * wanted)
    *_, (features, bank, *_) = searches(stream, wanted, noise=1e3 if task == "units" else 1)
    assert words in best(bank).timing
    assert best(bank).utility > 0.6
    assert features[..., best(bank).row].std() == pytest.approx(1, rel=0.3)


def test_a_row_fades_to_nothing_before_it_is_replaced_and_the_others_carry_on():
    stream, probe, replacements = episodes(24), [x[:STEPS] for x in episodes(1, seed=1)], 0
    probe[2][:] = False
    wanted = sum(np.roll(stream[0][..., n % 3], 5 + 4 * n, 0) for n in range(4))
    for features, bank, carries, replaced, before in searches(stream, wanted):
        assert not features[..., replaced].any()
        old, new = (roll(MEMORY, *each, *probe)[1] for each in (before, (bank, carries)))
        assert np.abs(new - old).max() <= 5 / 3 + 1e-5  # a third of a feature's limit
        steady = np.pad(bank._rows.gain == before[0]._rows.gain, (0, 7), constant_values=True)
        np.testing.assert_allclose(new[..., steady], old[..., steady], atol=1e-5)
        replacements += replaced.sum()
    assert replacements >= 4


def test_noise_changes_little_and_an_impossible_bar_nothing():
    stream = episodes(24)
    assert sum(each[3].sum() for each in searches(stream, 0 * stream[0][..., 0])) <= 3
    wanted = np.roll(stream[0][..., 0], 9, 0)
    assert not any(each[3].any() for each in searches(stream, wanted, significance=1e30))


def test_a_saved_bank_goes_on_as_it_would_have(tmp_path):
    stream = episodes(7)
    *_, (_, bank, *_) = searches(stream, np.roll(stream[0][..., 0], 9, 0))
    jaxgt.save_state(tmp_path / "bank.npz", MEMORY, MEMORY.params(fade=2), bank)
    memory, params, loaded = jaxgt.load_agent(tmp_path / "bank.npz")
    assert (memory, params.fade) == (MEMORY, 2)
    chex.assert_trees_all_equal(loaded, bank)


def test_a_bank_from_v1_has_the_agents_features(tmp_path):
    agent, (seen, _, resets) = jaxgt.Agent.v1(4, 6, 3, period=5), episodes(4, envs=1)
    params, state = start(agent)
    state, _ = run(agent, params, state, seen[:200, 0], seen[:200, 0, 3])
    memory, bank = jaxgt.Memory.from_agent(agent, state, jax.random.key(0), slots=2, candidates=2)
    jaxgt.save_state(tmp_path / "bank.npz", memory, memory.params(), bank)
    memory, _, bank = jaxgt.load_agent(tmp_path / "bank.npz")

    with pytest.raises(jaxgt.JaxgtError, match="would lose"):
        new_bank(memory)

    seen, resets = seen[:100], resets[:100]
    info = run(agent, params, state, seen[:, 0], np.zeros(100), False, False, resets[:, 0])[1]
    features = roll(memory, bank, carries_of(memory, bank, 1), seen, None, resets)[1]
    assert np.sum(info.features[:, :9].std(axis=0) > 0) >= 6
    np.testing.assert_allclose(features[:, 0, 6:-1], info.features[:, :9], atol=1e-6)
    assert "the agent's feature 8" in map(
        str, jaxgt.describe(memory.inspect(memory.params(), bank))
    )


def test_targets_are_the_return_and_the_policy_gradient():
    targets = MEMORY.targets([[3.0]], [[2.0]], [[1]], [[[0.25, 0.75]]])
    assert targets.tolist() == [[[3, -0.5, 0.5]]]
    assert MEMORY.targets([[3.0]], [[2.0]], [[[1.5]]], [[[0.5]]]).tolist() == [[[3, 2]]]


def test_its_types_hold_with_x64_strict_promotion_and_tiny_rollouts():
    memory = jaxgt.Memory(40, slots=1, candidates=1, reach=1)
    with jax.enable_x64(), jax.numpy_dtype_promotion("strict"):
        seen = np.zeros((1, 1, 40)), None, np.ones((1, 1), bool)
        bank = jax.eval_shape(memory.init, memory.params(), jax.random.key(0), seen)
        carries = jax.eval_shape(
            lambda b: jax.vmap(lambda _: memory.initial_carry(b))(seen[2]), bank
        )
        given = memory.params(), bank, carries, *seen, np.zeros((1, 1, 50))
        assert jax.eval_shape(memory.search, *given)[:2] == (bank, carries)
    assert {str(x.dtype) for x in jax.tree.leaves(bank)} <= {"float32", "int32", "uint32", "bool"}


def test_refusals_name_the_cause():
    params, bank, (seen, actions, resets) = MEMORY.params(), new_bank(), episodes(1)
    carry, carries, row = MEMORY.initial_carry(bank), carries_of(MEMORY, bank), seen[0, 0]
    search = functools.partial(MEMORY.search, params, bank)
    for cause, call in {
        "slots is 0": lambda: jaxgt.Memory(3, slots=0),
        "num_inputs is 5000": lambda: jaxgt.Memory(5000),
        "did you mean 'fade'": lambda: MEMORY.params(fad=1),
        "pass the last action": lambda: MEMORY.step(bank, carry, row),
        "observation has shape": lambda: MEMORY.step(bank, carry, row[:2], 0),
        "not that of one environment": lambda: MEMORY.step(bank, carries, row, 0),
        "not one bank": lambda: BIG.step(bank, carry, row, 0),
        "the bank is a Carry": lambda: MEMORY.step(carry, bank, row, 0),
        "not that of 32 environments": lambda: search(carry, seen, actions, resets, seen),
        "observations has shape": lambda: search(carries, seen[0], actions, resets, seen),
        "resets has shape": lambda: search(carries, seen, actions, resets.T, seen),
        "targets has shape": lambda: search(carries, seen, actions, resets, seen[1:]),
        "policy has shape": lambda: MEMORY.targets(actions, actions, actions, jnp.ones((2, 2))),
        "not their logs": lambda: MEMORY.targets([[0]], [[0]], [[0]], [[[-0.7, -0.7]]]),
        "from 0 to 1": lambda: MEMORY.targets([[0]], [[0]], [[2]], [[[0.5, 0.5]]]),
        "sample is not a rollout": lambda: MEMORY.init(params, jax.random.key(0), seen),
        "is a LinearAgent": lambda: jaxgt.Memory.from_agent(jaxgt.LinearAgent(2), None, None),
    }.items():
        with pytest.raises(jaxgt.JaxgtError, match=cause):
            call()


def test_it_traces_under_shard_map_and_lowers_for_a_gpu_and_a_tpu():
    seen, actions, resets = episodes(1)

    def lane(keys):
        bank = MEMORY.init(MEMORY.params(), keys[0])
        carries = jax.vmap(lambda _: MEMORY.initial_carry(bank))(resets[0])
        found = MEMORY.search(MEMORY.params(), bank, carries, seen, actions, resets, seen)
        return jax.tree.map(lambda x: x[None], found)

    lanes, keys = jax.sharding.PartitionSpec("lanes"), jax.random.split(jax.random.key(0))
    mesh = jax.sharding.Mesh(jax.devices()[:2], ("lanes",))
    traced = jax.jit(jax.shard_map(lane, mesh=mesh, in_specs=lanes, out_specs=lanes)).trace(keys)
    assert traced.out_info[2].shape == (2, MEMORY.num_features)
    assert "fft" in traced.lower(lowering_platforms=("cuda", "tpu")).as_text()
