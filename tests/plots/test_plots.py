import dataclasses

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import jaxgt
from jaxgt import plots
from jaxgt.forecasting.score import Scorer
from jaxgt.forecasting.series import Predicted
from jaxgt.plots import dependencies
from jaxgt.plots.forecasts import forecast_figure
from jaxgt.plots.style import COLOURS
from tests.features.test_description import hand_made_features


@pytest.fixture
def ax():
    return Figure().subplots()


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


def test_medians_are_drawn_at_their_own_settings_in_order(ax):
    binned = np.array([[1.0, 4, 49], [9, 16, 100]])[..., None]
    arrays = {"binned_msre": binned, "msre": binned[..., 0], "diverged": np.zeros((2, 3), bool)}
    arrays["bin_ends"] = np.full((2, 1, 1), 10)
    result = jaxgt.Result({"x": [2, 1], "seed": [0, 1, 2]}, [{}, {}], [], 0, arrays)
    (line,) = plots.sensitivity(result, "x", ax=ax, median=True).lines
    assert line.get_xydata().tolist() == [[1, 16], [2, 4]]
    curves = plots.learning_curves(result, ax=ax.figure.add_subplot(), median=True).lines
    assert [curve.get_xydata().tolist() for curve in curves] == [[[10, 2]], [[10, 4]]]


def test_a_result_in_which_everything_diverged_still_draws(ax):
    result = result_of(np.full((2, 2, 3), np.nan))
    assert len(plots.sensitivity(result, "x", ax=ax, log_x=True).texts) == 2
    assert len(plots.learning_curves(result, ax=ax.figure.add_subplot()).lines) == 2
    ax.figure.draw_without_rendering()


