"""Inside the package, a part imports only the parts before it. Only the command line imports a game."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import throwdown_env

PACKAGE = Path(throwdown_env.__file__).parent
LAYERS = [
    *(
        "version",
        "errors",
        "support",
        "core",
        "agents",
        "envs",
        "text",
        "reports",
        "evaluation",
        "play",
        "recurrent",
        "training",
    ),
    *("experiments", "adapters", "games", "cli"),
]
RE_EXPORTS = {"__init__", "__main__", "pairing_v0", "memory_v0", "matchup_v0", "sealed_v0"}
GAMES = [path.parent.name for path in PACKAGE.glob("games/*/game.py")]
SHARED = {"reveals", "teams"}  # folders of what two games have in common
ADDRESS = re.compile(rf"{PACKAGE.name}\.(?P<module>[\w.]+)(:[\w.]*)?")
ENTRY_POINTS = PACKAGE / "core" / "registry.py"  # Gymnasium and PettingZoo resolve its strings, and the package never.


def imports_of(path):
    """The path below the package of each thing that it imports, within functions and for types too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        assert not (isinstance(node, ast.ImportFrom) and node.level), f"{path} has a relative import"
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            package, *rest = f"{prefix}{alias.name}".split(".")
            if package == PACKAGE.name:
                yield path.name, rest


def modules_named_in(path):
    """As `imports_of`, for each string that is the address of a module, as `import_module` or `resolve_name` takes."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            address = ADDRESS.fullmatch(node.value)
            if address:
                yield path.name, address["module"].split(".")


def imports_in(part):
    for path in [*PACKAGE.glob(f"{part}.py"), *(PACKAGE / part).rglob("*.py")]:
        yield from imports_of(path)
        if path != ENTRY_POINTS:
            yield from modules_named_in(path)


def test_a_module_that_is_named_in_a_string_counts_as_imported(tmp_path):
    path = tmp_path / "lookup.py"
    path.write_text(
        'resolve_name("throwdown_env.adapters.sb3:load_policy")\n'
        'import_module(f"throwdown_env.games.{name}")\n'
        'print("pass it through throwdown_env.adapters.sb3.as_policy first")\n'
    )
    assert [module[0] for _, module in modules_named_in(path)] == ["adapters", "games"]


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
    assert {rest[1] for _, rest in imports_in(f"games/{game}") if rest[0] == "games"} - SHARED == {game}


@pytest.mark.parametrize("shared", sorted(SHARED))
def test_what_games_share_imports_none_of_them(shared):
    assert {rest[1] for _, rest in imports_in(f"games/{shared}") if rest[0] == "games"} == {shared}


@pytest.mark.parametrize("layer", LAYERS[:-2])
def test_nothing_else_switches_on_a_games_name(layer):
    for path in (PACKAGE / layer).rglob("*.py"):
        texts = {node.value for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Constant)}
        # A controller of cgroups, and names of suites and tasks.
        other_meanings = {"ram.py": {"memory"}, "suites.py": {"memory", "matchup"}}.get(path.name, set())
        assert texts & set(GAMES) <= other_meanings, path


def test_no_files_import_each_other_even_in_a_ring():
    paths = {tuple(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    modules = {name[: len(name) - (name[-1] == "__init__")]: path for name, path in paths.items()}
    graph = {}
    for name, path in modules.items():
        targets = (tuple(rest) for _, rest in imports_of(path))
        graph[name] = {each if each in modules else each[:-1] for each in targets} - {name}
    assert graph["core", "registry"] >= {("core", "game")}
    TopologicalSorter(graph).prepare()
