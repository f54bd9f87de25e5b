"""What the processes of a `jax.distributed` job tell one another. Alone, each call is trivial."""

import io
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.io import archive
from jaxgt.study.checkpoints import pack_runs, unpack_runs
from jaxgt.study.lanes import Run


def _from_each(message: bytes, size: int) -> NDArray[np.uint8]:
    padded = np.frombuffer(message.ljust(size, b"\0"), np.uint8)
    return np.asarray(multihost_utils.process_allgather(padded))


def exchange(*numbers: int) -> NDArray[np.int64]:
    """Returns every process's numbers. They travel as bytes, as JAX may narrow them to 32 bits."""
    mine = np.array(numbers, np.int64)
    if jax.process_count() == 1:
        return mine[None]
    return _from_each(mine.tobytes(), mine.nbytes).copy().view(np.int64)


def check_same_study(fingerprint: str) -> None:
    if len(np.unique(exchange(int(fingerprint[:15], 16)))) > 1:
        raise JaxgtError("the hosts are running different studies; give each the same command")


def share(runs: Mapping[str, Run]) -> dict[str, Run]:
    """Returns the finished runs of one group, from every process."""
    everyone = dict(runs)
    if jax.process_count() == 1:
        return everyone
    buffer = io.BytesIO()
    packed: tuple[dict[str, Any], Any] = pack_runs(runs) if runs else ({"runs": []}, {})
    archive.dump(buffer, "checkpoint", *packed)
    sizes = exchange(buffer.tell())[:, 0]
    for message, size in zip(_from_each(buffer.getvalue(), sizes.max()), sizes, strict=True):
        received = io.BytesIO(message[:size].tobytes())
        everyone |= unpack_runs(*archive.parse(received, "checkpoint", "another host's message"))
    return everyone
