"""A kernel that is built for some devices, and takes and returns the runner's named arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.kernels import cuda, host
from jaxgt.kernels.launch import Buffers, Launch, NoKernelError
from jaxgt.kernels.words import Packing

Arrays = Mapping[str, NDArray[Any]]
Shapes = Mapping[str, Any]  # of one run; each value has a shape and a dtype


class Source(NamedTuple):
    """A kernel's C++, less the offsets of its arrays, and what it puts out."""

    text: str
    bins: Shapes  # for each bin
    records: Shapes  # for each recorded step


def build(text: str, device: Any) -> Launch:
    if device.platform == "cpu":
        return host.build(text)
    if device.platform == "gpu" and "cuda" in device.client.platform_version.lower():
        return cuda.build(text, device.local_hardware_id)
    raise NoKernelError(f"it runs on CPUs and NVIDIA GPUs, not on a {device.device_kind}")


class Kernel:
    def __init__(
        self, source: Source, params: Shapes, carry: Shapes, devices: Sequence[Any]
    ) -> None:
        shapes = {"param": params, "carry": carry, "bin": source.bins, "record": source.records}
        packings = {name: Packing(like) for name, like in shapes.items()}
        self._params, self._carry, self._bins, self._records = packings.values()
        offsets = (packing.declare(name) for name, packing in packings.items())
        self.text = "\n".join([*offsets, source.text])
        self._launches = {device: build(self.text, device) for device in devices}

    def buffers(
        self, params: Arrays, carry: Arrays, lengths: NDArray[np.int32], recorded_steps: int
    ) -> Buffers:
        """For a chunk of runs. One that records has a single bin."""
        carries = self._carry.pack(carry)
        return Buffers(
            self._params.pack(params),
            carries,
            np.ascontiguousarray(lengths, np.int32),
            np.zeros((len(carries), len(lengths), self._bins.size), np.uint32),
            np.zeros((len(carries), recorded_steps, self._records.size), np.uint32),
        )

    def advance(self, device: Any, buffers: Buffers, runs: slice) -> None:
        """Those of the runs, in place."""
        params, carries, lengths, bins, records = buffers
        own = Buffers(params[runs], carries[runs], lengths, bins[runs], records[runs])
        self._launches[device](own)

    def results(self, buffers: Buffers) -> dict[str, NDArray[Any]]:
        arrays = self._carry.unpack(buffers.carries) | self._bins.unpack(buffers.bins)
        if buffers.records.size:
            arrays |= self._records.unpack(buffers.records[:, None])
        return arrays
