"""What the source imports: no cycles, and no package that is not declared."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import networkx as nx

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for folder in PROJECT["tool"]["setuptools"]["package-dir"].values()
    if folder != "api"
    for path in (ROOT / folder).rglob("*.py")
}


def imports(node):
    """Those that can run, in functions too."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield node
    for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
    for child in node.orelse if for_types else ast.iter_child_nodes(node):
        yield from imports(child)


def test_no_modules_import_each_other():
    graph = nx.DiGraph()
    for module, path in SOURCES.items():
        package = path.relative_to(ROOT).parts[:-1]
        for node in imports(ast.parse(path.read_text(encoding="utf-8"))):
            if level := getattr(node, "level", 0):
                above = [*package[: len(package) + 1 - level], *filter(None, [node.module])]
                for name in node.names:
                    inner = ".".join([*above, name.name])
                    graph.add_edge(module, inner if inner in SOURCES else ".".join(above))
    assert graph.has_edge("scenarios.scenario", "scenarios.conditions")
    assert cycles(graph) == []


def test_no_folders_import_each_other_even_for_types():
    graph = nx.DiGraph()
    for path in SOURCES.values():
        folder = path.relative_to(ROOT).parent
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            for name in node.names if getattr(node, "level", 0) else ():
                above = folder.parts[: len(folder.parts) + 1 - node.level]
                target = Path(*above, *(node.module or "").split("."), name.name)
                found = next(each for each in (target, *target.parents) if (ROOT / each).is_dir())
                graph.add_edge(folder.as_posix(), found.as_posix())
    assert graph.has_edge("agents/rules", "agents")
    assert cycles(graph) == []


def cycles(graph):
    return [sorted(group) for group in nx.strongly_connected_components(graph) if len(group) > 1]


def test_every_imported_package_is_declared():
    def plain(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    extras = PROJECT["project"]["optional-dependencies"]
    for_users = [it for extra in extras.keys() - {"dev", "bench"} for it in extras[extra]]
    requirements = [*PROJECT["project"]["dependencies"], *for_users]
    declared = {plain(re.match(r"[\w.-]+", it)[0]) for it in requirements}
    distributions, missing = packages_distributions(), {}
    for module, path in SOURCES.items():
        for node in imports(ast.parse(path.read_text(encoding="utf-8"))):
            names = (
                [it.name for it in node.names] if isinstance(node, ast.Import) else [node.module]
            )
            for name in () if getattr(node, "level", 0) else names:
                top = name.partition(".")[0]
                providers = set(map(plain, distributions.get(top, [top])))
                if top not in sys.stdlib_module_names and not providers & declared:
                    missing[top] = module
    assert not missing, f"Declare these in pyproject.toml: {missing}"
