"""Lanes of one group that advance together, held on the host between chunks."""

import collections
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.io.archive import versions
from jaxgt.io.names import under
from jaxgt.study.backends import Backend
from jaxgt.study.engine import Engine
from jaxgt.study.job import Arrays, Setting
from jaxgt.study.lanes import Lane, Run

Rows = NDArray[np.intp]
_BATCH_BYTES = 64 * 2**20


class Chunk(NamedTuple):
    first: int  # bin
    num_bins: int
    recorded: bool
    lengths: NDArray[np.int32]  # padded with zeros, so that all chunks share a compilation


class Schedule:
    """How a setting's bins fall into chunks, and the arrays that one lane of it needs."""

    def __init__(self, engine: Engine, setting: Setting, chunk_steps: int) -> None:
        self.ends, self.window = setting.bin_ends(), setting.window()
        self.taken = np.append(0, self.ends)  # steps, by the number of bins done
        self._recorded = (self.ends > self.window.start) & (self.taken[:-1] < self.window.stop)
        self._bins_per_chunk = max(1, chunk_steps // engine.bin_size)
        if not engine.layout.on_cpu:  # a padding bin costs as much as a real one, so spread evenly
            num_chunks = -(-len(self.ends) // self._bins_per_chunk)
            self._bins_per_chunk = -(-len(self.ends) // num_chunks)

        carry = engine.shapes("start", setting.params, np.uint32(0))
        self.keeps_state = bool(engine.shapes("final", setting.params, carry))
        program, num_bins = ("record", 1) if self.window else ("advance", self._bins_per_chunk)
        _, bins = engine.shapes(program, setting.params, carry, np.ones(num_bins, np.int32))
        self.shapes = {name: (like.shape, like.dtype) for name, like in carry.items()}
        for name, like in bins.items():
            if name.startswith("record."):
                self.shapes[name] = (len(self.window), *like.shape[2:]), like.dtype
            elif name != "diverged":
                self.shapes[name] = (len(self.ends), *like.shape[1:]), like.dtype
        self.shapes["bins_done"] = (), np.dtype(np.int64)
        self._check_names(engine)

    def _check_names(self, engine: Engine) -> None:
        """Refuses two results of one name now, rather than after the work."""
        no_bins = {
            name: np.zeros((0, *shape[1:]), dtype)
            for name, (shape, dtype) in under("bin.", self.shapes).items()
        }
        totals, curves = engine.job.reducer.finish(no_bins, self.ends[:0])
        names = ["diverged", "steps", "bin_ends", "header", *totals, *curves]
        names += under("probe.", self.shapes)
        names += [f"recorded_{name}" for name in under("record.", self.shapes)]
        for name, count in collections.Counter(names).items():
            if count > 1:
                raise JaxgtError(f"results already have a {name!r}; rename that output or probe")

    @property
    def lane_bytes(self) -> int:
        return sum(math.prod(shape) * kind.itemsize for shape, kind in self.shapes.values())

    def lanes_per_batch(self, block_size: int) -> int:
        return block_size * max(1, _BATCH_BYTES // (self.lane_bytes * block_size))

    def chunk_from(self, first: int) -> Chunk:
        ahead = self._recorded[first : first + self._bins_per_chunk]
        recorded = bool(ahead[0])
        count = 1 if recorded else int(np.argmax(ahead) if ahead.any() else len(ahead))
        lengths = np.zeros(1 if recorded else self._bins_per_chunk, np.int32)
        lengths[:count] = np.diff(self.taken[first : first + count + 1])
        return Chunk(first, count, recorded, lengths)


class RunBatch:
    """Arrays with a row for each lane, which can be saved whenever `advance` yields."""

    def __init__(
        self, backend: Backend, schedule: Schedule, lanes: Sequence[Lane], saved: Mapping[str, Run]
    ) -> None:
        self.lanes, self._backend, self._schedule = lanes, backend, schedule
        self._engine = engine = backend.engine
        self._params = jax.tree.map(
            lambda *x: np.stack(x), *(lane.setting.params for lane in lanes)
        )
        self._arrays = {
            name: np.zeros((len(lanes), *shape), dtype)
            for name, (shape, dtype) in schedule.shapes.items()
        }
        self._seconds = np.zeros(len(lanes))
        self._versions = [versions() | {"backend": backend.name}]

        seeds = np.array([lane.seed for lane in lanes], np.uint32)
        for rows in self._blocks(np.arange(len(lanes))):
            started = engine.program("start")(*self._block((self._params, seeds), rows))
            for name, values in self._unblock(started, rows).items():
                self._arrays[name][rows] = values
        for row, lane in enumerate(lanes):
            if lane.key in saved:
                self._resume(row, saved[lane.key])

    def _resume(self, row: int, run: Run) -> None:
        found = {name: (values.shape, values.dtype) for name, values in run.arrays.items()}
        if found != self._schedule.shapes:
            raise JaxgtError(
                "a checkpoint has these settings but other arrays, so the job's code has changed; "
                "choose another folder, or delete this one"
            )
        for name, values in run.arrays.items():
            self._arrays[name][row] = values
        self._seconds[row] = run.seconds
        self._versions += [each for each in run.versions if each not in self._versions]

    def _blocks(self, rows: Rows) -> list[Rows]:
        size = self._engine.layout.size
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _block(self, tree: Any, rows: Rows) -> Any:
        """Returns the rows in their places in a block. Spare places hold a copy of the first."""
        padded = np.full(self._engine.layout.size, rows[0])
        padded[self._engine.layout.places(len(rows))] = rows
        return jax.tree.map(lambda values: values[padded], tree)

    def _unblock(self, block: Mapping[str, Any], rows: Rows) -> Arrays:
        places = self._engine.layout.places(len(rows))
        return {name: values[places] for name, values in jax.device_get(block).items()}

    def _inputs(self, rows: Rows) -> tuple[Any, Arrays]:
        carry = {name: v for name, v in self._arrays.items() if name.startswith("carry.")}
        params, carry = self._block((self._params, carry), rows)
        carry["carry.diverged"][:] = True  # so that the spare places are skipped
        carry["carry.diverged"][self._engine.layout.places(len(rows))] = False
        return params, carry

    def _running(self) -> NDArray[np.bool_]:
        done, diverged = self._arrays["bins_done"], self._arrays["carry.diverged"]
        running: NDArray[np.bool_] = ~diverged & (done < len(self._schedule.ends))
        return running

    def steps_left(self) -> int:
        taken = self._schedule.taken
        return int(np.sum(taken[-1] - taken[self._arrays["bins_done"][self._running()]]))

    def compile(self) -> None:
        """Compiles the main program by giving it bins of no length."""
        chunk = self._schedule.chunk_from(0)
        self._launch(np.zeros(1, np.intp), chunk._replace(lengths=0 * chunk.lengths))()

    def _launch(self, rows: Rows, chunk: Chunk) -> Callable[[], Arrays]:
        return self._backend.launch(*self._inputs(rows), chunk.lengths, chunk.recorded)

    def advance(self) -> Iterator[int]:
        """Runs to the end, yielding the steps computed as each block comes back."""
        done, in_flight = self._arrays["bins_done"], np.zeros(len(self.lanes), bool)
        launched: collections.deque[tuple[Rows, Chunk, Any]] = collections.deque()
        compiled, clock = set(), 0.0
        while True:
            # With a second block queued, no device waits for the host or for another device.
            while len(launched) < 2 and (ready := self._running() & ~in_flight).any():
                chunk = self._schedule.chunk_from(int(done[ready].min()))
                rows = np.flatnonzero(ready & (done == chunk.first))[: self._engine.layout.size]
                launched.append((rows, chunk, self._launch(rows, chunk)))
                in_flight[rows] = True
                if chunk.recorded not in compiled:  # compiling is not the lanes' time
                    compiled.add(chunk.recorded)
                    clock = time.perf_counter()
            if not launched:
                return
            rows, chunk, wait = launched.popleft()
            steps = self._take_in(rows, chunk, self._unblock(wait(), rows))
            clock, since, in_flight[rows] = time.perf_counter(), clock, False
            self._seconds[rows] += (clock - since) / len(rows)
            yield steps

    def _take_in(self, rows: Rows, chunk: Chunk, block: Arrays) -> int:
        taken, window = self._schedule.taken, self._schedule.window
        good_bins = np.sum(~block.pop("diverged")[:, : chunk.num_bins], axis=1)
        for name, values in block.items():
            if name.startswith("carry."):
                self._arrays[name][rows] = values
            elif name.startswith("record."):
                start = taken[chunk.first]
                steps = np.arange(
                    max(start, window.start), min(taken[chunk.first + 1], window.stop)
                )
                self._arrays[name][rows[:, None], steps - window.start] = values[
                    :, 0, steps - start
                ]
            else:
                bins = slice(chunk.first, chunk.first + chunk.num_bins)
                self._arrays[name][rows, bins] = values[:, : chunk.num_bins]
        self._arrays["bins_done"][rows] = chunk.first + good_bins
        return int(np.sum(taken[chunk.first + good_bins] - taken[chunk.first]))

    def snapshot(self) -> dict[str, Run]:
        """Returns every lane as it stands, for a checkpoint."""
        return {
            lane.key: self._run(row, {name: v[row] for name, v in self._arrays.items()}, False)
            for row, lane in enumerate(self.lanes)
        }

    def finish(self) -> dict[str, Run]:
        """Returns every lane's results, once `advance` has ended."""
        runs = {}
        keeps_state = self._schedule.keeps_state
        for rows in self._blocks(np.arange(len(self.lanes))):
            kept = self._engine.program("final")(*self._inputs(rows)) if keeps_state else {}
            states = self._unblock(kept, rows)
            for index, row in enumerate(rows):
                state = {name: values[index] for name, values in states.items()}
                runs[self.lanes[row].key] = self._run(row, self._results(row) | state, True)
        return runs

    def _run(self, row: int, arrays: Arrays, finished: bool) -> Run:
        return Run(arrays, finished, float(self._seconds[row]), tuple(self._versions))

    def _results(self, row: int) -> Arrays:
        lane = {name: values[row] for name, values in self._arrays.items()}
        ends, good, diverged = self._schedule.ends, lane["bins_done"], lane["carry.diverged"]
        bins = {name: values[:good] for name, values in under("bin.", lane).items()}
        with np.errstate(all="ignore"):
            totals, curves = self._engine.job.reducer.finish(bins, ends[:good])
        steps = self._schedule.taken[good]
        good_records = max(0, steps - self._schedule.window.start)
        results = {"diverged": np.array(diverged), "steps": np.array(steps)}
        for name, values in totals.items():
            results[name] = np.where(diverged, np.nan, values)
        for name, values in (curves | under("probe.", lane)).items():
            results[name] = _blank_after(values, good, len(ends))
        for name, values in under("record.", lane).items():
            results[f"recorded_{name}"] = _blank_after(values, good_records, len(values))
        return results


def _blank_after(values: NDArray[Any], count: Any, length: int) -> NDArray[Any]:
    """Returns the first `count` rows, then NaN, or zeros where the type has none."""
    blank = np.nan if values.dtype.kind == "f" else 0
    padded = np.full((length, *values.shape[1:]), blank, values.dtype)
    padded[:count] = values[:count]
    return padded
