"""A model that was trained behind wrappers plays as it does in SB3, or is refused."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy

pytestmark = pytest.mark.filterwarnings("ignore:action .* is illegal")

GAME = "pairing-open"


def games(n_envs=4):
    return td.make_sb3_env(GAME, n_envs, "random", seed=0)


def in_dummy(wrap):
    return DummyVecEnv([lambda: wrap(gymnasium.make("throwdown/Pairing-v0", game=GAME, opponent="random"))] * 4)


def trained(env, algorithm=MaskablePPO):
    policy = "MlpLstmPolicy" if algorithm is td.MaskableRecurrentPPO else "MlpPolicy"
    settings = {"buffer_size": 64} if algorithm is DQN else {"n_steps": 8, "n_epochs": 1, "batch_size": 32}
    return algorithm(policy, env, seed=0, learning_rate=0.01, policy_kwargs={"net_arch": [16]}, **settings).learn(32)


def assert_plays_as(model, policy, preprocess=lambda observations: observations):
    observations = games(64).reset()
    masks = np.ones((64, 7), np.int8)
    expected = model.predict(preprocess(observations), None, np.ones(64, bool), deterministic=True)[0]
    assert (td.make_agent(policy, GAME).act(observations, masks) == expected).all()


class Changing(VecEnvWrapper):
    def __init__(self, venv, change=lambda observations: observations):
        super().__init__(venv)
        self.change, self.n_steps = change, 0

    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        self.n_steps += 1
        observations, rewards, *rest = self.venv.step_wait()
        return self.change(observations), 2 * rewards, *rest


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN, td.MaskableRecurrentPPO])
def test_statistics_are_used_and_not_updated_and_asked_for_after_loading(algorithm, tmp_path):
    statistics = VecNormalize(games(), clip_obs=1.5)
    model = trained(VecMonitor(statistics), algorithm)
    count = statistics.obs_rms.count
    assert_plays_as(model, as_policy(model, True), statistics.normalize_obs)
    assert statistics.obs_rms.count == count

    model.save(path := tmp_path / "model")
    statistics.save(tmp_path / "statistics")
    saved = VecNormalize.load(tmp_path / "statistics", games())
    assert_plays_as(model, as_policy(algorithm.load(path), True, preprocess=saved), statistics.normalize_obs)
    assert_plays_as(model, as_policy(algorithm.load(path, saved), True), statistics.normalize_obs)
    for env in [None, VecNormalize(games()), games()]:
        with pytest.raises(ValueError, match=r"preprocess=VecNormalize\.load"):
            as_policy(algorithm.load(path, env))


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN])
@pytest.mark.parametrize(
    "make",
    [
        games,
        lambda: VecNormalize(games(), norm_obs=False),
        lambda: Changing(games()),
        lambda: in_dummy(lambda env: wrappers.FlattenObservation(wrappers.NormalizeReward(wrappers.TimeLimit(env, 3)))),
    ],
)
def test_wrappers_that_change_no_observation_need_nothing(algorithm, make, tmp_path):
    model = trained(make(), algorithm)
    model.env.reset()
    model.save(path := tmp_path / "model")
    for same in (model, algorithm.load(path), algorithm.load(path, make()).learn(32, reset_num_timesteps=False)):
        assert_plays_as(same, as_policy(same, True))
    with pytest.raises(ValueError, match=r"loaded with an environment.*preprocess=lambda x: x"):
        as_policy(algorithm.load(path, make()))
    assert_plays_as(model, as_policy(algorithm.load(path, make()), True, preprocess=lambda x: x))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: VecFrameStack(games(), 2), "VecFrameStack"),
        (lambda: VecNormalize(VecFrameStack(games(), 2)), "VecFrameStack"),
        (lambda: VecMonitor(Changing(games(), lambda x: 1 - x)), "Changing"),
        (lambda: in_dummy(wrappers.NormalizeObservation), "NormalizeObservation"),
        (lambda: in_dummy(lambda env: wrappers.TransformObservation(env, np.flip, None)), "TransformObservation"),
        (lambda: in_dummy(lambda env: wrappers.FrameStackObservation(env, 2)), "FrameStackObservation"),
    ],
)
def test_wrappers_that_change_observations_are_refused_by_name(make, name):
    with pytest.raises(ValueError, match=f"{name} changes.*preprocess="):
        as_policy(trained(make()))


def test_a_function_stands_in_for_a_wrapper(tmp_path):
    trained(Changing(games(), lambda x: 2 * x - 1)).save(tmp_path / "model")
    model = MaskablePPO.load(tmp_path / "model")
    with pytest.raises(ValueError, match="changed observations"):
        as_policy(model)
    assert_plays_as(model, as_policy(model, True, preprocess=lambda x: 2 * x - 1), lambda x: 2 * x - 1)
    with pytest.raises(TypeError, match="not a str"):
        as_policy(model, preprocess="statistics.pkl")


def test_a_wrapper_is_tried_as_a_copy_or_else_refused():
    model = trained(env := Changing(games()))
    as_policy(model)
    assert env.n_steps == 8
    env.lock = threading.Lock()
    with pytest.raises(ValueError, match=r"Changing, which cannot be tried.*preprocess="):
        as_policy(model)


@pytest.mark.parametrize("game", ["pairing-hidden", "matchup", "memory", "memory-no-recall", "memory-solo-no-recall"])
@pytest.mark.parametrize("change", [None, lambda x: 1 - x, lambda x: x[:, ::-1].copy(), lambda x: x / 2])
def test_a_loaded_model_plays_only_if_it_last_saw_real_positions(game, change, tmp_path):
    env = td.make_sb3_env(game, 16, seed=0)
    trained(Changing(env, change) if change else env).save(tmp_path / "model")
    model = MaskablePPO.load(tmp_path / "model")
    if change:
        with pytest.raises(ValueError, match=r"trained on changed observations.*preprocess="):
            td.evaluate(game, as_policy(model), games=2, optimum=False)
    assert td.evaluate(game, as_policy(model, preprocess=change), games=2, optimum=False).games >= 2


class Reversing(gymnasium.Wrapper):
    """No `ObservationWrapper`, so its class tells nothing."""

    def __init__(self, env, stride):
        super().__init__(env)
        self.stride = stride

    def step(self, action):
        observation, *rest = self.env.step(action)
        return observation[:: self.stride].copy(), *rest


@pytest.mark.parametrize("stride", [1, -1])
def test_a_wrapper_in_a_worker_passes_only_if_the_model_saw_what_the_game_shows(stride):
    env = SubprocVecEnv([lambda: Reversing(gymnasium.make("throwdown/Pairing-v0", game=GAME), stride)], "fork")
    try:
        model = MaskablePPO("MlpPolicy", env, n_steps=2, batch_size=2, n_epochs=1, seed=0).learn(2)
        if stride == 1:
            assert_plays_as(model, as_policy(model, True))
        else:
            with pytest.raises(ValueError, match=r"Reversing, in a worker, may change.*preprocess="):
                as_policy(model)
    finally:
        env.close()
