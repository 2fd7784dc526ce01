"""The stored baselines are runs of the scripts in `train/`."""

import json
import runpy
from types import SimpleNamespace

import pytest

import throwdown_env as td
from tests.manual import ROOT
from throwdown_env.experiments.entries import stored_baselines
from throwdown_env.experiments.keywords import keyword_defaults
from throwdown_env.experiments.suites import SUITES


@pytest.mark.parametrize("task", SUITES[0].tasks, ids=lambda task: task.name)
def test_the_stored_baselines_are_complete_runs_of_the_scripts(task):
    entries = stored_baselines(SUITES[0])[task.name]["entries"]
    scripts = runpy.run_path(str(ROOT / "train/self_play.py")) | runpy.run_path(str(ROOT / "train/nfsp.py"))
    assert set(entries) == {"ppo", "mmd", "nfsp"}
    for name, runs in entries.items():
        assert [(run["seed"], run["status"], run["game"]) for run in runs] == [
            (seed, "complete", task.game) for seed in range(3)
        ]
        assert all(task.budget <= run["measurements"][-1]["steps"] <= 1.01 * task.budget for run in runs)
        assert all(run["config"] == keyword_defaults(scripts[name]) for run in runs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "name", "share"), [("self_play", "ppo", 0.4), ("self_play", "mmd", 0.4), ("nfsp", "nfsp", 0.7)]
)
def test_each_baseline_learns(file, name, share):
    game = "pairing-hidden:n_pieces=3,deck_size=4"
    policies = []
    run = SimpleNamespace(game=game, budget=250_000, seed=0, log=lambda steps, policy, **_: policies.append(policy))
    runpy.run_path(str(ROOT / f"train/{file}.py"))[name](run, n_games=200, minibatch_size=200)
    assert td.exploit(game, policies[-1]).exploitability < share * td.exploit(game, "random").exploitability


@pytest.mark.parametrize("task", SUITES[1].tasks, ids=lambda task: task.name)
def test_the_stored_sequence_models_are_complete_runs_with_the_tuned_rates(task):
    stored, script = stored_baselines(SUITES[1])[task.name], runpy.run_path(str(ROOT / "train/sequence_models.py"))
    tuning = json.loads((ROOT / "benchmarks/results/tuning.json").read_text())
    assert set(stored["references"]) == {"board", "forgetful", "random"}
    flat = {"linear-attention-flat"} if task.name == "labels-6x6" else set()
    assert stored["entries"].keys() == {"lstm", "transformer", "linear-attention"} | flat
    for name, runs in stored["entries"].items():
        assert [(run["seed"], run["status"], run["game"]) for run in runs] == [
            (seed, "complete", task.game) for seed in range(3)
        ]
        model, tuned_on = name.removesuffix("-flat"), "labels-6x6" if task.allows_labels else "reward-2x4"
        rate = min(tuning[model], key=lambda row: row[tuned_on])["learning_rate"]
        assert script["BASELINES"][model][1 + task.allows_labels] == rate
        config = vars(script["Config"](learning_rate=rate, flat=model != name))
        assert all(run["config"].items() >= config.items() and run["forgetting"]["chance"] for run in runs)
