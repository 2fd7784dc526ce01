"""How long the exact answers take on one core: whole commands, each from an empty cache of solutions."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

import numpy as np

import throwdown_env as td
from benchmarks import machine

COMMANDS = (
    "solve pairing-hidden",
    "solve pairing-hidden:deck_size=7",
    "exploit pairing-hidden ppo",
    "exploit pairing-open ppo",
    "exploit memory ppo",
    "exploit memory forgetful --estimate",
    "solve memory:n_rows=32,n_cols=32,symbols=64",
    "evaluate pairing-hidden just_max max --games 400000",
    "evaluate pairing max random --games 400000",
)
TABLES = {"margin": (5, 8, 12), "win": (5, 8, 9)}  # members
# The same kernels on tiny games, so that compiling is not timed.
WARM_UP = (
    "solve pairing-hidden:n_pieces=3,deck_size=4",
    "evaluate pairing-hidden ppo --games 2",
    "evaluate pairing:n_pieces=3 max --games 2",
    "exploit pairing ppo",
    "exploit memory:stall_limit=2 ppo",
    "exploit memory:n_rows=2,n_cols=2 forgetful --estimate --games 4",
)


def run(command: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        arguments = [sys.executable, "-m", "throwdown_env", *command.split(), "--json"]
        with subprocess.Popen(
            arguments, env=os.environ | {"THROWDOWN_CACHE": cache}, stdout=subprocess.DEVNULL
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise SystemExit(f"throwdown {command} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": round(time.perf_counter() - start, 1), "peak_megabytes": round(peak_bytes / 1e6)}


def milliseconds_to_solve(reward: str, n_members: int) -> float:
    """`td.solve` of a given table, as the median over five drawn ones."""
    times = []
    for table in np.random.default_rng(n_members).integers(1, 10, (5, n_members, n_members)) / 10:
        game = f"matchup:reward={reward},matrix=" + "/".join(" ".join(map(str, row)) for row in table)
        start = time.perf_counter()
        td.solve(game)
        times.append(1000 * (time.perf_counter() - start))
    return float(f"{median(times):.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run one tiny command, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    for command in WARM_UP[:1] if args.check else WARM_UP:
        run(command)
    # First, since a child's peak memory is at least what this process holds when it starts one.
    commands = {} if args.check else {command: run(command) for command in COMMANDS}
    sizes = dict.fromkeys(TABLES, (3,)) if args.check else TABLES
    tables = {reward: {n: milliseconds_to_solve(reward, n) for n in sizes[reward]} for reward in sizes}
    if not args.check:
        results = {"commands": commands, "tables": tables}
        print(json.dumps(results, indent=1))
        machine.save(machine.RESULTS / "solvers.json", {"machine": machine.describe(), **results})


if __name__ == "__main__":
    main()
