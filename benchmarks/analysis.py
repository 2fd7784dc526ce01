"""The speed of `analyze`, the oracle and states on one core, and how much less regret varies than the return."""

import argparse
import json
import time
from statistics import median
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import throwdown_env as td
from benchmarks import machine
from benchmarks.race import Contender, Pace, race
from throwdown_env.agents.agent import make_player
from throwdown_env.core.kernels.sampling import draw_legal
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.evaluation.regret import play_for_regret

N_STATES = 4096
N_MOVES = 12  # No game of these presets ends sooner.
STEPPED = ("pairing-hidden", "memory")
ANALYZED = {
    "pairing-open": ("thrifty", "ppo"),
    "pairing-hidden": ("thrifty", "ppo"),
    "memory": ("greedy", "ppo"),
    "memory-solo": ("forgetful", "ppo"),
}


class RandomMoves:
    def __init__(self) -> None:
        self._stream, self._actions = np.zeros(1, np.uint64), np.empty(N_STATES, np.int64)

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        draw_legal(masks, self._stream, self._actions)
        return self._actions


def stepping(game: str) -> dict[str, Contender]:
    """All play random moves. The batch also keeps its observations up to date, and deals."""
    batch, moves = td.make_batch(game, N_STATES, seed=0), RandomMoves()
    dealt = batch.get_state()

    def step_batch() -> int:
        for _ in range(N_MOVES):
            batch.step(moves(batch.action_mask))
        return N_MOVES * N_STATES

    def step_states(observes: bool) -> int:
        states = dealt
        for _ in range(N_MOVES):
            states, _ = states.step(moves(states.observe()["action_mask"] if observes else states.action_mask))
        return N_MOVES * N_STATES

    seen = dealt.observe()
    return {
        "make_batch": step_batch,
        "step": lambda: step_states(False),
        "step and observe": lambda: step_states(True),
        "resample": lambda: len(dealt.resample()),
        "sample_states": lambda: len(td.sample_states(game, seen)),
    }


def valuing(game: str) -> Contender:
    """It counts positions, each with a value for all its actions. They are those of random play."""
    oracle, batch, moves, positions = td.make_oracle(game), td.make_batch(game, N_STATES, seed=0), RandomMoves(), []
    for _ in range(13):
        for _ in range(5):  # With 13 moves in a pairing game, this visits each once.
            batch.step(moves(batch.action_mask))
        positions.append(batch.get_state())
    return lambda: sum(len(oracle.action_values(states)) for states in positions)


def analysis(game: str, agent: str, games: int, rounds: int) -> dict[str, float]:
    td.analyze(game, agent, games=2)  # Compiles, and fills the solver cache.
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        td.analyze(game, agent, games=games)
        seconds.append(time.process_time() - start)
    resolved = resolve_game(game)
    players = make_player(agent, resolved), make_player("optimal", resolved) if resolved.n_seats > 1 else None
    tally = play_for_regret(resolved, solver_of(resolved).oracle(), *players, games // resolved.n_seats, seed=0)
    return {
        "seconds": round(median(seconds), 2),
        "regret": float(tally.regrets.mean()),
        "regret_variance": float(tally.regrets.var(ddof=1)),
        "return_variance": float(tally.returns.var(ddof=1)),
    }


def measure(pace: Pace, games: int, analyzed: dict[str, tuple[str, ...]]) -> dict[str, Any]:
    return {
        "machine": machine.describe(),
        "games": games,
        "states": {game: race(stepping(game), pace, ("make_batch",)) for game in STEPPED},
        "action_values": race({game: valuing(game) for game in analyzed}, pace),
        "analyze": {
            game: {agent: analysis(game, agent, games, min(pace.rounds, 3)) for agent in agents}
            for game, agents in analyzed.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="run everything for a few steps, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    threadpool_limits(1)
    if args.check:
        measure(Pace(1, 0), 4, {"pairing": ("thrifty",), "memory-solo": ("forgetful",)})
        return
    results = measure(Pace(7, 0.15), 10_000, dict(ANALYZED))
    print(json.dumps(results, indent=1))
    machine.save(machine.RESULTS / "analysis.json", results)


if __name__ == "__main__":
    main()
