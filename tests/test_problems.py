"""The gallery runs. Each script asserts its own expected answer."""

import re
import runpy
import sys
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import ssvm_cvx as sv
from ssvm_cvx.detection.result import UniversalResult
from ssvm_cvx.detection.sequential import SequentialResult

GALLERY = Path(__file__).parents[1] / "problems"
SCRIPTS = sorted(GALLERY.glob("*.py"))


@pytest.fixture(params=SCRIPTS, ids=lambda script: script.stem)
def run(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(request.param)])
    yield lambda: runpy.run_path(str(request.param), run_name="__main__")
    plt.close("all")


def test_script_reaches_its_answer(run, capsys):
    stated = run()["__doc__"].lower()
    assert capsys.readouterr().out and "source" in stated and "expected" in stated


def test_script_refuses_a_wrong_answer(run, monkeypatch):
    def falsify(kind, **changes):
        def wrong(self, *args, true=kind.__init__, **named):
            true(self, *args, **named)
            vars(self).update({name: change(getattr(self, name)) for name, change in changes.items()})

        monkeypatch.setattr(kind, "__init__", wrong)

    def turned(laws):
        return tuple(replace(law, weights=law.weights[::-1]) if type(law) is sv.Distribution else law for law in laws)

    for kind in (sv.Solution, *sv.Solution.__subclasses__()):
        falsify(kind, value=lambda value: 1.1 * value, witnesses=turned)
    falsify(sv.Hyperplane, normal=lambda normal: 1.1 * normal)
    falsify(sv.Alarm, change_point=lambda index: index + 1)
    falsify(SequentialResult, n=lambda n: 2 * n)
    falsify(UniversalResult, pvalue=lambda p: p + 0.01)
    with pytest.raises(AssertionError):
        run()


def test_index_lists_each_script():
    listed = re.findall(r"\]\((\w+\.py)\)", (GALLERY / "README.md").read_text(encoding="utf-8"))
    assert sorted(listed) == [script.name for script in SCRIPTS]
