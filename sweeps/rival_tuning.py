"""Tunes the gradient-trained rivals by successive halving, on seeds that no other study uses.

Each rung runs the candidates once, keeps the best third at each step-size, and triples the length.
Ranking within a step-size spares the small ones, which short runs would always rank last.
"""

import json
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jaxgt
from jaxgt.cli.cache import use_compilation_cache
from jaxgt.cli.terminal import one_line_errors, print_table
from jaxgt.io.archive import prepare_folder, replacing
from sweeps._common.command import Parser, count_trials
from sweeps._common.output import Output
from sweeps._common.rivals import RIVALS, Candidate
from sweeps._common.tasks import TASKS

NAME, RUNGS, FIRST_SEED = "rival_tuning", 3, 1000
Scored = list[tuple[float, Candidate]]


def survivors(scored: Scored) -> list[Candidate]:
    kept = []
    for step_size in dict.fromkeys(candidate["step_size"] for _, candidate in scored):
        peers = [pair for pair in scored if pair[1]["step_size"] == step_size]
        ranked = sorted(peers, key=lambda pair: pair[0])
        kept += [candidate for _, candidate in ranked[: -(-len(peers) // 3)]]
    return kept


def tune(
    rival: str, tasks: list[str], trials: int, seeds: int, folder: Path
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """The winner on each task with the cost of finding them, and a row for each setting run."""
    alive, rows = dict.fromkeys(tasks, RIVALS[rival].candidates()), []
    seconds, steps = 0.0, 0
    for rung in range(RIVALS[rival].rungs):
        length = max(1, trials // 3 ** (RUNGS - 1 - rung))
        entries = [(task, candidate) for task in tasks for candidate in alive[task]]
        points = {
            index: RIVALS[rival].point(TASKS[task], candidate, length)
            for index, (task, candidate) in enumerate(entries)
        }
        first = FIRST_SEED + rung * seeds
        print(f"{rival}: {len(entries)} settings of {length:,} trials", flush=True)
        result = jaxgt.prediction_study(
            None, None, {"entry": points}, seeds=range(first, first + seeds), trials=length
        ).run(folder / f"{rival.replace(', ', '_')}_{rung + 1}")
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


def main() -> None:
    parser = Parser(
        NAME, __doc__, full="every rival and task, up to 20,000 trials: about 2 core-hours"
    )
    parser.add_argument("--trials", type=count_trials, metavar="N", help="trials in the last rung")
    parser.add_argument(
        "--rivals", nargs="+", choices=RIVALS, metavar="NAME", help=" | ".join(RIVALS)
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, metavar="NAME", help=" | ".join(TASKS))
    flags = parser.parse_args()
    jaxgt.configure_cpu()
    use_compilation_cache()
    prepare_folder(flags.out)
    tasks = list(dict.fromkeys(flags.tasks or (TASKS if flags.full else ["isi10"])))
    trials = flags.trials or (20_000 if flags.full else 900)
    tuned, rows = {}, []
    for rival in dict.fromkeys(flags.rivals or (RIVALS if flags.full else ["BPTT, GRU"])):
        folder = flags.out / f"{NAME}.checkpoints"
        own = [task for task in tasks if task in RIVALS[rival].tasks or flags.tasks]
        tuned[rival], tried = tune(rival, own, trials, flags.seeds or 1, folder)
        rows += tried
        print_table([{"task": task} | won for task, won in tuned[rival]["settings"].items()])
    output = Output(flags.out, NAME, "")
    output.table("", rows)
    with replacing(output.path("", "json")) as file:
        file.write(json.dumps(tuned, indent=1).encode() + b"\n")
    output.list_files()


if __name__ == "__main__":
    with one_line_errors():
        main()
