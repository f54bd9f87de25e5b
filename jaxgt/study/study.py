"""A study: a grid of settings, each run for several seeds."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from jaxgt.checks import JaxgtError, check_count, check_names
from jaxgt.io.archive import PathLike
from jaxgt.study import distributed
from jaxgt.study.assembly import assemble
from jaxgt.study.grids import Grid, Label, expand, label_names, labels_at
from jaxgt.study.job import Setting
from jaxgt.study.lanes import Lane, check_setting, make_lanes, num_bins, on_host
from jaxgt.study.progress import Report
from jaxgt.study.result import Result
from jaxgt.study.runner import Runner

# A study's results are held in memory, so these stop a mistyped size before it fills that.
MOST_RUNS = 10**6
_MOST_BINS = 10**9


class Study:
    """A grid of settings × seeds, checked and ready to `run`. See `prediction_study`, and `Job`.

    Args:
        setting: called with each grid point's named values; returns its `Setting`.
        grid: maps each axis's name to a list of values, or to `{label: {name: value, …}}` for
            values that change together. For a random search, an axis may be a list of settings,
            `[{name: value, …}, …]`, whose labels are 0, 1, 2 and so on. Such a list may also be
            the whole grid, and is then the axis "setting".
        seeds: a count, or the seeds themselves. A run's key is `jax.random.key(seed)`, whatever
            its place in the grid.

    Attributes:
        axes: each axis's labels; the last axis is "seed".

    >>> import jaxgt
    >>> study = jaxgt.prediction_study(
    ...     jaxgt.Agent(num_inputs=12), jaxgt.TraceConditioning(),
    ...     {"isi": [10, 20]}, seeds=range(100, 103), trials=10,
    ... )
    >>> study.axes, study.total_steps
    ({'isi': [10, 20], 'seed': [100, 101, 102]}, 6900)
    """

    def __init__(
        self,
        setting: Callable[..., Setting],
        grid: Grid | None = None,
        *,
        seeds: int | Iterable[int],
    ) -> None:
        axes, points, self._listed = expand({} if grid is None else grid)
        if "seed" in label_names(axes, self._listed):
            raise JaxgtError("'seed' is the last axis of every study; pass seeds=… instead")
        self._seeds = _checked_seeds(seeds, len(points))
        self.axes: dict[str, list[Label]] = {**axes, "seed": [*self._seeds]}
        self._settings = [setting(**point) for point in points]
        for each in self._settings:
            check_setting(each)
        bins = len(self._seeds) * sum(map(num_bins, self._settings))
        if bins > _MOST_BINS:
            raise JaxgtError(
                f"the runs have {bins:,} bins in all, past the limit of {_MOST_BINS:,}; ask for "
                "fewer or shorter runs, or in Python a larger bin_size"
            )
        self._on_host = [s._replace(params=jax.tree.map(on_host, s.params)) for s in self._settings]

    @property
    def total_steps(self) -> int:
        """The steps of all settings and seeds together."""
        return len(self._seeds) * sum(setting.steps for setting in self._settings)

    @property
    def _lanes(self) -> list[Lane]:
        """The lanes, made afresh each time, since a job or what it reads may have changed."""
        return make_lanes(self._on_host, self._seeds)

    def run(self, folder: PathLike | None = None, **options: Any) -> Result:
        """Computes the runs, on all local devices and on all `jax.distributed` hosts.

        Args:
            folder: where to keep checkpoints, which are written every so often and on Ctrl-C or
                SIGTERM. Runs found there are carried on, or used as they are.
            progress: whether to report on standard error (True).
            callback: a function for your own logger. After each chunk it is called with a `Report`
                for each new bin of each run that this process computes. If it raises an
                exception, the study writes a checkpoint and stops.
            width: runs in one `vmap`; by default 1 on a CPU, and all on an accelerator.
            devices: the local devices to use; by default, all.
            chunk_steps: about how many steps a run takes between two returns to Python; by
                default, the job's.
            checkpoint_seconds: the time between checkpoints (60).
            backend: "kernel" runs whole chunks of the thesis's agent as compiled C++ or CUDA, and
                "plain" has XLA compile `step`. The default, "auto", takes the kernel where it can.
        """
        lanes = self._lanes
        runs = distributed.gather(lanes, self._runner(lanes, options).run(lanes, folder))
        return assemble(self.axes, self._listed, self._settings, [runs[lane.key] for lane in lanes])

    def run_shard(self, index: int, count: int, folder: PathLike, **options: Any) -> None:
        """Computes part `index` of `count`, from 1. `run` on the same folder gathers the parts."""
        check_count("the number of shards", count, 1)
        check_count("the shard's index", index, 1, count)
        lanes = self._lanes
        self._runner(lanes, options).run(lanes, folder, (index, count))

    def _runner(self, lanes: list[Lane], options: dict[str, Any]) -> Runner:
        check_names(options, [field.name for field in dataclasses.fields(Runner)], "option")
        callback = options.pop("callback", None)
        if callback is None:
            return Runner(**options)
        if not callable(callback):
            raise JaxgtError(f"callback is {callback!r}; pass a function")
        places: dict[str, list[tuple[int, ...]]] = {}  # equal settings share their runs
        for lane, index in zip(lanes, np.ndindex(*map(len, self.axes.values())), strict=True):
            places.setdefault(lane.key, []).append(index)

        def tell(lane: Lane, report: Report) -> None:
            for index in places[lane.key]:
                callback(report._replace(labels=labels_at(self.axes, self._listed, index)))

        return Runner(**options, callback=tell)


def check_runs(num_settings: int, num_seeds: int) -> None:
    if num_settings * num_seeds > MOST_RUNS:
        raise JaxgtError(
            f"the study is past the limit of {MOST_RUNS:,} runs; with {num_settings:,} "
            f"setting{'s' * (num_settings > 1)}, pass at most {MOST_RUNS // num_settings:,} seeds"
        )


def _checked_seeds(seeds: int | Iterable[int], num_settings: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        check_count("seeds", seeds, 1)
        seeds = range(seeds)
    given = np.asarray(seeds) if isinstance(seeds, jax.Array) else seeds
    listed = list(itertools.islice(given, MOST_RUNS + 1))
    check_runs(num_settings, len(listed))
    for seed in listed:
        check_count("a seed", seed, 0, 2**32 - 1)
    if not listed or len(set(listed)) < len(listed):
        raise JaxgtError(f"seeds is {[*map(int, listed)]}; give one or more, each once")
    return [int(seed) for seed in listed]
