"""The recorder, in a loop of the user's."""

import argparse
import json
import random
import sys
import threading
from contextlib import suppress
from functools import partial
from types import MappingProxyType

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

import throwdown_env as td
from tests.cli.running import json_of, refusal_of
from tests.manual import ROOT
from tests.training.runs import metrics_of
from throwdown_env.agents.agent import unchecked_player
from throwdown_env.core.registry import resolve_game
from throwdown_env.experiments import scoring

GAME = "pairing-hidden:n_pieces=3,deck_size=4"


def recording(folder):
    return json.loads((folder / "recording.json").read_text())


class Counting:
    n_calls = 0

    def probabilities(self, observations, masks):
        self.n_calls += 1
        random.random(), np.random.random(), torch.rand(1)  # noqa: NPY002
        return masks / masks.sum(1, keepdims=True)


def test_it_measures_exactly_and_only_when_that_is_due(tmp_path):
    policy, asked = Counting(), []
    with td.Recorder(GAME, tmp_path, name="mine", seed=3, budget=1000, config={"rate": np.float32(0.5)}) as run:
        assert (run.game, run.seed, run.budget, run.task, run.oracle) == (GAME, 3, 1000, None, None)
        for steps in [*range(0, 1000, 30), 1010]:
            before = policy.n_calls
            run.log(steps, policy, loss=torch.tensor(steps / 2, requires_grad=True))
            asked += [steps] * (policy.n_calls > before)
    rows = metrics_of(tmp_path)
    assert asked == [row["steps"] for row in rows] == [120, 210, 300, 420, 510, 600, 720, 810, 900, 1010]
    assert [row["exploitability"] for row in rows] == pytest.approx([td.exploit(GAME, "random").exploitability] * 10)
    assert rows[-1]["loss"] == 505
    assert (recording(tmp_path)["status"], recording(tmp_path)["config"]) == ("complete", {"rate": 0.5})


def test_it_leaves_the_generators_and_the_modes_alone(tmp_path):
    batch = td.make_batch(GAME, 1)
    network = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(batch.observation.shape[1], 5))

    def states():
        return random.getstate(), np.random.get_state()[1:3][1], torch.get_rng_state().tolist()  # noqa: NPY002

    before = states()
    with td.Recorder(GAME, tmp_path, budget=2) as run:
        run.log(1, Counting())
        run.log(2, td.adapters.torch.as_policy(network))
    assert states() == before
    assert all(module.training for module in network.modules())


@pytest.mark.parametrize(
    ("game", "metrics"),
    [
        ("memory:n_rows=2", {"regret"}),
        ("memory-solo-no-recall:n_rows=2", {"regret"}),
        ("matchup:n_pieces=2", {"exploitability"}),
        ("pairing-large", set()),
        ("memory:n_rows=2,n_players=3", set()),
    ],
)
def test_any_game_gets_the_strictest_measure_that_it_has(game, metrics, tmp_path):
    with td.Recorder(game, tmp_path, budget=1) as run:
        run.log(1, "random")
    assert set(metrics_of(tmp_path)[0]) == {"steps", "seconds", "mean_return", *metrics}


def test_compare_takes_it_beside_our_own_runs_and_an_earlier_recording(tmp_path):
    td.train(GAME, self_play=True, steps=1, n_games=8, out=tmp_path / "ours")
    for seed, agent in enumerate(["random", "optimal"]):
        with td.Recorder(GAME, tmp_path / f"mine/seed-{seed}", name="mine", seed=seed, budget=5) as run:
            run.log(5, agent)
    groups = {group.name: group for group in td.compare([tmp_path, ROOT / "tests/data/formats/recording-1"]).groups}
    assert len(groups) == 3
    (mine,) = (group for name, group in groups.items() if "name=mine" in name)
    assert mine.values == pytest.approx([td.exploit(GAME, name).exploitability for name in ("random", "optimal")])


def test_a_used_folder_is_never_overwritten(tmp_path):
    td.Recorder(GAME, tmp_path / "run", budget=1)
    for folder in (tmp_path / "run", tmp_path):
        with pytest.raises(ValueError, match=r"earlier run|not an empty folder"):
            td.Recorder(GAME, folder, budget=2)
    assert recording(tmp_path / "run")["budget"] == 1


