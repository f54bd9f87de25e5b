"""Chooses the step-sizes of the close-up's agents, on seeds that no table reports."""

import itertools

import jaxgt
from jaxgt.automl.control.agent import OPTIMISERS, Params
from jaxgt.study.grids import Grid
from sweeps._common.command import Results, Size, Studies, Sweep, tuning_seeds
from sweeps._common.output import Output
from sweeps.control.table1 import ROWS

STEP_SIZES = [0.002, 0.008, 0.03]
QUICK, FULL = Size(1, 50, unit="episodes"), Size(1, 400, unit="episodes")
AGENTS = {row.agent: row for row in ROWS.values() if row.world == "Close-up"}


def studies(size: Size) -> Studies:
    def setting(agent: str, step_size: float) -> jaxgt.Setting:
        row = AGENTS[agent]
        params = Params(step_size, list(OPTIMISERS).index(row.optimiser), size.trials)
        return jaxgt.Setting(row.job, params, size.trials, 10)

    grid: Grid = {"agent": list(AGENTS), "step_size": STEP_SIZES}
    return {"": jaxgt.Study(setting, grid, seeds=tuning_seeds(size.seeds))}


def report(results: Results, output: Output) -> None:
    rows = []
    for agent, step_size in itertools.product(AGENTS, STEP_SIZES):
        runs = results[""].select(agent=agent, step_size=step_size)
        episodes, returns = runs.settings[0]["params"]["episodes"], runs["return"]
        row = {"agent": agent, "step_size": step_size, "episodes": episodes}
        rows.append(row | {"seeds": len(returns), "mean_return": float(returns.mean())})
    output.table("", rows)


SWEEP = Sweep("control.tuning", __doc__, QUICK, FULL, studies, report)

if __name__ == "__main__":
    SWEEP.main()
