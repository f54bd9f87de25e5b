"""Real processes that are killed, doubled up, sharded and spread over hosts."""

import os
import random
import shutil
import signal
import socket
import time

import matplotlib.image
import pytest

import jaxgt
from sweeps import stepsize_grid
from tests.helpers import assert_same_results
from tests.sweeps.processes import Command

SIZE = "--seeds 1 --trials 2000"


class Sweep:
    """The step-size study, small, with one compilation cache for all of its processes."""

    def __init__(self, folder):
        self.unbroken, self.cache = folder, {"XDG_CACHE_HOME": str(folder)}
        self.printed = self.launch(folder).finish()

    def launch(self, out, *flags, devices=1):  # on many it would end before it could be stopped
        flags = *SIZE.split(), "--out", out, *flags
        return Command("sweeps.stepsize_grid", flags, devices, **self.cache)

    def assert_as_unbroken(self, out):
        results = (jaxgt.Result.load(each / "stepsize_grid.npz") for each in (out, self.unbroken))
        assert_same_results(*results)
        tables = [(each / "stepsize_grid.csv").read_text() for each in (out, self.unbroken)]
        assert tables[0] == tables[1]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return Sweep(tmp_path_factory.mktemp("unbroken"))


def checkpoints(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("*.checkpoints/runs-*.npz")}


def test_an_unbroken_run_says_what_it_did_and_keeps_what_it_compiled(sweep):
    backend = "kernel" if shutil.which(os.environ.get("CXX", "c++")) else "plain"
    assert f"Backend: {backend}.\n" in sweep.printed
    assert str(sweep.unbroken / "stepsize_grid.csv") in sweep.printed
    assert "--full (30 seeds, 20,000 trials) would take about" in sweep.printed
    assert any(sweep.unbroken.glob("jaxgt/jit_*"))
    picture = matplotlib.image.imread(sweep.unbroken / "stepsize_grid.png")
    assert picture.shape[:2] == (624, 1430)
    assert picture.std() > 0.02


def test_kill_9_at_random_moments_loses_nothing(sweep, tmp_path):
    moments = random.Random(0)
    for _ in range(2):
        before, process = checkpoints(tmp_path), sweep.launch(tmp_path, "--checkpoint-seconds", 0)
        process.wait_for(lambda before=before: checkpoints(tmp_path) != before)
        time.sleep(moments.uniform(0, 0.2))
        process.send(signal.SIGKILL)
        process.finish(-signal.SIGKILL)
    assert "25 under way" in sweep.launch(tmp_path).finish()
    sweep.assert_as_unbroken(tmp_path)


def test_ctrl_c_and_sigterm_checkpoint_and_a_second_process_is_refused(sweep, tmp_path):
    first = sweep.launch(tmp_path, "--checkpoint-seconds", 0)
    first.wait_for(lambda: checkpoints(tmp_path))
    first.send(signal.SIGSTOP)
    try:
        assert "another process is running this study" in sweep.launch(tmp_path).finish(1)
    finally:
        first.send(signal.SIGCONT)
    first.send(signal.SIGINT)
    assert "The same command carries on" in first.finish(130)

    # With no checkpoint due for an hour, only the signal can have caused a new one.
    before, second = checkpoints(tmp_path), sweep.launch(tmp_path, "--checkpoint-seconds", 3600)
    second.wait_for(lambda: "under way" in second.output)
    time.sleep(0.2)
    second.send(signal.SIGTERM)
    second.finish(128 + signal.SIGTERM)
    assert checkpoints(tmp_path) != before

    sweep.launch(tmp_path, devices=3).finish()
    sweep.assert_as_unbroken(tmp_path)


def test_shards_run_side_by_side(sweep, run, tmp_path, capsys):
    for process in [sweep.launch(tmp_path, "--shard", f"{index}/2") for index in (1, 2)]:
        process.finish()
    assert not (tmp_path / "stepsize_grid.csv").exists()
    before = checkpoints(tmp_path)
    run(stepsize_grid, SIZE)
    assert "25 of 25 runs finished" in capsys.readouterr().err
    assert checkpoints(tmp_path) == before
    sweep.assert_as_unbroken(tmp_path)


def test_two_hosts_stop_together_and_give_the_result_of_one(sweep, tmp_path):
    def launch_hosts():
        with socket.create_server(("127.0.0.1", 0)) as unused:
            address = f"127.0.0.1:{unused.getsockname()[1]}"
        flags = ["--coordinator", address, "--checkpoint-seconds", 0, "--process"]
        return [sweep.launch(tmp_path / f"host{index}", *flags, f"{index}/2") for index in (1, 2)]

    hosts = launch_hosts()
    hosts[1].wait_for(lambda: checkpoints(tmp_path / "host2"))
    hosts[1].send(signal.SIGTERM)
    for process in hosts:
        process.finish(128 + signal.SIGTERM)

    for process in launch_hosts():
        process.finish()
    sweep.assert_as_unbroken(tmp_path / "host1")
    assert not (tmp_path / "host2" / "stepsize_grid.csv").exists()
