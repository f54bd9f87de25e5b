"""Checks every agent on this machine's accelerator against its CPU, and times the main ones."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax

import jaxgt
from jaxgt._xla.cpu import available_cores
from jaxgt.cli.terminal import BriefParser, count_to, one_line_errors
from jaxgt.io import archive
from sweeps import stepsize_grid
from sweeps._common.c_baseline import STEPS_A_TRIAL, build_baseline, run_baseline
from sweeps._common.command import OUT_FLAG, Size, count_runs
from sweeps._common.output import Output, Row, print_rows
from sweeps._common.tasks import CONDITIONING, FULL
from sweeps.accelerator import agents, agreement

_LANES = 100, 1000, 10_000, 100_000
_FEWEST_TRIALS = 2
_TRIAL_RUN = 20  # trials, to learn how many fit in the time
_STUDY_TURNS = 10  # the step-size study gets the time of so many other measurements


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _devices() -> list[jax.Device]:
    """Returns the first accelerator, or else all of the CPU's devices."""
    return list(jax.local_devices()[: None if jax.default_backend() == "cpu" else 1])


def _backends() -> list[str]:
    try:
        _time(CONDITIONING[10].study(Size(32, 1)), "kernel")
    except jaxgt.JaxgtError as error:
        print(f"Only the plain path is measured, since {str(error).rpartition(';')[0]}.")
        return ["plain"]
    return ["kernel", "plain"]


def _time(study: jaxgt.Study, backend: str) -> Row:
    start = time.perf_counter()
    seconds = study.run(progress=False, devices=_devices(), backend=backend).seconds
    return _timing(study.total_steps, seconds, time.perf_counter() - start)


def _timing(steps: int, seconds: float, wall: float) -> Row:
    return {"steps": steps, "compute_s": seconds, "wall_s": wall, "steps_per_s": steps / seconds}


def _trials_in(seconds: float, lanes: int, before: Row) -> int:
    """Returns the trials that fit in the time, at the speed of an earlier measurement."""
    trials = int(seconds * before["steps_per_s"] / (lanes * STEPS_A_TRIAL))
    return min(max(trials, _FEWEST_TRIALS), FULL.trials)


def time_lanes(backend: str, counts: list[int], seconds: float, program: str) -> list[Row]:
    def measure(lanes: int, trials: int) -> Row:
        if backend != "C":
            return _time(CONDITIONING[10].study(Size(lanes, trials)), backend)
        start = time.perf_counter()
        steps = run_baseline(program, available_cores(), lanes, trials, "traces=100")
        return _timing(steps, *[time.perf_counter() - start] * 2)

    rows, last = [], measure(counts[0], _TRIAL_RUN)
    for lanes in counts:
        _say(f"Timing {backend}, {lanes:,} lanes")
        last = measure(lanes, trials := _trials_in(seconds, lanes, last))
        rows.append({"study": "lanes", "backend": backend, "lanes": lanes, "trials": trials} | last)
    return rows


def time_study(backend: str, seconds: float) -> Row:
    """Times the step-size study, in full if there is time for that."""

    def study(trials: int) -> jaxgt.Study:
        return stepsize_grid.SWEEP.studies(FULL._replace(trials=trials))[""]

    _say(f"Timing {backend}, the step-size study")
    lanes = study(1).total_steps // STEPS_A_TRIAL
    trials = _trials_in(seconds, lanes, _time(study(_TRIAL_RUN), backend))
    row = {"study": "stepsize_grid", "backend": backend, "lanes": lanes, "trials": trials}
    return row | _time(study(trials), backend)


def _check(names: list[str], backends: list[str], cases: list[agents.Case]) -> list[Row]:
    """Compares the agents with the CPU, and compiles the cases, side by side."""

    def check(name: str) -> list[Row]:
        rows = agreement.compare(name, _devices()[:1], backends)
        _say(f"Checked {name}")
        return rows

    _say("Compiling each agent for both devices")
    pool = ThreadPoolExecutor(available_cores())
    try:
        compiled = pool.map(agents.Case.compile, cases)
        checks = [row for rows in pool.map(check, names) for row in rows]
        list(compiled)
    finally:
        pool.shutdown(cancel_futures=True)
    return checks


def _tell_study(row: Row) -> None:
    if row["trials"] == FULL.trials:
        takes = f"took {row['wall_s']:.1f} s, of which {row['compute_s']:.1f} s computing"
    else:
        whole = row["compute_s"] * FULL.trials / row["trials"]
        takes = f"would compute for {whole:.0f} s, going by {row['trials']:,} trials"
    print(f"With the backend {row['backend']!r}, the full step-size study {takes}.")


@one_line_errors()
def main() -> None:
    parser = BriefParser(prog="python -m sweeps.accelerator", description=__doc__)
    add, names = parser.add_argument, list(agreement.AGENTS)
    add("--agents", nargs="+", choices=names, metavar="NAME", help=" | ".join(names))
    add("--lanes", nargs="+", type=count_runs, metavar="N", help="default: 100 to 100000")
    add("--seconds", type=count_to(3600), default=2, metavar="S", help="for each timing (2)")
    add("--out", **OUT_FLAG)
    parser.set_defaults(agents=names, lanes=_LANES)
    flags = parser.parse_args()
    jaxgt.configure_cpu()
    output = Output(archive.prepare_folder(flags.out), "accelerator")
    try:
        jax.local_devices(backend="cpu")
    except RuntimeError:
        raise jaxgt.JaxgtError("JAX has no CPU to compare with; add cpu to JAX_PLATFORMS") from None
    devices, machine = _devices(), archive.versions() | {"cores": available_cores()}
    print(f"accelerator: {len(devices)} × {machine['device']}, jax {machine['jax']}", flush=True)
    if jax.default_backend() == "cpu":
        print("JAX found no accelerator, so the CPU stands in for one.", flush=True)
    backends = _backends()

    names = list(dict.fromkeys(flags.agents))
    timed = [name for name in names if name in agents.AGENTS]
    cases = [agents.Case(name, lanes, devices) for name in timed for lanes in agents.LANES]
    checks = _check(names, backends, cases)
    print_rows(checks)
    output.csv("agreement", [row | machine for row in checks])

    if cases:
        _say(f"Timing {', '.join(timed)}")
        print_rows(rows := [case.time() for case in cases])
        output.csv("agents", [row | machine for row in rows])

    rows = [time_study(each, _STUDY_TURNS * flags.seconds) for each in backends]
    with tempfile.TemporaryDirectory() as scratch:
        program = build_baseline(Path(scratch))
        for backend in backends + ["C"] * bool(program):
            rows += time_lanes(backend, sorted(set(flags.lanes)), flags.seconds, program)
    speeds = {(row["study"], row["lanes"], row["backend"]): row["steps_per_s"] for row in rows}
    for row in rows:
        for other in ("plain", "C"):
            theirs = speeds.get((row["study"], row["lanes"], other), float("nan"))
            row[f"speed_over_{other.lower()}"] = row["steps_per_s"] / theirs
    print_rows(rows)
    for row in rows[: len(backends)]:
        _tell_study(row)
    output.csv("", [row | machine for row in rows])
    output.list_files()
    if failed := [f"{row['agent']} ({row['backend']})" for row in checks if not row["passed"]]:
        raise jaxgt.JaxgtError(f"these disagree with the CPU: {'; '.join(failed)}")
