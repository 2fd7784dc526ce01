"""Stable-Baselines3 with its own tools: make_vec_env, SubprocVecEnv and its evaluation callbacks.

PPO and DQN know no masks: the env replaces their illegal moves by random legal ones.

Run: python train/sb3_tools.py [--algorithm maskable|ppo|dqn] [--game GAME] [--steps N] [--seed N]    (extra: train)
"""

import argparse
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.callbacks import MaskableEvalCallback
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy


def in_subprocesses(game: str, n_envs: int, seed: int) -> VecEnv:
    # The prefix makes each worker import the package, which registers the id.
    env_id = "throwdown_env:throwdown/" + ("Memory-v0" if game.startswith("memory") else "Pairing-v0")
    return make_vec_env(env_id, n_envs, seed, env_kwargs={"game": game}, vec_env_cls=SubprocVecEnv)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--algorithm", choices=["maskable", "ppo", "dqn"], default="maskable")
    parser.add_argument("--game", default="pairing")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)
    common: dict[str, Any] = {"learning_rate": 2e-3, "batch_size": 256, "seed": args.seed, "device": "cpu"}
    model: Any
    if args.algorithm == "maskable":
        env, eval_env = in_subprocesses(args.game, 2, args.seed), in_subprocesses(args.game, 1, args.seed + 2)
        model = MaskablePPO("MlpPolicy", env, n_steps=256, **common)
        # The plain EvalCallback would drop the masks.
        model.learn(args.steps or 6000, MaskableEvalCallback(eval_env, n_eval_episodes=20, eval_freq=1000))
        env.close()
        eval_env.close()
    else:
        env = td.make_sb3_env(args.game, n_envs=128, seed=args.seed)  # Far faster than subprocesses.
        if args.algorithm == "ppo":
            model = PPO("MlpPolicy", env, n_steps=16, n_epochs=4, **common)
        else:
            model = DQN("MlpPolicy", env, train_freq=1, target_update_interval=5000, exploration_fraction=0.5, **common)
        model.learn(args.steps or 150_000)

    for match in td.evaluate(args.game, as_policy(model), optimum=False).by_opponent:
        print(f"against {match.opponent!s:<9} {match.mean_return:+.3f} ± {match.ci95[1] - match.mean_return:.3f}")


if __name__ == "__main__":
    main()
