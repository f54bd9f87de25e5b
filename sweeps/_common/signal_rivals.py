"""The rivals on real-valued streams, and the ladders of settings along which each is tuned."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jaxgt
from jaxgt.base import Predictor
from sweeps._common.rivals import Candidate
from sweeps._common.signals import DESIGN, HELD_OUT

TUNED_ON = *DESIGN, "cue_size", *HELD_OUT


class Ladders(NamedTuple):
    agent: Callable[[int], Predictor]
    first: Candidate
    rungs: dict[str, list[Any]]
    last: tuple[str, ...] = ()  # a costly axis, and those tuned again beside it once it has moved


def _ladders(agent: Callable[[int], Predictor], **axes: tuple[Any, list[Any]]) -> Ladders:
    first = {axis: start for axis, (start, _) in axes.items()}
    return Ladders(agent, first, {axis: rungs for axis, (_, rungs) in axes.items()})


def _bptt(cell: str) -> Ladders:
    return _ladders(
        functools.partial(jaxgt.BpttAgent, cell=cell),
        step_size=(3e-3, [3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1]),
        lambda_=(0.9, [0, 0.5, 0.9, 1]),
        truncation=(20, [1, 5, 10, 20, 40, 80, 160]),
        update_every=(20, [1, 2, 5, 10, 20, 40, 80, 160, 320]),
        units=(32, [4, 8, 16, 32, 64, 128, 256]),
    )


SIGNAL_RIVALS = {
    "GRU": _bptt("gru"),
    "LSTM": _bptt("lstm"),
    "ESN": _ladders(
        functools.partial(jaxgt.EsnAgent, update_every=1000),
        input_scale=(0.3, [1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1, 3, 10]),
        bias_scale=(0.3, [0, 0.1, 0.3, 1, 3]),
        radius=(0.9, [0, 0.3, 0.5, 0.7, 0.9, 1, 1.1, 1.3, 1.6, 2]),
        leak=(1, [0.01, 0.03, 0.1, 0.3, 0.6, 1]),
        ridge=(1e-2, [1e-12, 1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1, 100, 1e4]),
        forgetting=(1e-5, [0, 1e-5, 3e-5, 1e-4, 1e-3]),
        lambda_=(1, [0, 0.5, 0.9, 1]),
        units=(100, [25, 50, 100, 200, 400, 800, 1600]),
    )._replace(last=("units", "ridge")),
}
