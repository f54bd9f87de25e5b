"""Real processes that run a command."""

import atexit
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax

ROOT = Path(__file__).parents[2]
PATIENCE = 300  # seconds; only a hang should reach it
_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload([__name__, "sweeps._common.sensitivity"])


def _as_a_user_has_it(environment):
    return {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"} | environment


def python(*arguments, **environment):
    """Runs a new interpreter to its end."""
    command, environment = [sys.executable, *map(str, arguments)], _as_a_user_has_it(environment)
    return subprocess.run(
        command, cwd=ROOT, env=environment, capture_output=True, text=True, timeout=PATIENCE
    )


def _run_module(module, flags, devices, environment, log):
    os.environ.clear()
    os.environ.update(environment)
    jax.config.update("jax_num_cpu_devices", devices)
    with log.open("a") as file:
        for stream in (1, 2):
            os.dup2(file.fileno(), stream)
    sys.argv = [module, *map(str, flags)]
    try:
        runpy.run_module(module, run_name="__main__")
    finally:
        atexit._run_exitfuncs()  # which a fork skips; hosts take leave of each other there


class Command:
    """`python -m MODULE`, forked from a server that has done the imports, which take seconds."""

    def __init__(self, module, flags, devices, **environment):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "log")
        self._log.touch()
        arguments = module, flags, devices, _as_a_user_has_it(environment), self._log
        self._process = _SERVER.Process(target=_run_module, args=arguments, daemon=True)
        self._process.start()

    @property
    def output(self):
        return self._log.read_text("utf-8", "replace")

    def send(self, signal):
        os.kill(self._process.pid, signal)

    def wait_for(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self._process.is_alive(), self.output
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def finish(self, status=0):
        """Waits for the exit status, and returns all that was printed."""
        self._process.join(PATIENCE)
        self._process.kill()
        with self._folder:
            assert self._process.exitcode == status, self.output
            assert "Traceback" not in self.output
            return self.output
