"""Learner steps a second, and what each side has learned in that time."""

import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Any

import gymnasium
from sb3_contrib import MaskablePPO

import throwdown_env as td
from benchmarks.peers import TicTacToeLearner
from benchmarks.race import Pace
from throwdown_env.adapters.sb3 import as_policy
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import make_config
from throwdown_env.training.loop import Run
from throwdown_env.training.run_folder import Checkpoint, RunFolder


def _ours(game: str, seconds: float, seed: int) -> tuple[float, float]:
    """The loop of `throwdown train GAME`, with its measuring and checkpoints."""
    plan, budget = make_config(resolve_game(game), seed=seed), Checkpoint(time_limit=seconds)
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch))
        run = Run(plan, folder, budget)
        start = time.perf_counter()
        run.train()
        rate = budget.steps / (time.perf_counter() - start)
        return rate, td.evaluate(game, folder.agent, plan.evaluation_opponents, optimum=False).mean_return


def _defaults(env: gymnasium.Env, seconds: float, seed: int) -> tuple[float, MaskablePPO]:
    model = MaskablePPO("MlpPolicy", env, seed=seed, device="cpu")
    start = time.perf_counter()
    while not model.num_timesteps or time.perf_counter() - start < seconds:
        model.learn(model.n_steps, reset_num_timesteps=False)
    return model.num_timesteps / (time.perf_counter() - start), model


def measure(pace: Pace) -> dict[str, dict[str, Any]]:
    games, peer = ("pairing", "memory"), "MaskablePPO's defaults on tic-tac-toe"
    runs: dict[str, list[tuple[float, float]]] = {game: [] for game in games}
    peer_rates = []
    for game in games:
        _ours(game, 1e-3, 0)
    for seed in range(pace.rounds):
        runs["pairing"].append(_ours("pairing", pace.seconds, seed))
        peer_rates.append(_defaults(TicTacToeLearner(), pace.seconds, seed)[0])
        runs["memory"].append(_ours("memory", pace.seconds, seed))
    results: dict[str, dict[str, Any]] = {peer: {"per_second": round(median(peer_rates))}}
    for game in games:
        rates, returns = zip(*runs[game], strict=True)
        ratios = sorted(round(own / other, 1) for own, other in zip(rates, peer_rates, strict=True))
        _, plain = _defaults(gymnasium.make(f"throwdown/{game.title()}-v0"), pace.seconds, 0)
        plain_result = td.evaluate(
            game, as_policy(plain), resolve_game(game).usual_opponents, games=2000, optimum=False
        )
        results[game] = {
            "per_second": round(median(rates)),
            "ratio": median(ratios),
            "ratio_range": [ratios[0], ratios[-1]],
            "seconds": pace.seconds,
            "return": round(median(returns), 3),
            "return_of_defaults": round(plain_result.mean_return, 3),
        }
    return results
