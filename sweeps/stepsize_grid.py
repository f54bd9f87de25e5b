"""Fig. 4.10: error against step-size, for TD(λ) and TIDBD(λ)."""

from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import CONDITIONING, FULL, PRESET_COLOUR, sensitivity_figure

GRID = {
    "step_size": [0.001, 0.005, 0.01, 0.05, 0.1],
    "meta_step_size": [0.0, 0.01, 0.025, 0.05, 0.1],
}
_COLOURS = ["#555555", PRESET_COLOUR, "#44AA99", "#999933", "#AA4499"]


def studies(size: Size) -> Studies:
    return {"": CONDITIONING[10].study(size, GRID)}


def report(results: Results, output: Output) -> None:
    styles = {
        meta: {"color": colour, "label": f"TIDBD(λ), θ = {meta}" if meta else "TD(λ)"}
        for meta, colour in zip(GRID["meta_step_size"], _COLOURS, strict=True)
    }
    figure = sensitivity_figure(
        results[""], "step_size", "Step-size, or initial step-size", styles=styles, log_x=True
    )
    rows = results[""].table()
    print_table(rows)
    output.figure("", figure, "Fig. 4.10. Step-sizes, on trace conditioning at ISI 10", rows)


SWEEP = Sweep("stepsize_grid", __doc__, Size(seeds=16, trials=3000), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
