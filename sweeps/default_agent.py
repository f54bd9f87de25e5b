"""The default agent beside the ideal predictor, with one setting for all six tasks."""

import jaxgt
from jaxgt import plots
from jaxgt.cli.terminal import print_table
from sweeps._common.command import Results, Size, Studies, Sweep
from sweeps._common.output import Output
from sweeps._common.tasks import OURS, TASKS, study_of
from sweeps._common.thesis import FULL, new_figure


def studies(size: Size) -> Studies:
    names = TASKS if size.whole else ("isi10", "patterning")
    points = {name: TASKS[name].point(TASKS[name].sized(jaxgt.Agent)) for name in names}
    return {"": study_of(points, "task", size)}


def report(results: Results, output: Output) -> None:
    names = [str(name) for name in results[""].axes["task"]]
    figure, rows = new_figure(11, 3.4 * -(-len(names) // 3) + 0.6), []
    panels = figure.subplots(-(-len(names) // 3), min(3, len(names)), squeeze=False)
    for ax, name in zip(panels.flat, names, strict=False):
        result, ideal = results[""].select(task=name), TASKS[name].ideal().rmsre
        plots.learning_curves(result, ax=ax, styles={(): OURS | {"label": "default agent"}})
        plots.ideal_line(ideal, ax=ax)
        ax.set_title(TASKS[name].title)
        mean, se, _ = result.summary(result["final_rmsre"] / ideal)
        ratios = {"ratio": float(mean), "ratio_se": float(se)}
        worst = {"worst_ratio": float(result["final_rmsre"].max() / ideal)}
        rows += [{"task": name} | result.table()[0] | {"ideal_rmsre": ideal} | ratios | worst]
    plots.legend_beside(figure)
    print_table([{k: v for k, v in row.items() if "median" not in k} for row in rows])
    output.figure("", figure, "The default agent", rows)


SWEEP = Sweep("default_agent", __doc__, Size(6, 4000, whole=False), FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
