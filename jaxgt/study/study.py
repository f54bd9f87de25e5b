"""A study: a grid of settings, each run for several seeds."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxgt.checks import JaxgtError, Range, check_count, check_names, checked
from jaxgt.io.archive import PathLike
from jaxgt.study import distributed
from jaxgt.study.backends import BACKENDS
from jaxgt.study.checkpoints import Checkpoints
from jaxgt.study.grids import Grid, Label, expand
from jaxgt.study.identity import fingerprint
from jaxgt.study.job import Setting
from jaxgt.study.lanes import Lane, Run, check_setting, in_groups, make_lanes, num_bins
from jaxgt.study.progress import Progress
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
        self._lanes = make_lanes(self._settings, self._seeds)
        self._fingerprint = fingerprint([lane.key for lane in self._lanes])

    @property
    def total_steps(self) -> int:
        """Over all settings and seeds."""
        return sum(lane.setting.steps for lane in self._lanes)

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
        runs = self._run_part(folder, None, **options)
        for group in in_groups(self._lanes).values():
            runs |= distributed.share({key: runs[key] for key in group.lanes if key in runs})
        return assemble(self.axes, self._settings, [runs[lane.key] for lane in self._lanes])

    def run_shard(self, index: int, count: int, folder: PathLike, **options: Any) -> None:
        """Computes part `index` of `count`, from 1. `run` on the same folder gathers the parts."""
        check_count("the number of shards", count, 1)
        check_count("the shard's index", index, 1, count)
        self._run_part(folder, (index, count), **options)

    def _run_part(
        self,
        folder: PathLike | None,
        shard: tuple[int, int] | None,
        *,
        progress: bool = True,
        width: int | None = None,
        devices: Sequence[Any] | None = None,
        chunk_steps: int | None = None,
        checkpoint_seconds: float = 60,
        backend: str = "auto",
    ) -> dict[str, Run]:
        check_names([backend], BACKENDS, "backend")
        check_count("width", 1 if width is None else width, 1)
        check_count("chunk_steps", 1 if chunk_steps is None else chunk_steps, 1)
        checked("checkpoint_seconds", checkpoint_seconds, Range(0))
        checkpoints = None if folder is None else Checkpoints(folder)
        host, num_hosts = jax.process_index(), jax.process_count()
        distributed.check_same_study(self._fingerprint)
        mine = (self._shard(*shard) if shard else self._lanes)[host::num_hosts]
        part = [f"shard-{shard[0]}-of-{shard[1]}"] if shard else []
        part += [f"host-{host + 1}-of-{num_hosts}"] if num_hosts > 1 else []
        report = Progress(progress and host == 0)
        if not isinstance(devices, Iterable | None):
            raise JaxgtError("devices is not a list; pass one, such as jax.devices()[:1]")
        devices = tuple(jax.local_devices() if devices is None or not len(devices) else devices)
        runner = Runner(
            checkpoints, report, devices, width, chunk_steps, checkpoint_seconds, backend
        )

        with checkpoints.claim("-".join(part) or None) if checkpoints else contextlib.nullcontext():
            saved: dict[str, Run] = {}
            if checkpoints:
                saved, others = checkpoints.load({lane.key for lane in mine})
                if shard:
                    checkpoints.note_shards(self._fingerprint, shard[1])
                elif num_hosts == 1:
                    self._check_shards(checkpoints, saved)
                _say_what_was_found(report, checkpoints, mine, saved, 0 if part else others)
            return runner.finish(mine, saved)

    def _shard(self, index: int, count: int) -> list[Lane]:
        return self._lanes[index - 1 :: count]

    def _check_shards(self, checkpoints: Checkpoints, saved: dict[str, Run]) -> None:
        """Gathering may happen on a login node, so it does not take on a missing shard's work."""
        finished = {key for key, run in saved.items() if run.finished}
        for count in checkpoints.shard_counts(self._fingerprint)[:1]:
            missing = [
                f"{index}/{count}"
                for index in range(1, count + 1)
                if any(lane.key not in finished for lane in self._shard(index, count))
            ]
            if missing:
                raise JaxgtError(
                    f"shards missing or unfinished in {checkpoints.folder}: {', '.join(missing)}; "
                    f"run each, as with --shard {missing[0]}, or all here with --shard 1/1"
                )


def _say_what_was_found(
    report: Progress, store: Checkpoints, lanes: list[Lane], saved: dict[str, Run], others: int
) -> None:
    if saved:
        finished = sum(run.finished for run in saved.values())
        total = len({lane.key for lane in lanes})
        report.say(
            f"Found {finished} of {total} runs finished, and {len(saved) - finished} under way, "
            f"in {store.folder}."
        )
    if others:
        report.say(f"Runs with other settings in {store.folder} are left alone: {others}.")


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
