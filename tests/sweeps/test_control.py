"""The comparisons of the rows with frames, on made-up runs, and those rows' budgets."""

import numpy as np
import pytest

import jaxgt
from sweeps import control
from sweeps._common.output import Output
from sweeps.control import pixels, tuning
from sweeps.control.table1 import ROWS
from tests.sweeps.figures import assert_close, lines


def runs(returns, solved_at=(0, 0), played=(40, 40)):
    """Returns two seeds with a budget of 40 episodes, in bins that end at 10 and at 40."""
    counts = {"solved_by_streak": solved_at, "solved_by_mean": solved_at, "episodes": played}
    arrays = {name: np.array(own)[:, None] for name, own in counts.items()}
    arrays |= {"binned_return": np.array(returns, float), "bin_ends": np.array([[10, 40]] * 2)}
    arrays |= {"world_steps": 9 * arrays["episodes"], "diverged": np.zeros(2, bool)}
    params = {"episodes": 40, "steps": 10**4}
    return jaxgt.Result({"seed": [0, 1]}, [{"params": params}], [], 0, arrays)


def test_a_comparison_by_hand(outputs):
    plain = runs([[40, 200], [80, 200]], solved_at=(5, 20), played=(5, 20))
    found = {44: plain, 45: runs([[20, 20], [20, 60]])}
    pixels.report(found, Output(outputs.folder, "control"))

    assert [row["mean_return"] for row in outputs.rows("control_pixels")] == ["165", "35"]
    difference, ratio, _ = outputs.rows("control_pixels_contrasts")
    assert (difference["rows"], difference["value"]) == ("45 against 44", "-130")
    assert (ratio["value"], ratio["unsolved"]) == ("4", "2 of 2")  # 40 ÷ √(5 × 20)
    ((ax,),) = outputs.axes
    assert_close(lines(ax), [[[10, 40], [60, 200]], [[10, 40], [20, 40]]])


def test_episodes_that_a_run_was_cut_short_of_are_not_compared():
    whole = runs([[10, 99], [30, 99]])
    (row,) = pixels.compare(runs([[50, 0], [70, 0]], played=(40, 39)), whole)
    assert (row["episodes"], row["value"]) == (10, 40)
    assert pixels.compare(runs([[50, 0], [70, 0]], played=(40, 9)), whole) == []


def test_no_compared_row_with_frames_can_be_cut_short():
    request = control.Request([], None, None, None)
    for number in (19, 20, 23, 24, *range(44, 49)):
        _, params = request.budget(ROWS[number], control.FULL)
        assert params.steps >= 200 * params.episodes >= 200 * ROWS[number].paper_episodes


@pytest.mark.slow
def test_the_small_dqn_learns_and_tuning_reports_it(run, monkeypatch):
    monkeypatch.setattr(tuning, "AGENTS", {"small DQN": ROWS[46]})
    monkeypatch.setattr(tuning, "STEP_SIZES", [ROWS[46].step_size])
    (row,) = run(tuning, "--episodes 150").rows("control_tuning")
    assert float(row["mean_return"]) > 30  # a random policy gets 22