@pytest.mark.parametrize(("scalars", "cause"), [({"regret": 1}, "another name"), ({"loss": [1, 2]}, "one number")])
def test_a_figure_that_cannot_be_stored_is_refused(scalars, cause, tmp_path):
    with pytest.raises((ValueError, TypeError), match=cause), td.Recorder(GAME, tmp_path, budget=1) as run:
        run.log(1, "random", **scalars)


def test_in_an_sb3_callback_and_the_saved_model_as_an_agent(tmp_path):
    class Log(BaseCallback):
        def _on_step(self):
            run.log(self.num_timesteps, td.adapters.sb3.as_policy(self.model))
            return True

    model = MaskablePPO("MlpPolicy", td.make_sb3_env(GAME, n_envs=8, seed=0), n_steps=8, n_epochs=1, seed=0)
    with td.Recorder(GAME, tmp_path / "run", budget=128) as run:
        model.learn(128, Log())
    assert (len(metrics_of(tmp_path / "run")), recording(tmp_path / "run")["status"]) == (10, "complete")
    assert [group.name for group in td.compare(tmp_path / "run").groups] == ["mine"]
    model.save(path := tmp_path / "model.zip")
    expected = td.exploit(GAME, td.adapters.sb3.as_policy(model)).exploitability
    assert json_of("exploit", GAME, f"sb3_pickle:{path}")["exploitability"] == pytest.approx(expected)
    assert f"can run any code. If you trust it, name it as sb3_pickle:{path}" in refusal_of("exploit", GAME, path)
    assert "is not a model" in refusal_of("exploit", GAME, f"sb3_pickle:{tmp_path}/run/metrics.csv")


@pytest.mark.parametrize("kind", ["PPO", "A2C", "DQN", "recurrent"])
def test_each_kind_of_saved_model_is_told_from_its_file(kind, tmp_path):
    env = td.make_sb3_env(GAME, n_envs=2, seed=0, illegal_action="random")
    sb3 = pytest.importorskip("stable_baselines3")
    model = (
        td.MaskableRecurrentPPO("MlpLstmPolicy", env, n_steps=8, batch_size=16)
        if kind == "recurrent"
        else getattr(sb3, kind)("MlpPolicy", env, **({"n_steps": 32} if kind == "PPO" else {}))
    )
    model.learn(16).save(path := tmp_path / "model.zip")
    saved, live = (
        td.evaluate(GAME, each, "max", games=50) for each in (f"sb3_pickle:{path}", td.adapters.sb3.as_policy(model))
    )
    assert saved.mean_return == live.mean_return


def test_it_takes_the_regret_where_only_built_in_agents_are_quick_to_exploit(tmp_path):
    game = "pairing:n_pieces=8,shuffle=true"
    with td.Recorder(game, tmp_path, budget=1) as run:
        run.log(1, td.adapters.torch.as_policy(lambda observations: observations[:, :10]))
    assert td.compare(tmp_path).groups[0].metric == "regret"


def exploitability(agent):
    return td.exploit(GAME, agent).exploitability


class Named:
    """It plays as a built-in agent does, and notes that it was asked."""

    def __init__(self, name):
        self.agent = td.make_agent(name, GAME)
        self.was_asked = False

    def probabilities(self, observations, masks):
        self.was_asked = True
        return self.agent.probabilities(observations, masks)


@pytest.mark.parametrize(
    ("calls", "counts", "measured"),
    [
        ([1000, 1000], 1, [0, 1]),
        ([1000, 1004, 1010], 2, [0, 2]),
        ([1000, 1011], 0, [0]),
        ([1002, 1004, 2000], 0, [0]),
    ],
)
def test_the_figure_is_that_of_the_last_policy_within_the_budget(calls, counts, measured, tmp_path):
    names = ["random", "max", "thrifty"]
    policies = [Named(name) for name in names]
    with td.Recorder(GAME, tmp_path, budget=1000) as run:
        for steps, policy in zip(calls, policies, strict=False):
            run.log(steps, policy)
    (group,) = td.compare(tmp_path).groups
    assert len({exploitability(name) for name in names}) == 3
    assert (recording(tmp_path)["status"], group.steps) == ("complete", [calls[counts]])
    assert group.values == [pytest.approx(exploitability(names[counts]))]
    assert [index for index, policy in enumerate(policies) if policy.was_asked] == measured
    assert exploitability(f"pickle:{tmp_path}/policy.pkl") == pytest.approx(group.values[0])


