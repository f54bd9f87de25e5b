"""A kernel that is built for some devices, and takes and returns the runner's named arrays."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from jaxgt.kernels import cuda, host
from jaxgt.kernels.launch import Buffers, Launch, NoKernelError, Words

Arrays = Mapping[str, NDArray[Any]]
Shapes = Mapping[str, Any]  # of one run; each value has a shape and a dtype


class Source(NamedTuple):
    """A kernel's C++, without the offsets that `Packing` declares, and its outputs' shapes."""

    text: str
    bins: Shapes  # for each bin
    records: Shapes  # for each recorded step


def build(text: str, device: Any) -> Launch:
    if device.platform == "cpu":
        return host.build(text)
    if device.platform == "gpu" and "cuda" in device.client.platform_version.lower():
        return cuda.build(text, device.local_hardware_id)
    raise NoKernelError(f"it runs on CPUs and NVIDIA GPUs, not on a {device.device_kind}")


class Packing:
    """The layout of named arrays in a row of 32-bit words, which is all that a kernel reads."""

    def __init__(self, like: Shapes) -> None:
        self._like = like
        fields = [(n, np.uint32 if a.dtype == bool else a.dtype, a.shape) for n, a in like.items()]
        self._row = np.dtype(fields)
        self.size = self._row.itemsize // 4

    def declare(self, namespace: str) -> str:
        """Returns the offsets as C++, where "carry.state._features" is `carry::state_features`."""
        lines = [f"constexpr int WORDS = {self.size};"]
        for name, field in dict(self._row.fields or {}).items():
            words = re.findall("[a-z0-9]+", name.removeprefix(f"{namespace}."))
            lines.append(f"constexpr int {'_'.join(words)} = {field[1] // 4};")
        return "\n".join([f"namespace {namespace} {{", *lines, "}"])

    def pack(self, arrays: Arrays) -> Words:
        """Returns a row of words for each index of the arrays' leading axis."""
        rows = np.rec.fromarrays([arrays[name] for name in self._like], self._row)
        return np.asarray(rows)[:, None].view(np.uint32)

    def unpack(self, words: Words) -> dict[str, NDArray[Any]]:
        """Returns the named arrays, with the leading axes of `words`."""
        rows = words.view(self._row)[..., 0]
        return {name: rows[name].astype(like.dtype) for name, like in self._like.items()}


class Kernel:
    """A `Source`, built for some devices and for params and carries of these shapes."""

    def __init__(
        self, source: Source, params: Shapes, carry: Shapes, devices: Sequence[Any]
    ) -> None:
        shapes = {"param": params, "carry": carry, "bin": source.bins, "record": source.records}
        packings = {name: Packing(like) for name, like in shapes.items()}
        self._params, self._carry, self._bins, self._records = packings.values()
        offsets = (packing.declare(name) for name, packing in packings.items())
        self.text = "\n".join([*offsets, source.text])
        self._launches = {device: build(self.text, device) for device in devices}

    def pack(self, params: Arrays, carry: Arrays) -> tuple[Words, Words]:
        return self._params.pack(params), self._carry.pack(carry)

    def buffers(
        self, params: Words, carries: Words, lengths: NDArray[np.int32], recorded_steps: int
    ) -> Buffers:
        """Returns new buffers for a chunk of runs. A chunk that records has a single bin."""
        return Buffers(
            params,
            carries.copy(),
            np.ascontiguousarray(lengths, np.int32),
            np.zeros((len(carries), len(lengths), self._bins.size), np.uint32),
            np.zeros((len(carries), recorded_steps, self._records.size), np.uint32),
        )

    def advance(self, device: Any, buffers: Buffers, runs: slice) -> None:
        """Advances a slice of the runs on one device, in place."""
        params, carries, lengths, bins, records = buffers
        own = Buffers(params[runs], carries[runs], lengths, bins[runs], records[runs])
        self._launches[device](own)

    def unpack_carry(self, carries: Words) -> dict[str, NDArray[Any]]:
        return self._carry.unpack(carries)

    def unpack_bins(self, buffers: Buffers) -> dict[str, NDArray[Any]]:
        arrays = self._bins.unpack(buffers.bins)
        if buffers.records.size:
            arrays |= self._records.unpack(buffers.records[:, None])
        return arrays
