"""Inside the package, a part imports only the parts before it."""

import ast
from pathlib import Path

import pytest

import throwdown_env

PACKAGE = Path(throwdown_env.__file__).parent
PARTS = [
    "games",
    "engine",
    "solvers",
    "agents",
    "envs",
    "evaluation",
    "play",
    "recurrent",
    "training",
    "adapters",
    "cli",
]
# The package's front doors. Its other single modules are helpers, which come before all parts.
DOORS = ("__init__", "__main__", "pairing_v0", "memory_v0")


def level_of(name):
    if name in PARTS:
        return PARTS.index(name)
    return -1 if name not in DOORS and (PACKAGE / f"{name}.py").is_file() else len(PARTS)


def imports_of(path):
    """The parts and modules directly under the package that a file imports, within functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, name, *_ = f"{prefix}{alias.name}.__init__".split(".")
                if package == PACKAGE.name:
                    yield name


def test_every_folder_has_its_place():
    assert {path.parent.name for path in PACKAGE.glob("*/*.py")} <= set(PARTS)


@pytest.mark.parametrize("part", [*PARTS, "helpers"])
def test_imports_only_go_back(part):
    helpers = [path for path in PACKAGE.glob("*.py") if path.stem not in DOORS]
    paths, level = (helpers, -1) if part == "helpers" else ((PACKAGE / part).rglob("*.py"), level_of(part))
    assert [(path.name, name) for path in paths for name in imports_of(path) if level_of(name) > level] == []
