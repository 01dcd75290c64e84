"""Rules for the source as a whole, beside the layers that import-linter holds."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module
from inspect import signature

from pinguard.verdict.checks import CHECKS
from tests.kit.manual import CHECKOUT, examples

SOURCE = CHECKOUT / "resolver"
NODES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): list(
        ast.walk(ast.parse(path.read_bytes()))
    )
    for path in SOURCE.rglob("*.py")
}


def imported(module):
    """Wherever the import stands: in a function and under TYPE_CHECKING too."""
    for node in NODES[module]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in NODES else node.module for name in names)


def test_no_modules_import_each_other():
    # The top module holds the version, and imports the rest only when a caller asks for a name.
    graph = {module: set(imported(module)) for module in NODES if module != "pinguard"}
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


def test_a_class_name_stands_for_one_class():
    classes = (node for nodes in NODES.values() for node in nodes if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


def test_nothing_reaches_into_pip_or_the_table_of_modules():
    assert [m for m in NODES if any(name.startswith("pip._") for name in imported(m))] == []
    attributes = ((m, n) for m in NODES for n in NODES[m] if isinstance(n, ast.Attribute))
    users = [m for m, node in attributes if ast.unparse(node) == "sys.modules"]
    assert users == ["pinguard.cli.bootstrap"]  # It only looks.


def test_every_file_in_checks_is_listed_and_has_the_one_signature():
    files = [name for name in NODES if name.startswith("pinguard.verdict.checks.")]
    assert {import_module(name).check for name in files} == set(CHECKS)
    assert {tuple(signature(check).parameters) for check in CHECKS} == {("environment", "facts")}


def test_the_example_of_a_fact_and_its_check_is_the_real_source():
    files = ("facts/gpu", "facts/table", "verdict/checks/gpu_code")
    for file, excerpt in zip(files, examples("architecture.md", "python"), strict=True):
        assert excerpt in (SOURCE / f"pinguard/{file}.py").read_text(encoding="utf-8")
