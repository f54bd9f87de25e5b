"""Fig. 4.12: error against the number of slots for traces."""

from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import CONDITIONING, FULL, sensitivity_figure

GRID = {"max_traces": [50, 100, 250, 500, 750, 1000]}


def studies(size: Size) -> Studies:
    return {"": CONDITIONING[10].study(size, GRID)}


def report(results: Results, output: Output) -> None:
    figure = sensitivity_figure(results[""], "max_traces", "Slots for traces", log_x=True)
    rows = results[""].table()
    print_table(rows)
    output.figure("", figure, "Fig. 4.12. Capacity, on trace conditioning at ISI 10", rows)


SWEEP = Sweep("capacity", __doc__, Size(seeds=10, trials=3000), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
