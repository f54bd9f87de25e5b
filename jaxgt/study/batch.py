"""Lanes of one group that advance together, a chunk at a time."""

import collections
import dataclasses
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.io.archive import versions
from jaxgt.io.names import under
from jaxgt.study.backends import Backend
from jaxgt.study.engine import BlockShape, Engine, Launched, Lengths, Loaded, Rows
from jaxgt.study.job import GAPS, Arrays
from jaxgt.study.lanes import Lane, Run, stacked_params
from jaxgt.study.progress import Report

_BATCH_BYTES = 64 * 2**20
_LARGE_LANE_BYTES = 2**23


class Chunk(NamedTuple):
    first: int  # bin
    num_bins: int
    recorded: bool
    lengths: Lengths  # padded with zeros, so that all chunks share a compilation


class GroupPlan:
    """A group's engine, how its bins fall into chunks, and the arrays that each lane needs."""

    def __init__(self, lanes: list[Lane], block: BlockShape, chunk_steps: int | None) -> None:
        self.lanes, setting = lanes, lanes[0].setting
        bin_size = min(setting.bin_size, setting.steps)
        self.engine = engine = Engine(setting.job, block, bin_size, lanes[0].identity.digest)
        self.ends, self.window = setting.bin_ends(), setting.window()
        self.taken = np.append(0, self.ends)  # steps, by the number of bins done
        self._recorded = (self.ends > self.window.start) & (self.taken[:-1] < self.window.stop)
        self._bins_per_chunk = max(1, (chunk_steps or setting.job.chunk_steps) // bin_size)
        if not block.on_cpu:  # a padding bin costs as much as a real one, so spread evenly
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
        self._check_names()

        lane_bytes = sum(math.prod(shape) * kind.itemsize for shape, kind in self.shapes.values())
        if lane_bytes > _LARGE_LANE_BYTES:  # a block's spare places take memory too
            block = dataclasses.replace(block, depth=min(block.depth, 2))
            self.engine = dataclasses.replace(engine, block=block)
        self.batch_size = block.size * max(1, _BATCH_BYTES // (lane_bytes * block.size))

    def _check_names(self) -> None:
        """Refuses two results of one name now, rather than after the work."""
        no_bins = {
            name: np.zeros((0, *shape[1:]), dtype)
            for name, (shape, dtype) in under("bin.", self.shapes).items()
        }
        totals, curves = self.engine.job.reducer.finish(no_bins, self.ends[:0])
        names = ["diverged", "steps", "bin_ends", "header", *totals, *curves]
        names += under("probe.", self.shapes)
        names += [f"recorded_{name}" for name in under("record.", self.shapes)]
        for name, count in collections.Counter(names).items():
            if count > 1:
                raise JaxgtError(f"results already have a {name!r}; rename that output or probe")

    def chunk_from(self, first: int) -> Chunk:
        ahead = self._recorded[first : first + self._bins_per_chunk]
        recorded = bool(ahead[0])
        count = 1 if recorded else int(np.argmax(ahead) if ahead.any() else len(ahead))
        lengths = np.zeros(1 if recorded else self._bins_per_chunk, np.int32)
        lengths[:count] = np.diff(self.taken[first : first + count + 1])
        return Chunk(first, count, recorded, lengths)


class RunBatch:
    """Arrays with a row for each lane, which can be saved whenever `advance` yields.

    A block's carries stay with the backend while it keeps the same lanes. On a GPU, fetching them
    after each chunk could take longer than the chunk.
    """

    def __init__(
        self, plan: GroupPlan, backend: Backend, lanes: Sequence[Lane], saved: Mapping[str, Run]
    ) -> None:
        self.lanes, self._plan, self._backend, self._block = lanes, plan, backend, plan.engine.block
        self._params = stacked_params(lanes)
        self._seconds = np.zeros(len(lanes))
        used = {"device": self._block.devices[0].device_kind, "backend": backend.name}
        self._versions = [versions() | used]
        self._loaded: dict[bytes, tuple[Rows, Loaded]] = {}
        self._holder = np.full(len(lanes), b"", object)  # the key of each lane's loaded block
        self._carry = self._map("start", np.array([lane.seed for lane in lanes], np.uint32))
        self._arrays = self._carry | {  # only ever changed in place, so the two share the carry
            name: np.zeros((len(lanes), *shape), dtype)
            for name, (shape, dtype) in plan.shapes.items()
            if name not in self._carry
        }
        for row, lane in enumerate(lanes):
            if lane.key in saved:
                self._resume(row, saved[lane.key])

    def _resume(self, row: int, run: Run) -> None:
        found = {name: (values.shape, values.dtype) for name, values in run.arrays.items()}
        # Version 0.1 counted no gaps, which is what the zeros here say.
        uncounted = {name: like for name, like in self._plan.shapes.items() if name.endswith(GAPS)}
        if uncounted | found != self._plan.shapes:
            raise JaxgtError(
                "a checkpoint has these settings but other arrays, so the job's code has changed; "
                "choose another folder, or delete this one"
            )
        for name, values in run.arrays.items():
            self._arrays[name][row] = values
        self._seconds[row] = run.seconds
        self._versions += [each for each in run.versions if each not in self._versions]

    def _map(self, program: str, values: Any) -> Arrays:
        """Returns what the engine's program gives for all the lanes, a block at a time."""
        run, block, parts = self._plan.engine.program(program), self._block, []
        for start in range(0, len(self.lanes), block.size):
            rows = np.arange(start, min(start + block.size, len(self.lanes)))
            given = block.pad((self._params, values), rows)
            parts.append(block.unpad(run(*jax.device_put(given, block.by_lane)), rows))
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _running(self) -> NDArray[np.bool_]:
        done, diverged = self._arrays["bins_done"], self._arrays["carry.diverged"]
        running: NDArray[np.bool_] = ~diverged & (done < len(self._plan.ends))
        return running

    def steps_left(self) -> int:
        taken = self._plan.taken
        return int(np.sum(taken[-1] - taken[self._arrays["bins_done"][self._running()]]))

    def compile(self) -> None:
        """Compiles the first chunk's program."""
        chunk = self._plan.chunk_from(0)
        self._backend.compile(self._load(np.zeros(1, np.intp)), chunk.lengths, chunk.recorded)

    def _load(self, rows: Rows) -> Loaded:
        if rows.tobytes() not in self._loaded:
            for key in self._loaded.keys() & self._holder[rows]:
                own, loaded = self._loaded.pop(key)
                self._unload(own, loaded)
                self._holder[own] = b""
            self._holder[rows] = rows.tobytes()
            params, carry = self._block.pad((self._params, self._carry), rows)
            carry["carry.diverged"][:] = True  # so that the spare places are skipped
            carry["carry.diverged"][self._block.places(len(rows))] = False
            self._loaded[rows.tobytes()] = rows, self._backend.load(params, carry)
        return self._loaded[rows.tobytes()][1]

    def _unload(self, rows: Rows, loaded: Loaded) -> None:
        for name, values in self._block.unpad(self._backend.unload(loaded), rows).items():
            self._carry[name][rows] = values

    def advance(self) -> Iterator[tuple[Rows, Chunk, int]]:
        """Runs to the end. As each block comes back, yields its rows, chunk and steps computed."""
        done, in_flight = self._arrays["bins_done"], np.zeros(len(self.lanes), bool)
        launched: collections.deque[tuple[Rows, Chunk, Launched]] = collections.deque()
        compiled, clock = set(), 0.0
        while True:
            # With a second block queued, no device waits for the host or for another device.
            while len(launched) < 2 and (ready := self._running() & ~in_flight).any():
                chunk = self._plan.chunk_from(int(done[ready].min()))
                rows = np.flatnonzero(ready & (done == chunk.first))[: self._block.size]
                given = self._load(rows), chunk.lengths, chunk.recorded
                if chunk.recorded not in compiled:  # compiling is not the lanes' time
                    self._backend.compile(*given)
                    compiled.add(chunk.recorded)
                    clock = time.perf_counter()
                launched.append((rows, chunk, self._backend.launch(*given)))
                in_flight[rows] = True
            if not launched:
                return
            rows, chunk, wait = launched.popleft()
            loaded, bins = wait()
            self._loaded[rows.tobytes()] = rows, loaded
            steps = self._store(rows, chunk, self._block.unpad(bins, rows))
            clock, since, in_flight[rows] = time.perf_counter(), clock, False
            self._seconds[rows] += (clock - since) / len(rows)
            yield rows, chunk, steps

    def _store(self, rows: Rows, chunk: Chunk, block: Arrays) -> int:
        """Stores what a chunk gave, and returns the steps that it took before any divergence."""
        taken, window = self._plan.taken, self._plan.window
        diverged = block.pop("diverged")[:, : chunk.num_bins]
        good_bins, self._carry["carry.diverged"][rows] = np.sum(~diverged, axis=1), diverged[:, -1]
        for name, values in block.items():
            if name.startswith("record."):
                start, end = taken[chunk.first : chunk.first + 2]
                steps = np.arange(max(start, window.start), min(end, window.stop))
                inside = values[:, 0, steps - start]
                self._arrays[name][rows[:, None], steps - window.start] = inside
            else:
                bins = slice(chunk.first, chunk.first + chunk.num_bins)
                self._arrays[name][rows, bins] = values[:, : chunk.num_bins]
        self._arrays["bins_done"][rows] = chunk.first + good_bins
        return int(np.sum(taken[chunk.first + good_bins] - taken[chunk.first]))

    def runs(self, finished: bool) -> dict[str, Run]:
        """Returns every lane as it stands or, once it is `finished`, its results."""
        if not finished or self._plan.keeps_state:
            for rows, loaded in self._loaded.values():
                self._unload(rows, loaded)
        states = self._map("final", self._carry) if finished and self._plan.keeps_state else {}
        unused = self._carry.keys() - {"carry.diverged"} if finished else ()
        kept, runs = {n: values for n, values in self._arrays.items() if n not in unused}, {}
        for row, lane in enumerate(self.lanes):
            arrays = {name: values[row] for name, values in kept.items()}
            if finished:
                arrays = self._results(arrays) | {name: v[row] for name, v in states.items()}
            runs[lane.key] = Run(arrays, finished, float(self._seconds[row]), tuple(self._versions))
        return runs

    def reports(self, row: int, chunk: Chunk) -> Iterator[Report]:
        """Yields a lane's report, without its labels, for each bin of a chunk that it has run."""
        lane = {name: values[row] for name, values in self._arrays.items()}
        taken, good, curves = self._plan.taken, lane["bins_done"], self._reduced(lane)[1]
        for at in range(chunk.first, good):
            metrics = {n: x[at].item() if x.ndim == 1 else x[at].copy() for n, x in curves.items()}
            yield Report({}, int(taken[at + 1]), metrics, False)
        if lane["carry.diverged"]:
            yield Report({}, int(taken[good + 1]), {}, True)

    def _reduced(self, lane: Arrays) -> tuple[Arrays, Arrays]:
        """Returns a lane's totals so far, and its curves with those of the probe."""
        good = lane["bins_done"]
        bins = {name: values[:good] for name, values in under("bin.", lane).items()}
        with np.errstate(all="ignore"):
            totals, curves = self._plan.engine.job.reducer.finish(bins, self._plan.ends[:good])
        return totals, curves | under("probe.", lane)

    def _results(self, lane: Arrays) -> Arrays:
        ends, good, diverged = self._plan.ends, lane["bins_done"], lane["carry.diverged"]
        totals, curves = self._reduced(lane)
        steps = self._plan.taken[good]
        good_records = max(0, steps - self._plan.window.start)
        results = {"diverged": np.array(diverged), "steps": np.array(steps)}
        for name, values in totals.items():
            results[name] = np.where(diverged, np.nan, values)
        for name, values in curves.items():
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