def test_a_run_is_not_complete_while_its_last_policy_waits_to_be_measured(tmp_path):
    with suppress(KeyboardInterrupt), td.Recorder(GAME, tmp_path, budget=1) as run:
        run.log(1, "random")
        run.log(1, "max")
        raise KeyboardInterrupt
    assert recording(tmp_path)["status"] == "unfinished"


@pytest.mark.parametrize(
    "afterwards",
    [lambda run: sys.exit(0), lambda run: sys.exit(3), lambda run: 1 / 0, lambda run: run.log(5, "max")],
    ids=["exit 0", "exit 3", "error", "backwards"],
)
def test_what_a_run_does_after_its_budget_does_not_fail_it(afterwards, tmp_path):
    with (
        pytest.raises((SystemExit, ZeroDivisionError, ValueError)) as raised,
        td.Recorder(GAME, tmp_path, budget=10) as run,
    ):
        run.log(10, "random")
        afterwards(run)
    assert recording(tmp_path)["status"] == "complete"
    assert recording(tmp_path)["cause"].startswith("it raised") != (getattr(raised.value, "code", 1) == 0)
    assert td.compare(tmp_path).groups[0].values == [pytest.approx(exploitability("random"))]


def test_an_exit_before_the_budget_fails_the_run(tmp_path):
    with pytest.raises(SystemExit), td.Recorder(GAME, tmp_path, budget=10) as run:
        run.log(5, "random")
        sys.exit(0)
    assert "short of the budget" in recording(tmp_path)["cause"]


def test_a_figure_called_time_drops_no_column(tmp_path):
    with td.Recorder(GAME, tmp_path, budget=1) as run:
        run.log(1, "random", time=1.0)
    (row,) = metrics_of(tmp_path)
    assert (row["time"], row["exploitability"]) == (1, pytest.approx(exploitability("random")))


def test_a_metrics_file_that_cannot_be_written_loses_nothing(tmp_path, capsys):
    with td.Recorder(GAME, tmp_path, budget=2) as run:
        (tmp_path / "metrics.csv").mkdir()
        run.log(1, "max")
        run.log(2, "random")
    assert capsys.readouterr().err.count("cannot write") == 1
    assert recording(tmp_path)["status"] == "complete"
    assert td.compare(tmp_path).groups[0].values == [pytest.approx(exploitability("random"))]


def test_a_change_of_the_working_directory_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with td.Recorder(GAME, "run", budget=1) as run:
        monkeypatch.chdir(tmp_path.parent)
        run.log(1, "random")
    assert recording(tmp_path / "run")["status"] == "complete"


def groups_with(configs, tmp_path):
    for seed, config in enumerate(configs):
        with td.Recorder(GAME, tmp_path / f"seed-{seed}", seed=seed, budget=1, config=config) as run:
            run.log(1, "random")
    return td.compare(tmp_path).groups


def schedule(rate):
    return lambda progress: rate * progress


def test_seeds_are_pooled_whatever_their_configs_hold(tmp_path):
    def config(seed):
        args = argparse.Namespace(seed=seed, out=str(tmp_path / f"seed-{seed}"), schedule=schedule(0.1))
        return vars(args) | {
            "name": "theirs",
            "steps": 7,
            "nested": MappingProxyType({"env": MappingProxyType({"seed": seed, "size": np.int64(3)})}),
            "by_size": {np.int64(4): float("inf")},
            "activation": partial(torch.nn.functional.relu, inplace=True),
            "thing": object(),
            "tags": {"b", "a"},
        }

    configs = [config(0), config(1)]
    (group,) = groups_with(configs, tmp_path)
    assert group.seeds == [0, 1]
    shared = json_of("compare", tmp_path)["shared"]
    expected = {"name": "mine", "config.name": "theirs", "steps": 1, "config.steps": 7, "tags": ["a", "b"]}
    expected |= {"nested": {"env": {"size": 3}}, "by_size": {"4": "inf"}}
    assert expected.items() <= shared.items()
    stored = json.loads((tmp_path / "seed-1/recording.json").read_text(), parse_constant=pytest.fail)
    assert stored["config"]["seed"] == 1


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("name", ["a", "b"]),
        ("steps", [1, 2]),
        ("schedule", [schedule(0.1), schedule(0.2)]),
        ("rate", [MappingProxyType({"first": 1}), MappingProxyType({"first": 2})]),
    ],
)
def test_runs_whose_configs_differ_are_not_pooled(key, values, tmp_path):
    groups = groups_with([{key: value} for value in values], tmp_path)
    assert [group.seeds for group in groups] == [[0], [1]]
    assert all(f"{key}=" in group.name for group in groups)


