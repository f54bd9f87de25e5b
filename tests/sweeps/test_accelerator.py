"""The command for whoever has an accelerator, with the CPU standing in."""

import jax
import pytest

import jaxgt
from jaxgt.kernels import host, kernel
from sweeps import accelerator
from sweeps.accelerator import agreement
from tests.kernels.builds import needs_compiler
from tests.sweeps.processes import read_csv, run_here

pytestmark = [
    needs_compiler,
    pytest.mark.skipif(jax.default_backend() != "cpu", reason="run the command itself"),
    pytest.mark.usefixtures("_quick_compiles"),
]


def test_it_times_everything_and_fails_on_a_wrong_kernel(tmp_path, monkeypatch):
    def build(text, device):
        return host.build(text.replace("= last_discount * lambda", "= last_discount"))

    monkeypatch.setattr(kernel, "build", build)
    monkeypatch.setattr(accelerator, "FULL", accelerator.FULL._replace(seeds=1, trials=20))
    with pytest.raises(SystemExit, match=r"these disagree with the CPU: thesis \(kernel\)$"):
        run_here(accelerator, monkeypatch, "--agents", "thesis", "--lanes", 4, "--out", tmp_path)

    checks = read_csv(tmp_path / "accelerator_agreement.csv")
    assert {row["backend"]: row["passed"] for row in checks} == {"kernel": "False", "plain": "True"}
    rows = {row["backend"]: row for row in read_csv(tmp_path / "accelerator.csv")[2:]}
    speeds = {name: int(row["steps"]) / float(row["compute_s"]) for name, row in rows.items()}
    assert {name: int(row["steps"]) for name, row in rows.items()} == dict.fromkeys(
        ("kernel", "plain", "C"), 4 * 20 * 110
    )
    for other in ("plain", "C"):
        ratio = float(rows["kernel"][f"speed_over_{other.lower()}"])
        assert ratio == pytest.approx(speeds["kernel"] / speeds[other], 1e-3)


def test_it_checks_every_public_agent():
    public = {getattr(jaxgt, name) for name in jaxgt.__all__ if name.endswith("Agent")}
    assert public <= {type(agent) for agent, _ in agreement.AGENTS.values()}
