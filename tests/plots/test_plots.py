import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxgt
from jaxgt import plots
from tests.features.test_description import hand_made_features


@pytest.fixture
def ax():
    figure = Figure(layout="constrained")
    yield figure.subplots()
    figure.draw_without_rendering()


def result_of(msre, labels=(0.1, 0.2)):
    """Two settings of two seeds, each with bins of 10, 30 and 10 steps."""
    binned = np.array(msre, float)
    arrays = {
        "binned_msre": binned,
        "msre": binned @ [0.2, 0.6, 0.2],
        "diverged": np.isnan(binned).any(axis=-1),
        "bin_ends": np.tile([10, 40, 50], (2, 1, 1)),
    }
    return jaxgt.Result({"x": list(labels), "seed": [0, 1]}, [{}, {}], [], 0, arrays)


MSRE = [[[1, 5, 1], [9, 9, 9]], [[4, 4, 4], [1, np.nan, np.nan]]]


def test_curves_pool_bins_by_length_and_leave_diverged_runs_out(ax):
    first, second = plots.learning_curves(result_of(MSRE), ax=ax, points=2).lines
    assert first.get_xydata().tolist() == [[40, 2.5], [50, 2]]
    assert second.get_xydata().tolist() == [[40, 2], [50, 2]]
    assert second.get_label() == "x = 0.2 (1 of 2 diverged)"
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((1, 3))


@pytest.mark.parametrize("labels", [(0.1, 0.2), ("one", "two")])
def test_sensitivity_has_error_bars_and_marks_divergence(ax, labels):
    plots.sensitivity(result_of(MSRE, labels), "x", ax=ax)
    line, _, (bars,) = ax.containers[0]
    assert list(line.get_ydata()) == pytest.approx([6.2, 4])
    assert bars.get_segments()[0][:, 1] == pytest.approx([3.4, 9])
    assert [text.get_text() for text in ax.texts] == ["×1"]


def test_a_result_in_which_everything_diverged_still_draws(ax):
    result = result_of(np.full((2, 2, 3), np.nan))
    assert len(plots.sensitivity(result, "x", ax=ax, log_x=True).texts) == 2
    assert len(plots.learning_curves(result, ax=ax.figure.add_subplot()).lines) == 2


def test_the_graph_joins_each_trace_to_its_source(ax):
    plots.dependency_graph(hand_made_features(), ["$A_", "B$"], ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$A_ & not B$ (2)"]
    edges, dots = ax.collections
    assert sorted(edge[:, 0].tolist() for edge in edges.get_segments()) == [[0, 1], [1, 2]]
    assert dots.get_offsets()[np.argmax(dots.get_sizes())][0] == 2


def test_a_log_scale_never_hides_a_point(ax):
    result = result_of(np.array(MSRE) - 5, labels=(0, 1))
    assert plots.sensitivity(result, "x", ax=ax).get_ylim()[0] < -1
    with pytest.raises(jaxgt.JaxgtError, match="drop log_x"):
        plots.sensitivity(result, "x", ax=ax, log_x=True)
