"""A model that was trained behind wrappers plays as it does in SB3, or is refused."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecFrameStack, VecMonitor, VecNormalize

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy

pytestmark = pytest.mark.filterwarnings("ignore:action .* is illegal", "error:as_policy assumes")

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
    # A DQN that is loaded with a plain environment keeps no trace of VecNormalize.
    for env in [None, VecNormalize(games())] + [games()] * (algorithm is not DQN):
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
    for same in (model, algorithm.load(path), algorithm.load(path, make())):
        assert_plays_as(model, as_policy(same, True))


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


def test_a_wrapper_is_tried_as_a_copy_or_else_named_in_a_warning():
    model = trained(env := Changing(games()))
    as_policy(model)
    assert env.n_steps == 8
    env.lock = threading.Lock()
    with pytest.warns(UserWarning, match="assumes that Changing changes no observation"):
        as_policy(model)
