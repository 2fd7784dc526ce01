"""This script trains MaskablePPO against the pairing game's handcrafted agents, through the public interface alone.

It saves the model in runs/, and shows its returns beside the most that can be won from each opponent.

Run: python train/pairing.py [--game GAME] [--steps N] [--seed N]
"""

import argparse
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO

import throwdown_env as td
from throwdown_env.adapters.sb3 import as_policy
from throwdown_env.errors import InputError

OPPONENTS = ["first", "random", "max", "just_max", "thrifty"]


def save(model: MaskablePPO) -> Path:
    """Save the model under the first name that is free, so that no file is overwritten."""
    Path("runs").mkdir(exist_ok=True)
    number = 1
    while True:
        path = Path("runs", f"pairing-{number}.zip")
        with suppress(FileExistsError), path.open("xb") as file:
            model.save(file)
            return path
        number += 1


def optimum(game: str, opponent: str) -> str:
    """Say what the best response wins from this opponent. Over both seats, that is its exploitability."""
    with suppress(InputError):  # The game may be too large.
        return f"{td.exploit(game, opponent).exploitability:+.3f}"
    return "not known"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing-hidden")
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(1)
    env = td.make_sb3_env(args.game, n_envs=512, opponent=OPPONENTS, seed=args.seed)
    model = MaskablePPO(
        "MlpPolicy",
        env,
        n_steps=16,
        batch_size=1024,
        n_epochs=2,
        learning_rate=lambda share_left: 3e-3 * share_left,
        gae_lambda=0.8,
        ent_coef=0.01,
        seed=args.seed,
        device="cpu",
    )
    model.learn(args.steps)
    path = save(model)

    result = td.evaluate(args.game, as_policy(model), OPPONENTS, optimum=False)
    for opponent, match in zip(OPPONENTS, result.by_opponent, strict=True):
        half_width = match.ci95[1] - match.mean_return
        best = optimum(args.game, opponent)
        print(f"against {opponent:<9} {match.mean_return:+.3f} ± {half_width:.3f}   optimum {best}")
    print(f"The model is saved as {path}. To measure its distance from perfect play, run:")
    as_command = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    print(as_command(["throwdown", "exploit", args.game, f"sb3_pickle:{path}"]))


if __name__ == "__main__":
    main()
