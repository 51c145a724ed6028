"""The layers, and what must not be imported."""

import ast
import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
TOP_DOWN = ["cli", "reports", "scenarios", "inference", "environments", "agents", "runtime"]


def imported_folders(path):
    package = path.relative_to(ROOT).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            assert not any(it.name.startswith("mesa_reciprocity") for it in node.names), path
        elif isinstance(node, ast.ImportFrom):
            assert node.level or not node.module.startswith("mesa_reciprocity"), path
            if node.level > len(package):
                yield from (
                    [node.module.split(".")[0]] if node.module else [it.name for it in node.names]
                )


@pytest.mark.parametrize("folder", TOP_DOWN)
def test_a_folder_imports_only_those_below_it(folder):
    allowed = set(TOP_DOWN[TOP_DOWN.index(folder) :])
    for path in (ROOT / folder).rglob("*.py"):
        assert set(imported_folders(path)) <= allowed, path


@pytest.mark.parametrize("folder", TOP_DOWN[:-1])
def test_every_public_name_exists(folder):
    package = importlib.import_module(f"mesa_reciprocity.{folder}")
    assert package.__all__
    assert [name for name in package.__all__ if not hasattr(package, name)] == []


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from mesa_reciprocity.cli import main;"
        "main(['--help'], standalone_mode=False);"
        "assert not {'numpy', 'pandas', 'pydantic', 'matplotlib'} & set(sys.modules)"
    )
    assert (
        b"simulate"
        in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    )
