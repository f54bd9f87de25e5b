"""The runner: a Python loop over compiled chunks, with progress and checkpoints between them."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax

from jaxgt._xla.cpu import available_cores
from jaxgt.study import distributed
from jaxgt.study.backends import Backend, choose_backend
from jaxgt.study.batch import RunBatch, Schedule
from jaxgt.study.checkpoints import Checkpoints
from jaxgt.study.engine import Engine, Layout
from jaxgt.study.lanes import Group, Lane, Run, in_groups
from jaxgt.study.progress import Progress

_SECONDS_BETWEEN_HOST_CALLS = 5
_MOST_COMPILERS = 4
_LARGE_LANE = 2**23  # bytes


class _Plan(NamedTuple):
    engine: Engine
    schedule: Schedule
    lanes: list[Lane]


@dataclasses.dataclass
class Runner:
    """Finishes some lanes. See `Study.run` for the options."""

    checkpoints: Checkpoints | None
    progress: Progress
    devices: tuple[Any, ...]
    width: int | None
    chunk_steps: int | None
    checkpoint_seconds: float
    backend: str

    def __post_init__(self) -> None:
        self._signal = 0
        self._all_told = False  # whether every host has heard of the signal
        self._computed = self._left = self._total = 0
        self._last_call = self._last_save = time.monotonic()

    def finish(self, lanes: Sequence[Lane], saved: dict[str, Run]) -> dict[str, Run]:
        """Returns the lanes' results, computing only what `saved` lacks."""
        groups = in_groups(lanes).values()
        runs = {key: run for key, run in saved.items() if run.finished}
        self._total = sum(lane.setting.steps for group in groups for lane in group.lanes.values())
        self._left = sum(
            _steps_left(lane, saved) for group in groups for lane in group.lanes.values()
        )
        with self._catching_signals(), contextlib.closing(self.progress):
            plans = [plan for group in groups if (plan := self._plan(group, runs))]
            backends = self._prepare(plans)
            for engine, schedule, waiting in plans:
                size = schedule.lanes_per_batch(engine.layout.size)
                for start in range(0, len(waiting), size):
                    batch = RunBatch(
                        backends[engine], schedule, waiting[start : start + size], saved
                    )
                    runs |= self._finish_batch(batch)
            while self._report(working=False):  # until the other hosts are done too
                pass
            self._exit_if_signalled()
        return runs

    def _plan(self, group: Group, finished: dict[str, Run]) -> _Plan | None:
        waiting = [lane for key, lane in group.lanes.items() if key not in finished]
        if not waiting:
            return None
        # The layout must not depend on how many lanes are left, or a resumed run might round
        # differently.
        layout = Layout.choose(len(group.lanes), self.width, self.devices)
        setting = group.setting
        bin_size = min(setting.bin_size, setting.steps)
        engine = Engine(setting.job, layout, bin_size, waiting[0].identity.digest)
        chunk_steps = self.chunk_steps or setting.job.chunk_steps
        schedule = Schedule(engine, setting, chunk_steps)
        if schedule.lane_bytes > _LARGE_LANE:  # a block's spare places take memory too
            layout = dataclasses.replace(layout, depth=min(layout.depth, 2))
        return _Plan(dataclasses.replace(engine, layout=layout), schedule, waiting)

    def _choose(self, plan: _Plan) -> Backend:
        return choose_backend(self.backend, plan.engine, plan.lanes, self.progress.say_once)

    def _prepare(self, plans: list[_Plan]) -> dict[Engine, Backend]:
        """Returns each engine's backend, compiled side by side, as a compiler uses one core."""
        distinct = {plan.engine: plan for plan in plans}.values()
        if len(distinct) < 2:
            return {plan.engine: self._choose(plan) for plan in distinct}

        def compiled(plan: _Plan) -> Backend:
            backend = self._choose(plan)
            RunBatch(backend, plan.schedule, plan.lanes[:1], {}).compile()
            return backend

        backends = {}
        self.progress.say(f"Compiling for {len(distinct)} static settings.")
        pool = ThreadPoolExecutor(min(available_cores(), _MOST_COMPILERS))
        try:
            for backend in pool.map(compiled, distinct):
                backends[backend.engine] = backend
                self._exit_if_signalled()
        finally:
            pool.shutdown(cancel_futures=True)
        return backends

    def _finish_batch(self, batch: RunBatch) -> dict[str, Run]:
        left_elsewhere = self._left - batch.steps_left()
        for steps in batch.advance():
            self._computed += steps
            self._left = left_elsewhere + batch.steps_left()
            if not self._signal:  # else the checkpoint comes first, since other hosts may be slow
                self._report(working=True)
            if self._signal or time.monotonic() - self._last_save >= self.checkpoint_seconds:
                self._save(batch)
            self._exit_if_signalled()
        runs = batch.finish()
        self._save(batch, runs)
        return runs

    def _save(self, batch: RunBatch, finished: dict[str, Run] | None = None) -> None:
        if self.checkpoints:
            self.checkpoints.save(batch.lanes, finished or batch.snapshot())
            self._last_save = time.monotonic()

    def _report(self, working: bool) -> bool:
        """Shows progress, and shares it and any signal among hosts. True while one works."""
        too_soon = time.monotonic() - self._last_call < _SECONDS_BETWEEN_HOST_CALLS
        if working and too_soon and jax.process_count() > 1:
            return True
        news = distributed.exchange(self._left, self._total, self._computed, working, self._signal)
        self._last_call = time.monotonic()
        left, total, computed, num_working, _ = news.sum(axis=0).tolist()
        self.progress.show(left, total, computed)
        self._all_told = bool(news[:, -1].any())
        self._signal = self._signal or int(news[:, -1].max())
        return num_working > 0 and not self._all_told

    def _exit_if_signalled(self) -> None:
        if not self._signal:
            return
        if not self._all_told:
            self._report(working=False)
        self.progress.close()
        if self.checkpoints:
            folder = self.checkpoints.folder
            self.progress.say(f"Stopped, and saved in {folder}. The same command carries on.")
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

        possible = self.checkpoints and threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if possible else ()
        previous = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)


def _steps_left(lane: Lane, saved: dict[str, Run]) -> int:
    run = saved.get(lane.key)
    if run is None:
        return lane.setting.steps
    if run.finished or run.arrays["carry.diverged"]:
        return 0
    done = int(run.arrays["bins_done"])
    return lane.setting.steps - (int(lane.setting.bin_ends()[done - 1]) if done else 0)
