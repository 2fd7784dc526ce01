"""Self-play and the distance from perfect play, for a user's own model."""

import csv
import pickle

import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import CallbackList, ConvertCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecNormalize

import throwdown_env as td
from throwdown_env.adapters.sb3 import DistanceCallback, RecorderCallback, SelfPlayCallback, as_policy

GAME = "pairing-hidden:n_pieces=3,deck_size=4"
ROLLOUT = 32


def model_on(env):
    env = td.make_sb3_env(env, 8, seed=0) if isinstance(env, str) else env
    steps = ROLLOUT // env.num_envs
    return MaskablePPO("MlpPolicy", env, n_steps=steps, batch_size=ROLLOUT, n_epochs=1, learning_rate=0.02, seed=0)


def answers(policy):
    env = td.make_sb3_env(GAME, 8, seed=1)
    return policy.probabilities(env.reset(), env.action_masks())


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: GAME,
        lambda: VecNormalize(td.make_sb3_env(GAME, 8)),
        lambda: make_vec_env("throwdown/Pairing-v0", 2, env_kwargs={"game": GAME}),
    ],
    ids=["ours", "normalized", "dummy"],
)
def test_the_opponent_follows_the_learner_and_the_copies_do_not(make_env):
    model, self_play, then = model_on(make_env()), SelfPlayCallback(2, ROLLOUT, opponents="max"), {}
    note = ConvertCallback(None)
    note._on_rollout_start = lambda: then.update({model.num_timesteps: answers(as_policy(model))})
    model.learn(4 * ROLLOUT, CallbackList([self_play, note]))
    learner, *copies, other = model.env.get_attr("opponent")[-1]
    assert (copies, other) == (list(self_play.pool), "max")
    assert np.array_equal(answers(learner), answers(as_policy(model)))
    for copy, steps in zip(copies, (2 * ROLLOUT, 3 * ROLLOUT), strict=True):
        assert np.array_equal(answers(copy), then[steps])
        assert not np.allclose(answers(copy), answers(learner))


def test_the_pool_lasts_from_one_call_of_learn_to_the_next():
    model, self_play = model_on(GAME), SelfPlayCallback(5, 2 * ROLLOUT)
    for _ in range(5):
        model.learn(ROLLOUT, self_play, reset_num_timesteps=False)
    assert [copy.name for copy in self_play.pool] == ["MaskablePPO at 64 steps", "MaskablePPO at 128 steps"]


def test_a_recurrent_model_plays_itself_and_gets_its_regret():
    game = "memory-no-recall:n_rows=2,n_cols=2"
    model = td.MaskableRecurrentPPO("MlpLstmPolicy", td.make_sb3_env(game, 8), n_steps=4, batch_size=32, n_epochs=1)
    self_play, distance = SelfPlayCallback(1, ROLLOUT), DistanceCallback(games=20)
    model.learn(2 * ROLLOUT, [self_play, distance])
    result = td.analyze(game, as_policy(model), games=20)
    assert list(distance.metrics[-1].values()) == [2 * ROLLOUT, result.regret, *result.ci95]
    assert len(self_play.pool) == 1


def test_the_exploitability_is_logged_and_measuring_changes_nothing(tmp_path):
    unmeasured = model_on(GAME).learn(5 * ROLLOUT, SelfPlayCallback())
    model, distance = model_on(GAME), DistanceCallback(2 * ROLLOUT)
    model.set_logger(configure(str(tmp_path), ["csv"]))
    model.learn(5 * ROLLOUT, [SelfPlayCallback(), distance])
    assert [row["steps"] for row in distance.metrics] == [0, 64, 128, 160]
    assert distance.metrics[-1]["exploitability"] == td.exploit(GAME, as_policy(unmeasured)).exploitability
    with (tmp_path / "progress.csv").open() as file:
        logged = [float(row["eval/exploitability"]) for row in csv.DictReader(file) if row["eval/exploitability"]]
    assert logged == [row["exploitability"] for row in distance.metrics]


@pytest.mark.parametrize(
    ("game", "callback", "message"),
    [
        ("memory-solo", SelfPlayCallback(), "one seat"),
        (GAME, SelfPlayCallback(opponents=["greedy"]), "greedy"),
        ("memory-solo", DistanceCallback(metric="exploitability"), "no opponent"),
        ("pairing-hidden:n_pieces=12,deck_size=24", DistanceCallback(), "too large"),
        (None, SelfPlayCallback(), "throwdown's single-agent"),
        (None, DistanceCallback(), "throwdown's single-agent"),
    ],
)
def test_what_cannot_work_is_refused_before_the_first_step(game, callback, message):
    model = model_on(game) if game else PPO("MlpPolicy", "CartPole-v1")
    with pytest.raises(ValueError, match=message):
        model.learn(ROLLOUT, pickle.loads(pickle.dumps(callback)))
    assert model.num_timesteps == 0


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (SelfPlayCallback, "past_copies", -1),
        (SelfPlayCallback, "every", 0),
        (DistanceCallback, "every", 0.5),
        (DistanceCallback, "metric", "elo"),
    ],
)
def test_senseless_arguments_are_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize(
    "make_env",
    [
        lambda: VecNormalize(td.make_sb3_env(GAME, 8, seed=0)),
        lambda: make_vec_env("throwdown/Pairing-v0", 2, seed=0, env_kwargs={"game": GAME}),
    ],
    ids=["ours", "dummy"],
)
def test_the_recorder_gets_the_final_model_and_the_moves_of_both_seats(make_env, tmp_path):
    model = model_on(make_env())
    logged = []
    with td.Recorder(GAME, tmp_path, budget=301) as run:
        log = run.log
        run.log = lambda steps, policy: (logged.append((steps, model._n_updates)), log(steps, policy))
        model.learn(run.budget, RecorderCallback(run))
    counts = model.env.get_attr("n_moves")
    n_moves = counts[0] if model.env.num_envs == 8 else sum(counts)
    assert 301 - 4 * model.env.num_envs < n_moves <= 301
    assert n_moves > 1.5 * model.num_timesteps
    assert [updates for _, updates in logged] == [*range(model._n_updates + 1), model._n_updates]
    (group,) = td.compare(tmp_path).groups
    assert (group.steps, group.values) == ([301], [td.exploit(GAME, as_policy(model)).exploitability])
    assert td.exploit(GAME, f"pickle:{tmp_path}/policy.pkl").exploitability == group.values[0]


def test_a_rollout_that_ends_on_the_budget_is_learned_from(tmp_path):
    game = "memory-solo:n_rows=2,n_cols=2"
    model = model_on(game)
    with td.Recorder(game, tmp_path, budget=2 * ROLLOUT) as run:
        model.learn(run.budget, RecorderCallback(run))
    assert (model._n_updates, model.env.n_moves) == (2, 2 * ROLLOUT)
    assert td.compare(tmp_path).groups[0].steps == [2 * ROLLOUT]


def test_an_off_policy_model_stops_at_the_budget_and_a_spent_environment_is_refused(tmp_path):
    model = DQN("MlpPolicy", td.make_sb3_env(GAME, 2, seed=0), learning_starts=8, buffer_size=100, seed=0)
    with td.Recorder(GAME, tmp_path / "first", budget=61) as run, pytest.warns(match="illegal"):
        model.learn(run.budget, RecorderCallback(run))
    assert 50 < model.env.n_moves <= 61
    assert td.compare(tmp_path).groups[0].steps == [61]
    with pytest.raises(ValueError, match="already made"), td.Recorder(GAME, tmp_path / "second", budget=50) as run:
        model.learn(run.budget, RecorderCallback(run))
