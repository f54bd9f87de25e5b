"""Builds and runs the C implementation that our times are measured against."""

import contextlib
import shutil
import subprocess
from pathlib import Path

STEPS_A_TRIAL = 110
_SOURCE = Path(__file__).with_name("yardstick.c")


def build_baseline(folder: Path) -> str:
    """Returns the path of the compiled C program, or "" after saying why there is none."""
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        print("No C compiler (cc, gcc or clang) was found, so there are no ratios to C.")
        return ""
    program = str(folder / "yardstick")
    flags = ["-O3", "-march=native", "-ffast-math", str(_SOURCE), "-o", program, "-lm"]
    if subprocess.run([compiler, *flags], capture_output=True).returncode:
        print(f"{compiler} could not build the C baseline, so there are no ratios to C.")
        return ""
    return program


def run_baseline(program: str, cores: int, lanes: int, trials: int, *settings: str) -> int:
    """Shares the runs among a process for each core, and returns the steps that they took."""
    runs = -(-lanes // cores)
    command = [program, f"trials={trials}", f"runs={runs}", *settings]
    with contextlib.ExitStack() as running:
        for core in range(cores):
            seed = f"seed={core * runs}"
            running.enter_context(subprocess.Popen([*command, seed], stdout=subprocess.DEVNULL))
    return cores * runs * trials * STEPS_A_TRIAL
