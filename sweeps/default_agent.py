"""The default agent beside the ideal predictor, with one setting for all six tasks."""

from jaxgt import plots
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.figures import STYLES, grid_shape
from sweeps._common.output import Output, print_rows
from sweeps._common.tasks import FULL, TASKS, default_agent_on, tasks_in

_STYLES = {(): STYLES["default"] | {"label": "default agent"}}


def studies(size: Size) -> Studies:
    names = TASKS if size.whole else ("isi10", "patterning")
    return {"": size.study({"task": default_agent_on(names)})}


def report(results: Results, output: Output) -> None:
    tasks = tasks_in(results[""])
    down, across = grid_shape(len(tasks), 3)
    with output.figure("", "The default agent", (11, 3.4 * down + 0.6)) as (figure, rows):
        for ax, task in zip(figure.subplots(down, across, squeeze=False).flat, tasks, strict=False):
            result, ideal = results[""].select(task=task.name), task.ideal().rmsre
            plots.learning_curves(result, ax=ax, styles=_STYLES)
            plots.ideal_line(ideal, ax=ax).set_title(task.title)
            row = {"task": task.name} | result.table()[0] | {"ideal_rmsre": ideal}
            row["ratio"], row["ratio_se"], _ = result.summary(result["final_rmsre"] / ideal)
            rows.append(row | {"worst_ratio": float(result["final_rmsre"].max() / ideal)})
    print_rows(rows, without="*_median")


SWEEP = Sweep("default_agent", __doc__, Size(6, 4000, whole=False), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
