"""The Python in the docs runs and gives what they say, and every public name is documented."""

import contextlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import jaxgt
from jaxgt import hosts, plots
from jaxgt.plots.recordings import realised_returns

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "figures/README.md"]
SLOW = "README.md", "memory.md", "your-data.md"  # they compile what other tests do
LONG_RUNS = ("your-agent.md",)  # these repay an optimising compiler


def python_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run_examples(page, folder):
    """Runs a page's blocks as one script, and returns its variables."""
    if page.name == "memory.md":
        pytest.importorskip("gymnax")
    variables = {"__name__": __name__}
    with contextlib.chdir(folder):
        exec(compile("\n".join(python_in(page)), str(page), "exec"), variables)
    for picture in re.findall(r"!\[.*?\]\((\w+\.png)\)", page.read_text(encoding="utf-8")):
        assert (folder / picture).exists(), "the page's code must draw its pictures"
    return variables


@pytest.mark.usefixtures("_quick_compiles")
@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW))
        for page in sorted(PAGES)
        if python_in(page) and page.name not in LONG_RUNS and page.parent.name != "tutorials"
    ],
)
def test_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


@pytest.mark.parametrize("name", LONG_RUNS)
@pytest.mark.slow
def test_long_examples_run(name, tmp_path):
    run_examples(ROOT / "docs" / name, tmp_path)


@pytest.mark.usefixtures("_quick_compiles")
class TestTutorials:
    def test_the_agent_finds_the_bell_and_the_light(self, tmp_path):
        page = run_examples(ROOT / "docs/tutorials/state.md", tmp_path)
        errors = (page["predictions"] - realised_returns(page["food"], 0.9)) ** 2
        assert errors[-2000:].mean() < errors[:2000].mean() / 4
        assert any("bell & light" in feature.timing for feature in page["found"][:5])

    def test_ppo_learns_only_with_the_memory(self, tmp_path):
        page = run_examples(ROOT / "docs/tutorials/ppo.md", tmp_path)
        assert page["with_memory"][-1] > 0.9
        assert page["without_memory"][-1] < 0.35
        assert all(feature.timing.endswith("7 steps ago") for feature in page["found"][:3])

    def test_sarsa_keeps_off_the_cliff(self, tmp_path):
        page = run_examples(ROOT / "docs/tutorials/study.md", tmp_path)
        np.testing.assert_array_less(10, page["gain"].interval("return").low[:2])
        assert page["search"].best("return", highest=True)["epsilon"] < 0.03


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


@pytest.mark.parametrize("module", [jaxgt, hosts, plots])
def test_every_public_name_is_in_the_reference_with_an_example(module):
    listed = re.findall(r"^   ~?(jaxgt\S+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.M)
    for name in set(module.__all__) - {"__version__"}:
        assert f"{module.__name__}.{name}" in listed
        assert ">>>" in inspect.getdoc(getattr(module, name)), name


@pytest.mark.parametrize(
    ("name", "line"), [("CITATION.cff", "version: {}\n"), ("CHANGELOG.md", "## {}\n")]
)
def test_the_version_is_stated_alike(name, line):
    assert line.format(jaxgt.__version__) in (ROOT / name).read_text("utf-8")
