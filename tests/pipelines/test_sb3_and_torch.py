import re
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

import throwdown_env as td
from tests.pipelines.ledger import GAMES, assert_comes_back, own_return
from tests.pipelines.scripts import TRAIN, assert_beats_random
from throwdown_env.adapters import sb3
from throwdown_env.adapters.torch import as_policy
from train import sb3_tools, torch_ppo

HARD_GAMES = GAMES[2:4]


def env_id(game):
    return "throwdown/Memory-v0" if game.startswith("memory") else "throwdown/Pairing-v0"


class Audit(BaseCallback):
    """Holds the rewards that SB3 is about to store to each game's final score."""

    def __init__(self, game):
        super().__init__()
        self.game, self.totals, self.n_games, self.illegal_moves = game, 0.0, 0, 0

    def _on_step(self):
        self.totals = self.totals + self.locals["rewards"].astype(float)
        for index in np.flatnonzero(self.locals["dones"]):
            info = self.locals["infos"][index]
            assert self.totals[index] == pytest.approx(own_return(self.game, info["terminal_observation"]), abs=1e-6)
            self.totals[index], self.n_games = 0, self.n_games + 1
            self.illegal_moves += info["illegal_moves"]
        return True


@pytest.mark.parametrize("game", GAMES)
def test_maskable_ppo_with_make_vec_env_and_its_callback(game):
    env, judge = (make_vec_env(env_id(game), 2, seed=seed, env_kwargs={"game": game}) for seed in (0, 2))
    model, audit = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0), Audit(game)
    judge.env_method("reset")
    evaluation = MaskableEvalCallback(judge, eval_freq=32, verbose=0)
    model.learn(128, [audit, evaluation])
    assert audit.n_games > 5
    assert audit.illegal_moves == 0
    assert np.isfinite(evaluation.last_mean_reward)
    assert_comes_back(game, sb3.as_policy(model))


@pytest.mark.slow
@pytest.mark.parametrize("game", HARD_GAMES)
def test_maskable_ppo_in_subprocesses(game):
    env, audit = sb3_tools.in_subprocesses(game, 2, 0), Audit(game)
    MaskablePPO("MlpPolicy", env, n_steps=128, n_epochs=1, seed=0).learn(256, audit)
    env.close()
    assert audit.n_games > 20
    assert audit.illegal_moves == 0


@pytest.mark.filterwarnings("ignore:action .* is illegal")
@pytest.mark.parametrize("game", HARD_GAMES)
@pytest.mark.parametrize(
    ("algorithm", "settings"), [(PPO, {"n_steps": 32, "n_epochs": 1}), (DQN, {"buffer_size": 1000})]
)
def test_learners_without_masks_run_and_come_back_masked(game, algorithm, settings):
    model, audit = algorithm("MlpPolicy", td.make_sb3_env(game, 8), seed=0, **settings), Audit(game)
    model.learn(256, audit)
    assert audit.n_games > 20
    assert audit.illegal_moves > 0
    assert_comes_back(game, sb3.as_policy(model))


@pytest.mark.slow
def test_self_play_sends_each_update_to_subprocesses():
    env, self_play = sb3_tools.in_subprocesses("pairing", 2, 0), sb3.SelfPlayCallback()
    model = MaskablePPO("MlpPolicy", env, n_steps=32, n_epochs=1, learning_rate=0.03, seed=0).learn(64, self_play)
    own = td.make_sb3_env("pairing", 8, seed=0)
    asked = own.reset(), own.action_masks()
    model.learn(64, self_play, reset_num_timesteps=False)
    after_two = sb3.as_policy(model).probabilities(*asked)
    model.learn(64, self_play, reset_num_timesteps=False)
    (theirs,) = env.get_attr("opponent")[1]
    assert theirs.probabilities(*asked) == pytest.approx(after_two, abs=1e-6)
    before = sb3.as_policy(model).probabilities(*asked)
    model.learn(128, self_play, reset_num_timesteps=False)  # Its second rollout is against newer weights.
    (theirs,) = env.get_attr("opponent")[1]
    env.close()
    assert theirs.probabilities(*asked) != pytest.approx(before, abs=1e-3)


@pytest.mark.filterwarnings("ignore:action .* is illegal")
def test_a_dqn_plays_itself():
    game, self_play, distance = "pairing:n_pieces=3,deck_size=4", sb3.SelfPlayCallback(2, 64), sb3.DistanceCallback()
    model = DQN("MlpPolicy", td.make_sb3_env(game, 8), buffer_size=1000, seed=0)
    model.learn(256, [self_play, distance, Audit(game)])
    assert len(self_play.pool) == 2
    assert distance.metrics[-1]["exploitability"] == td.exploit(game, sb3.as_policy(model)).exploitability


@pytest.mark.slow
def test_the_self_play_script_nears_perfect_play():
    printed = subprocess.check_output([sys.executable, TRAIN / "sb3_self_play.py"], text=True)
    first, *_, last = map(float, re.findall(r"exploitability (\S+)", printed))
    assert last < first / 4


def test_the_policy_of_a_model_has_the_models_probabilities():
    env = td.make_sb3_env("pairing", 16, seed=0)
    model = MaskablePPO("MlpPolicy", env, n_steps=8, learning_rate=0.03, seed=0).learn(128)
    observations, masks = env.reset(), env.action_masks()
    theirs = model.policy.get_distribution(torch.tensor(observations), masks).distribution.probs.detach().numpy()
    assert sb3.as_policy(model).probabilities(observations, masks) == pytest.approx(theirs, abs=1e-6)
    best = model.predict(observations, action_masks=masks, deterministic=True)[0]
    assert (sb3.as_policy(model, deterministic=True).probabilities(observations, masks).argmax(1) == best).all()


@pytest.mark.parametrize("game", GAMES)
def test_plain_pytorch_collects_each_games_return(game):
    torch.manual_seed(0)
    envs = gymnasium.make_vec(env_id(game), 16, game=game, autoreset_mode="SameStep", illegal_action="raise")
    finals, step = [], envs.step

    def watched_step(actions):
        result = step(actions)
        finals.append(result[4].get("final_obs"))
        return result

    envs.step = watched_step
    observation = torch.tensor(envs.reset(seed=0)[0])
    actor = torch_ppo.mlp(observation.shape[1], envs.single_action_space.n)
    (*_, rewards, ends), _ = torch_ppo.collect(envs, observation, actor)
    assert ends.sum() >= 16
    for index in range(16):
        stops = (ends[:, index].nonzero().flatten() + 1).tolist()
        for start, stop in zip([0, *stops], stops, strict=False):
            assert rewards[start:stop, index].sum().item() == pytest.approx(
                own_return(game, finals[stop - 1][index]), abs=1e-6
            )
    assert_comes_back(game, as_policy(actor))


@pytest.mark.slow
@pytest.mark.parametrize(
    "command", ["torch_ppo.py", *(f"sb3_tools.py --algorithm {name}" for name in ("maskable", "ppo", "dqn"))]
)
def test_the_scripts_beat_random(command):
    assert_beats_random(*command.split())
