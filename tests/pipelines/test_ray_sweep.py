"""train/ray_sweep.py with the real Ray Tune. Run under `.ci/loopback-only`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import throwdown_env as td
from tests.pipelines.scripts import TRAIN

GAME = "pairing-hidden:n_pieces=3,deck_size=4"
STEPS = 20_000

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("loopback_only")]


def sweep(out, *flags):
    command = [sys.executable, TRAIN / "ray_sweep.py", "--game", GAME, "--steps", STEPS, "--out", out, *flags]
    return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", timeout=600, check=False)


def groups_of(out, *flags):
    done = sweep(out, *flags)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    assert f"Report: {out / 'report.html'}" in done.stdout
    return json.loads((out / "comparison.json").read_text())["groups"]


def test_a_run_of_the_sweep_is_the_run_that_train_gives(tmp_path):
    (group,) = groups_of(tmp_path / "sweep", "--samples", 1, "--seeds", 1, "--seed", 3)
    (trial,) = (tmp_path / "sweep/tune").glob("*/params.json")
    run = td.train(GAME, self_play=True, steps=STEPS, out=tmp_path / "here", **json.loads(trial.read_text()))
    assert group["seeds"] == [3]
    assert Path(group["runs"][0], "agent.safetensors").read_bytes() == (run.folder / "agent.safetensors").read_bytes()
    assert json.loads(trial.with_name("result.json").read_text().splitlines()[-1])["steps"] == run.steps


def test_on_two_nodes_each_setting_gets_every_seed(cluster, tmp_path):
    groups = groups_of(tmp_path, "--samples", 2, "--seeds", 2, "--address", cluster[0])
    assert [group["seeds"] for group in groups] == [[0, 1], [0, 1]]
    assert all(set(group["settings"]) == {"learning_rate", "entropy"} for group in groups)


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "mine").write_text("mine")
    done = sweep(tmp_path)
    assert (done.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["mine"])
    assert "not an empty folder" in done.stderr
