"""This script uses Stable-Baselines3 with its own tools: make_vec_env, SubprocVecEnv and its evaluation callbacks.

PPO and DQN know no masks: the env replaces their illegal moves by random legal ones.

Run: python train/sb3_tools.py [--algorithm maskable|ppo|dqn] [--game GAME] [--steps N] [--seed N]    (extra: train)
"""

import argparse

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy

LEARNING_RATE = 2e-3
BATCH_SIZE = 256


def in_subprocesses(game: str, n_envs: int, seed: int) -> VecEnv:
    """Make Stable-Baselines3's own vector env, with a process for each game."""
    name = "Memory-v0" if game.startswith("memory") else "Pairing-v0"
    # The prefix makes each worker import the package, which registers the id.
    env_id = f"throwdown_env:throwdown/{name}"
    return make_vec_env(env_id, n_envs, seed, env_kwargs={"game": game}, vec_env_cls=SubprocVecEnv)


def train_maskable_ppo(game: str, steps: int, seed: int) -> MaskablePPO:
    env = in_subprocesses(game, n_envs=2, seed=seed)
    eval_env = in_subprocesses(game, n_envs=1, seed=seed + 2)
    model = MaskablePPO(
        "MlpPolicy",
        env,
        learning_rate=LEARNING_RATE,
        batch_size=BATCH_SIZE,
        n_steps=256,
        seed=seed,
        device="cpu",
    )
    # The plain EvalCallback would drop the masks.
    callback = MaskableEvalCallback(eval_env, n_eval_episodes=20, eval_freq=1000)
    model.learn(steps, callback)
    env.close()
    eval_env.close()
    return model


def train_ppo(game: str, steps: int, seed: int) -> PPO:
    env = td.make_sb3_env(game, n_envs=128, seed=seed)  # This is far faster than subprocesses.
    model = PPO(
        "MlpPolicy",
        env,
        learning_rate=LEARNING_RATE,
        batch_size=BATCH_SIZE,
        n_steps=16,
        n_epochs=4,
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def train_dqn(game: str, steps: int, seed: int) -> DQN:
    env = td.make_sb3_env(game, n_envs=128, seed=seed)
    model = DQN(
        "MlpPolicy",
        env,
        learning_rate=LEARNING_RATE,
        batch_size=BATCH_SIZE,
        train_freq=1,
        target_update_interval=5000,
        exploration_fraction=0.5,
        seed=seed,
        device="cpu",
    )
    return model.learn(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", choices=["maskable", "ppo", "dqn"], default="maskable")
    parser.add_argument("--game", default="pairing")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)
    model: BaseAlgorithm
    if args.algorithm == "maskable":
        model = train_maskable_ppo(args.game, args.steps or 6000, args.seed)
    elif args.algorithm == "ppo":
        model = train_ppo(args.game, args.steps or 150_000, args.seed)
    else:
        model = train_dqn(args.game, args.steps or 150_000, args.seed)

    evaluation = td.evaluate(args.game, as_policy(model), optimum=False)
    for match in evaluation.by_opponent:
        half_width = match.ci95[1] - match.mean_return
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {half_width:.3f}")


if __name__ == "__main__":
    main()
