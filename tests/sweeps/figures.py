"""Reads the numbers back from a figure, to compare them with its CSV."""

import csv
import dataclasses
import itertools
from pathlib import Path

import numpy as np

import jaxgt


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@dataclasses.dataclass
class Outputs:
    """A command's folder, and its figures in the order in which they were saved."""

    folder: Path
    figures: list = dataclasses.field(default_factory=list)

    @property
    def axes(self):
        assert len(self.figures) == len([*self.folder.glob("*.png")])
        return [figure.axes for figure in self.figures]

    def rows(self, name):
        return read_csv(self.folder / f"{name}.csv")

    def result(self, name):
        return jaxgt.Result.load(self.folder / f"{name}.npz")


def column(rows, name):
    return np.array([row[name] or "nan" for row in rows], float)


def split(rows, *names):
    """Returns the runs of neighbouring rows that agree in these columns."""
    return [[*own] for _, own in itertools.groupby(rows, lambda row: [row[n] for n in names])]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)  # a CSV has six digits


def _data_lines(ax):
    if ax.containers:
        return [bars.lines[0] for bars in ax.containers]
    return [line for line in ax.lines if line.get_transform() == ax.transData]


def lines(ax):
    """Returns the (x, y) of each line or set of error bars, but not of rules across the axes."""
    return [line.get_xydata().T for line in _data_lines(ax)]


def labels(ax):
    return [each.get_label() for each in ax.containers or _data_lines(ax)]


def ideal_level(ax):
    (line,) = (line for line in ax.lines if line.get_label() == "ideal predictor")
    return line.get_ydata()[-1]


def errors(ax):
    """Returns the half-widths of each set of error bars, or of each band."""
    if ax.containers:
        bars = (each.lines[2][0].get_segments() for each in ax.containers)
        return [[np.ptp(bar, axis=0).max() / 2 if len(bar) else 0 for bar in own] for own in bars]
    outlines = (band.get_paths()[0].vertices.T for band in ax.collections)
    return [[np.ptp(y[x == at]) / 2 for at in np.unique(x)] for x, y in outlines]


def assert_every_axes_has_data(figure):
    assert figure.axes
    for ax in (ax for ax in figure.axes if ax.get_label() != "<colorbar>"):
        if bars := [each.datavalues for each in ax.containers if hasattr(each, "datavalues")]:
            assert np.nansum(np.concatenate(bars)) > 0
            continue
        dots = [each.get_offsets() for each in ax.collections if hasattr(each, "get_sizes")]
        drawn = [y for _, y in lines(ax)] or [image.get_array() for image in ax.images] or dots
        assert any(np.isfinite(each).any() for each in drawn), f"{ax.get_title()!r} is empty"


def assert_lines(ax, rows, by=None, x=None, y=None, se=None, named=True):
    """The axes have a line for each value of the column `by`, whose points are in the others."""
    groups = split(rows, by) if by else [rows]
    for index, (own, points) in enumerate(zip(groups, lines(ax), strict=True)):
        assert not (by and named) or labels(ax)[index].startswith(own[0][by])
        for drawn, name in zip(points, (x, y), strict=True):
            if name:
                assert_close(drawn, column(own, name))
        if se:
            assert_close(errors(ax)[index], np.nan_to_num(column(own, se)))


def assert_columns(ax, rows, x, *names):
    """The axes have a line for each of these columns."""
    assert_close(lines(ax), [(column(rows, x), column(rows, name)) for name in names])


def assert_stacked(ax, rows, *names):
    """The axes have these columns one above another, each to a scale of its own."""
    for name, label in zip(names, ax.get_yticklabels(), strict=False):  # inner panels have none
        assert label.get_text().startswith(name)
    for index, (name, (x, y)) in enumerate(zip(names, lines(ax), strict=True)):
        heights, values = y + 1.2 * index, column(rows, name)
        assert_close(x, column(rows, "step"))
        assert_close(heights * values.max(), values * heights.max())
        assert heights.max() < 1.001
        assert heights.max() > 0 or values.max() < 1e-6
