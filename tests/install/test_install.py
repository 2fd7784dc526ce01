"""What a user gets from pip, outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.playing import PRESETS

ROOT = Path(__file__).parents[2]
PLAY = """
import importlib.util, throwdown_env as td
assert importlib.util.find_spec("torch") is None
env, agent = td.make("memory"), td.make_agent("ppo", "memory", seed=0)
env.reset(seed=0)
for seat in env.agent_iter():
    env.step(None if env.last()[2] else agent.act(env.observe(seat, **agent.view)))
print(td.__file__)
"""


def run(*command, cwd, **options):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_package_and_its_agents_alone(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"throwdown_env"}
    assert sum(name.endswith(".safetensors") for name in names) == len(PRESETS)


def test_the_wheel_carries_the_licence(wheel):
    files = {Path(name).name: zipfile.ZipFile(wheel).read(name) for name in zipfile.ZipFile(wheel).namelist()}
    assert files["LICENSE"] == (ROOT / "LICENSE").read_bytes()
    assert b"License-Expression: MIT" in files["METADATA"]


def test_a_wheel_and_a_git_url_play_without_extras_and_train_with_them(wheel, tmp_path):
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    python, throwdown = tmp_path / "venv/bin/python", tmp_path / "venv/bin/throwdown"
    install = (python, "-m", "pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt")
    train = (throwdown, "train", "pairing:n_pieces=3", "--steps", "1000", "--json")
    sources = (wheel.as_uri(), f"git+file://localhost{ROOT}")  # Older pips want a host after a name.
    for source in sources:
        run(python, "-m", "pip", "uninstall", "--yes", "throwdown-env", cwd=tmp_path)
        run(*install, f"throwdown-env @ {source}", cwd=tmp_path)
        assert run(python, "-c", PLAY, cwd=tmp_path).startswith(str(tmp_path))
    refusal = subprocess.run(train, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (refusal.returncode, "[train]" in refusal.stderr) == (2, True)
    for source in sources:
        run(python, "-m", "pip", "uninstall", "--yes", "throwdown-env", cwd=tmp_path)
        run(*install, f"throwdown-env[train,sheets] @ {source}", cwd=tmp_path)
        assert (tmp_path / json.loads(run(*train, cwd=tmp_path))["agent"]).is_file()
        found = json.loads(run(throwdown, "exploit", "pairing", "thrifty", "--json", cwd=tmp_path))
        assert found["exploitability"] == pytest.approx(0.5)
        assert "We get 26." in run(throwdown, "advise", ROOT / "docs/round.csv", cwd=tmp_path, stdin=subprocess.DEVNULL)
        advise_sealed = (throwdown, "advise", ROOT / "docs/round.csv", "--order", "sealed")
        assert "We get 25.078 on average." in run(*advise_sealed, cwd=tmp_path, stdin=subprocess.DEVNULL)
        tasks = json.loads(run(throwdown, "benchmark", "mixing", "--json", cwd=tmp_path))["tasks"]
        assert [sum(entry["baseline"] for entry in task["entries"]) for task in tasks] == [5, 4, 5]
        tasks = json.loads(run(throwdown, "benchmark", "equilibrium", "--json", cwd=tmp_path))["tasks"]
        assert [sum(entry["baseline"] for entry in task["entries"]) for task in tasks] == [3] * 4
        words = "benchmark", "memory", "--task", "reward-2x4", "--agent", "random", "--json"
        (task,) = json.loads(run(throwdown, *words, cwd=tmp_path))["tasks"]
        assert [entry["baseline"] for entry in task["entries"]] == [True, True, True, True, False]
        assert task["entries"][-1]["mean"] == pytest.approx(task["references"]["random"])


@pytest.mark.parametrize("has_home", [True, False])
def test_it_plays_where_its_folder_cannot_be_written(wheel, tmp_path, has_home):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    # A file in the place of each cache folder stops root too, which permissions would not.
    for module in (tmp_path / "site").rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_home else home.touch()
    variables = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    variables |= {"PYTHONPATH": str(tmp_path / "site"), "HOME": str(home), "XDG_CACHE_HOME": str(home)}
    script = PLAY.replace('assert importlib.util.find_spec("torch") is None', "")
    assert run(sys.executable, "-c", script, cwd=tmp_path, env=variables).startswith(str(tmp_path))
    assert not has_home or list(home.rglob("*.nbc"))
