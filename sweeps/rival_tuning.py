"""Tunes the gradient-trained rivals by successive halving, on seeds that no other study uses.

Each rung runs the candidates once, keeps the best third at each step-size, and triples the length.
Ranking within a step-size spares the small ones, which short runs would always rank last.
"""

import jax
import numpy as np

from jaxgt.cli.terminal import one_line_errors
from sweeps._common.command import Parser, Size, count_trials, start, tuning_seeds
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.rivals import RIVALS, Candidate
from sweeps._common.tasks import TASKS
from sweeps._common.tuning import write_tuning

NAME, RUNGS = "rival_tuning", 3
Scored = list[tuple[float, Candidate]]


def survivors(scored: Scored) -> list[Candidate]:
    kept = []
    for step_size in dict.fromkeys(candidate["step_size"] for _, candidate in scored):
        peers = [pair for pair in scored if pair[1]["step_size"] == step_size]
        ranked = sorted(peers, key=lambda pair: pair[0])
        kept += [candidate for _, candidate in ranked[: -(-len(peers) // 3)]]
    return kept


def tune(rival: str, tasks: list[str], size: Size, output: Output) -> tuple[Row, list[Row]]:
    """Returns each task's winner with the steps that it took, and a row for each setting run."""
    alive, rows = dict.fromkeys(tasks, RIVALS[rival].candidates()), []
    seconds, steps = 0.0, 0
    for rung in range(RIVALS[rival].rungs):
        length = max(1, size.trials // 3 ** (RUNGS - 1 - rung))
        entries = [(task, candidate) for task in tasks for candidate in alive[task]]
        points = {
            index: RIVALS[rival].point(TASKS[task], candidate, length)
            for index, (task, candidate) in enumerate(entries)
        }
        print(f"{rival}: {len(entries)} settings of {length:,} trials", flush=True)
        seeds = tuning_seeds(size.seeds, skipped=rung * size.seeds)
        folder = output.folder / f"{NAME}.checkpoints" / f"{rival.replace(', ', '_')}_{rung + 1}"
        result = size.study({"entry": points}, seeds=seeds, trials=length).run(folder)
        seconds, steps = seconds + result.seconds, steps + int(result["steps"].sum())
        errors = np.nan_to_num(result["final_rmsre"], nan=np.inf).mean(axis=-1).tolist()
        scored: dict[str, Scored] = {task: [] for task in tasks}
        for (task, candidate), error in zip(entries, errors, strict=True):
            scored[task].append((error, candidate))
            rows.append({"rival": rival, "task": task, "trials": length, "final_rmsre": error})
            rows[-1] |= candidate
        alive = {task: survivors(scored[task]) for task in tasks}
    winners = {task: min(scored[task], key=lambda pair: pair[0])[1] for task in tasks}
    device_minutes = seconds * jax.local_device_count() / 60
    print(f"{rival}: {steps:,} steps, in {device_minutes:.1f} device-minutes")
    return {"steps": steps, "settings": winners}, rows


@one_line_errors()
def main() -> None:
    full = "every rival and task, up to 20,000 trials: about 2 core-hours"
    parser = Parser(NAME, __doc__, full)
    parser.add_argument("--trials", type=count_trials, metavar="N", help="trials in the last rung")
    for flag, names in (("--rivals", RIVALS), ("--tasks", TASKS)):
        parser.add_argument(flag, nargs="+", choices=names, metavar="NAME", help=" | ".join(names))
    flags = parser.parse_args()
    output = start(NAME, flags)
    tasks = list(dict.fromkeys(flags.tasks or (TASKS if flags.full else ["isi10"])))
    size = Size(flags.seeds or 1, flags.trials or (20_000 if flags.full else 900))
    tuned, rows = {}, []
    for rival in dict.fromkeys(flags.rivals or (RIVALS if flags.full else ["BPTT, GRU"])):
        own = [task for task in tasks if task in RIVALS[rival].tasks or flags.tasks]
        tuned[rival], tried = tune(rival, own, size, output)
        rows += tried
        print_rows([{"task": task} | won for task, won in tuned[rival]["settings"].items()])
    write_tuning(output, tuned, rows)


if __name__ == "__main__":
    main()
