"""Claiming a run's folder, and file systems that get in the way."""

import errno
import json
import os
from pathlib import Path

import pytest

import throwdown_env as td
from tests.cli.running import json_of, refusal_of, run
from tests.training.runs import TINY, metrics_of, rollout, train
from throwdown_env.training import loop as training


def test_a_run_that_starts_meanwhile_gets_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    refusal_of("train", TINY, "--steps", 0)
    assert not list(tmp_path.iterdir())
    make_learner = training.make_learner

    def overtaken(*arguments):
        Path("runs/pairing-1").mkdir(parents=True)
        return make_learner(*arguments)

    monkeypatch.setattr(training, "make_learner", overtaken)
    assert Path(json_of("train", TINY, "--steps", 1)["agent"]).parent == Path("runs/pairing-2")


def test_a_tilde_means_home_with_or_without_a_shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "own.py").write_text("from throwdown_env import picker_max")
    train("~/run", "--opponent", "~/own.py:picker_max")
    expanded = f"{tmp_path}/own.py:picker_max"
    assert json.loads((tmp_path / "run/run.json").read_text())["opponents"] == [expanded]
    assert "spent its budget" in refusal_of("train", TINY, "--out=~/run", "--resume", "--opponent", expanded)


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_mount_without_locks_gets_a_warning(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    status, _, said = run("train", TINY, "--steps", 1, "--out", tmp_path)
    assert status == 0
    assert "has no locks" in said


def test_files_that_are_open_elsewhere_are_reported_and_caught_up(tmp_path, monkeypatch):
    replace = Path.replace

    def as_on_windows(source, target):
        if target.name not in ("checkpoint.safetensors", "run.json", "curve.png"):
            raise PermissionError(errno.EACCES, "Access is denied")
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", as_on_windows)
        status, out, said = run("train", TINY, "--steps", 2 * rollout(), "--out", tmp_path, "--json")
    assert (status, json.loads(out)["steps"]) == (0, 2 * rollout())
    assert [Path(name).name for name in json.loads(out)["not_written"]] == [
        "agent.safetensors",
        "metrics.csv",
        "tensorboard",
    ]
    assert "--resume" in said
    assert not train(tmp_path, "--resume", rollouts=None)["not_written"]
    assert metrics_of(tmp_path)[-1]["steps"] == 2 * rollout()


@pytest.mark.parametrize(("culprit", "out"), [("callback", "run"), ("opponent", None)])
def test_a_run_keeps_its_folder_when_a_users_code_changes_directory(culprit, out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()

    class Wanderer:
        def probabilities(self, observations, masks):
            os.chdir(elsewhere)
            return masks / masks.sum(1, keepdims=True)

    culprits = {"callback": lambda _: os.chdir(elsewhere), "opponent": Wanderer()}
    result = td.train(TINY, out=out, steps=128, n_games=8, rollout_steps=8, **{culprit: culprits[culprit]})
    assert result.folder == tmp_path / (out or "runs/pairing-1")
    assert Path(result.agent).is_file()
    assert (result.folder / "curve.png").is_file()
    assert not list(elsewhere.iterdir())


@pytest.mark.slow
def test_later_seeds_find_their_files_when_the_callback_changes_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text("from throwdown_env import picker_max")
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    settings = {"opponent": "own.py:picker_max", "steps": 64, "n_games": 8, "rollout_steps": 8}
    results = td.train(TINY, out="runs", seed=0, seeds=2, callback=lambda _: os.chdir(elsewhere), **settings)
    assert [result.folder for result in results] == [tmp_path / "runs/seed-0", tmp_path / "runs/seed-1"]
    assert all(Path(result.agent).is_file() for result in results)
    assert not list(elsewhere.iterdir())


def test_a_neighbour_named_snapshots_turns_none_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training.Run, "conclude", lambda self: None)
    Path("runs/snapshots").mkdir(parents=True)
    assert not (td.train(TINY, steps=1).folder / "snapshots").exists()
