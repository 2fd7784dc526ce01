"""What `--resume` goes on with, and what it refuses."""

import json
import shutil

import pytest

from tests.cli.running import refusal_of
from tests.training.runs import TINY, contents_of, metrics_of, rollout, train, updates_in
from throwdown_env.training.run_folder import Checkpoint, RunFolder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train(folder, "--opponent", "max", "--seed", 1, rollouts=2)
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def test_steps_add_to_what_is_spent_and_other_flags_come_from_the_run(folder):
    plan, before = RunFolder(folder).load()
    events = {path: path.stat().st_ino for path in (folder / "tensorboard").iterdir()}
    printed = train(folder, "--resume")
    assert (printed["steps"], printed["seed"]) == (3 * rollout(), 1)
    same_plan, after = RunFolder(folder).load()
    assert same_plan == plan
    assert updates_in(after) == updates_in(before) * 3 / 2
    assert after.metrics[:-1] == before.metrics
    assert metrics_of(folder)[-1]["learning_rate"] == pytest.approx(plan.recipe.rates(2 / 3)[0])
    # A TensorBoard that has these open would not notice if they were replaced.
    assert all(path.stat().st_ino == inode for path, inode in events.items())


def test_a_run_against_a_best_response_resumes(tmp_path):
    train(tmp_path, "--opponent", "best_response:Max")
    printed = train(tmp_path, "--resume")
    assert printed["steps"] == 2 * rollout()
    assert printed["evaluation"]["by_opponent"][0]["opponent"] == "best_response:max"


def test_the_budget():
    budget = Checkpoint(steps=100, seconds=5.0, step_limit=400)
    budget.allow(None, None)
    assert budget.progress == 0.25
    budget.allow(None, 5.0)
    assert (budget.step_limit, budget.time_limit, budget.progress) == (None, 10, 0.5)
    budget.allow(25, 15.0)
    assert (budget.step_limit, budget.time_limit, budget.progress) == (125, 20, 0.8)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("memory --steps 1", "another game"),
        (f"{TINY},reward=margin --steps 1", "another game"),
        (f"{TINY} --steps 1 --self-play", "another recipe"),
        (f"{TINY} --steps 1 --opponent first", "another recipe"),
        (f"{TINY} --steps 1 --seed 2", "another recipe"),
        (f"{TINY} --opponent MAX --seed 1", "spent its budget"),
    ],
)
def test_refusals_change_nothing(folder, arguments, cause):
    before = contents_of(folder)
    assert cause in refusal_of("train", *arguments.split(), "--out", folder, "--resume")
    assert contents_of(folder) == before


def _edit_record(path, change):
    record = json.loads(path.read_text())
    path.write_text(json.dumps(record | change(record)))


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("checkpoint.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-1]), "cut short"),
        ("checkpoint.safetensors", lambda path: path.unlink(), "is missing"),
        ("run.json", lambda path: path.write_text("{"), "damaged"),
        ("run.json", lambda path: _edit_record(path, lambda record: {"format_version": 99}), "newer format"),
        (
            "run.json",
            lambda path: _edit_record(path, lambda record: {"recipe": record["recipe"] | {"epochs": 99}}),
            "another game or recipe",
        ),
    ],
)
def test_a_spoilt_folder(folder, name, spoil, cause):
    spoil(folder / name)
    assert cause in refusal_of("train", TINY, "--out", folder, "--resume", "--steps", 1)


def test_two_processes_never_train_in_one_folder(folder):
    with RunFolder(folder).held():
        assert "another process" in refusal_of("train", TINY, "--out", folder, "--resume", "--steps", 1)


def test_a_run_cut_off_just_after_its_last_checkpoint_is_completed(folder):
    agent = (folder / "agent.safetensors").read_bytes()
    for name in ("agent.safetensors", "metrics.csv", "curve.png"):
        (folder / name).unlink()
    (folder / "tensorboard" / ".events.out.tfevents.0.partial").touch()
    assert train(folder, "--resume", rollouts=None)["steps"] == metrics_of(folder)[-1]["steps"] == 2 * rollout()
    assert (folder / "agent.safetensors").read_bytes() == agent
    assert (folder / "curve.png").exists()
    assert not list(folder.rglob("*.partial"))


def test_a_start_that_wrote_nothing_does_not_block_the_folder(tmp_path):
    (tmp_path / ".lock").touch()
    assert train(tmp_path, "--seed", 0)["finished"]
