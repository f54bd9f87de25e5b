"""Fig. 4.11: error against the share of features that the tester protects."""

from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.thesis import CONDITIONING, FULL, sensitivity_figure

GRID = {"protection": [0.0, 0.1, 0.25, 0.5, 0.75, 0.9]}


def studies(size: Size) -> Studies:
    return {"": CONDITIONING[10].study(size, GRID)}


def report(results: Results, output: Output) -> None:
    figure = sensitivity_figure(results[""], "protection", "Share of features protected")
    rows = results[""].table()
    print_table(rows)
    output.figure("", figure, "Fig. 4.11. Protection, on trace conditioning at ISI 10", rows)


SWEEP = Sweep("protection", __doc__, Size(seeds=20, trials=8000), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
