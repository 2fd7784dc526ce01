"""The kernel cache saves time, and never changes a result or stops a program."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import throwdown_env
from throwdown_env.core.kernels import cache as kernel_cache
from throwdown_env.core.kernels.compiling import kernel

ONE_PAIR = """
import throwdown_env as td
from throwdown_env.core.kernels.loops import kernels_of

env = td.make("memory-solo:n_rows=1,n_cols=2")
env.reset(seed=0)
env.step(0), env.step(1)
print(env.infos["player_0"]["points"], sum(kernels_of(env._game).move_one.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_an_upgrade_compiles_anew_if_it_changes_a_constant_but_not_if_it_changes_a_scene(tmp_path):
    package = Path(throwdown_env.__file__).parent
    copy = shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def start():
        return subprocess.Popen([sys.executable, "-c", ONE_PAIR], cwd=tmp_path, env=variables, stdout=subprocess.PIPE)

    for process in [start(), start()]:  # Both fill the cold cache.
        assert process.communicate()[0].split()[0] == b"1"
    assert start().communicate()[0].split() == [b"1", b"1"]
    for scene in copy.rglob("scene.py"):  # No kernel depends on these.
        scene.write_text(scene.read_text() + "\nEDITED = True\n")
    assert start().communicate()[0].split() == [b"1", b"1"]
    state = copy / "games" / "memory" / "game.py"
    state.write_text(state.read_text().replace("POINTS = 9", "POINTS = 10"))
    assert start().communicate()[0].split() == [b"1", b"0"]


def total(values):
    return values[0] + values[1]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    return tmp_path


def run_anew():
    """The results for two signatures, and how many came from the cache."""
    compiled = kernel(total)
    return [compiled(np.array([1, 2])), compiled(np.array([0.5, 2]))], sum(compiled.stats.cache_hits.values())


def _swap(one, other):
    first, second = one.read_bytes(), other.read_bytes()
    one.write_bytes(second)
    other.write_bytes(first)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda *paths: [path.write_bytes(b"") for path in paths],
        lambda *paths: [path.write_bytes(path.read_bytes()[:-100]) for path in paths],
        lambda *paths: [path.write_bytes(path.read_bytes().replace(b"\x48", b"\x49")) for path in paths],
        _swap,
    ],
    ids=["empty", "cut short", "changed", "swapped"],
)
def test_a_spoilt_file_is_a_miss_and_is_mended(folder, spoil):
    assert run_anew() == ([3, 2.5], 0)
    spoil(*folder.rglob("*.nbc"))
    assert [run_anew(), run_anew()] == [([3, 2.5], 0), ([3, 2.5], 2)]


def test_a_full_disk_costs_only_time(folder, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(kernel_cache, "write_atomically", fail)
    assert run_anew() == run_anew() == ([3, 2.5], 0)


MODULE = """
from typing import NamedTuple

import numpy as np

from throwdown_env.core.kernels.compiling import inlined, kernel

TABLE = np.array([1, 2])
FACTOR = 10


class Pair(NamedTuple):
    first: int
    second: int


def unrelated():
    return 0


@inlined
def helper(index):
    return TABLE[index] * FACTOR


@kernel
def entry(pair):
    return helper(0) + pair.first
"""


def run_module(path, source):
    """Return the result of the module's kernel, and whether it came from the cache."""
    path.write_text(source)
    module = runpy.run_path(str(path))
    result = module["entry"](module["Pair"](first=100, second=200))
    return result, bool(module["entry"].stats.cache_hits)


@pytest.mark.parametrize(
    ("before", "after", "result", "is_cached"),
    [
        ("return 0", "zero = 0\n    return zero", 110, True),
        ("FACTOR = 10", "FACTOR = 20", 120, False),
        ("[1, 2]", "[3, 2]", 130, False),
        ("] * FACTOR", "] + FACTOR", 111, False),
        ("first: int\n    second: int", "second: int\n    first: int", 110, False),
    ],
    ids=["another function", "a helper's constant", "a table", "a helper", "the order of an argument's fields"],
)
def test_a_kernel_is_keyed_on_what_it_can_depend_on(folder, before, after, result, is_cached):
    path = folder / "module.py"
    assert run_module(path, MODULE) == (110, False)
    assert run_module(path, MODULE.replace(before, after)) == (result, is_cached)