def test_the_graph_joins_each_trace_to_its_source(ax):
    plots.dependency_graph(hand_made_features(), ["$A_", "B$"], ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$A_ & not B$ (2)"]
    edges, dots = ax.collections
    assert sorted(edge[:, 0].tolist() for edge in edges.get_segments()) == [[0, 1], [1, 2]]
    assert dots.get_offsets()[np.argmax(dots.get_sizes())][0] == 2
    ax.figure.draw_without_rendering()  # a name is not read as mathematics


def test_the_graph_needs_only_the_descriptions_and_takes_any_kind(ax, monkeypatch):
    described = [
        jaxgt.FeatureDescription(row, kind, name, sources, root, 0.5, weight, 0.1, 0)
        for row, kind, name, sources, root, weight in [
            (0, "trace", "trace 0", ("Delay 5",), 5, -2.0),
            (1, "trace", "trace 1", ("Delay 5",), 5, 1.0),
            (2, "timer", "timer 2", ("trace 1", "Delay 5"), 5, 0.0),
            (3, "trace", "trace 3", ("A",), 4, 0.0),
            (4, "input", "A", (), 4, 0.0),
            (5, "Delay", "Delay 5", ("A",), 5, 0.0),
            (6, "bias", "bias", (), 6, 0.0),
        ]
    ]
    monkeypatch.setattr(dependencies, "describe", lambda *_: described)
    plots.dependency_graph(None, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Delay 5 (3)", "A (1)"]
    edges, dots, *_ = ax.collections
    assert sorted(edge.tolist() for edge in edges.get_segments()) == [
        [[0, 0.5], [1, 0]],
        [[0, 0.5], [1, 1]],
        [[1, 1], [2, 1]],
    ]
    areas = dict(zip(map(tuple, dots.get_offsets().tolist()), dots.get_sizes(), strict=True))
    assert areas == {(0, 0.5): 5, (1, 0): 115, (1, 1): 60, (2, 1): 5}
    colours = [to_hex(each.get_facecolor()[0]).upper() for each in ax.collections[1::2]]
    assert colours == [COLOURS[2], COLOURS[0]]


def test_predictions_stand_beside_the_returns_that_follow_them(ax):
    plots.predictions([9, 1, 2, 8], [7, 7, 1, 2], 0.5, ax=ax, shown=slice(1, 3), first_step=-1)
    returns, predicted = (line.get_xydata().tolist() for line in ax.lines)
    assert (returns, predicted) == ([[-1, 4], [0, 6]], [[-1, 1], [0, 2]])


@pytest.mark.parametrize(
    ("plot", "options", "heights"),
    [
        (plots.stimuli, {}, [[1, -2], [0, 0]]),
        (plots.feature_activity, {}, [[0.5, -1], [0, 0]]),
        (plots.feature_activity, {"peaks": [4, 1]}, [[0.25, -0.5], [0, 0]]),
    ],
)
def test_stacked_signals_rise_from_their_own_floors(ax, plot, options, heights):
    plot([[1, 0], [-2, 0]], ["upper", "lower"], ax=ax, first_step=5, **options)
    x, y = np.array([line.get_data() for line in ax.lines]).swapaxes(0, 1)
    assert x.tolist() == [[5, 6], [5, 6]]
    np.testing.assert_allclose(y - [[0], [-1.2]], heights)


def test_a_forecast_shows_its_last_rows_and_its_errors():
    scorer, values = Scorer(300, 1, 0.0), np.arange(300.0)[:, None]
    methods = values + np.array([3, 0, 4, 5, 6, 7])[:, None, None]
    scorer.add(Predicted(methods, values, values + 9), values > -1)
    left, right = forecast_figure({"north": scorer}, ["river"], 1).axes
    assert left.get_title("left") == "river, north"
    assert {line.get_label(): line.get_xydata()[0].tolist() for line in left.lines} == {
        "realised average": [100, 101],
        "agent": [100, 103],
    }
    assert left.collections[0].get_paths()[0].get_extents().intervaly.tolist() == [100, 308]
    assert [line.get_xydata()[1].tolist() for line in right.lines] == [
        [30, error] for error in (2, 1, 3, 4, 5, 6)
    ]


def test_a_log_scale_never_hides_a_point(ax):
    result = result_of(np.array(MSRE) - 5, labels=(0, 1))
    assert plots.sensitivity(result, "x", ax=ax).get_ylim()[0] < -1
    with pytest.raises(jaxgt.JaxgtError, match="drop log_x"):
        plots.sensitivity(result, "x", ax=ax, log_x=True)


def test_any_curve_is_drawn_across_bins_without_a_value(ax):
    arrays = {"binned_score": np.array([[np.nan, np.nan, 2, 4], [1, np.nan, 6, np.nan]])}
    arrays |= {"diverged": np.zeros(2, bool), "bin_ends": np.array([[10, 20, 30, 40]])}
    result = jaxgt.Result({"seed": [0, 1]}, [{}], [], 0, arrays)
    plots.learning_curves(result, ax=ax)
    plots.learning_curves(result, "score", ax=ax, points=2, interval="iqm")
    assert ax.lines[0].get_xydata().tolist() == [[10, 1], [30, 4], [40, 4]]
    assert ax.lines[1].get_xydata().tolist() == [[20, 1], [40, 4.5]]
    assert ax.collections[1].get_paths()[0].get_extents().intervaly.tolist() == [3, 6]
    assert (ax.get_ylabel(), ax.get_yscale()) == ("score (IQM, 95% interval)", "linear")
    with pytest.raises(jaxgt.JaxgtError, match="binned_score"):
        plots.learning_curves(result, "loss")


def test_a_difference_of_squared_errors_has_no_root_taken(ax):
    change = result_of(MSRE).difference(x=0.1).select(x=0.2)
    assert plots.learning_curves(change, ax=ax).lines[0].get_ydata().tolist() == [3, -1, 3]
    assert ax.get_ylabel().startswith("MSRE, paired difference")


def test_a_random_search_is_a_scatter_with_intervals(ax):
    result = dataclasses.replace(result_of(MSRE, (0, 1)), listed={"x": {"rate": [0.7, 0.3]}})
    line, _, (bars,) = plots.sensitivity(result, "rate", ax=ax, interval="mean").containers[0]
    np.testing.assert_allclose(line.get_xydata(), [[0.3, 4], [0.7, 6.2]])
    assert line.get_linestyle() == "None"
    assert bars.get_segments()[1][:, 1] == pytest.approx([3.4, 9])


def legend_of(figure):
    plots.legend_beside(figure)
    (legend,) = figure.legends
    return [text.get_text() for text in legend.get_texts()]


def test_a_colour_has_one_meaning_in_a_figure():
    figure, sound = Figure(layout="constrained"), np.ones((2, 2, 3))
    for labels, ax in zip(("ab", "cb"), figure.subplots(1, 2), strict=True):
        plots.learning_curves(result_of(sound, labels), ax=ax)
    colours = [line.get_color() for ax in figure.axes for line in ax.lines]
    assert colours == [COLOURS[n] for n in (0, 1, 2, 1)]
    assert legend_of(figure) == ["a", "b", "c"]


@pytest.mark.parametrize(("label", "color"), [("b", "red"), ("a", "blue")])
def test_a_legend_that_would_mislead_is_given_panel_by_panel(label, color):
    figure = Figure(layout="constrained")
    left, right = figure.subplots(1, 2)
    left.plot([1], color="red", label="a")
    right.bar([1], [1], color=color, label=label)
    right.set_title("Right")
    assert legend_of(figure) == ["Panel 1", "a", "Right", label]


def test_a_run_that_turned_nan_is_counted_and_not_averaged_away(ax):
    arrays = {"binned_loss": np.array([[1, 2], [9, np.nan]]), "loss": np.array([1.5, np.nan])}
    arrays |= {"diverged": np.zeros(2, bool), "bin_ends": np.array([[10, 20]])}
    (line,) = plots.learning_curves(
        jaxgt.Result({"seed": [0, 1]}, [{}], [], 0, arrays), ax=ax
    ).lines
    assert (line.get_ydata().tolist(), line.get_label()) == ([1, 2], " (1 of 2 diverged)")


def test_an_infinite_value_of_a_users_own_array_is_marked(ax):
    plots.sensitivity(result_of(np.ones((2, 2, 3))), "x", np.array([[1, 3], [5, np.inf]]), ax=ax)
    assert list(ax.containers[0][0].get_ydata()) == [2, 5]
    assert [text.get_text() for text in ax.texts] == ["×1"]