def test_addresses_in_the_configs_of_release_0_2_split_no_seeds(tmp_path):
    for seed in range(2):
        stored = recording(ROOT / "tests/data/formats/recording-1")
        stored |= {"seed": seed, "config": {"schedule": f"<function f at 0x7f0{seed}>", "limit": float("inf")}}
        (tmp_path / str(seed)).mkdir()
        (tmp_path / str(seed) / "recording.json").write_text(json.dumps(stored))
    assert [group["seeds"] for group in json_of("compare", tmp_path)["groups"]] == [[0, 1]]


SHIPPED = ROOT / "throwdown_env/games/pairing/weights/pairing.safetensors"


@pytest.mark.parametrize(
    ("make", "is_built_in"),
    [
        (lambda: "optimal", True),
        (lambda: td.make_agent("optimal", "pairing"), True),
        (lambda: td.picker_thrifty, True),
        (lambda: td.best_response("pairing", "max"), True),
        (lambda: SHIPPED, True),
        (lambda: td.mixture([Counting(), "thrifty"]), True),
        (lambda: td.mixture([Counting(), "random"]), False),
        (Counting, False),
        (
            lambda: lambda active, revealed, type="pair", exclude=None: td.picker_max(active, revealed, type, exclude),
            False,
        ),
    ],
)
def test_a_built_in_agent_is_known_however_it_arrives(make, is_built_in):
    assert scoring.is_built_in(unchecked_player(make(), resolve_game("pairing"))) == is_built_in


def test_a_network_that_the_user_trained_is_not_built_in(tmp_path):
    trained = td.train(GAME, steps=1, n_games=8, out=tmp_path / "trained")
    with td.Recorder(GAME, tmp_path / "run", budget=1) as run:
        run.log(1, trained.agent)
    assert not recording(tmp_path / "run")["built_in"]
    expected = exploitability(trained.agent)
    (tmp_path / "trained/agent.safetensors").unlink()
    assert exploitability(f"pickle:{tmp_path}/run/policy.pkl") == expected


def test_a_policy_that_cannot_be_pickled_is_reported_and_its_run_counts(tmp_path, capsys):
    locked = Counting()
    locked.lock = threading.Lock()
    with td.Recorder(GAME, tmp_path, budget=1) as run:
        run.log(1, Counting())
        run.log(1, locked)
    assert "policy.pkl is not written" in capsys.readouterr().err
    assert (recording(tmp_path)["status"], (tmp_path / "policy.pkl").exists()) == ("complete", False)
    assert "lock" in recording(tmp_path)["policy_not_kept"]


def test_a_kept_policy_is_unpickled_only_by_that_name_and_plays_only_its_game(tmp_path):
    with td.Recorder(GAME, tmp_path, budget=1) as run:
        run.log(1, "thrifty")
    path = tmp_path / "policy.pkl"
    assert f"can run any code. If you trust it, name it as pickle:{path}" in refusal_of("exploit", GAME, path)
    assert f"was made for {GAME}" in refusal_of("evaluate", "pairing", f"pickle:{path}")
    assert "there is no" in refusal_of("exploit", GAME, f"pickle:{path}.absent")
    path.write_bytes(path.read_bytes()[:20])
    assert f"loading {path} raised" in refusal_of("exploit", GAME, f"pickle:{path}")


def test_a_kept_mixture_holds_the_weights_of_a_member_that_was_named_by_its_file(tmp_path):
    trained = td.train(GAME, steps=1, n_games=8, out=tmp_path / "trained")
    population = td.mixture([trained.agent, Counting()], weights=[3, 1])
    with td.Recorder(GAME, tmp_path / "run", budget=1) as run:
        run.log(1, population)
    expected = exploitability(population)
    (tmp_path / "trained/agent.safetensors").unlink()
    assert td.compare(tmp_path / "run").groups[0].values == [expected]
    assert exploitability(f"pickle:{tmp_path}/run/policy.pkl") == expected
