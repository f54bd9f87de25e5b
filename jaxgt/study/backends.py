"""The kernel as a second way to advance a block of lanes, and the choice between it and `Engine`.

They take and return the same arrays, so a run may change from one to the other at any checkpoint.
"""

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from jaxgt.base import Params
from jaxgt.checks import JaxgtError
from jaxgt.io.names import to_named
from jaxgt.kernels.kernel import Kernel
from jaxgt.kernels.launch import NoKernelError
from jaxgt.study.agreement import agreeing_lanes
from jaxgt.study.engine import Engine, Launched, Lengths, Loaded
from jaxgt.study.job import Arrays
from jaxgt.study.lanes import Lane, stacked_params

BACKENDS = "auto", "kernel", "plain"

_PROOF_LANES = 32
_PROOF_BINS = np.array([60, 60, 30], np.int32)
_PROOF_LEAPS = 0, 1000, 10_000  # steps before each comparison, so that the pools come to be full


class KernelBackend:
    """A kernel that does what the job's `step` does, called from a thread for each device."""

    name = "kernel"

    def __init__(self, engine: Engine, kernel: Kernel) -> None:
        self.engine, self.kernel = engine, kernel
        self._threads = ThreadPoolExecutor(len(engine.block.devices))

    def load(self, params: Params, carry: Arrays) -> Loaded:
        return Loaded(*self.kernel.pack(to_named(params), carry))

    def compile(self, loaded: Loaded, lengths: Lengths, record: bool) -> None:
        """Does nothing, since the kernel is built."""

    def launch(self, loaded: Loaded, lengths: Lengths, record: bool = False) -> Launched:
        block, kernel = self.engine.block, self.kernel
        buffers = kernel.buffers(*loaded, lengths, record * self.engine.bin_size)
        each = block.size // len(block.devices)
        parts = [
            self._threads.submit(kernel.advance, device, buffers, slice(n * each, (n + 1) * each))
            for n, device in enumerate(block.devices)
        ]

        def wait() -> tuple[Loaded, Arrays]:
            for part in parts:
                part.result()
            return loaded._replace(carry=buffers.carries), kernel.unpack_bins(buffers)

        return wait

    def unload(self, loaded: Loaded) -> Arrays:
        return self.kernel.unpack_carry(loaded.carry)


Backend = Engine | KernelBackend


def run_chunk(backend: Backend, params: Params, carry: Arrays, lengths: Lengths) -> Arrays:
    """Returns a block's carry after one chunk, and its bins' numbers."""
    loaded, bins = backend.launch(backend.load(params, carry), lengths)()
    return backend.unload(loaded) | bins


def choose_backend(
    wanted: str, engine: Engine, lanes: Sequence[Lane], say: Callable[[str], None]
) -> Backend:
    """Returns the backend. "auto" falls back to the plain one, and says so if it is a surprise."""
    if wanted == "plain":
        return engine
    tell: Callable[[str], None] | None = None
    try:
        if not hasattr(engine.job, "jaxgt_kernel"):
            raise NoKernelError("it covers only prediction studies")
        source = engine.job.jaxgt_kernel()
        tell = say
        params = lanes[0].setting.params
        carry = engine.shapes("start", params, np.uint32(0))
        kernel = Kernel(source, to_named(params), carry, engine.block.devices)
        if not engine.block.on_cpu:
            tell = warnings.warn
            prove(kernel, engine, lanes)
        return KernelBackend(engine, kernel)
    except NoKernelError as error:
        if wanted == "kernel":
            raise JaxgtError(
                f"the kernel cannot run this study: {error}; the backend 'auto' or 'plain' can"
            ) from None
        if tell:
            tell(f"Taking the slower, plain path. The kernel cannot run here: {error}.")
        return engine


def prove(kernel: Kernel, engine: Engine, lanes: Sequence[Lane]) -> None:
    """Takes both paths through short chunks on the first device, with the study's own params."""
    device = engine.block.devices[0]
    block = dataclasses.replace(engine.block, devices=(device,), width=_PROOF_LANES, depth=1)
    plain = dataclasses.replace(engine, block=block, bin_size=int(_PROOF_BINS.max()))
    fast = KernelBackend(plain, kernel)
    chosen = np.linspace(0, len(lanes) - 1, _PROOF_LANES).round().astype(int)
    params = stacked_params([lanes[n] for n in chosen])
    seeds = np.arange(_PROOF_LANES, dtype=np.uint32)
    carry = jax.device_get(plain.program("start")(params, seeds))
    for leap in _PROOF_LEAPS:
        reached = run_chunk(fast, params, carry, np.array([leap], np.int32))
        carry = {name: reached[name] for name in carry}
        actual, expected = (run_chunk(each, params, carry, _PROOF_BINS) for each in (fast, plain))
        running = ~carry["carry.diverged"]
        agreed = agreeing_lanes(actual, expected, expected["carry.diverged"])[running]
        # A last bit may tip a lane's search another way. A fault shows in nearly all lanes.
        if 2 * agreed.sum() < len(agreed):
            raise NoKernelError(
                f"it disagrees with the plain path in {np.sum(~agreed)} of {len(agreed)} trial "
                f"runs on this {device.device_kind}"
            )
