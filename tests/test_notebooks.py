"""The course runs, and is stored in a state that can be read without a kernel."""

import re
import runpy
from pathlib import Path

import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
REFRESH = runpy.run_path(str(FOLDER / "refresh.py"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_the_index_lists_every_notebook():
    listed = re.findall(r"\((\S+\.ipynb)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert listed == [path.name for path in NOTEBOOKS] != []


@every_notebook
def test_runs_without_warnings_and_draws_what_is_stored(path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel then draws inline, as it does for a reader
    fresh = REFRESH["executed"](path)
    errors = [output.text for output in outputs(fresh) if output.get("name") == "stderr"]
    assert not [text for text in errors if "Warning" in text]
    assert pictures(fresh) == pictures(nbformat.read(path, as_version=4)) > 0
    sliders = sum(cell.source.count("plots.explore(") for cell in fresh.cells)
    assert sum(REFRESH["WIDGET"] in output.get("data", {}) for output in outputs(fresh)) == sliders


@every_notebook
def test_is_stored_ready_to_read(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    for output in outputs(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr"
        assert REFRESH["WIDGET"] not in output.get("data", {})
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    exercises, answers = prose.split("## Exercises")[1].split("## Answers")
    assert re.findall(r"^(\d)\. ", exercises, re.M) == re.findall(r"^\*\*(\d)\.\*\*", answers, re.M) != []
