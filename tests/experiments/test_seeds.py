"""`train` over several seeds."""

import json
import signal
import threading
from pathlib import Path

import pytest

import throwdown_env as td
from tests.cli import running
from tests.cli.running import json_of, refusal_of, text_of
from tests.training.runs import TINY, contents_of, metrics_of
from throwdown_env.training.run_folder import RunFolder

SMALL = {"n_games": 16, "rollout_steps": 4, "steps": 128}


def test_a_seed_gives_the_agent_of_a_single_run_and_the_callback_runs_here(tmp_path):
    heard = []

    def callback(progress):
        heard.append((progress.seed, progress.steps))
        return progress.seed != 6

    first, second = td.train(TINY, seed=5, seeds=2, jobs=2, out=tmp_path / "both", callback=callback, **SMALL)
    alone = td.train(TINY, seed=5, out=tmp_path / "alone", **SMALL)
    assert Path(first.agent).read_bytes() == Path(alone.agent).read_bytes()
    assert sorted(heard) == [(5, 64), (5, 128), (6, 64)]
    assert [(run.folder.name, run.finished) for run in (first, second)] == [("seed-5", True), ("seed-6", False)]
    assert td.compare([first, alone]).groups[0].seeds == [5]
    before = contents_of(tmp_path)
    for flags, message in {
        "--seeds 2": "add --resume",
        "--resume": "add --seeds 2",
        "--resume --seeds 2 --seed 6": "--seed 5, not 6",
        "--resume --seeds 2 --set entropy=0": "another recipe",
        "--resume --seeds 1": "spent their budget",
    }.items():
        assert message in refusal_of("train", TINY, "--out", tmp_path / "both", *flags.split())
    assert contents_of(tmp_path) == before


@pytest.mark.slow
def test_ctrl_c_saves_and_on_resuming_a_failed_seed_loses_no_other(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        td.train(TINY, seed=0, seeds=2, out=tmp_path, callback=lambda _: signal.raise_signal(signal.SIGINT), **SMALL)
    folders = [RunFolder(tmp_path / f"seed-{seed}") for seed in range(2)]
    assert [folder.load()[1].steps for folder in folders] == [64, 0]

    folders[0].checkpoint.write_text("damaged")
    status, out, err = running.run("train", TINY, "--out", tmp_path, "--resume", "--seeds", 2, "--json")
    assert (status, "1 of 2 seeds failed:\n  seed 0: " in err) == (2, True)
    assert [(run["seed"], run["steps"], run["finished"]) for run in json.loads(out)["runs"]] == [(1, 128, True)]

    for path in (folders[0].checkpoint, folders[0].agent):
        path.unlink()
    kept = contents_of(folders[1].path)
    runs = td.train(TINY, seeds=2, out=tmp_path, resume=True)
    assert [(run.seed, run.steps, run.finished) for run in runs] == [(0, 128, True), (1, 128, True)]
    assert contents_of(folders[1].path) == kept


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--seeds 0", "--seeds"),
        ("--seeds 2 --jobs 0", "--jobs"),
        ("--jobs 2", "goes with --seeds"),
        ("--seeds 2 --steps 0", "--steps"),
        ("--seeds 2 --set entropy=-1", "entropy"),
        ("--seeds 2 --opponent absent.py:play", "no file"),
        ("--seeds 2 --resume", "no seeds to resume"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(flags, message, tmp_path):
    assert message in refusal_of("train", TINY, "--out", tmp_path / "runs", *flags.split())
    assert not list(tmp_path.iterdir())


def test_an_opponent_that_cannot_be_sent_is_refused(tmp_path):
    class Locked:
        lock = threading.Lock()

        def probabilities(self, observations, masks):
            return masks / masks.sum(1, keepdims=True)

    with pytest.raises(ValueError, match="must pickle"):
        td.train(TINY, opponent=Locked(), seeds=2, out=tmp_path, **SMALL)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_summary_has_the_mean_and_its_interval_over_the_seeds(tmp_path):
    words = [
        "train",
        "pairing:n_pieces=2,deck_size=3",
        "--steps",
        1,
        "--set",
        "n_games=8",
        "--seeds",
        2,
        "--seed",
        0,
        "--jobs",
        2,
    ]
    printed = json_of(*words, "--out", tmp_path)
    one, other = (metrics_of(tmp_path / f"seed-{seed}")[-1]["mean_return"] for seed in (0, 1))
    mean, reach = (one + other) / 2, 12.7062 * abs(one - other) / 2
    assert reach > 0
    assert printed["summary"]["mean_return"] == {
        "mean": pytest.approx(mean),
        "ci95": pytest.approx([mean - reach, mean + reach], rel=1e-4),
        "seeds": 2,
    }
    assert "95% CI" in text_of(*words, "--out", tmp_path, "--resume")
