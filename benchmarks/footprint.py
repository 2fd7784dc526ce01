"""Measure the RAM for each game, and the time that a first run takes."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

import throwdown_env as td

FIRST_TRAINING = "train pairing-hidden --steps 10000"
_FIRST_STEP = """
import sys, time
start = time.perf_counter()
import throwdown_env as td
env = td.make(sys.argv[1])
env.reset(seed=0)
env.last()
env.step(0)
print(time.perf_counter() - start)
"""


def bytes_per_game(game: str, n_games: int) -> dict[str, int]:
    """The peak while a batch is made and stepped."""
    agent = td.make_agent("random", game, seed=0)
    batch = td.make_batch(game, n_games, seed=0)
    batch.step(agent.act(batch.observe()))  # Compiling must not count.
    tracemalloc.start()
    batch = td.make_batch(game, n_games, seed=0)
    batch.step(agent.act(batch.observe()))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return {"bytes_per_game": round(peak / n_games), "observation_size": batch.observation.shape[1]}


def seconds_to_first_step(game: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        command, variables = [sys.executable, "-c", _FIRST_STEP, game], os.environ | {"NUMBA_CACHE_DIR": cache}
        return {state: round(float(subprocess.check_output(command, env=variables)), 2) for state in ("cold", "warm")}


def seconds_of_first_training() -> dict[str, float]:
    """Time a short training command with nothing compiled or solved, and then once more."""
    command = [sys.executable, "-m", "throwdown_env", *FIRST_TRAINING.split()]
    seconds = {}
    with tempfile.TemporaryDirectory() as scratch:
        variables = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/kernels", "THROWDOWN_CACHE": f"{scratch}/solutions"}
        for state in ("cold", "warm"):
            start = time.perf_counter()
            subprocess.run(command, cwd=scratch, env=variables, capture_output=True, check=True)
            seconds[state] = round(time.perf_counter() - start, 1)
    return seconds
