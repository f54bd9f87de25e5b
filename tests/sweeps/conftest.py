import sys

import pytest
from matplotlib.figure import Figure

from tests.sweeps.figures import Outputs, assert_every_axes_has_data


@pytest.fixture
def outputs(tmp_path, monkeypatch):
    """Keeps each figure that is saved in `tmp_path`, and refuses one with empty axes."""
    kept, save = Outputs(tmp_path), Figure.savefig

    def keep(figure, file, **options):
        assert_every_axes_has_data(figure)
        kept.figures.append(figure)
        figure.set_layout_engine(None)  # any engine, even "none", has it drawn twice
        save(figure, file, **options | {"dpi": 20})

    monkeypatch.setattr(Figure, "savefig", keep)
    return kept


@pytest.fixture
def run(outputs, monkeypatch):
    """Runs a command in this process, and returns what it wrote."""

    def run(command, line, *more):
        flags = *line.split(), *map(str, more)
        monkeypatch.setattr(sys, "argv", ["sweep", "--out", str(outputs.folder), *flags])
        outputs.figures.clear()
        (command if hasattr(command, "main") else command.SWEEP).main()
        return outputs

    return run
