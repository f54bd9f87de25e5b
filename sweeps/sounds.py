"""The audio stand-in: Agent.v2 beside SwiftTD, a GRU and v1, each tuned for it."""

from jaxgt.cli.terminal import one_line_errors
from sweeps._common import wide_report
from sweeps._common.command import Size, Sweep

SWEEP = Sweep(
    "sounds",
    __doc__,
    Size(2, 20_000, whole=False, unit="steps"),
    Size(10, 60_000, unit="steps"),
    wide_report.studies,
    wide_report.report,
    full_takes="3 minutes",
)


@one_line_errors()
def main() -> None:
    wide_report.main(SWEEP, lambda _: wide_report.Request("sounds", ()))


if __name__ == "__main__":
    main()
