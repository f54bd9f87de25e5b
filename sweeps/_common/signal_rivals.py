"""The rivals on real-valued streams, and the ladders of settings along which each is tuned."""

import functools

import jaxgt
from sweeps._common.ladders import Ladders, ladders
from sweeps._common.signals import DESIGN, HELD_OUT

TUNED_ON = *DESIGN, "cue_size", *HELD_OUT


def _bptt(cell: str) -> Ladders:
    return ladders(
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
    "ESN": ladders(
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
