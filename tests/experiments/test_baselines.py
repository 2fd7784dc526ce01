"""The stored baselines are runs of the scripts in `train/`."""

import json
import runpy
from types import SimpleNamespace

import pytest

import throwdown_env as td
from benchmarks.baselines import ENTRIES, MORE_SEEDS, entries_of, tuned_settings
from benchmarks.candidates import FOR_MIXING, LEARNING_RATES
from tests.manual import ROOT
from throwdown_env.experiments.entries import stored_baselines
from throwdown_env.experiments.keywords import keyword_defaults
from throwdown_env.experiments.suites import SUITES, find_suite


@pytest.mark.parametrize("task", SUITES[0].tasks, ids=lambda task: task.name)
@pytest.mark.needs_torch
def test_the_stored_baselines_are_complete_runs_of_the_scripts(task):
    entries = stored_baselines(SUITES[0])[task.name]["entries"]
    scripts = runpy.run_path(str(ROOT / "train/self_play.py")) | runpy.run_path(str(ROOT / "train/nfsp.py"))
    assert set(entries) == {"ppo", "mmd", "nfsp"}
    for name, runs in entries.items():
        assert [(run["seed"], run["status"], run["game"]) for run in runs] == [
            (seed, "complete", task.game) for seed in range(3)
        ]
        assert all(task.budget <= run["measurements"][-1]["steps"] <= 1.01 * task.budget for run in runs)
        implied = {"hand_in_magnet": False}  # A run without this keyword handed in the learner.
        assert all(implied | run["config"] == implied | keyword_defaults(scripts[name]) for run in runs)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "name", "share"), [("self_play", "ppo", 0.4), ("self_play", "mmd", 0.4), ("nfsp", "nfsp", 0.7)]
)
@pytest.mark.needs_torch
def test_each_baseline_learns(file, name, share):
    game = "pairing-hidden:n_pieces=3,deck_size=4"
    policies = []
    run = SimpleNamespace(game=game, budget=250_000, seed=0, log=lambda steps, policy, **_: policies.append(policy))
    runpy.run_path(str(ROOT / f"train/{file}.py"))[name](run, n_games=200, minibatch_size=200)
    assert td.exploit(game, policies[-1]).exploitability < share * td.exploit(game, "random").exploitability


@pytest.mark.slow
@pytest.mark.parametrize(("name", "settings"), [("rnad", {"average_rate": 0.1}), ("psro", {"n_responses": 20})])
@pytest.mark.needs_torch
def test_the_algorithms_that_mix_approach_an_equilibrium_of_three_members(name, settings):
    game = "sealed:matrix=0.6 0.3 0.5/0.2 0.7 0.5/0.5 0.5 0.9"
    logged = []
    run = SimpleNamespace(game=game, budget=800_000, seed=0, log=lambda *call, **_: logged.append(call))
    runpy.run_path(str(ROOT / f"train/{name}.py"))[name](run, **settings)
    steps, policy = logged[-1]
    assert run.budget <= steps <= 1.01 * run.budget
    assert td.exploit(game, policy).exploitability < td.exploit(game, "maximin").exploitability / 4


@pytest.mark.needs_torch
def test_each_baseline_of_mixing_tries_as_many_settings_which_its_script_takes():
    assert FOR_MIXING.keys() == ENTRIES["mixing"].keys()
    for name, candidates in FOR_MIXING.items():
        file, function = ENTRIES["mixing"][name].split(":")
        defaults = keyword_defaults(runpy.run_path(str(ROOT / "train" / file))[function])
        assert all(settings.keys() <= defaults.keys() for settings in candidates)
        assert len({json.dumps(defaults | settings) for settings in candidates}) == 16


def test_the_stored_tuning_of_mixing_is_of_those_settings():
    tuning = json.loads((ROOT / "benchmarks/results/tuning.json").read_text())["mixing"]
    assert {name: [row["settings"] for row in rows] for name, rows in tuning.items()} == FOR_MIXING


@pytest.mark.parametrize("task", find_suite("mixing").tasks, ids=lambda task: task.name)
@pytest.mark.needs_torch
def test_the_stored_runs_of_mixing_have_the_tuned_settings_as_do_the_scripts(task):
    suite = find_suite("mixing")
    entries = stored_baselines(suite)[task.name]["entries"]
    assert set(entries) == set(entries_of(suite, task))
    for name, runs in entries.items():
        file, function = ENTRIES["mixing"][name].split(":")
        script = runpy.run_path(str(ROOT / "train" / file))
        tuned = keyword_defaults(script[function]) | tuned_settings(suite, name)
        assert [(run["seed"], run["status"]) for run in runs] == [
            (seed, "complete") for seed in range(MORE_SEEDS[task.name])
        ]
        assert all(run["config"] == tuned for run in runs)
        offered_to_users = script.get(f"{function}_for_mixing", script[function])
        assert keyword_defaults(offered_to_users) == tuned


