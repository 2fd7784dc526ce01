"""MaskableRecurrentPPO as users of Stable-Baselines3 call it."""

import warnings

import numpy as np
import pytest
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

import throwdown_env as td
from tests.recurrent.tasks import Noise, Recall, many
from throwdown_env.adapters.sb3 import as_policy
from throwdown_env.recurrent import LstmPolicy, MaskableRecurrentPPO

QUICK = {"n_steps": 16, "batch_size": 128, "n_epochs": 2, "learning_rate": 0.01, "seed": 0}
BOX = spaces.Box(0, 1, (2, 3), np.float32)


def success_rate(model):
    env = VecMonitor(many(Recall, 20))
    env.seed(1)
    return evaluate_policy(model, env, 400)[0]


@pytest.fixture(scope="module")
def solver():
    sizes = {"lstm_hidden_size": 16, "net_arch": [16]}
    return MaskableRecurrentPPO("MlpLstmPolicy", many(Recall, 16), policy_kwargs=sizes, **QUICK).learn(6000)


def test_it_solves_a_task_on_which_a_memoryless_learner_stays_at_chance(solver):
    assert success_rate(solver) > 0.98
    assert success_rate(MaskablePPO("MlpPolicy", many(Recall, 16), **QUICK).learn(6000)) == pytest.approx(0.5, abs=0.08)


def test_predict_carries_the_hidden_state_that_it_is_given(solver):
    def step(observed, state, start=None):
        return solver.predict(
            np.eye(4, 3, dtype=np.float32)[observed], state, start, True, [True, observed == 2, False]
        )

    cued = [step(3, step(cue, None)[1])[1] for cue in (0, 1)]
    assert [step(2, state)[0].tolist() for state in cued] == [0, 1]
    for forgotten in (step(2, state, [True])[1] for state in cued):
        np.testing.assert_array_equal(forgotten, step(2, None)[1])


def test_it_is_saved_and_loaded_and_learns_on_with_other_envs(solver, tmp_path):
    solver.save(tmp_path / "model")
    assert success_rate(MaskableRecurrentPPO.load(tmp_path / "model")) > 0.98
    loaded = MaskableRecurrentPPO.load(tmp_path / "model", many(Recall, 3)).learn(1, reset_num_timesteps=False)
    assert loaded.num_timesteps == solver.num_timesteps + 3 * 16
    solver.policy.save(tmp_path / "policy")
    assert success_rate(type(solver.policy).load(tmp_path / "policy")) > 0.98


def test_sb3s_callbacks_work(solver, tmp_path):
    solver.save(tmp_path / "model")
    model = MaskableRecurrentPPO.load(tmp_path / "model", many(Recall, 4))
    judge = MaskableEvalCallback(VecMonitor(many(Recall, 4)), n_eval_episodes=40, eval_freq=3, verbose=0)
    model.learn(10_000, [judge, StopTrainingOnMaxEpisodes(2)])
    assert judge.last_mean_reward == 1
    assert model.num_timesteps < 4 * 16


@pytest.mark.parametrize(
    ("policy", "observations", "actions"),
    [
        ("MlpLstmPolicy", BOX, spaces.MultiDiscrete([3, 2, 4])),
        ("MlpLstmPolicy", spaces.Discrete(5), spaces.MultiBinary(3)),
        ("MlpLstmPolicy", spaces.MultiDiscrete([2, 3]), spaces.Discrete(4)),
        ("MultiInputLstmPolicy", spaces.Dict(box=BOX, count=spaces.Discrete(3)), spaces.Discrete(4)),
        ("CnnLstmPolicy", spaces.Box(0, 255, (36, 36, 1), np.uint8), spaces.Discrete(4)),
    ],
)
def test_it_keeps_to_the_masks_of_any_spaces(policy, observations, actions):
    model = MaskableRecurrentPPO(policy, many(lambda: Noise(observations, actions), 3), **QUICK)
    before = model.policy.parameters_to_vector()
    after = model.learn(64).policy.parameters_to_vector()
    assert np.isfinite(after).all()
    assert (before != after).any()
    env = Noise(observations, actions)
    action, _ = model.predict(env.reset(seed=0)[0], action_masks=env.action_masks())
    assert action.shape == actions.shape
    env.step(action)


def test_it_learns_through_wrappers_and_the_same_seed_repeats_it():
    def weights():
        model = td.MaskableRecurrentPPO("MlpLstmPolicy", VecNormalize(VecMonitor(many(Recall, 2))), **QUICK).learn(64)
        assert len(model.ep_info_buffer)
        return model.policy.parameters_to_vector()

    np.testing.assert_array_equal(weights(), weights())


