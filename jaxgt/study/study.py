"""A study: a grid of settings, each run for several seeds."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxgt.checks import JaxgtError, Range, check_count, check_names, checked
from jaxgt.io.archive import PathLike
from jaxgt.io.settings import fingerprint
from jaxgt.study import distributed
from jaxgt.study.backends import BACKENDS
from jaxgt.study.checkpoints import Checkpoints
from jaxgt.study.grids import Grid, Label, expand
from jaxgt.study.job import Setting
from jaxgt.study.lanes import Lane, Run, check_setting, in_groups, make_lanes, num_bins, on_host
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
        self._on_host = [on_host(each) for each in self._settings]

    @property
    def total_steps(self) -> int:
        """The steps of all settings and seeds together."""
        return len(self._seeds) * sum(setting.steps for setting in self._settings)

    @property
    def _lanes(self) -> list[Lane]:
        """Made afresh for each run, since a job or what it reads may have changed."""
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
        runs = self._run_part(lanes, folder, None, **options)
        for group in in_groups(lanes).values():
            runs |= distributed.share({key: runs[key] for key in group.lanes if key in runs})
        return assemble(self.axes, self._settings, [runs[lane.key] for lane in lanes])

    def run_shard(self, index: int, count: int, folder: PathLike, **options: Any) -> None:
        """Computes part `index` of `count`, from 1. `run` on the same folder gathers the parts."""
        check_count("the number of shards", count, 1)
        check_count("the shard's index", index, 1, count)
        self._run_part(self._lanes, folder, (index, count), **options)

    def _run_part(
        self,
        lanes: list[Lane],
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
        unknown = [name for lane in lanes for name in lane.identity.unknown]
        if unknown and folder is not None:
            raise JaxgtError(
                f"a setting holds or reads a {unknown[0]}, whose contents cannot be told from "
                "another's, so a checkpoint might give the wrong run; put its data in arrays, give "
                "the object that uses it a jaxgt_identity, or run without a folder"
            )
        study = fingerprint([lane.key for lane in lanes])
        checkpoints = None if folder is None else Checkpoints(folder)
        host, num_hosts = jax.process_index(), jax.process_count()
        distributed.check_same_study(study)
        mine = (lanes[shard[0] - 1 :: shard[1]] if shard else lanes)[host::num_hosts]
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
                saved, others = checkpoints.load({lane.key for lane in mine}, lanes)
                if shard:
                    checkpoints.note_shards(study, shard[1])
                elif num_hosts == 1:
                    _check_shards(checkpoints, study, lanes, saved)
                _say_what_was_found(report, checkpoints, mine, saved, 0 if part else others)
            return runner.finish(mine, saved)


def _check_shards(store: Checkpoints, study: str, lanes: list[Lane], saved: dict[str, Run]) -> None:
    """Refuses to take on a missing shard's work, since gathering may happen on a login node."""
    finished = {key for key, run in saved.items() if run.finished}
    for count in store.shard_counts(study, lanes)[:1]:
        shards = {row % count + 1 for row, lane in enumerate(lanes) if lane.key not in finished}
        if missing := [f"{index}/{count}" for index in sorted(shards)]:
            raise JaxgtError(
                f"shards missing or unfinished in {store.folder}: {', '.join(missing)}; "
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
