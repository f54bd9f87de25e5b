"""Agent.v2 on real-valued streams, beside a GRU, an LSTM and an echo state network tuned on each.

Agent.v2 has its defaults and the raw streams. The others are given standardised ones.
"""

import json
from importlib import resources
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import stats

import jaxgt
from sweeps._common import signals
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.signal_rivals import SIGNAL_RIVALS

GROUPS = {"Designed on": signals.DESIGN, "Held out": signals.HELD_OUT, "Cue": ("cue_size",)}
METHODS: dict[str, dict[str, Any]] = {
    "v2": STYLES["v2"] | {"marker": "*", "markersize": 13},
    "v2, no link": STYLES["v2"] | {"marker": "*", "markersize": 10, "markerfacecolor": "white"},
    "v1": STYLES["default"] | {"marker": "o", "markerfacecolor": "white"},
    "GRU": {"color": "#009E73", "marker": "D", "markerfacecolor": "white"},
    "LSTM": {"color": "#009E73", "marker": "s"},
    "ESN": {"color": "#332288", "marker": "^"},
}
_TUNED = json.loads(resources.files("sweeps._common").joinpath("signal_tuning.json").read_bytes())
_OURS = {"v2": {}, "v2, no link": {"link": 0}}  # the second is as it was frozen for the held-out
_QUICK, _LOWEST_DRAWN = ("product",), 0.003


def point(method: str, name: str) -> dict[str, Any]:
    inputs = jaxgt.Signal(name).num_inputs
    if method in SIGNAL_RIVALS:
        return signals.point(SIGNAL_RIVALS[method].agent(inputs), name, **_TUNED[method][name])
    if method in _OURS:
        return signals.point(jaxgt.Agent.v2(inputs), name, raw=True, **_OURS[method])
    return signals.point(jaxgt.Agent.v1(inputs, 200, 60), name)


def _part(method: str) -> str:
    return {"v2": "", "v2, no link": "no_link"}.get(method, method.lower())


def studies(size: Size) -> Studies:
    names = [name for group in GROUPS.values() for name in group] if size.whole else _QUICK
    points = {m: {n: point(m, n) for n in names} for m in METHODS}
    return {
        _part(m): signals.study({"stream": points[m]}, size.seeds, size.trials) for m in METHODS
    }


def _row(results: Results, group: str, name: str) -> Row:
    row: Row = {"group": group, "stream": name}
    for method in METHODS:
        result = results[_part(method)].select(stream=name)
        mean, se, _ = result.summary(signals.final_error(result, name, raw=method in _OURS))
        row |= {method: float(mean), f"{method}_se": float(se)}
    best = min(
        (method for method in METHODS if method not in _OURS), key=lambda method: row[method]
    )
    return row | {
        "best_rival": best,
        "to_best": row["v2"] / row[best],
        "to_gru": row["v2"] / row["GRU"],
    }


def _draw(ax: Axes, rows: list[Row]) -> None:
    for place, (method, style) in enumerate(METHODS.items()):
        means, errors = (np.array([row[method + end] for row in rows]) for end in ("", "_se"))
        heights = np.arange(len(rows)) + 0.12 * (place - 2.5)
        drawn = np.maximum(means, _LOWEST_DRAWN)
        ax.errorbar(drawn, heights, xerr=np.nan_to_num(errors), linestyle="", label=method, **style)
    ax.set_yticks(range(len(rows)), [f"{row['stream']} ({row['group'].lower()})" for row in rows])
    ax.set_yticks(np.arange(len(rows)) + 0.5, minor=True)
    ax.grid(axis="y", which="minor", color="0.9")
    ax.set(xscale="log", ylim=(len(rows) - 0.5, -0.5))
    ax.set_xlabel(
        f"Final error ÷ the return's deviation (mean ± s.e.; at least {_LOWEST_DRAWN} is drawn)"
    )


def report(results: Results, output: Output) -> None:
    names = list(results[""].axes["stream"])
    table = [_row(results, g, name) for g, own in GROUPS.items() for name in own if name in names]
    size = 9, 1.8 + 0.5 * len(table)
    with output.figure("", "Errors on real-valued streams", size) as (figure, rows):
        _draw(figure.subplots(), table)
        rows += table
    print_rows(table, without="*_se")
    for group in GROUPS:
        if own := [row for row in table if row["group"] == group]:
            wins, ratios = sum(r["to_best"] < 1 for r in own), [row["to_gru"] for row in own]
            print(f"{group}: v2 is best on {wins} of {len(own)}.", end=" ")
            print(f"Its error is {stats.gmean(ratios):.3g} times the GRU's, in the geometric mean.")


SWEEP = Sweep(
    "signals",
    __doc__,
    Size(2, 40_000, whole=False, unit="steps"),
    Size(5, signals.STEPS, unit="steps"),
    studies,
    report,
    full_takes="about 75 minutes, most of it for the ESN",
)

if __name__ == "__main__":
    SWEEP.main()