@pytest.mark.needs_torch
def test_the_magnet_can_be_handed_in_and_lags_behind_the_learner():
    game = "sealed:matrix=0.6 0.3 0.5/0.2 0.7 0.5/0.5 0.5 0.9"
    mmd = runpy.run_path(str(ROOT / "train/self_play.py"))["mmd"]
    batch = td.make_batch(game, 1, seed=0)

    def distance_from_uniform(**settings):
        logged = []
        mmd(SimpleNamespace(game=game, budget=8_000, seed=0, log=lambda *call, **_: logged.append(call)), **settings)
        _, policy = logged[-1]
        return abs(policy.probabilities(batch.observation, batch.action_mask) - 1 / 3).max()

    assert 0 < distance_from_uniform(hand_in_magnet=True) < distance_from_uniform() / 2
    with pytest.raises(ValueError, match="needs a magnet_rate above 0"):
        distance_from_uniform(hand_in_magnet=True, magnet_rate=0)


@pytest.mark.parametrize(("file", "name"), [("self_play", "ppo"), ("rnad", "rnad"), ("psro", "psro")])
@pytest.mark.needs_torch
def test_a_game_of_varying_length_is_refused_where_a_rollout_would_never_end(file, name):
    run = SimpleNamespace(game="memory:n_rows=2", budget=10**6, seed=0)
    with pytest.raises(ValueError, match="equally long"):
        runpy.run_path(str(ROOT / f"train/{file}.py"))[name](run)


def test_the_references_of_mixing_are_the_agents_figures():
    stored = stored_baselines(find_suite("mixing"))
    assert all(set(task["references"]) == {"maximin", "greedy", "random"} for task in stored.values())
    for name in ("maximin", "greedy", "random"):
        (task,) = td.benchmark("mixing", tasks="drawn", agent=name).tasks
        (entry,) = [entry for entry in task.entries if not entry.baseline]
        assert entry.mean == pytest.approx(stored["drawn"]["references"][name])
    assert stored["six"]["references"] == pytest.approx({"maximin": 0.7, "greedy": 1.5, "random": 1.875833})


def test_the_shipped_agents_argmax_beats_every_baseline_of_equilibrium():
    """As the manual says."""
    for task in td.benchmark("equilibrium", tasks=["hidden", "open"]).tasks:
        assert task.references["shipped ppo's argmax"] < min(min(entry.values) for entry in task.entries)


def tuned_rate(rows, task):
    """The best one. A rate at an end of the range must beat all inner ones by 5%."""
    best = min(rows, key=lambda row: row[task])
    best_inner = min(rows[1:-1], key=lambda row: row[task])
    return (best if 1.05 * best[task] < best_inner[task] else best_inner)["learning_rate"]


@pytest.mark.needs_torch
def test_each_sequence_model_has_the_tuned_rates_of_one_search():
    script = runpy.run_path(str(ROOT / "train/sequence_models.py"))
    tuning = json.loads((ROOT / "benchmarks/results/tuning.json").read_text())["memory"]
    for name, baseline in script["BASELINES"].items():
        assert [row["learning_rate"] for row in tuning[name]] == list(LEARNING_RATES)
        assert baseline.reward_rate == tuned_rate(tuning[name], "reward-2x4")
        assert baseline.labels_rate == tuned_rate(tuning[name], "labels-6x6")


@pytest.mark.parametrize("task", SUITES[1].tasks, ids=lambda task: task.name)
@pytest.mark.needs_torch
def test_the_stored_sequence_models_are_complete_runs_of_the_script(task):
    stored = stored_baselines(SUITES[1])[task.name]
    script = runpy.run_path(str(ROOT / "train/sequence_models.py"))
    assert set(stored["references"]) == {"board", "forgetful", "random", "sweep"}
    assert set(stored["entries"]) == set(entries_of(SUITES[1], task))
    for name, runs in stored["entries"].items():
        assert [(run["seed"], run["status"], run["game"]) for run in runs] == [
            (seed, "complete", task.game) for seed in range(MORE_SEEDS.get(task.name, 3))
        ]
        baseline = script["BASELINES"][name.removesuffix("-flat")]
        rate = baseline.labels_rate if task.allows_labels else baseline.reward_rate
        config = script["Config"](learning_rate=rate, flat=name.endswith("-flat"))
        network = script["Policy"](task.game, baseline.layer, config).network
        sizes = {
            "parameters": sum(weights.numel() for weights in network.parameters()),
            "state_size": sum(part.numel() for state in network.initial_state(1) for part in state),
        }
        assert all(run["config"] == vars(config) | sizes and run["forgetting"]["chance"] for run in runs)
