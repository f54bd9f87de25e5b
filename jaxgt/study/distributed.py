"""What the processes of a `jax.distributed` job tell one another. Alone, each call is trivial."""

import io

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import NDArray

from jaxgt.checks import JaxgtError
from jaxgt.io import archive
from jaxgt.io.settings import fingerprint
from jaxgt.study.checkpoints import pack_runs, unpack_runs
from jaxgt.study.lanes import Lane, Run, in_groups


def _from_each(message: bytes, size: int) -> NDArray[np.uint8]:
    padded = np.frombuffer(message.ljust(size, b"\0"), np.uint8)
    return np.asarray(multihost_utils.process_allgather(padded))


def exchange(*numbers: int) -> NDArray[np.int64]:
    """Returns every process's numbers. They travel as bytes, as JAX may narrow them to 32 bits."""
    mine = np.array(numbers, np.int64)
    if jax.process_count() == 1:
        return mine[None]
    return _from_each(mine.tobytes(), mine.nbytes).copy().view(np.int64)


def check_same_study(lanes: list[Lane]) -> None:
    if len(np.unique(exchange(int(fingerprint([lane.key for lane in lanes])[:15], 16)))) > 1:
        raise JaxgtError("the hosts are running different studies; give each the same command")


def gather(lanes: list[Lane], runs: dict[str, Run]) -> dict[str, Run]:
    """Returns the finished runs of every process, given those of this one."""
    everyone = dict(runs)
    for group in in_groups(lanes) if jax.process_count() > 1 else ():
        mine = {lane.key: runs[lane.key] for lane in group if lane.key in runs}
        buffer = io.BytesIO()
        archive.dump(buffer, "checkpoint", *pack_runs(mine))
        sizes = exchange(buffer.tell())[:, 0]
        messages = _from_each(buffer.getvalue(), int(sizes.max()))
        for message, size in zip(messages, sizes, strict=True):
            everyone |= unpack_runs(*archive.read(io.BytesIO(message[:size]), "checkpoint"))
    return everyone
