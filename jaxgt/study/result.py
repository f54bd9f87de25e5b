"""A study's numbers, on labelled axes."""

import csv
import dataclasses
import io
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names
from jaxgt.io import archive
from jaxgt.io.names import from_named, to_named, under
from jaxgt.io.settings import fingerprint
from jaxgt.study.grids import Label
from jaxgt.study.job import Arrays, Setting
from jaxgt.study.lanes import Run, describe_setting

T = TypeVar("T")
Floats = NDArray[np.float64]


class Summary(NamedTuple):
    """Statistics over the seeds that did not diverge; NaN where too few are left."""

    mean: Floats
    se: Floats
    median: Floats


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `Study.run` returns. `result[name]` is an array whose leading axes are `axes`.

    Every study has `diverged`, `steps` (taken before any divergence) and `bin_ends`. A prediction
    study adds `msre`, `final_rmsre` and `binned_msre`. A diverged run's totals are NaN, as are its
    later bins. Where settings differ in length, arrays are padded with NaN, or 0 for integers.

    Attributes:
        axes: each axis's labels; the last axis is "seed".
        settings: for each grid point, last axis fastest, all that decided its runs, as JSON.
        versions: the software, devices and backends that computed the runs.
        seconds: the time that computing them took, less compiling.

    >>> import jaxgt
    >>> result = jaxgt.prediction_study(
    ...     jaxgt.Agent.thesis(num_inputs=12), jaxgt.TraceConditioning(),
    ...     {"step_size": [0.01, 5.0]}, seeds=3, trials=50,
    ... ).run(progress=False)
    >>> result["diverged"].sum(axis=-1).tolist(), result.best("msre")
    ([0, 3], {'step_size': 0.01})
    >>> result.select(step_size=0.01)["msre"].shape
    (3,)
    """

    axes: dict[str, list[Label]]
    settings: list[dict[str, Any]]
    versions: list[dict[str, str]]
    seconds: float
    _arrays: Arrays  # what all seeds share has a seed axis of length 1

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the axes."""
        return tuple(map(len, self.axes.values()))

    @property
    def names(self) -> list[str]:
        """The arrays that `result[name]` gives."""
        return [name for name in self._arrays if not name.startswith(("state.", "shape."))]

    @property
    def backends(self) -> list[str]:
        """Which of "kernel" and "plain" computed some part of the study."""
        return sorted({each.get("backend", "plain") for each in self.versions})

    def __repr__(self) -> str:
        axes = " × ".join(f"{name}[{len(labels)}]" for name, labels in self.axes.items())
        return f"Result({axes or 'one run'}: {', '.join(self.names)})"

    def __getitem__(self, name: str) -> NDArray[Any]:
        check_names([name], self.names, "array")
        return self._for_each_seed(self._arrays[name])

    def _for_each_seed(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(values, self.shape + values.shape[len(self.shape) :])

    def select(self, **labels: Label) -> "Result":
        """Returns the part with these labels, without those axes."""
        check_names(labels, self.axes, "axis")
        index = tuple(
            self._position(axis, labels[axis]) if axis in labels else slice(None)
            for axis in self.axes
        )
        arrays = {name: self._for_each_seed(v)[*index, ...] for name, v in self._arrays.items()}
        grid_shape = self._grid_shape
        kept = np.arange(len(self.settings)).reshape(grid_shape)[index[: len(grid_shape)]]
        axes = {axis: values for axis, values in self.axes.items() if axis not in labels}
        settings = [self.settings[position] for position in np.ravel(kept)]
        return dataclasses.replace(self, axes=axes, settings=settings, _arrays=arrays)

    def _position(self, axis: str, label: Label) -> int:
        labels = self.axes[axis]
        if label in labels:
            return labels.index(label)
        # `np.arange(0, 1, 0.1)` has 0.30000000000000004, and no 0.3.
        floats = {at: x for at, x in enumerate(labels) if isinstance(x, float) and math.isfinite(x)}
        if floats and isinstance(label, numbers.Real):
            tolerances = {"rel_tol": 1e-6, "abs_tol": 1e-14 * max(map(abs, floats.values()))}
            near = [at for at, x in floats.items() if math.isclose(x, label, **tolerances)]
            if len(near) == 1:
                return near[0]
        raise JaxgtError(f"axis {axis!r} has no {label!r}; use one of {labels}")

    @property
    def _grid_shape(self) -> tuple[int, ...]:
        return self.shape[:-1] if "seed" in self.axes else self.shape

    def summary(self, values: str | NDArray[Any]) -> Summary:
        """Returns the mean, standard error and median over seeds of a named or computed array."""
        array = np.asarray(self[values] if isinstance(values, str) else values, np.float64)
        diverged, axis = self["diverged"], len(self._grid_shape)
        if array.shape[: diverged.ndim] != self.shape:
            raise JaxgtError(
                f"got shape {array.shape}; pass an array that starts with {self.shape}"
            )
        if "seed" not in self.axes:
            array, diverged = np.expand_dims(array, axis), diverged[..., None]
        summary = np.full((3, *array.shape[:axis], *array.shape[axis + 1 :]), np.nan)
        with np.errstate(all="ignore"):
            for index in np.ndindex(self._grid_shape):
                kept = array[index][~diverged[index]]
                if len(kept):
                    se = kept.std(0) / np.sqrt(len(kept) - 1)
                    summary[:, *index] = kept.mean(0), se, np.median(kept, 0)
        return Summary(*summary)

    def table(self, *names: str) -> list[dict[str, Any]]:
        """Returns a row a setting: labels, seeds, diverged, and NAME, NAME_se, NAME_median."""
        scalars = [name for name in self.names if self[name].shape == self.shape]
        check_names(names, scalars, "total")
        totals = names or [name for name in scalars if name not in ("diverged", "steps")]
        summaries = {name: self.summary(name) for name in totals}
        rows = []
        for index in np.ndindex(self._grid_shape):
            row = {a: self.axes[a][at] for a, at in zip(self.axes, index, strict=False)}
            diverged = self["diverged"][index]
            row |= {"seeds": diverged.size, "diverged": int(diverged.sum())}
            for name, summary in summaries.items():
                for suffix, values in zip(("", "_se", "_median"), summary, strict=True):
                    row[name + suffix] = float(values[index])
            rows.append(row)
        return rows

    def best(self, name: str, highest: bool = False) -> dict[str, Label]:
        """Returns the labels of the lowest or `highest` mean, of those with fewest divergences."""
        rows = [row for row in self.table(name) if not math.isnan(row[name])]
        if not rows:
            raise JaxgtError("every run diverged, so none is best; try smaller step-sizes")
        best = min(rows, key=lambda row: (row["diverged"], -row[name] if highest else row[name]))
        return {axis: best[axis] for axis in self.axes if axis != "seed"}

    def state(self, like: T) -> T:
        """Returns the last state of the one run selected. `like` is any state of that agent."""
        saved = under("state.", self._arrays)
        if not saved:
            raise JaxgtError("this result holds no states; run the study with keep_state=True")
        if math.prod(self.shape) > 1:
            raise JaxgtError(f"{self} holds several runs; select a label on each axis first")
        only = (0,) * len(self.shape)
        shapes = {name: tuple(s[only]) for name, s in under("shape.state.", self._arrays).items()}
        unpadded = {}
        for name, leaf in jax.eval_shape(to_named, like).items():
            if shapes.get(name) != leaf.shape:
                raise JaxgtError(f"the run's state differs at {name!r}; pass one of its own agent")
            unpadded[name] = saved[name][only][tuple(map(slice, leaf.shape))]
        return from_named(unpadded, like)

    def save(self, path: archive.PathLike) -> None:
        """Writes an .npz without pickle; docs/formats.md describes it."""
        fields = {name: getattr(self, name) for name in ("settings", "versions", "seconds")}
        archive.write(path, "result", {"axes": list(self.axes.items()), **fields}, self._arrays)

    @classmethod
    def load(cls, path: archive.PathLike) -> "Result":
        """Reads what `save` wrote."""
        header, arrays = archive.read(path, "result")
        fields = header["settings"], header["versions"], header["seconds"]
        return cls(dict(header["axes"]), *fields, arrays)

    def save_csv(self, path: archive.PathLike, *names: str) -> None:
        """Writes `table(*names)`, with empty cells for NaN."""
        write_csv(path, self.table(*names))


def write_csv(path: archive.PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    def cell(value: Any) -> Any:
        if isinstance(value, float | np.floating):
            return "" if math.isnan(value) else f"{value:.6g}"
        return value

    text = io.StringIO()
    columns = list(dict.fromkeys(name for row in rows for name in row))
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: cell(value) for name, value in row.items()} for row in rows)
    with archive.replacing(path) as file:
        file.write(text.getvalue().encode())


def assemble(
    axes: dict[str, list[Label]], settings: Sequence[Setting], runs: Sequence[Run]
) -> Result:
    """Stacks runs into a result. `runs` has each setting's seeds in turn."""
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
    return Result(axes, described, [*versions.values()], sum(run.seconds for run in runs), arrays)


def _stack(parts: Sequence[NDArray[Any] | None], shape: tuple[int, ...]) -> NDArray[Any]:
    present = [part for part in parts if part is not None]
    dtype = np.result_type(*{part.dtype for part in present})
    largest = tuple(map(max, zip(*(part.shape for part in present), strict=True)))
    stacked = np.full((len(parts), *largest), np.nan if dtype.kind == "f" else 0, dtype)
    for row, part in enumerate(parts):
        if part is not None:
            stacked[row, ...][tuple(map(slice, part.shape))] = part
    return stacked.reshape(shape + largest)
