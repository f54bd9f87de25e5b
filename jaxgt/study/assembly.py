"""Stacks a study's runs into its result."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jaxgt.io.settings import fingerprint
from jaxgt.study.grids import Label, Listed
from jaxgt.study.job import Setting
from jaxgt.study.lanes import Run, describe_setting
from jaxgt.study.result import Result


def assemble(
    axes: dict[str, list[Label]], listed: Listed, settings: Sequence[Setting], runs: Sequence[Run]
) -> Result:
    """Returns the result of `runs`, which has each setting's seeds in turn."""
    shape = tuple(map(len, axes.values()))
    names = dict.fromkeys(name for run in runs for name in run.arrays)
    arrays = {name: _stack([run.arrays.get(name) for run in runs], shape) for name in names}
    arrays["bin_ends"] = _stack([setting.bin_ends() for setting in settings], (*shape[:-1], 1))
    for name in (name for name in names if name.startswith("state.")):  # to undo the padding
        firsts = (run.arrays.get(name) for run in runs[:: shape[-1]])
        sizes = [None if first is None else np.array(first.shape, np.int64) for first in firsts]
        arrays[f"shape.{name}"] = _stack(sizes, (*shape[:-1], 1))
    versions = {fingerprint(each): each for run in runs for each in run.versions}
    described = [describe_setting(setting) for setting in settings]
    seconds = sum(run.seconds for run in runs)
    _warn_of_nan([name for name in names if f"binned_{name}" in names], runs)
    return Result(axes, described, [*versions.values()], seconds, arrays, listed)


def _stack(parts: Sequence[NDArray[Any] | None], shape: tuple[int, ...]) -> NDArray[Any]:
    present = [part for part in parts if part is not None]
    dtype = np.result_type(*{part.dtype for part in present})
    largest = tuple(map(max, zip(*(part.shape for part in present), strict=True)))
    stacked = np.full((len(parts), *largest), np.nan if dtype.kind == "f" else 0, dtype)
    for row, part in enumerate(parts):
        if part is not None:
            stacked[row, ...][tuple(map(slice, part.shape))] = part
    return stacked.reshape(shape + largest)


def _warn_of_nan(outputs: list[str], runs: Sequence[Run]) -> None:
    """Warns of outputs that look broken in runs that do not count as diverged."""
    for name in outputs:
        sound = [run.arrays for run in runs if name in run.arrays and not run.arrays["diverged"]]
        finite = [arrays for arrays in sound if np.isfinite(arrays[name]).all()]
        faults = {
            "is NaN or infinite": len(sound) - len(finite),
            "stops having values": sum(_stops(arrays[f"binned_{name}"]) for arrays in finite),
        }
        for fault, count in faults.items():
            if count:
                warnings.warn(
                    f"{name!r} {fault} in {count} of {len(runs)} runs; if they blew up, a job's "
                    "has_diverged can stop them and keep them out of the means",
                    stacklevel=4,
                )


def _stops(curve: NDArray[Any]) -> bool:
    """Returns whether a curve ends with far more empty bins in a row than it has had before."""
    if not np.isnan(curve[-1]).all():
        return False
    filled = np.flatnonzero(~np.isnan(curve.reshape(len(curve), -1)).all(axis=1))
    return bool(len(filled) and len(curve) - filled[-1] > 3 * np.diff(filled, prepend=-1).max())
