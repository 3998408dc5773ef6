"""The gallery runs. Each script asserts its own expected answer."""

import ast
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

GALLERY = Path(__file__).parents[1] / "problems"
SCRIPTS = sorted(GALLERY.glob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script_reaches_its_answer(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    try:
        runpy.run_path(str(script), run_name="__main__")
    finally:
        plt.close("all")
    assert capsys.readouterr().out


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script_states_its_source_and_checks_its_answer(script):
    text = script.read_text(encoding="utf-8")
    docstring = ast.get_docstring(ast.parse(text)).lower()
    assert "source" in docstring and "expected" in docstring and "assert" in text


def test_index_lists_each_script():
    listed = re.findall(r"\]\((\w+\.py)\)", (GALLERY / "README.md").read_text(encoding="utf-8"))
    assert sorted(listed) == [script.name for script in SCRIPTS]
