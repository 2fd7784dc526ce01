"""The kernel cache saves time, and never changes a result or stops a program."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import throwdown_env
from throwdown_env.core.kernels import compiling as kernel_cache
from throwdown_env.core.kernels.compiling import kernel

ONE_PAIR = """
import throwdown_env as td
from throwdown_env.core.kernels.loops import kernels_of

env = td.make("memory-solo:n_rows=1,n_cols=2")
env.reset(seed=0)
env.step(0), env.step(1)
print(env.infos["player_0"]["points"], sum(kernels_of(env._game).move_one.stats.cache_hits.values()))
"""


def test_an_upgrade_that_changes_only_a_constant_compiles_anew(tmp_path):
    package = Path(throwdown_env.__file__).parent
    copy = shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    variables = os.environ | {"PYTHONPATH": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def start():
        return subprocess.Popen([sys.executable, "-c", ONE_PAIR], cwd=tmp_path, env=variables, stdout=subprocess.PIPE)

    for process in [start(), start()]:  # Both fill the cold cache.
        assert process.communicate()[0].split()[0] == b"1"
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
