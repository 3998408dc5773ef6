"""When the progress bar appears, and what it says."""

import sys
import time
import warnings

import pytest

from ssvm_cvx.numerics import progress as module
from ssvm_cvx.numerics.progress import progress, tick


@pytest.fixture(autouse=True)
def in_a_notebook(monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    monkeypatch.setattr(module, "QUIET_SECONDS", 0.1)


def inner_job():
    with progress("inner", 5) as job:
        job.advance()


@pytest.mark.parametrize("work", [tick, inner_job])
def test_it_appears_during_a_long_first_step(work, capsys):
    with warnings.catch_warnings(action="error"), progress("outer", 4):
        time.sleep(0.15)
        work()
        shown = capsys.readouterr().err
    assert "outer:   0%" in shown and "inner" not in shown


def test_it_gives_the_share_done_and_the_time_since_the_start(capsys):
    with progress("job", 8) as job:
        job.started -= 60
        job.advance(2)
        assert "25%" in (shown := capsys.readouterr().err) and "[01:00<03:0" in shown
        time.sleep(0.15)
        job.advance(7)
        assert "100%" in capsys.readouterr().err


def test_quick_work_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(module, "QUIET_SECONDS", 60)
    inner_job()
    assert capsys.readouterr().err == ""
