"""Error against the numbers of features that the thesis's agent generates and removes in a step."""

from jaxgt import plots
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import CONDITIONING, FULL

_GENERATED, _REMOVED = "generate_per_round", "remove_per_round"
_THESIS = {_GENERATED: 2, _REMOVED: 2}
_TASK = CONDITIONING[10]


def studies(size: Size) -> Studies:
    counts = [1, 2, 4, 8] if size.whole else [2, 8]
    return {"": _TASK.study(size, {_GENERATED: counts, _REMOVED: counts})}


def report(results: Results, output: Output) -> None:
    result = results[""]
    change = result.difference(**_THESIS)
    styles = {count: {"label": f"r = {count}"} for count in result.axes[_REMOVED]}
    title = "Features generated (g) and removed (r) in a step, on trace conditioning at ISI 10"
    with output.figure("", title, (11, 4.8)) as (figure, rows):
        for ax, shown in zip(figure.subplots(1, 2), (result, change), strict=True):
            plots.sensitivity(shown, _GENERATED, ax=ax, interval="mean", log_x=True, styles=styles)
            ax.set_xlabel("g")
        ax.set_title("Less that of g = r = 2, on the same seed", size="medium")
        rows += result.table()
        for name in ("msre", "final_rmsre"):
            for end, values in zip(("", "_low", "_high"), change.interval(name), strict=True):
                for row, value in zip(rows, values.ravel(), strict=True):
                    row[f"{name}_change{end}"] = value
    print_rows(rows, without="*_se *_median final_rmsre_change*")


SWEEP = Sweep("search_rates", __doc__, Size(10, 3000, whole=False), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
