"""The sealed game's exact answers on one core, in processor time.

It times `solve` of given tables, and `exploit` of a 128 × 128 MLP beside the network's bare forward passes.
"""

import argparse
import json
import time
from statistics import median

import numpy as np
import torch

import throwdown_env as td
from benchmarks import machine, own_network

N_TABLES = {6: 9, 8: 9, 10: 3}  # by the members in a team
LARGEST = {11: 1, 12: 1}
WIDTH = 128


def seconds_to_solve(n_members: int, n_tables: int) -> float:
    """Return the median time over tables that are drawn as the game's are."""
    times = []
    for table in np.random.default_rng(n_members).integers(1, 10, (n_tables, n_members, n_members)) / 10:
        game = "sealed:matrix=" + "/".join(" ".join(map(str, row)) for row in table)
        start = time.process_time()
        td.solve(game)
        times.append(time.process_time() - start)
    return float(f"{median(times):.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run small games, and keep nothing")
    parser.add_argument("--largest", action="store_true", help="also solve 11 and 12 members, which takes a minute")
    args = parser.parse_args()
    machine.use_cores(1)
    torch.set_num_threads(1)
    seconds_to_solve(5, 1)  # These two compile the kernels, which is not timed.
    own_network.measure("sealed-six", WIDTH)
    if args.check:
        return
    sizes = N_TABLES | LARGEST if args.largest else N_TABLES
    exploit = own_network.measure("sealed-eight", WIDTH)  # First, so that the peak memory is its own.
    solve = {n_members: seconds_to_solve(n_members, n_tables) for n_members, n_tables in sizes.items()}
    results = {"solve_seconds": solve, "exploit": exploit}
    print(json.dumps(results, indent=1))
    machine.save(machine.RESULTS / "sealed.json", {"machine": machine.describe("torch"), **results})


if __name__ == "__main__":
    main()