def test_an_env_without_masks_needs_use_masking_false():
    model = MaskableRecurrentPPO("MlpLstmPolicy", "CartPole-v1", **QUICK)
    with pytest.raises(ValueError, match="use_masking=False"):
        model.learn(16)
    assert model.learn(16, use_masking=False).num_timesteps == 16


def test_as_a_policy_it_moves_as_predict_does():
    game = "memory-solo-no-recall:n_rows=2,n_cols=3"
    env = td.make_sb3_env(game, 8, seed=0)
    model = MaskableRecurrentPPO("MlpLstmPolicy", env, seed=0)
    torch.nn.init.normal_(model.policy.actor[-1].weight)
    agent, observations, state, dones = td.make_agent(as_policy(model, True), game), env.reset(), None, None
    for _ in range(40):
        actions, state = model.predict(observations, state, dones, True, env.action_masks())
        assert (agent.act(observations, env.action_masks()) == actions).all()
        observations, _, dones, _ = env.step(actions)
        agent.reset(dones)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"action_masks": [[1, 1, 0], [0, 0, 0]]}, "mask of env 1 allows no action"),
        ({"action_masks": [1, 1, 0]}, r"must have shape \(2, 3\)"),
        ({"action_masks": np.ones((3, 2))}, r"must have shape \(2, 3\)"),
        ({"episode_start": [True]}, "one flag for each of the 2 envs"),
        ({"state": (np.zeros((3, 16)),) * 2}, "the state for 2 envs"),
    ],
)
def test_predict_names_what_is_wrong(solver, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        solver.predict(np.zeros((2, 3), np.float32), **arguments)


@pytest.mark.parametrize(
    ("policy", "arguments", "cause"),
    [
        ("MlpPolicy", {}, "did you mean 'MlpLstmPolicy'"),
        (MaskablePPO.policy_aliases["MlpPolicy"], {}, "subclass of MaskableRecurrentPolicy"),
        ("BoardPolicy", {}, "plays only Memory"),
        ("MlpLstmPolicy", {"sequence_length": 0}, "sequence_length"),
        ("MlpLstmPolicy", {"policy_kwargs": {"n_lstm_layers": 2}}, "'n_lstm_layers'.* takes lstm_hidden_size"),
    ],
)
def test_a_wrong_set_up_is_named(policy, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        MaskableRecurrentPPO(policy, many(Recall, 1), **arguments)


@pytest.mark.parametrize(("n_steps", "sequence_length"), [(5, 4), (3, 1)])
def test_no_minibatch_is_a_lone_step(n_steps, sequence_length):
    env = td.make_sb3_env("memory-solo-no-recall", n_envs=3)
    model = td.MaskableRecurrentPPO(
        "MlpLstmPolicy", env, n_steps=n_steps, batch_size=2, sequence_length=sequence_length, seed=0
    )
    model.learn(1)
    sizes = [len(sample.actions) for sample in model.rollout_buffer.get(2)]
    assert min(sizes) > 1
    assert sum(sizes) == 3 * n_steps
    assert all(weights.isfinite().all() for weights in model.policy.parameters())


def test_a_rollout_of_one_step_is_refused():
    with pytest.raises(ValueError, match="at least 2"):
        td.MaskableRecurrentPPO("MlpLstmPolicy", td.make_sb3_env("memory-solo-no-recall", n_envs=1), n_steps=1)


def test_predict_warns_when_its_hidden_state_is_dropped_again_and_again():
    env = many(Recall, 2)
    model, observed = MaskableRecurrentPPO("MlpLstmPolicy", env), env.reset()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(2):
            model.predict(observed, model.predict(observed)[1])
        model.predict(observed)
    with pytest.warns(UserWarning, match="remembers nothing"):
        model.predict(observed)


@pytest.mark.parametrize(("learner", "policy"), [(MaskableRecurrentPPO, "BoardPolicy"), (MaskablePPO, "MlpPolicy")])
def test_a_model_that_cannot_be_evaluated_is_told_why(learner, policy):
    model = learner(policy, td.make_sb3_env("memory-solo-no-recall", n_envs=2))
    with pytest.raises(TypeError, match="as_policy"):
        td.evaluate("memory-solo-no-recall", model)
    with pytest.raises(ValueError, match="made for another game or view"):
        td.evaluate("memory-solo-no-recall:n_rows=2", as_policy(model))


def test_settings_that_would_silently_spoil_training_are_refused():
    with pytest.raises(ValueError, match="clip_range_vf must be above 0"):
        MaskableRecurrentPPO("MlpLstmPolicy", many(Recall, 2), clip_range_vf=0)
    with pytest.raises(TypeError, match="numbered from 0"):
        LstmPolicy(BOX, spaces.Discrete(3, start=1), lambda _: 0.01)
