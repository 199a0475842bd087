"""Data flows one way: a stage imports only the stages before it, and says so at the top of each file."""

import ast
import tomllib

import networkx as nx
import pytest
from support import ROOT

ORDER = """model cache toolchain inputs binary sass analysis source causes fixes compare engine report
    api editor cli __main__ __init__""".split()  # noqa: SIM905
# Our own modules load late only where a command is dispatched or a worker starts.
MAY_DEFER = ("diagnose.api", "diagnose.cli.", "diagnose.engine.worker")
FILES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in ROOT.glob("diagnose/**/*.py")
}


def stage_of(module):
    return module.split(".")[1] if "." in module else "__init__"


def imported_by(module):
    """Type-only and deferred imports count too."""
    for node in ast.walk(FILES[module]):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "diagnose":
            for alias in node.names:
                yield f"{node.module}.{alias.name}" if f"{node.module}.{alias.name}" in FILES else node.module
    yield from deferred_by(module)


def deferred_by(module):
    for node in ast.walk(FILES[module]):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "LazyModule" and node.args[0].value in FILES:
            yield node.args[0].value


@pytest.mark.parametrize("module", FILES)
def test_a_module_imports_no_later_stage(module):
    place = ORDER.index(stage_of(module))
    assert [other for other in imported_by(module) if ORDER.index(stage_of(other)) > place] == []


def test_no_modules_import_each_other():
    graph = nx.DiGraph([(module, other) for module in FILES for other in imported_by(module)])
    assert list(nx.simple_cycles(graph, length_bound=8)) == []


def test_no_import_hides_in_a_function():
    functions = [(m, node) for m, tree in FILES.items() for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    hiding = [(m, f.name) for m, f in functions if any(isinstance(n, ast.Import | ast.ImportFrom) for n in ast.walk(f))]
    assert hiding == []


def test_our_modules_load_late_only_at_dispatch_and_worker_start():
    assert [module for module in FILES if any(deferred_by(module)) and not module.startswith(MAY_DEFER)] == []


def test_no_syntax_node_leaves_source():
    parsers = {"tree_sitter", "ast"}
    for module, tree in FILES.items():
        nodes = list(ast.walk(tree))
        used = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        used |= {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
        if stage_of(module) != "source":
            assert not used & parsers and "diagnose.source.cuda.syntax" not in set(imported_by(module)), module


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("diagnose/**/__init__.py")}
    assert set(listed) == found | {"diagnose.grammars", "diagnose.samples"}
