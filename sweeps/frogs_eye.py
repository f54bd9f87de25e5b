"""Frog's Eye, with 4,000 sensors: Agent.v2 beside the paper's adaptive groups, and SwiftTD."""

from jaxgt.cli.terminal import one_line_errors
from sweeps._common import wide_report
from sweeps._common.command import Size, Sweep

SWEEP = Sweep(
    "frogs_eye",
    __doc__,
    Size(2, 20_000, whole=False, unit="steps"),
    Size(3, 500_000, unit="steps"),
    wide_report.studies,
    wide_report.report,
    full_takes="25 minutes on one core",
)


@one_line_errors()
def main() -> None:
    wide_report.main(SWEEP, lambda _: wide_report.Request("frogs_eye", ()))


if __name__ == "__main__":
    main()
