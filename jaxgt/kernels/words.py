"""Named arrays as rows of 32-bit words, which is all that a kernel reads and writes."""

import itertools
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]


class Packing:
    """Where each array lies in a row. `like` has the shapes and dtypes of one row's arrays."""

    def __init__(self, like: Mapping[str, Any]) -> None:
        self._like = dict(like)
        ends = [0, *itertools.accumulate(math.prod(each.shape) for each in like.values())]
        self._spans = dict(zip(like, map(slice, ends, ends[1:]), strict=True))
        self.size: int = ends[-1]

    def declare(self, namespace: str) -> str:
        """The offsets in C++, where "carry.state._features" is `carry::state_features`."""
        lines = [f"constexpr int WORDS = {self.size};"]
        for name, span in self._spans.items():
            words = re.findall("[a-z0-9]+", name.removeprefix(f"{namespace}."))
            lines.append(f"constexpr int {'_'.join(words)} = {span.start};")
        return "\n".join([f"namespace {namespace} {{", *lines, "}"])

    def pack(self, arrays: Mapping[str, NDArray[Any]]) -> Words:
        """From arrays with one leading axis."""
        columns = []
        for name in self._spans:
            values = arrays[name].reshape(len(arrays[name]), -1)
            columns.append(values if values.dtype == bool else values.view(np.uint32))
        return np.concatenate(columns, axis=1, dtype=np.uint32)

    def unpack(self, words: Words) -> dict[str, NDArray[Any]]:
        """To arrays with the leading axes of `words`."""
        arrays = {}
        for name, like in self._like.items():
            values = words[..., self._spans[name]].reshape(*words.shape[:-1], *like.shape)
            arrays[name] = values != 0 if like.dtype == bool else values.view(like.dtype)
        return arrays
