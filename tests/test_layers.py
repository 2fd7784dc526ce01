"""Inside the package, a part imports only the parts before it. Games come last, so nothing imports one."""

import ast
from pathlib import Path

import pytest

import throwdown_env

PACKAGE = Path(throwdown_env.__file__).parent
LAYERS = [
    *("version", "errors", "support", "core", "agents", "envs", "text", "evaluation", "play", "recurrent", "training"),
    *("experiments", "adapters", "cli", "games"),
]
RE_EXPORTS = {"__init__", "__main__", "pairing_v0", "memory_v0", "matchup_v0"}
GAMES = [path.parent.name for path in PACKAGE.glob("games/*/__init__.py")]


def imports_in(part):
    """Each file, with the path below the package of each thing that it imports, within functions too."""
    for path in [*PACKAGE.glob(f"{part}.py"), *(PACKAGE / part).rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            assert not (isinstance(node, ast.ImportFrom) and node.level), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                package, *rest = f"{prefix}{alias.name}".split(".")
                if package == PACKAGE.name:
                    yield path.name, rest


def test_everything_has_its_place():
    assert {path.stem for path in PACKAGE.glob("*.py")} | {path.parent.name for path in PACKAGE.glob("*/*.py")} == {
        *LAYERS,
        *RE_EXPORTS,
    }


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_only_go_back(layer):
    allowed = [[name] for name in LAYERS[: LAYERS.index(layer) + 1]]
    assert [entry for entry in imports_in(layer) if entry[1][:1] not in allowed] == []


@pytest.mark.parametrize("game", GAMES)
def test_games_do_not_import_each_other(game):
    assert {rest[1] for _, rest in imports_in(f"games/{game}") if rest[0] == "games"} == {game}


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_nothing_else_switches_on_a_games_name(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        texts = {node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)}
        # A controller of cgroups, and a kind of mistake.
        other_meanings = {"ram.py": {"memory"}, "reveal_mistakes.py": {"pairing"}}.get(path.name, set())
        assert texts & set(GAMES) <= other_meanings, path
