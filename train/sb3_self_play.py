"""This script trains MaskablePPO by self-play with a pool of past copies, and follows its distance from perfect play.

Run: python train/sb3_self_play.py [--game GAME] [--past-copies N] [--steps N] [--seed N] [--log DIR]    (extra: train)
"""

import argparse

import torch
from sb3_contrib import MaskablePPO

import throwdown_env as td
from throwdown_env.adapters.sb3 import DistanceCallback, SelfPlayCallback


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing-hidden:n_pieces=3,deck_size=5")
    parser.add_argument("--past-copies", type=int, default=3)
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", help="a folder for TensorBoard")
    args = parser.parse_args()

    torch.set_num_threads(1)
    env = td.make_sb3_env(args.game, n_envs=1024, seed=args.seed)
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=4,
        batch_size=1024,
        n_epochs=2,
        learning_rate=lambda share_left: 1e-2 * share_left,
        gamma=1,
        gae_lambda=0.8,
        ent_coef=0.12,  # With too little, self-play circles around a mixed equilibrium instead of nearing it.
        seed=args.seed,
        device="cpu",
        tensorboard_log=args.log,
    )
    tenth_of_run = max(1, args.steps // 10)
    distance = DistanceCallback(tenth_of_run)
    self_play = SelfPlayCallback(args.past_copies, tenth_of_run)
    model.learn(args.steps, callback=[self_play, distance])

    for row in distance.metrics:
        metric = "exploitability" if "exploitability" in row else "regret"
        print(f"{row['steps']:>10,} steps: {metric} {row[metric]:.4f}")


if __name__ == "__main__":
    main()
