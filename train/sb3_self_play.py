"""Train MaskablePPO by self-play with a pool of past copies, and follow its distance from perfect play.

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
    model = MaskablePPO(
        "MlpPolicy",
        td.make_sb3_env(args.game, n_envs=1024, seed=args.seed),
        n_steps=4,
        batch_size=1024,
        n_epochs=2,
        learning_rate=lambda remaining: 1e-2 * remaining,
        gamma=1,
        gae_lambda=0.8,
        ent_coef=0.12,  # With too little, self-play circles around a mixed equilibrium instead of nearing it.
        seed=args.seed,
        device="cpu",
        tensorboard_log=args.log,
    )
    every = max(1, args.steps // 10)
    distance = DistanceCallback(every)
    model.learn(args.steps, callback=[SelfPlayCallback(args.past_copies, every), distance])

    for row in distance.metrics:
        metric = "exploitability" if "exploitability" in row else "regret"
        print(f"{row['steps']:>10,} steps: {metric} {row[metric]:.4f}")


if __name__ == "__main__":
    main()
