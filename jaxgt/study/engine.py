"""The compiled part of the runner: it advances a block of lanes by a chunk of bins."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

from jaxgt._xla.control import select
from jaxgt._xla.fusion import enclosed, fused
from jaxgt.base import Params, State
from jaxgt.checks import JaxgtError
from jaxgt.io.names import from_named, stored, to_named
from jaxgt.study.job import Arrays, Job, Outputs, Setting

Rows = NDArray[np.intp]
Lengths = NDArray[np.int32]
_LANES_PER_CPU_DEVICE = 8  # enough to hide the host's work between two calls
_WIDEST = 16_384
_ROOM_FOR_WORK = 16  # times its state, which a round of `v2` or an update of PPO stays within
_MOST_MASKED = 2**18  # numbers in a state
# JAX reuses a function's trace even after a global that it reads has changed. This keys them all.
_traces_keyed_by = jax.make_user_context("")


def _named_arrays(what: str, values: Any) -> Outputs:
    if not isinstance(values, dict) or not jax.tree_util.all_leaves(values.values()):
        raise JaxgtError(f"{what} must be a flat dict; return {{'name': array, …}}")
    return {name: jnp.asarray(value) for name, value in values.items()}


def _check_same_types(before: State, after: State) -> None:
    """Refuses a state that a step changes in type, which a loop would report in its own terms."""
    old, new = (dict(jax.tree.leaves_with_path(state)) for state in (before, after))
    for path in (path for path in old if path in new and not old[path].weak_type):
        if (old[path].shape, old[path].dtype) != (new[path].shape, new[path].dtype):
            was, now = (f"{own[path].dtype}{list(own[path].shape)}" for own in (old, new))
            raise JaxgtError(
                f"step turns state{jax.tree_util.keystr(path)} from {was} into {now}; make init "
                "give the second"
            )


@stored("Carry", "state tally diverged")
class Carry(NamedTuple):
    state: State
    tally: Any
    diverged: Array


class Loaded(NamedTuple):
    """A block's params and carries, in a backend's own form."""

    params: Any
    carry: Any


Launched = Callable[[], tuple[Loaded, Arrays]]
"""Waits for a chunk, and returns the block after it and the bins' numbers."""


