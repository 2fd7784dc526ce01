"""The recorder, in a loop of the user's."""

import json
import random

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback

import throwdown_env as td
from tests.cli.running import json_of, refusal_of
from tests.manual import ROOT
from tests.training.runs import metrics_of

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
