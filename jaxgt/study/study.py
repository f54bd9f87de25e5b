"""A study: a grid of settings, each run for several seeds."""

import itertools
from collections.abc import Callable, Iterable
from typing import Any

import jax
import numpy as np

from jaxgt.checks import JaxgtError, check_count
from jaxgt.io.archive import PathLike
from jaxgt.study import distributed
from jaxgt.study.grids import Grid, Label, expand
from jaxgt.study.job import Setting
from jaxgt.study.lanes import Lane, check_setting, make_lanes, num_bins, on_host
from jaxgt.study.result import Result, assemble
from jaxgt.study.runner import Runner

# A study's results are held in memory, so these stop a mistyped size before it fills that.
MOST_RUNS = 10**6
_MOST_BINS = 10**9


class Study:
    """A grid of settings × seeds, checked and ready to `run`. See `prediction_study`, and `Job`.

    Args:
        setting: called with each grid point's named values; returns its `Setting`.
        grid: maps each axis's name to a list of values, or to `{label: {name: value, …}}` for
            values that change together.
        seeds: a count, or the seeds themselves. A run's key is `jax.random.key(seed)`, whatever
            its place in the grid.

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
        axes, points = expand(grid or {})
        if "seed" in axes:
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
        """Computes what is missing, on all local devices and on all `jax.distributed` hosts.

        Args:
            folder: where to keep checkpoints, which are written every so often and on Ctrl-C or
                SIGTERM. Runs found there are carried on, or used as they are.
            progress: whether to report on standard error (True).
            width: lanes in one `vmap`; by default 1 on a CPU, and all on an accelerator.
            devices: the local devices to use; by default, all.
            chunk_steps: about how many steps a lane takes between two returns to Python; by
                default, the job's.
            checkpoint_seconds: the time between checkpoints (60).
            backend: "kernel" runs whole chunks of the thesis's agent as compiled C++ or CUDA, and
                "plain" has XLA compile `step`. The default, "auto", takes the kernel where it can.
        """
        lanes = self._lanes
        runs = distributed.gather(lanes, Runner(**options).run(lanes, folder))
        return assemble(self.axes, self._settings, [runs[lane.key] for lane in lanes])

    def run_shard(self, index: int, count: int, folder: PathLike, **options: Any) -> None:
        """Computes part `index` of `count`, from 1. `run` on the same folder gathers the parts."""
        check_count("the number of shards", count, 1)
        check_count("the shard's index", index, 1, count)
        Runner(**options).run(self._lanes, folder, (index, count))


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
