import os

import pytest
from hypothesis import settings

from ssvm_cvx.cli import main

os.environ.setdefault("MPLBACKEND", "Agg")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command among files given by keyword: its status, its output and its errors."""
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return main(command.split()), *capsys.readouterr()

    return run
