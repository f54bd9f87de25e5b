"""A result in xarray, in pandas and in a notebook. Only `Result`'s methods load this module."""

import html
import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxgt.checks import check_names
from jaxgt.study.columns import entries, narrow, over_seeds, summarised
from jaxgt.study.grids import free_name, label_names

if TYPE_CHECKING:
    from jaxgt.study.result import Result

_MOST_ROWS_SHOWN = 30
_ERRORS = "msre", "final_rmsre"


def _padded(result: "Result", name: str) -> Any:
    """Returns a curve with a place for every bin, though only shorter runs may have had it."""
    values, at = result.masked(name), len(result.shape)
    widths = [(0, 0)] * values.ndim
    widths[at] = 0, result["bin_ends"].shape[at] - values.shape[at]
    return np.pad(values.astype(float), widths, constant_values=np.nan) if widths[at][1] else values


def to_xarray(result: "Result") -> xr.Dataset:
    labels, axes = label_names(result.axes, result.listed), list(result.axes)
    bin_, step = (free_name(name, labels + result.names) for name in ("bin", "step"))
    coords: dict[str, Any] = {axis: pd.Index(own).to_numpy() for axis, own in result.axes.items()}
    for axis, listed in result.listed.items():
        coords |= {name: (axis, pd.Series(values).to_numpy()) for name, values in listed.items()}
    variables, curves = {}, result.curves
    for name in result.names:
        values, own, stem = result[name], [], name.removeprefix("binned_")
        if name in curves or name == "bin_ends":
            values, own = _padded(result, name), [bin_]
        elif name in result.recordings:
            own = [step]
        others = [f"{stem}_dim_{n}" for n in range(values.ndim - len(axes) - len(own))]
        if stem in _ERRORS and len(others) == 1:
            others = [free_name("prediction", labels + result.names)]
        variables[free_name(name, labels)] = xr.Variable(axes + own + others, values.copy())
    ends = variables.pop(free_name("bin_ends", labels))
    for axis in axes:  # so that it is one row where all runs share it, as `plot` wants
        if (ends == ends.isel({axis: 0})).all():
            ends = ends.isel({axis: 0})
    coords[free_name("bin_ends", labels)] = ends
    windows = {tuple(each["record"]) for each in result.settings if each.get("record")}
    if len(windows) == 1 and result.recordings:
        first, length = min(windows)[0], result[result.recordings[0]].shape[len(axes)]
        coords[step] = first + np.arange(length)
    attrs = {"seconds": result.seconds, "versions": json.dumps(result.versions)}
    return xr.Dataset(variables, coords, attrs)


def _label_columns(result: "Result", shape: tuple[int, ...]) -> dict[str, Any]:
    """Returns the labels of each place in an array whose leading axes are the result's."""
    columns = {}
    for (axis, labels), places in zip(result.axes.items(), np.indices(shape), strict=False):
        for name, values in ({axis: labels} | result.listed.get(axis, {})).items():
            columns[name] = pd.Series(values).array[places.ravel()]
    return columns


def to_pandas(result: "Result", names: Sequence[str], per: str) -> pd.DataFrame:
    check_names([per], ("seed", "bin", "setting"), "kind of row")
    counts = over_seeds(result)
    shapes = {
        "seed": result.shape,
        "bin": result["bin_ends"].shape,
        "setting": counts["seeds"].shape,
    }
    shape, taken = shapes[per], label_names(result.axes, result.listed)
    offered, depth = (
        (result.curves, len(shape)) if per == "bin" else (result.totals, len(result.shape))
    )
    names = [f"binned_{name}" if f"binned_{name}" in offered else name for name in names]
    check_names(names, offered, "curve" if per == "bin" else "total")
    names = names or narrow(result, offered, depth)
    if per == "seed":
        arrays = {name: result[name] for name in (*names, "diverged", "steps")}
    elif per == "bin":
        arrays = {"bin_ends": result["bin_ends"]} | {name: _padded(result, name) for name in names}
        arrays["diverged"] = np.broadcast_to(result["diverged"][..., None], shape)
    else:
        arrays = counts
        for name in names:
            suffixes = "_low", "_high", "_iqm", "_iqm_low", "_iqm_high"
            found = *result.interval(name)[1:], *result.interval(name, "iqm")
            arrays |= summarised(result, name)
            arrays |= {name + suffix: each for suffix, each in zip(suffixes, found, strict=True)}
    columns = _label_columns(result, shape)
    for name, values in arrays.items():
        own = entries(free_name(name, taken), values, len(shape))
        columns |= {column: entry.ravel() for column, entry in own.items()}
    frame = pd.DataFrame(columns)
    return frame[result["bin_ends"].ravel() > 0].reset_index(drop=True) if per == "bin" else frame


def to_html(result: "Result") -> str:
    shown, room = {}, _MOST_ROWS_SHOWN
    for axis in reversed([axis for axis in result.axes if axis != "seed"]):
        shown[axis] = result.axes[axis][:room]
        room //= len(shown[axis])
    table = pd.DataFrame(result.select(**shown).table())
    medians = tuple(f"{name}_median" for name in result.totals)
    table = table.drop(columns=[name for name in table if str(name).startswith(medians)])
    axes = " × ".join(f"{axis} ({len(labels)})" for axis, labels in result.axes.items())
    notes = ["Means and standard errors over the seeds that did not diverge."]
    if len(table) < len(result.settings):
        notes.append(f"These are {len(table)} of {len(result.settings):,} settings.")
    for what, names in (("Curves", result.curves), ("Recordings", result.recordings)):
        notes += [f"{what}: {', '.join(names)}."] if names else []
    title = "Paired differences" if result.is_difference else "Result"
    return (  # the classes keep a label's dollar signs from being read as mathematics
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{title}</b>: '
        f"{html.escape(axes or 'one run')}</p>"
        f"{table.to_html(index=False, border=0, float_format='{:.4g}'.format)}"
        f"<p>{html.escape(' '.join(notes))}</p></div>"
    )
