"""One actor-critic on four kinds of state, where what matters is hidden (thesis, chapter 7)."""

import functools
from typing import Any

import jaxgt
from sweeps._common.command import Results, Size, Studies, Sweep, tuning_seeds
from sweeps._common.figures import STYLES, draw_mean
from sweeps._common.output import Output, print_rows
from sweeps.partial_control.actor_critic import ActorCritic, Params

QUICK, FULL = Size(16, 200_000, whole=False, unit="steps"), Size(16, 1_000_000, unit="steps")
WORLDS: dict[str, Any] = {"CartPole": jaxgt.CartPole, "T-maze": jaxgt.TMaze}
TITLES = {"CartPole": "CartPole, velocities hidden", "T-maze": "T-maze, cue 10 steps back"}
METHODS: dict[str, dict[str, Any]] = {
    "raw observations": STYLES["presence"],
    "fixed traces": STYLES["fixed"],
    "generated state": STYLES["default"],
    "full state": {"color": "black", "linestyle": "--"},
}
SLOTS, PERIOD, BINS = 32, 4000, 40
STEP_SIZES = {"actor": [3e-4, 1e-3, 3e-3], "critic": [3e-3, 3e-2]}

# The highest final return of the tuning part under --full, in the order of METHODS.
TUNED = {
    "CartPole": ((0.001, 0.003), (0.001, 0.03), (0.001, 0.03), (0.001, 0.03)),
    "T-maze": ((0.003, 0.03), (0.001, 0.003), (0.0003, 0.003), (0.003, 0.003)),
}


def setting(task: str, method: str, steps: int, actor: float, critic: float) -> jaxgt.Setting:
    """Returns the setting of one method on one task. Every method is also told its last action."""
    world, fixed = WORLDS[task](hidden=method != "full state"), method == "fixed traces"
    builder = jaxgt.StateBuilder(
        world.num_inputs,
        SLOTS if fixed or method == "generated state" else 0,
        num_actions=world.num_actions,
        period=PERIOD,
        generator=jaxgt.Generator(deep_share=1) if fixed else jaxgt.Generator(),
    )
    never_replaced = {"maturity": 1e30} if fixed else {}
    params = Params(builder.params(**never_replaced), actor, critic)
    return jaxgt.Setting(ActorCritic(world, builder), params, steps, -(-steps // BINS))


def studies(size: Size) -> Studies:
    def tuned(task: str, method: str) -> jaxgt.Setting:
        return setting(task, method, size.trials, *TUNED[task][list(METHODS).index(method)])

    grid: dict[str, Any] = {"task": list(WORLDS), "method": list(METHODS)}
    parts = {"": jaxgt.Study(tuned, grid, seeds=size.seeds)}
    if size.whole:
        tried, seeds = functools.partial(setting, steps=size.trials), -(-3 * size.seeds // 8)
        parts["tuning"] = jaxgt.Study(tried, grid | STEP_SIZES, seeds=tuning_seeds(seeds))
    return parts


def report(results: Results, output: Output) -> None:
    with output.figure("", "Control with a hidden state", (12, 4.2)) as (figure, rows):
        for ax, task in zip(figure.subplots(1, len(WORLDS), squeeze=False)[0], WORLDS, strict=True):
            result = results[""].select(task=task)
            full = float(result.select(method="full state").summary("final_return").mean)
            for row in result.table("final_return", "mean_return"):
                rows.append({"task": task} | row | {"share_of_full": row["final_return"] / full})
            for method, style in METHODS.items():
                own = result.select(method=method)
                draw_mean(ax, own["bin_ends"][0], own, own["binned_return"], label=method, **style)
            ax.set(title=TITLES[task], ylabel="Return (mean ± s.e.)", ylim=(0, None))
    print_rows(rows, without="*_median")
    if "tuning" in results:
        output.csv("tuning", results["tuning"].table("final_return"))


SWEEP = Sweep("partial_control", __doc__, QUICK, FULL, studies, report)
