"""The Python in the docs runs, and every public name has an example."""

import contextlib
import inspect
import json
import re
from pathlib import Path

import pytest

import jaxgt
from jaxgt import hosts, plots
from tests.released import interface

LONG_RUNS = ("your-agent.md",)  # these repay an optimising compiler
ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "figures" / "README.md"]


def python_in(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run_examples(name, folder):
    if name == "memory.md":
        pytest.importorskip("gymnax")
    (page,) = (page for page in PAGES[:-1] if page.name == name)
    with contextlib.chdir(folder):
        exec(compile("\n".join(python_in(page)), str(page), "exec"), {"__name__": __name__})


@pytest.mark.usefixtures("_quick_compiles")
@pytest.mark.parametrize(
    "name",
    [
        pytest.param(page.name, marks=[pytest.mark.slow] if page.name == "memory.md" else [])
        for page in PAGES
        if python_in(page) and page.name not in LONG_RUNS
    ],
)
def test_examples_run(name, tmp_path):
    run_examples(name, tmp_path)


@pytest.mark.parametrize("name", LONG_RUNS)
@pytest.mark.slow
def test_long_examples_run(name, tmp_path):
    run_examples(name, tmp_path)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_the_page_of_names_has_only_public_ones_and_all_that_are_released():
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/names.md").read_text("utf-8"), re.MULTILINE)
    pinned = json.loads(interface.FILE.read_bytes())["names"]
    released = {name for name in jaxgt.__all__ if f"jaxgt.{name}" in pinned}
    assert released <= set(re.findall(r"`(\w+)`", " ".join(rows))) <= set(jaxgt.__all__)


@pytest.mark.parametrize("module", [jaxgt, hosts, plots])
def test_every_public_name_has_an_example(module):
    for name in set(module.__all__) - {"__version__"}:
        assert ">>>" in inspect.getdoc(getattr(module, name)), name
