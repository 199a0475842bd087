"""Data flows one way: a stage imports only the stages before it."""

import ast

import pytest
from support import ROOT

ORDER = """model toolchain inputs binary sass analysis source causes fixes report
    compare engine api cli __main__ __init__""".split()  # noqa: SIM905
# A report offers its own text and graphs, and a worker loads the analysis late. These import inside a function.
LATE = {"model": {"analysis", "report"}, "worker": {"diagnosis"}}


def stages_imported(node):
    if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "diagnose":
        return set(node.module.split(".")[1:2] or [alias.name for alias in node.names])
    return set()


@pytest.mark.parametrize("stage", ORDER)
def test_a_stage_imports_only_earlier_ones(stage):
    files = [*ROOT.glob(f"diagnose/{stage}.py"), *ROOT.glob(f"diagnose/{stage}/*.py")]
    earlier = set(ORDER[: ORDER.index(stage) + 1])
    assert files
    for file in files:
        tree = ast.parse(file.read_text())
        assert set().union(*map(stages_imported, tree.body)) <= earlier, file
        assert set().union(*map(stages_imported, ast.walk(tree))) <= earlier | LATE.get(stage, set()), file


def test_every_stage_has_its_place():
    assert {path.parts[0].removesuffix(".py") for path in relative_sources()} == set(ORDER)


def relative_sources():
    return [path.relative_to(ROOT / "diagnose") for path in ROOT.glob("diagnose/**/*.py")]
