"""The wide benchmarks, their rivals, and the ladders along which each is tuned."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import jaxgt
from sweeps._common.groups import AdaptiveGroups
from sweeps._common.ladders import Ladders, ladders

DESIGN_GAMES = "Pong", "Breakout", "Seaquest"
GAMES = *DESIGN_GAMES, "Boxing", "Freeway", "SpaceInvaders"
_BINS = 100


def _swifttd(step_size: float, meta_step_size: float = 1e-3) -> Ladders:
    return ladders(
        jaxgt.SwiftTdAgent,
        lambda_=(0.9, [0.5, 0.8, 0.9, 0.95, 0.98, 1]),
        step_size=(step_size, [1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1]),
        meta_step_size=(meta_step_size, [0, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1]),
        step_bound=(0.1, [0.01, 0.03, 0.1, 0.5, 1]),
        step_decay=(0.999, [0.8, 0.9, 0.999, 1]),
    )


_GRU = ladders(
    functools.partial(jaxgt.BpttAgent, cell="gru"),
    step_size=(1e-3, [3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2]),
    lambda_=(0.9, [0, 0.5, 0.9, 1]),
    update_every=(20, [5, 10, 20, 40, 80, 160, 320]),
    truncation=(20, [10, 20, 40, 80, 160]),
    units=(32, [8, 16, 32, 64, 128]),
)
_CCN = ladders(
    jaxgt.CcnAgent,
    step_size=(3e-4, [1e-5, 3e-5, 1e-4, 3e-4, 1e-3, 3e-3]),
    lambda_=(0.99, [0.9, 0.95, 0.99, 1]),
    stage_steps=(50_000, [3000, 10_000, 50_000, 500_000]),
    variance_floor=(0.01, [1e-4, 1e-3, 0.01, 0.1]),
    columns=(4, [2, 4, 8, 16]),
)
_V1 = ladders(jaxgt.Agent.v1, max_traces=(100, [50, 100, 200, 400]), max_imprints=(0, [0, 60]))
_STEPS = [1e-7, 3e-7, 1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4]
_GROUPS = ladders(
    functools.partial(AdaptiveGroups, groups=1000),
    step_size=(3e-6, _STEPS),
    lambda_=(0.8, [0.8, 0.95, 0.99]),
    sensor_step_size=(3e-6, _STEPS),
)


class Benchmark(NamedTuple):
    title: str
    tuning_steps: int
    rivals: dict[str, Ladders]


BENCHMARKS = {
    "atari": Benchmark(
        "Atari from 275 inputs",
        210_000,
        {"SwiftTD": _swifttd(1e-3), "v1": _V1, "CCN": _CCN, "GRU": _GRU},
    ),
    "pixels": Benchmark("Atari from binned pixels", 70_000, {"SwiftTD": _swifttd(1e-3)}),
    "frogs_eye": Benchmark(
        "Frog's Eye", 150_000, {"SwiftTD": _swifttd(1e-5, 1e-4), "Groups": _GROUPS}
    ),
    "sounds": Benchmark(
        "The audio stand-in", 60_000, {"SwiftTD": _swifttd(1e-3), "v1": _V1, "GRU": _GRU}
    ),
}


def problem(name: str, steps: int, games: tuple[str, ...], actions: Path | None) -> Any:
    if name in ("atari", "pixels"):
        return jaxgt.Atari(games, actions, pixels=name == "pixels", rows=steps)
    return jaxgt.FrogsEye() if name == "frogs_eye" else jaxgt.Sounds()


def study(
    make: Any, stream: Any, seeds: int | range, steps: int, settings: Any, **options: Any
) -> jaxgt.Study:
    """Returns the study of one agent, on each of the stream's games if it has any."""
    active = getattr(stream, "max_active", None)
    agent = make(stream.num_inputs, **({"max_active": active} if active else {}))
    grid = {"game": list(stream.games)} if isinstance(stream, jaxgt.Atari) else None
    options |= {"settings": settings, "bin_size": max(1, steps // _BINS)}
    return jaxgt.prediction_study(agent, stream, grid, seeds=seeds, steps=steps, **options)
