"""Time a step of solo Memory in each of its views, up to the largest board. The views take turns on one core."""

import argparse
import json
import time
from statistics import median

import numpy as np

import throwdown_env as td
from benchmarks import machine
from benchmarks.formatting import Results

VIEWS = {
    "last_flip": "recall=false,last_flip=true",
    "no recall": "recall=false",
    "recall": "recall=true",
    "recall and history": "recall=true,history=true",
}
BOARDS = ((4, 4), (6, 6), (4, 13), (16, 16), (32, 32))
N_GAMES = 256  # as the suite's baselines play them
N_STEPS = 32  # in a round
N_ROUNDS = 9


def microseconds_for_a_flip(batch: td.Batch, generator: np.random.Generator) -> float:
    """Time one round of `step`, which writes the observations. Choosing the random moves is not timed."""
    seconds = 0.0
    for _ in range(N_STEPS):
        likings = generator.random(batch.action_mask.shape) + batch.action_mask
        actions = likings.argmax(1)
        start = time.perf_counter()
        batch.step(actions)
        seconds += time.perf_counter() - start
    return 1e6 * seconds / (N_STEPS * batch.n_games)


def measure(n_rows: int, n_cols: int, n_rounds: int) -> Results:
    """Return each view's entries, its time, and that time as a multiple of `last_flip`'s in the same round."""
    game = f"memory-solo:n_rows={n_rows},n_cols={n_cols},symbols=64"
    batches = {name: td.make_batch(f"{game},{settings}", N_GAMES, seed=0) for name, settings in VIEWS.items()}
    generator = np.random.default_rng(0)
    for batch in batches.values():  # This round compiles, and touches every page.
        microseconds_for_a_flip(batch, generator)
    rounds = []
    for _ in range(n_rounds):
        rounds.append({name: microseconds_for_a_flip(batch, generator) for name, batch in batches.items()})
    return {
        name: {
            "entries": batch.observation.shape[1],
            "microseconds": round(median(times[name] for times in rounds), 4),
            "ratio": round(median(times[name] / times["last_flip"] for times in rounds), 3),
        }
        for name, batch in batches.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run one round on a tiny board, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    if args.check:
        measure(2, 2, n_rounds=1)
        return
    boards = {f"{n_rows} × {n_cols}": measure(n_rows, n_cols, N_ROUNDS) for n_rows, n_cols in BOARDS}
    print(json.dumps(boards, indent=1, ensure_ascii=False))
    results = {"machine": machine.describe(), "n_games": N_GAMES, "boards": boards}
    machine.save(machine.RESULTS / "views.json", results)


if __name__ == "__main__":
    main()
