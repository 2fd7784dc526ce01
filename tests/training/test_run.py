"""`throwdown train` from start to finish, and the folder that it leaves."""

import json
from pathlib import Path

import pytest
from safetensors.numpy import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import throwdown_env as td
from tests.cli.running import refusal_of, text_of
from tests.playing import plain
from tests.training.runs import TINY, contents_of, metrics_of, rollout, train


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "run"
    return folder, train(folder, "--opponent", "max", "--seed", 5, rollouts=12)


def test_the_return_rises(run):
    folder, printed = run
    first, *_, last = metrics_of(folder)
    assert last["ci95_low"] > first["ci95_high"]
    trained, untrained = (td.evaluate(TINY, agent, "max") for agent in (printed["agent"], "random"))
    assert trained.mean_return > (untrained.mean_return + trained.optimum) / 2


def test_what_is_printed(run):
    folder, printed = run
    assert (printed["agent"], printed["steps"]) == (str(folder / "agent.safetensors"), 12 * rollout())
    opponents = [match["opponent"] for match in printed["evaluation"]["by_opponent"]]
    assert opponents == ["max", "first", "random", "just_max", "thrifty"]


def test_the_folder_says_how_the_agent_was_made(run):
    folder, printed = run
    record = json.loads((folder / "run.json").read_text())
    assert (record["game"], record["opponents"], record["seed"]) == (TINY, ["max"], 5)
    assert record["settings"]["deck_size"] == 4
    assert record["command"].startswith(f"throwdown train {TINY} --out")
    assert {"python", "throwdown-env", "torch", "sb3-contrib"} <= set(record["versions"])
    assert metrics_of(folder)[-1]["steps"] == printed["steps"]
    assert (folder / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_tensorboard_reads_the_same_metrics(run):
    folder, _ = run
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("mean_return")
    assert [event.step for event in events] == [row["steps"] for row in metrics_of(folder)]
    assert [event.value for event in events] == pytest.approx([row["mean_return"] for row in metrics_of(folder)])


def test_a_run_is_never_overwritten(run):
    folder, _ = run
    before = contents_of(folder)
    assert "--resume" in refusal_of("train", TINY, "--out", folder, "--steps", 1)
    assert contents_of(folder) == before


def test_seed_and_steps_fix_the_agent_and_each_run_gets_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["train", TINY, "--steps", 2 * rollout()]
    assert "thrifty" in text_of(*command)
    drawn = json.loads(Path("runs/pairing-1/run.json").read_text())["seed"]
    text_of(*command, "--seed", drawn)
    text_of(*command, "--seed", drawn + 1)
    first, again, other = (load_file(f"runs/pairing-{number}/agent.safetensors") for number in (1, 2, 3))
    assert plain(first) == plain(again) != plain(other)


def test_seconds_end_a_run(tmp_path):
    printed = train(tmp_path, "--seconds", 0.05, "--seed", 0, rollouts=None)
    assert printed["finished"]
    assert printed["seconds"] >= 0.05


def test_solo_memory_learns(tmp_path):
    game = "memory-solo:n_rows=2,n_cols=3"
    result = train(tmp_path, "--seed", 0, game=game, rollouts=8)["evaluation"]
    assert result["mean_return"] > (td.evaluate(game, "random").mean_return + result["optimum"]) / 2
