"""The Atari problem, against the emulator and the benchmark's rules."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxgt
from jaxgt.problems.atari import screens

ale_py = pytest.importorskip("ale_py")
pytestmark = pytest.mark.usefixtures("_quick_compiles")
ROWS = 300  # over two chunks
LETTERS = b"R" + b"b" * 10 + b"cd" * 120 + b"R" + b"f" * 60


def test_screens_are_read_as_the_benchmark_reads_them():
    screen = np.random.default_rng(0).integers(0, 256, (1, 210, 160), np.uint8)
    flat = [*screen.ravel().tolist(), *[0] * 500]
    places = (160 * row + column for row in range(0, 210, 2) for column in range(0, 160, 2))
    wanted = [sum(flat[i + n] for n in (0, 3, 480, 483)) // 4 // 8 for i in places]
    assert screens.binned(screen)[0].tolist() == wanted
    wanted = jax.image.resize(np.float32(screen[0]), (16, 16), "bilinear", antialias=False)
    np.testing.assert_allclose(screens.shrunk(screen)[0], wanted.ravel(), atol=0.51)


def played(problem, **values):
    params = problem.params(**values)
    step = lambda state, _: problem.step(params, state)  # noqa: E731
    return jax.device_get(jax.lax.scan(step, problem.init(params, None), length=ROWS + 1)[1])


def test_atari_replays_a_file_as_the_emulator_plays_it(tmp_path):
    from ale_py import roms

    (path := tmp_path / "PongNoFrameskip-v4.txt").write_bytes(LETTERS)
    emulator = ale_py.ALEInterface()
    emulator.setInt("random_seed", 1731038949)
    emulator.setFloat("repeat_action_probability", 0)
    emulator.loadROM(roms.get_rom_path("pong"))
    emulator.reset_game()
    actions, frames, paid = emulator.getMinimalActionSet(), [], []
    for letter in LETTERS[1 : ROWS + 1]:
        paid.append(
            emulator.act(actions[letter - 97]) if letter > 96 else emulator.reset_game() or 0
        )
        frames.append(emulator.getScreenGrayscale())

    seen, rewards = played(jaxgt.Atari("Pong", path, rows=ROWS))
    np.testing.assert_array_equal(rewards, [*paid, np.nan])
    np.testing.assert_array_equal(seen[:-1, :256] * 256, screens.shrunk(np.array(frames)))
    assert seen[[0, 10, 11, 250, 251], 256:274].argmax(axis=1).tolist() == [1, 2, 3, 3, 5]
    problem = jaxgt.Atari("Pong", tmp_path, pixels=True, rows=ROWS)
    seen, _ = played(problem)
    np.testing.assert_array_equal(
        seen[:-1, :-2] - 32 * np.arange(8400), screens.binned(np.array(frames))
    )
    assert seen[0, -2:].tolist() == [268_801, 268_804]
    with pytest.raises(jaxgt.JaxgtError, match="pass max_active=8402"):
        jaxgt.prediction_study(jaxgt.SwiftTdAgent(problem.num_inputs), problem, seeds=1)


def test_random_play_is_seeded_and_replays_from_its_file(tmp_path):
    problem = jaxgt.Atari(["Pong", "Boxing"], rows=ROWS, seed=3)
    problem.save_actions(tmp_path)
    seen, rewards = played(problem, game="Boxing")
    np.testing.assert_array_equal(
        played(jaxgt.Atari("Boxing", tmp_path, rows=ROWS))[0][:-1], seen[:-1]
    )
    np.testing.assert_array_equal(seen[:-1, -1], rewards[:-1])
    assert seen[:, 256:274].any(axis=0).sum() > 12


@pytest.mark.parametrize(
    "saved",
    [b"\xef\xbb\xbf" + LETTERS, LETTERS + b"\r\n", LETTERS[:80] + b"\n" + LETTERS[80:]],
    ids=["marked", "ended", "wrapped"],
)
def test_an_editor_does_not_change_the_actions(saved, tmp_path):
    (path := tmp_path / "mine.txt").write_bytes(saved)
    assert jaxgt.Atari("Pong", path, rows=ROWS).actions["Pong"].tobytes() == LETTERS[1 : ROWS + 1]


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"", "has 0 letters"),
        (LETTERS[:ROWS], "has 300 letters.*cut short"),
        (LETTERS + b"\0" * 9, r"'\\x00' as letter 313"),
        (b"Rag" + LETTERS, "'g' as letter 3, but Pong's actions are a to f"),
        (LETTERS.decode().encode("utf-16"), "not UTF-8"),
        (None, "cannot read.*PongNoFrameskip-v4.txt"),
    ],
    ids=range(6),
)
def test_a_damaged_action_file_is_refused(saved, message, tmp_path):
    if saved is not None:
        (tmp_path / "PongNoFrameskip-v4.txt").write_bytes(saved)
    with pytest.raises(jaxgt.JaxgtError, match=message):
        jaxgt.Atari("Pong", tmp_path, rows=ROWS)


def test_an_unknown_game_is_refused():
    with pytest.raises(jaxgt.JaxgtError, match="did you mean 'SpaceInvaders'"):
        jaxgt.Atari("space_invaders")


def test_one_games_actions_are_never_played_in_another(tmp_path):
    (path := tmp_path / "PongNoFrameskip-v4.txt").write_bytes(LETTERS)
    with pytest.raises(jaxgt.JaxgtError, match="not the file of Boxing"):
        jaxgt.Atari("Boxing", path, rows=ROWS)
    with pytest.raises(jaxgt.JaxgtError, match="read for other games"):
        dataclasses.replace(jaxgt.Atari("Pong", path, rows=ROWS), games="Boxing")
