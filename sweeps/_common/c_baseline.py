"""Builds and runs the C implementation that our times are measured against."""

import contextlib
import importlib.resources
import shutil
import subprocess
from pathlib import Path

STEPS_A_TRIAL = 110


def build_baseline(folder: Path) -> str:
    """The compiled C program, or "" with a word on why there is none."""
    compiler = next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None)
    if compiler is None:
        print("No C compiler (cc, gcc or clang) was found, so there are no ratios to C.")
        return ""
    program = str(folder / "yardstick")
    with importlib.resources.as_file(
        importlib.resources.files(__package__) / "yardstick.c"
    ) as source:
        flags = ["-O3", "-march=native", "-ffast-math", str(source), "-o", program, "-lm"]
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
