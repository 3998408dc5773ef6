"""The manual runs: every Python block, and every command on the command line's page."""

import re
import shlex
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from ssvm_cvx.cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("CONTRIBUTING.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```", re.MULTILINE | re.DOTALL)


def name(page):
    return page.relative_to(ROOT).as_posix()


def run_commands(block):
    """A comment such as "# exits with 1" gives a command's status."""
    for line in block.splitlines():
        program, *words = shlex.split(line, comments=True)
        stated = re.search(r"# exits with (\d)", line)
        assert program == "ssvm-cvx" and main(words) == (int(stated[1]) if stated else 0), line


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plt, "show", lambda: None)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert sum(block[2] == "python" for block in blocks) == len(re.findall(r"(?m)^\W*```python", text))
    try:
        for block in blocks:
            source = textwrap.dedent(block[3])
            if block[2] == "python":  # padded, so that a traceback gives the page's own line
                exec(compile("\n" * text.count("\n", 0, block.start(3)) + source, str(page), "exec"), namespace)
            elif block[2] == "sh" and page.name == "command-line.md":
                run_commands(source)
    finally:
        plt.close("all")


@pytest.mark.parametrize("page", [*PAGES, ROOT / "problems/README.md"], ids=name)
def test_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", prose)
    assert not [target for target in targets if not (page.parent / target).exists()]
