"""The course runs in any order, its exercises are marked rightly, and it is stored ready to read."""

import ast
import inspect
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(FOLDER.glob("*.ipynb"))
WIDGET = "application/vnd.jupyter.widget-view+json"
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def cells(path, tag=None):
    found = nbformat.read(path, as_version=4).cells
    return [cell for cell in found if (tag in cell.metadata.get("tags", []) if tag else cell.cell_type == "code")]


@pytest.fixture(scope="module")
def run():
    """Run code, and return its text and pictures. One kernel serves all, because starting it is most of the work."""
    inline = {name: value for name, value in os.environ.items() if name != "MPLBACKEND"}
    manager, client = start_new_kernel(cwd=FOLDER, env=inline, stderr=subprocess.DEVNULL)

    def run(code):
        messages = []
        reply = client.execute_interactive(code, output_hook=messages.append, timeout=120)["content"]
        assert reply["status"] == "ok", f"{code}\n{reply['ename']}: {reply['evalue']}"
        shown = [message["content"] for message in messages]
        assert not [one for one in shown if one.get("name") == "stderr" and "Warning" in one["text"]]
        bundles = [one["data"] for one in shown if "data" in one and "comm_id" not in one]
        text = "".join(one["text"] for one in shown if one.get("name") == "stdout")
        pictures = [one["image/png"] for one in bundles if "image/png" in one]
        return text + "".join(one["text/plain"] for one in bundles), pictures

    yield run
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def spoiled(answer):
    """Nearly the same answer. This runs in the kernel."""
    if callable(answer):
        return lambda *arguments: spoiled(answer(*arguments))
    if isinstance(answer, list | tuple):
        return list(answer[:-1]) if hasattr(answer[-1], "dual_value") else [*answer[:-1], spoiled(answer[-1])]
    return not answer if isinstance(answer, bool) else answer * 51 / 50 + (answer == 0)


@every_notebook
def test_runs_in_any_order_and_marks_its_exercises(path, run):
    run("%reset -f")
    code = cells(path)
    first = [run(cell.source) for cell in code]
    for cell, (text, pictures) in zip(code, first, strict=True):
        assert len(pictures) == sum("image/png" in output.get("data", {}) for output in cell.outputs)
        assert (text == "Not answered yet.\n") == ("exercise" in cell.metadata.get("tags", []))

    run(inspect.getsource(spoiled))
    for work, hidden in zip(cells(path, "exercise"), cells(path, "solution"), strict=True):
        solution = re.fullmatch(r"<details><summary>.*```python\n(.*)\n```\s*</details>", hidden.source, re.S)[1]
        number, name = re.search(r'check\("(.*)", (\w+)\)$', work.source).groups()
        assert solution.endswith(work.source.splitlines()[-1])
        assert run(solution)[0] == "Correct.\n", number
        for wrong in (f"spoiled({name})", "'words'", "[[1, 2], 3]", "lambda *_: 'words'", "float('nan')"):
            assert re.fullmatch(r"Not yet: .*\nHint: .*\n", run(f"check({number!r}, {wrong}, hint=True)")[0]), wrong

    for cell, before in reversed(list(zip(code, first, strict=True))):
        assert run(cell.source) == before, cell.source


def bound_names(node):
    """The global names that a statement binds."""
    if isinstance(node, ast.FunctionDef):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    return set() if isinstance(node, ast.comprehension) else set().union(*map(bound_names, ast.iter_child_nodes(node)))


@every_notebook
def test_no_two_cells_bind_one_name(path):
    names = Counter(name for cell in cells(path) for name in bound_names(ast.parse(cell.source)))
    assert [name for name, count in names.items() if count > 1] == []


@every_notebook
def test_is_stored_ready_to_read(path):
    code = cells(path)
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for output in (output for cell in code for output in cell.outputs):
        assert output.output_type != "error" and output.get("name") != "stderr" and WIDGET not in output.get("data", {})
    assert len(cells(path, "exercise")) >= 2 and path.stat().st_size < 100_000
    for link in re.findall(r"\]\((\S+\.ipynb)\)", path.read_text(encoding="utf-8")):
        assert (FOLDER / link).exists()


def test_the_index_lists_every_notebook():
    listed = re.findall(r"\((\S+\.ipynb)\)", (FOLDER / "README.md").read_text(encoding="utf-8"))
    assert listed == [path.name for path in NOTEBOOKS] != []


def test_a_false_step_stops_a_notebook(run):
    for step in ("equal(('a', [1, 2]), ('b', [1, 2.00001]))", "ascending(('a', 0), ('b', 2), ('c', 1))"):
        with pytest.raises(AssertionError, match="AssertionError: . is (not|above)"):
            run(f"from course import *; {step}")
