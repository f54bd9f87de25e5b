"""Real processes that are killed, doubled up, sharded and spread over hosts."""

import random
import signal
import socket
import time

import pytest

import jaxgt
from sweeps import stepsize_grid
from tests.helpers import assert_same_results
from tests.sweeps.processes import finish, launch, run_here, wait_for

SIZE = "--seeds", 1, "--trials", 2000


class Sweep:
    """The step-size study, small, with one compilation cache for all of its processes."""

    def __init__(self, folder):
        self.environment = {
            "JAX_NUM_CPU_DEVICES": "1",  # on many cores it would end before it could be stopped
            "JAX_COMPILATION_CACHE_DIR": str(folder / "cache"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        }
        finish(self.launch(folder))
        self.unbroken = folder

    def launch(self, out, *flags, **environment):
        return launch(
            "sweeps.stepsize_grid", *SIZE, "--out", out, *flags, **(self.environment | environment)
        )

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


def test_kill_9_at_random_moments_loses_nothing(sweep, tmp_path):
    moments = random.Random(0)
    for _ in range(2):
        before, process = checkpoints(tmp_path), sweep.launch(tmp_path, "--checkpoint-seconds", 0)
        wait_for(lambda before=before: checkpoints(tmp_path) != before, process)
        time.sleep(moments.uniform(0, 0.2))
        process.kill()
        finish(process, -signal.SIGKILL)
    assert "25 under way" in finish(sweep.launch(tmp_path))[1]
    sweep.assert_as_unbroken(tmp_path)


def test_ctrl_c_and_sigterm_checkpoint_and_a_second_process_is_refused(sweep, tmp_path):
    first = sweep.launch(tmp_path, "--checkpoint-seconds", 0)
    wait_for(lambda: checkpoints(tmp_path), first)
    first.send_signal(signal.SIGSTOP)
    try:
        assert "another process is running this study" in finish(sweep.launch(tmp_path), 1)[1]
    finally:
        first.send_signal(signal.SIGCONT)
    first.send_signal(signal.SIGINT)
    assert "The same command carries on" in finish(first, 130)[1]

    # With no checkpoint due for an hour, only the signal can have caused a new one.
    before, second = checkpoints(tmp_path), sweep.launch(tmp_path, "--checkpoint-seconds", 3600)
    while "under way" not in (line := second.stderr.readline()):
        assert line
    time.sleep(0.2)
    second.terminate()
    finish(second, 128 + signal.SIGTERM)
    assert checkpoints(tmp_path) != before

    finish(sweep.launch(tmp_path, JAX_NUM_CPU_DEVICES="3"))
    sweep.assert_as_unbroken(tmp_path)


def test_shards_run_side_by_side(sweep, tmp_path, monkeypatch, capsys):
    for process in [sweep.launch(tmp_path, "--shard", f"{index}/2") for index in (1, 2)]:
        finish(process)
    assert not (tmp_path / "stepsize_grid.csv").exists()
    before = checkpoints(tmp_path)
    run_here(stepsize_grid.SWEEP, monkeypatch, *SIZE, "--out", tmp_path)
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
    wait_for(lambda: checkpoints(tmp_path / "host2"), *hosts)
    hosts[1].terminate()
    for process in hosts:
        finish(process, 128 + signal.SIGTERM)

    for process in launch_hosts():
        finish(process)
    sweep.assert_as_unbroken(tmp_path / "host1")
    assert not (tmp_path / "host2" / "stepsize_grid.csv").exists()
