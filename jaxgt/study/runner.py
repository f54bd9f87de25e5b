"""The runner: a Python loop over compiled chunks, with progress and checkpoints between them."""

import contextlib
import dataclasses
import functools
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from jaxgt._xla.cpu import available_cores
from jaxgt.checks import JaxgtError, Range, check_count, check_names, checked
from jaxgt.io.archive import PathLike
from jaxgt.study import distributed
from jaxgt.study.backends import BACKENDS, Backend, choose_backend
from jaxgt.study.batch import Chunk, GroupPlan, RunBatch
from jaxgt.study.checkpoints import Checkpoints
from jaxgt.study.engine import BlockShape, Engine, Rows, widest_block
from jaxgt.study.lanes import Lane, Run, in_groups
from jaxgt.study.progress import Progress, Report

_SECONDS_BETWEEN_HOST_CALLS = 5
_MOST_COMPILERS = 4


@dataclasses.dataclass
class Runner:
    """One call of `Study.run`, whose options are its fields."""

    progress: bool = True
    width: int | None = None
    devices: Sequence[Any] | None = None
    chunk_steps: int | None = None
    checkpoint_seconds: float = 60
    backend: str = "auto"
    callback: Callable[[Lane, Report], None] | None = None

    def __post_init__(self) -> None:
        check_names([self.backend], BACKENDS, "backend")
        check_count("width", 1 if self.width is None else self.width, 1)
        check_count("chunk_steps", 1 if self.chunk_steps is None else self.chunk_steps, 1)
        checked("checkpoint_seconds", self.checkpoint_seconds, Range(0))
        if not isinstance(self.devices, Iterable | None):
            raise JaxgtError("devices is not a list; pass one, such as jax.devices()[:1]")
        given = () if self.devices is None else tuple(self.devices)
        self._devices = given or tuple(jax.local_devices())
        self._progress = Progress(self.progress and jax.process_index() == 0)
        self._signal = self._computed = 0
        self._all_told = False  # whether every host has heard of the signal

    def run(
        self, lanes: list[Lane], folder: PathLike | None, shard: tuple[int, int] | None = None
    ) -> dict[str, Run]:
        """Returns the results of this host's part of a study's lanes, or of a shard of them."""
        self._checkpoints = None if folder is None else Checkpoints(folder, lanes, shard)
        distributed.check_same_study(lanes)
        index, count = shard or (1, 1)
        mine = lanes[index - 1 :: count][jax.process_index() :: jax.process_count()]
        if not self._checkpoints:
            return self._finish(mine, {})
        with self._checkpoints.claim():
            return self._finish(mine, self._checkpoints.load(mine, self._progress.say))

    def _finish(self, lanes: list[Lane], saved: dict[str, Run]) -> dict[str, Run]:
        """Returns the lanes' results, computing only what `saved` lacks."""
        groups = in_groups(lanes)
        runs = {key: run for key, run in saved.items() if run.finished}
        self._total = sum(lane.setting.steps for group in groups for lane in group)
        self._left = sum(_steps_left(lane, saved) for group in groups for lane in group)
        self._last_call = self._last_save = time.monotonic()
        with self._catching_signals(), contextlib.closing(self._progress), _naming_full_memory():
            unfinished = [group for group in groups if any(lane.key not in runs for lane in group)]
            plans = [self._plan(group) for group in unfinished]
            backends = self._prepare(plans)
            for plan in plans:
                waiting = [lane for lane in plan.lanes if lane.key not in runs]
                for start in range(0, len(waiting), plan.batch_size):
                    some = waiting[start : start + plan.batch_size]
                    runs |= self._finish_batch(RunBatch(plan, backends[plan.engine], some, saved))
            while self._report(working=False):  # until the other hosts are done too
                pass
            self._exit_if_signalled()
        return runs

    def _plan(self, group: list[Lane]) -> GroupPlan:
        # Finished lanes count too, or a resumed run might round differently.
        widest = widest_block(group[0].setting, self._devices[0])
        block = BlockShape.choose(len(group), self.width, self._devices, widest)
        return GroupPlan(group, block, self.chunk_steps)

    def _prepare(self, plans: list[GroupPlan]) -> dict[Engine, Backend]:
        """Returns each engine's backend, compiled side by side, as a compiler uses one core."""
        distinct = {plan.engine: plan for plan in plans}
        say_once = functools.cache(self._progress.say)

        def prepare(plan: GroupPlan) -> Backend:
            backend = choose_backend(self.backend, plan.engine, plan.lanes, say_once)
            if len(distinct) > 1:
                RunBatch(plan, backend, plan.lanes[:1], {}).compile()
            return backend

        if len(distinct) < 2:
            return {engine: prepare(plan) for engine, plan in distinct.items()}
        backends = {}
        self._progress.say(f"Compiling for {len(distinct)} static settings.")
        pool = ThreadPoolExecutor(min(available_cores(), _MOST_COMPILERS))
        try:
            for engine, backend in zip(distinct, pool.map(prepare, distinct.values()), strict=True):
                backends[engine] = backend
                self._exit_if_signalled()
        finally:
            pool.shutdown(cancel_futures=True)
        return backends

    def _finish_batch(self, batch: RunBatch) -> dict[str, Run]:
        left_elsewhere = self._left - batch.steps_left()
        for rows, chunk, steps in batch.advance():
            self._call_back(batch, rows, chunk)
            self._computed += steps
            self._left = left_elsewhere + batch.steps_left()
            if not self._signal:  # else the checkpoint comes first, since other hosts may be slow
                self._report(working=True)
            is_due = time.monotonic() - self._last_save >= self.checkpoint_seconds
            if self._checkpoints and (self._signal or is_due):
                self._save(batch.runs(finished=False))
            self._exit_if_signalled()
        runs = batch.runs(finished=True)
        self._save(runs)
        return runs

    def _call_back(self, batch: RunBatch, rows: Rows, chunk: Chunk) -> None:
        if self.callback is None:
            return
        try:
            for row in rows:
                for report in batch.reports(row, chunk):
                    self.callback(batch.lanes[row], report)
        except Exception:  # a logger's failure must not cost the work
            self._save(batch.runs(finished=False))
            raise

    def _save(self, runs: dict[str, Run]) -> None:
        if self._checkpoints:
            self._checkpoints.save(runs)
            self._last_save = time.monotonic()

    def _report(self, working: bool) -> bool:
        """Shows progress, and shares it and any signal among hosts. True while one works."""
        too_soon = time.monotonic() - self._last_call < _SECONDS_BETWEEN_HOST_CALLS
        if working and too_soon and jax.process_count() > 1:
            return True
        news = distributed.exchange(self._left, self._total, self._computed, working, self._signal)
        self._last_call = time.monotonic()
        left, total, computed, num_working, _ = news.sum(axis=0).tolist()
        self._progress.show(left, total, computed)
        self._all_told = bool(news[:, -1].any())
        self._signal = self._signal or int(news[:, -1].max())
        return num_working > 0 and not self._all_told

    def _exit_if_signalled(self) -> None:
        if not self._signal:
            return
        if not self._all_told:
            self._report(working=False)
        self._progress.close()
        if self._checkpoints:
            folder = self._checkpoints.folder
            self._progress.say(f"Stopped, and saved in {folder}. The same command carries on.")
        if self._signal == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + self._signal)

    @contextlib.contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """Puts off Ctrl-C and SIGTERM until a checkpoint is written, but not a second Ctrl-C."""

        def note(number: int, _: object) -> None:
            if self._signal == number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = number

        possible = self._checkpoints and threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if possible else ()
        previous = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)


@contextlib.contextmanager
def _naming_full_memory() -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        raise JaxgtError("the device ran out of memory; pass a smaller width") from error


def _steps_left(lane: Lane, saved: dict[str, Run]) -> int:
    run = saved.get(lane.key)
    if run is None:
        return lane.setting.steps
    if run.finished or run.arrays["carry.diverged"]:
        return 0
    done = int(run.arrays["bins_done"])
    return lane.setting.steps - (int(lane.setting.bin_ends()[done - 1]) if done else 0)