def widest_block(setting: Setting, device: Any) -> int:
    """Returns how many lanes of a setting an accelerator has the memory to take at once."""
    memory = (device.memory_stats() or {}).get("bytes_limit")
    if not memory:
        return _WIDEST
    state = jax.eval_shape(setting.job.init, setting.params, jax.random.key(0))
    size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(state))
    return int(np.clip(memory // max(1, _ROOM_FOR_WORK * size), 1, _WIDEST))


@dataclasses.dataclass(frozen=True)
class BlockShape:
    """A block gives each device `depth` batches to run in turn, each `width` lanes wide."""

    devices: tuple[Any, ...]
    width: int
    depth: int
    on_cpu: bool

    @classmethod
    def choose(
        cls, num_lanes: int, width: int | None, devices: tuple[Any, ...], widest: int = _WIDEST
    ) -> "BlockShape":
        """Gives a CPU one lane at a time, so that it can branch, and an accelerator all of them."""
        on_cpu = devices[0].platform == "cpu"
        lanes_each = -(-num_lanes // len(devices))
        if width is None:
            num_blocks = -(-lanes_each // widest)  # of one size, so that none is mostly padding
            width = 1 if on_cpu else -(-lanes_each // num_blocks)
        width = min(width, lanes_each)
        return cls(devices, width, max(1, _LANES_PER_CPU_DEVICE // width) if on_cpu else 1, on_cpu)

    @property
    def size(self) -> int:
        return len(self.devices) * self.depth * self.width

    @property
    def by_lane(self) -> NamedSharding:
        return NamedSharding(Mesh(np.array(self.devices), ("lanes",)), PartitionSpec("lanes"))

    def places(self, count: int) -> Rows:
        """Returns where in a block to put so many lanes, so that the devices share them evenly."""
        shape = len(self.devices), self.depth, self.width
        return np.arange(self.size).reshape(shape).swapaxes(0, 1).ravel()[:count]

    def pad(self, tree: Any, rows: Rows) -> Any:
        """Returns the rows in their places in a block. Spare places hold a copy of the first."""
        padded = np.full(self.size, rows[0])
        padded[self.places(len(rows))] = rows
        return jax.tree.map(lambda values: values[padded], tree)

    def unpad(self, block: Arrays, rows: Rows) -> Arrays:
        places = self.places(len(rows))
        return {name: values[places] for name, values in jax.device_get(block).items()}


@dataclasses.dataclass(frozen=True)
class Engine:
    """A job's programs for one shape of block. Carries go in and out as named plain arrays."""

    job: Job
    block: BlockShape
    bin_size: int
    digest: str = ""  # of a user's code and objects, which may change while the job stays equal
    name: ClassVar[str] = "plain"  # as a backend

    def load(self, params: Params, carry: Arrays) -> Loaded:
        """Returns a block's lanes in the form that they keep from one chunk to the next."""
        return Loaded(*jax.device_put((params, carry), self.block.by_lane))

    def compile(self, loaded: Loaded, lengths: Lengths, record: bool) -> None:
        self.program("record" if record else "advance").lower(*loaded, lengths).compile()

    def launch(self, loaded: Loaded, lengths: Lengths, record: bool = False) -> Launched:
        """Starts a chunk, and leaves `loaded` as it is. A GPU may return only near its end."""
        after, bins = self.program("record" if record else "advance")(*loaded, lengths)
        return lambda: (loaded._replace(carry=after), jax.device_get(bins))

    def unload(self, loaded: Loaded) -> Arrays:
        carry: Arrays = jax.device_get(loaded.carry)
        return carry

    # Each of these is traced once, however many programs and shape checks use it.
    @functools.partial(jax.jit, static_argnames="self")
    def _step(self, params: Params, state: State) -> tuple[State, Outputs]:
        with enclosed():
            stepped = self.job.step(params, state)
        if not isinstance(stepped, tuple | list) or len(stepped) != 2:
            raise JaxgtError("a job's step must return a pair; return (state, {'name': array, …})")
        return stepped[0], _named_arrays("a job's outputs", stepped[1])

    @functools.partial(jax.jit, static_argnames="self")
    def start_lane(self, params: Params, seed: Array) -> Carry:
        state = self.job.init(params, jax.random.key(seed))
        after, outputs = jax.eval_shape(self._step, params, state)
        _check_same_types(jax.eval_shape(lambda: state), after)
        return Carry(state, self.job.reducer.init(params, outputs), jnp.zeros((), bool))

    @functools.partial(jax.jit, static_argnames=("self", "record"))
    def _run_bin(
        self, params: Params, carry: Carry, length: Array, record: bool
    ) -> tuple[Carry, Outputs]:
        job = self.job

        def step(pair: tuple[Any, Any]) -> tuple[tuple[Any, Any], Outputs]:
            state, outputs = self._step(params, pair[0])
            return (state, job.reducer.update(params, pair[1], outputs)), outputs

        def masked_step(pair: tuple[Any, Any], index: Array) -> tuple[tuple[Any, Any], Outputs]:
            stepped, outputs = step(pair)
            return select(index < length, stepped, pair), outputs if record else {}

        pair = carry.state, carry.tally
        recorded: Outputs = {}
        if self.block.on_cpu and not record:
            pair = fused(lambda: lax.fori_loop(0, length, lambda _, pair: step(pair)[0], pair))
        elif sum(leaf.size for leaf in jax.tree.leaves(pair)) > _MOST_MASKED:
            pair, recorded = self._run_unmasked(step, pair, length, record)
        else:  # an accelerator needs no word from the host while the count of steps is static
            pair, recorded = lax.scan(masked_step, pair, jnp.arange(self.bin_size, dtype=jnp.int32))
        state, tally = pair
        tally, numbers = job.reducer.close(params, tally)
        diverged = jnp.asarray(job.has_diverged(state), bool)
        if diverged.ndim:
            raise JaxgtError(f"has_diverged gave shape {diverged.shape}; return its .any()")
        probed = _named_arrays("what a probe returns", job.probe(params, state))
        named = to_named({"bin": numbers, "probe": probed, "record": recorded})
        return Carry(state, tally, diverged), named

    def _run_unmasked(
        self, step: Callable[[Any], tuple[Any, Outputs]], pair: Any, length: Array, record: bool
    ) -> tuple[Any, Outputs]:
        """Runs just `length` steps, since masking a step would copy the whole state."""

        def write(index: Array, carry: tuple[Any, Outputs]) -> tuple[Any, Outputs]:
            pair, outputs = step(carry[0])
            return pair, {
                name: rows.at[index].set(outputs[name]) for name, rows in carry[1].items()
            }

        shapes = jax.eval_shape(step, pair)[1] if record else {}
        blank = {name: jnp.zeros((self.bin_size, *x.shape), x.dtype) for name, x in shapes.items()}
        last: tuple[Any, Outputs] = lax.fori_loop(0, length, write, (pair, blank))
        return last

    def advance_lane(
        self, params: Params, named: Outputs, lengths: Array, record: bool
    ) -> tuple[Outputs, Outputs]:
        """Runs bins of the given lengths, skipping those of length 0 and all after a divergence."""
        run_bin = functools.partial(self._run_bin, params, record=record)

        def next_bin(carry: Carry, length: Array) -> tuple[Carry, Outputs]:
            shapes = jax.eval_shape(run_bin, carry, length)[1]
            skipped = carry, jax.tree.map(jnp.zeros_like, shapes)
            due = (length > 0) & ~carry.diverged
            if not self.block.on_cpu:
                carry, numbers = select(due, run_bin(carry, length), skipped)
            else:  # unlike `lax.cond`, this skips a batch in which every lane is done
                _, (carry, numbers) = lax.while_loop(
                    lambda loop: loop[0],
                    lambda loop: (jnp.zeros((), bool), run_bin(loop[1][0], length)),
                    (due, skipped),
                )
            return carry, numbers | {"diverged": carry.diverged}

        carry, bins = lax.scan(next_bin, self._restore(params, named), lengths)
        return to_named(carry, "carry."), bins

    def final_lane(self, params: Params, named: Outputs) -> Outputs:
        return to_named(self.job.final(params, self._restore(params, named).state), "state.")

    def _restore(self, params: Params, named: Outputs) -> Carry:
        like: Carry = jax.eval_shape(self.start_lane, params, np.uint32(0))
        return from_named(named, like, "carry.")

    def shapes(self, name: str, params: Params, values: Any, *shared: Any) -> Any:
        """Returns the shapes that a program gives for one lane. Running it reuses this trace."""

        def in_block(leaf: Any) -> jax.ShapeDtypeStruct:
            shape = self.block.size, *leaf.shape
            return jax.ShapeDtypeStruct(shape, leaf.dtype, sharding=self.block.by_lane)

        results = self.program(name).eval_shape(*jax.tree.map(in_block, (params, values)), *shared)
        return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape[1:], leaf.dtype), results)

    @functools.lru_cache(maxsize=256)  # noqa: B019 (engines are small, and equal ones share programs)
    def program(self, name: str) -> Any:
        """Returns the jitted "start", "advance", "record" or "final", sharded by lane."""
        programs: dict[str, Callable[..., Any]] = {
            "start": lambda params, seed: to_named(self.start_lane(params, seed), "carry."),
            "advance": functools.partial(self.advance_lane, record=False),
            "record": functools.partial(self.advance_lane, record=True),
            "final": self.final_lane,
        }
        depth, width = self.block.depth, self.block.width

        def run(params: Params, values: Any, *shared: Array) -> Any:
            def lane(pair: tuple[Params, Any]) -> Any:
                with _traces_keyed_by(self.digest):
                    return programs[name](*pair, *shared)

            # jaxlib 0.11.2 crashes on an empty array that passes through a `shard_map`.
            params, values = jax.tree.map(
                lambda x: x if x.size else jnp.zeros(x.shape, x.dtype), (params, values)
            )
            if depth == 1:
                return jax.vmap(lane)((params, values))
            if width == 1:
                return lax.map(lane, (params, values))
            # Not the `batch_size` of `lax.map`, which fails on an empty array.
            split = jax.tree.map(lambda x: x.reshape(depth, width, *x.shape[1:]), (params, values))
            return jax.tree.map(lambda x: lax.collapse(x, 0, 2), lax.map(jax.vmap(lane), split))

        mesh, by_lane = self.block.by_lane.mesh, self.block.by_lane.spec
        shared = (PartitionSpec(),) if name in ("advance", "record") else ()
        specs = (by_lane, by_lane, *shared)
        run.__name__ = f"{name}_block"
        return jax.jit(
            jax.shard_map(run, mesh=mesh, in_specs=specs, out_specs=by_lane, check_vma=False),
            in_shardings=tuple(NamedSharding(mesh, spec) for spec in specs),
            out_shardings=self.block.by_lane,  # or an empty array could not be passed back in
        )
