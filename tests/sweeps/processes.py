"""Running the commands as a user does."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import matplotlib.image

ROOT = Path(__file__).parents[2]
PATIENCE = 300  # seconds; only a hang should reach it


def launch(module, *flags, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, flags)],
        cwd=ROOT,
        env=inherited | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, status=0):
    try:
        out, err = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == status, err
    assert "Traceback" not in err
    return out, err


def wait_for(condition, *processes):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        for process in processes:
            assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def read_csv(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def assert_figures(folder, name, count):
    pictures = sorted(folder.glob("*.png"))
    assert len(pictures) == count
    assert folder / f"{name}.png" in pictures
    assert (folder / f"{name}.npz").exists()
    for picture in pictures:
        assert matplotlib.image.imread(picture).std() > 0.02
        assert read_csv(picture.with_suffix(".csv"))


def run_here(sweep, monkeypatch, *flags):
    monkeypatch.setattr(sys, "argv", ["sweep", *map(str, flags)])
    sweep.main()
