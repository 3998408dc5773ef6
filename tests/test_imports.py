"""No module imports itself by way of others, not even inside a function or for its annotations."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest


def imports(package):
    """For each module, those of the package that it names in any import statement."""
    paths = {".".join(path.relative_to(package.parent).with_suffix("").parts): path for path in package.rglob("*.py")}
    graph = {name.removesuffix(".__init__"): set() for name in paths}
    for name, path in paths.items():
        found = graph[name.removesuffix(".__init__")]
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                found.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                found.update(child if (child := f"{base}.{alias.name}") in graph else base for alias in node.names)
        found.intersection_update(graph)
    return graph


def test_there_is_no_import_circle():
    graph = imports(Path(__file__).parents[1] / "ssvm_cvx")
    assert "ssvm_cvx.numerics.cloud" in graph["ssvm_cvx.numerics.frame"]
    TopologicalSorter(graph).prepare()


@pytest.mark.parametrize("back", ["if TYPE_CHECKING:\n    from .a import A", "def f():\n    import package.a"])
def test_a_hidden_circle_is_found(back, tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "a.py").write_text("from . import b")
    (package / "b.py").write_text(back)
    with pytest.raises(CycleError):
        TopologicalSorter(imports(package)).prepare()
