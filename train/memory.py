"""Train MaskablePPO against Memory's handcrafted agents, through the public interface alone.

A plain MLP learns only small boards. `EquivariantPolicy` reads the same raw observation, but treats all cells alike.

Run: python train/memory.py [--game GAME] [--steps N] [--seed N]
"""

import argparse

import torch
from sb3_contrib import MaskablePPO

import throwdown_env as td
from throwdown_env.adapters.sb3 import EquivariantPolicy, as_policy

OPPONENTS = ["random", "forgetful", "greedy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="memory")
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)
    env = td.make_sb3_env(args.game, n_envs=512, opponent=OPPONENTS, seed=args.seed)
    model = MaskablePPO(
        EquivariantPolicy,
        env,
        n_steps=16,
        batch_size=1024,
        n_epochs=2,
        learning_rate=lambda remaining: 3e-3 * remaining,
        gae_lambda=0.8,
        ent_coef=0.01,
        seed=args.seed,
        device="cpu",
    )
    model.learn(args.steps)

    for match in td.evaluate(args.game, as_policy(model), OPPONENTS, optimum=False).by_opponent:
        print(f"against {match.opponent:<9} {match.mean_return:+.3f} ± {match.ci95[1] - match.mean_return:.3f}")


if __name__ == "__main__":
    main()
