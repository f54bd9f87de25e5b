"""Imprints on features, where the US follows A-then-B and no other pair (thesis, chapter 7)."""

from typing import Any

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.streams import Order
from sweeps._common.tasks import OURS, study_of
from sweeps._common.thesis import PRESET_COLOUR, new_figure

SIZES = Order.num_inputs, 200, 60


def _ours(**shares: float) -> jaxgt.Agent:
    return jaxgt.Agent(*SIZES, generator=jaxgt.Generator(**shares))


# A timer that an input can stop also joins two events, so each of the two is taken out in turn.
AGENTS = {
    "default": _ours(),
    "imprints on features, no stops": _ours(stop_share=0),
    "imprints on inputs, with stops": _ours(gate_share=0),
    "imprints on inputs, no stops": _ours(gate_share=0, stop_share=0),
    "thesis": jaxgt.Agent.thesis(*SIZES),
}
_COLOURS = OURS["color"], "#E69F00", "#CC79A7", "#009E73", PRESET_COLOUR


def studies(size: Size) -> Studies:
    names = list(AGENTS)[:: 1 if size.whole else 3]
    points = {name: {"agent": AGENTS[name], "problem": Order()} for name in names}
    return {"": study_of(points, "method", size)}


def report(results: Results, output: Output) -> None:
    figure, ideal = new_figure(9, 4.2), Order().ideal_rmsre()
    styles: dict[str, Any] = {name: {"color": c} for name, c in zip(AGENTS, _COLOURS, strict=False)}
    ax = plots.learning_curves(results[""], ax=figure.subplots(), points=50, styles=styles)
    plots.ideal_line(ideal, ax=ax)
    plots.legend_beside(figure)
    rows = [row | {"ideal_rmsre": ideal} for row in results[""].table()]
    print_table(rows)
    output.figure("", figure, "The US follows A-then-B alone", rows)


SWEEP = Sweep("cue_order", __doc__, Size(4, 3000, whole=False), Size(10, 5000), studies, report)

if __name__ == "__main__":
    SWEEP.main()
