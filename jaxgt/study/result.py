"""A study's numbers, on labelled axes."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError, check_names
from jaxgt.io import archive
from jaxgt.io.names import from_named, to_named, under
from jaxgt.io.tables import write_csv
from jaxgt.study import statistics
from jaxgt.study.columns import entries, narrow, one_for_each_run, over_seeds, summarised
from jaxgt.study.grids import Label, Listed, free_name, label_names, labels_at
from jaxgt.study.job import Arrays
from jaxgt.study.selection import as_list, is_list, positions, take
from jaxgt.study.statistics import Floats as Floats
from jaxgt.study.statistics import Interval, Mask
from jaxgt.study.statistics import Summary as Summary

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

T = TypeVar("T")
_IN_EVERY_STUDY = "diverged", "steps", "bin_ends"


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `Study.run` returns. `result[name]` is an array whose leading axes are `axes`.

    Every study has the arrays `diverged`, `steps` (those taken before any divergence) and
    `bin_ends`. A prediction study adds the totals `msre` and `final_rmsre`, and the curve
    `binned_msre`. A diverged run's totals are NaN, as are its later bins. Where settings differ in
    length, arrays are padded with NaN, or 0 for integers.

    Attributes:
        axes: each axis's labels; the last axis is "seed".
        settings: for each grid point, last axis fastest, all that decided its runs, as JSON.
        versions: the software, devices and backends that computed the runs.
        seconds: the time that computing them took, less compiling.
        listed: for each axis that is a list of settings, each name's value in each of them.

    >>> import jaxgt
    >>> result = jaxgt.prediction_study(
    ...     jaxgt.Agent.thesis(num_inputs=12), jaxgt.TraceConditioning(),
    ...     {"step_size": [0.01, 5.0]}, seeds=3, trials=50,
    ... ).run(progress=False)
    >>> result["diverged"].sum(axis=-1).tolist(), result.best("msre")
    ([0, 3], {'step_size': 0.01})
    >>> result.select(step_size=0.01)["msre"].shape
    (3,)
    >>> list(result.to_pandas().columns)
    ['step_size', 'seed', 'msre', 'final_rmsre', 'diverged', 'steps']
    """

    axes: dict[str, list[Label]]
    settings: list[dict[str, Any]]
    versions: list[dict[str, str]]
    seconds: float
    _arrays: Arrays  # what all seeds share has a seed axis of length 1
    listed: Listed = dataclasses.field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        """The lengths of the axes."""
        return tuple(map(len, self.axes.values()))

    @property
    def names(self) -> list[str]:
        """The arrays that `result[name]` gives."""
        return [name for name in self._arrays if not name.startswith(("state.", "shape."))]

    @property
    def recordings(self) -> list[str]:
        """The arrays that have a value for each recorded step of a run."""
        is_recorded = any(setting.get("record") for setting in self.settings)
        return [name for name in self.names if is_recorded and name.startswith("recorded_")]

    @property
    def curves(self) -> list[str]:
        """The arrays that have a value for each bin of a run."""
        # Files do not say which these are, so their lengths and names must.
        ends, at = self._arrays.get("bin_ends", np.zeros(0)), len(self.shape)
        lengths = {(n,) for n in (ends.shape[-1], *np.unique(np.sum(ends > 0, axis=-1)).tolist())}
        others = {name.removeprefix("binned_") for name in self.names if name.startswith("binned_")}
        others |= {*_IN_EVERY_STUDY, "final_rmsre", *self.recordings}
        named = (name for name in self.names if name not in others)
        return [n for n in named if n.startswith("binned_") or self[n].shape[at:][:1] in lengths]

    @property
    def totals(self) -> list[str]:
        """The arrays that have one value, or one array, for a whole run."""
        others = {*_IN_EVERY_STUDY, *self.curves, *self.recordings}
        return [name for name in self.names if name not in others]

    @property
    def is_difference(self) -> bool:
        """Whether `difference` made this result."""
        return any("less" in setting for setting in self.settings[:1])

    @property
    def backends(self) -> list[str]:
        """Which of "kernel" and "plain" computed some part of the study."""
        return sorted({each.get("backend", "plain") for each in self.versions})

    def __repr__(self) -> str:
        axes = " × ".join(f"{name}[{len(labels)}]" for name, labels in self.axes.items())
        return f"Result({axes or 'one run'}: {', '.join(self.names)})"

    def _repr_html_(self) -> str:
        from jaxgt.study import frames

        return frames.to_html(self)

    def __getitem__(self, name: str) -> NDArray[Any]:
        check_names([name], self.names, "array")
        return self._for_each_seed(self._arrays[name])

    def masked(self, name: str) -> NDArray[Any]:
        """Returns `result[name]`, but with NaN in a curve of integers where a run has no bin."""
        values = self[name]
        if values.dtype.kind == "f" or name not in self.curves:
            return values
        ends = self["bin_ends"][..., : values.shape[len(self.shape)]]
        absent = (ends == 0) | (ends > self["steps"][..., None])
        return np.where(absent.T, np.nan, values.T).T if absent.any() else values

    def _for_each_seed(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.broadcast_to(values, self.shape + values.shape[len(self.shape) :])

    def select(self, /, **labels: Label | Iterable[Label] | None) -> "Result":
        """Returns the part of the result that has these labels.

        One label drops its axis, as in `select(task="short")`. A list keeps the axis, in the
        list's order, as in `select(seed=[0, 1])`. A name from a list of settings keeps those
        settings that have that value.
        """
        check_names(labels, label_names(self.axes, self.listed), "axis")
        axes, listed, arrays = dict(self.axes), dict(self.listed), self._arrays
        kept = np.arange(len(self.settings)).reshape(self._grid_shape + (1,) * ("seed" in axes))
        for place, axis in reversed(list(enumerate(self.axes))):
            if (at := positions(axis, self.axes[axis], self.listed, labels)) is None:
                continue
            arrays = {name: take(values, at, place) for name, values in arrays.items()}
            kept = take(kept, at, place)
            if isinstance(at, int):
                del axes[axis]
                listed.pop(axis, None)
            else:
                axes[axis] = [axes[axis][each] for each in at]
                if axis in listed:
                    listed[axis] = {n: [x[each] for each in at] for n, x in listed[axis].items()}
        settings = [self.settings[position] for position in np.ravel(kept)]
        return Result(axes, settings, self.versions, self.seconds, arrays, listed)

    def difference(self, /, **baseline: Label) -> "Result":
        """Returns each run less the run of a baseline setting with the same seed.

        Runs with one seed see the same stream, so a paired difference cancels much of their luck.
        The new result has the same axes, and is 0 at the baseline. A pair counts as diverged if
        either run did, and a bin is NaN unless it covers the same steps in both.

        Args:
            baseline: a label on one or more axes, as in `difference(method="GRU")`.
        """
        check_names(baseline, [axis for axis in self.axes if axis != "seed"], "axis")
        if not baseline or any(map(is_list, baseline.values())):
            raise JaxgtError("name one baseline, as in difference(method='GRU')")
        base = self.select(**baseline)
        dropped = [place for place, axis in enumerate(self.axes) if axis in baseline]

        def of_base(name: str) -> NDArray[Any]:
            return np.expand_dims(base.masked(name), dropped)

        arrays = {name: self[name] for name in self.names}
        arrays["diverged"] = self["diverged"] | of_base("diverged")
        for name in (*self.totals, *self.curves, *self.recordings):
            arrays[name] = np.asarray(self.masked(name).astype(np.float64) - of_base(name))
        same_end = self["bin_ends"] == of_base("bin_ends")
        same_bin = same_end & np.insert(same_end[..., :-1], 0, True, axis=-1)
        for name in self.curves:
            arrays[name][~same_bin[..., : arrays[name].shape[len(self.shape)]]] = np.nan
        settings = [setting | {"less": baseline} for setting in self.settings]
        return dataclasses.replace(self, settings=settings, _arrays=arrays)

    @property
    def _grid_shape(self) -> tuple[int, ...]:
        return self.shape[:-1] if "seed" in self.axes else self.shape

    def _by_seed(self, values: str | NDArray[Any]) -> tuple[Floats, Mask]:
        array = self.masked(values) if isinstance(values, str) else values
        is_curve = isinstance(values, str) and values in self.curves
        return statistics.by_seed(array, self["diverged"], "seed" in self.axes, skip_nan=is_curve)

    def summary(self, values: str | NDArray[Any]) -> Summary:
        """Returns the mean, standard error and median over the seeds that did not diverge.

        Args:
            values: an array's name, or an array of yours whose leading axes are the result's. In a
                named curve, a seed that has no value in a bin is left out of that bin.

        Returns:
            Three arrays, each without the seed axis.
        """
        return statistics.summary(*self._by_seed(values))

    def interval(
        self, values: str | NDArray[Any], statistic: str = "mean", confidence: float = 0.95
    ) -> Interval:
        """Returns a statistic over the seeds that did not diverge, and its bootstrap interval.

        It is the percentile interval of 5,000 resamples, and is the same at every call. With fewer
        than about ten seeds it is too narrow. To compare two settings, take it of a `difference`.

        Args:
            values: as for `summary`.
            statistic: "mean", "median", or "iqm", the interquartile mean: that of the middle half.
            confidence: the interval's level.

        Returns:
            The estimate and the interval's two ends, each without the seed axis.
        """
        return statistics.interval(*self._by_seed(values), statistic, confidence)

    def table(self, *names: str) -> list[dict[str, Any]]:
        """Returns a dict for each setting: labels, seeds, diverged, NAME, NAME_se, NAME_median.

        Args:
            names: the totals to put in; by default, all of at most 100 numbers. One of several
                numbers has the keys `NAME[0]`, `NAME[1]` and so on.
        """
        check_names(names, [*self.totals, "diverged", "steps"], "total")
        columns = over_seeds(self)
        depth = columns["seeds"].ndim
        for name in names or narrow(self, self.totals, len(self.shape)):
            for heading, values in summarised(self, name).items():
                columns |= entries(heading, values, depth)
        taken = label_names(self.axes, self.listed)
        return [
            labels_at(self.axes, self.listed, index)
            | {free_name(name, taken): values[index].item() for name, values in columns.items()}
            for index in np.ndindex(self._grid_shape)
        ]

    def best(
        self,
        name: str | NDArray[Any],
        highest: bool = False,
        *,
        per: str | Sequence[str] | None = None,
    ) -> dict[Any, Any]:
        """Returns the labels of the setting with the best mean, of those with fewest divergences.

        Args:
            name: a total, such as "final_rmsre", or an array of yours with a number for each run,
                such as the last bin of a curve, `result["binned_loss"][..., -1]`.
            highest: whether the highest mean is best, and not the lowest.
            per: an axis or a listed name, or a list of those. A best setting is found for each of
                its labels.

        Returns:
            A dict from axes to labels, which `select` takes. With `per`, a dict of those,
            with a key for each label of that axis, or for each tuple of labels.
        """
        per_axes = [] if per is None else as_list(per)
        known = [each for each in label_names(self.axes, self.listed) if each != "seed"]
        check_names(per_axes, known, "axis")
        means = self.summary(one_for_each_run(self, name)).mean * (-1 if highest else 1)
        failures = over_seeds(self)["diverged"]
        groups: dict[Any, list[tuple[int, ...]]] = {}
        for index in np.ndindex(self._grid_shape):
            labels = labels_at(self.axes, self.listed, index)
            key = labels[per] if isinstance(per, str) else tuple(labels[axis] for axis in per_axes)
            groups.setdefault(key, []).extend([index] if np.isfinite(means[index]) else [])
        found = {}
        for key, indices in groups.items():
            if not indices:
                where = f" at {key!r}" * bool(per_axes)
                raise JaxgtError(f"every run diverged or gave NaN{where}; try smaller step-sizes")
            best = min(indices, key=lambda index: (failures[index], means[index]))
            found[key] = labels_at(self.axes, self.listed, best)
        return found if per_axes else found[()]

    def to_xarray(self) -> "xr.Dataset":
        """Returns all the arrays as an `xarray.Dataset`, with the axes as its dimensions.

        Curves also have the dimension `bin`, with the coordinate `bin_ends`, and recordings have
        `step`. An array that has the name of an axis gets an underscore after it.
        """
        from jaxgt.study import frames  # it loads pandas and xarray

        return frames.to_xarray(self)

    def to_pandas(self, *names: str, per: str = "seed") -> "pd.DataFrame":
        """Returns a `pandas.DataFrame` in long form, with a column for each axis.

        Args:
            names: the arrays to put in. By default, all that have at most 100 numbers in a row.
                An array of several numbers has the columns `NAME[0]`, `NAME[1]` and so on.
            per: what a row is. For "seed" it is a run, with its totals. For "bin" it is one bin of
                a run, with `bin_ends` and the curves. For "setting" it has each total's mean as
                `NAME`, then `NAME_se` and `NAME_median`, the mean's 95% bootstrap interval as
                `NAME_low` and `NAME_high`, and `NAME_iqm`, `NAME_iqm_low` and `NAME_iqm_high`.
        """
        from jaxgt.study import frames

        return frames.to_pandas(self, names, per)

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
        """Writes the whole result as an .npz file, without pickle."""
        fields = {name: getattr(self, name) for name in ("settings", "versions", "seconds")}
        fields |= {"listed": self.listed} if self.listed else {}
        archive.write(path, "result", {"axes": list(self.axes.items()), **fields}, self._arrays)

    @classmethod
    def load(cls, path: archive.PathLike) -> "Result":
        """Reads what `save` wrote."""
        header, arrays = archive.read(path, "result")
        fields = header["settings"], header["versions"], header["seconds"]
        return cls(dict(header["axes"]), *fields, arrays, header.get("listed", {}))

    def save_csv(self, path: archive.PathLike, *names: str) -> None:
        """Writes `table(*names)`, with empty cells for NaN."""
        write_csv(path, self.table(*names))
