"""This script runs OpenSpiel's Monte Carlo CFR on the pairing game.

Run: python train/openspiel_cfr.py [--game GAME] [--seconds S] [--seed N]    (extra: openspiel)
"""

import argparse
import time

import numpy as np
from open_spiel.python.algorithms.external_sampling_mccfr import ExternalSamplingSolver

import throwdown_env as td
from throwdown_env.adapters.openspiel import as_policy, load_game


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="pairing")
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    np.random.seed(args.seed)  # noqa: NPY002  The solver draws from the global generator.
    game = load_game(args.game)
    solver = ExternalSamplingSolver(game)
    deadline = time.monotonic() + args.seconds
    while time.monotonic() < deadline:
        solver.iteration()

    policy = as_policy(solver.average_policy(), game)
    evaluation = td.evaluate(args.game, policy, games=1000, optimum=False)
    for match in evaluation.by_opponent:
        half_width = match.ci95[1] - match.mean_return
        print(f"against {match.opponent:<9} {match.mean_return:+.3f} ± {half_width:.3f}")


if __name__ == "__main__":
    main()
