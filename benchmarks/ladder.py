"""The memory benchmark: solo Memory without recall on five boards, measured by the regret for each pair.

Each network trains for a set processor time on one core. Each finished run is saved at once, and a later call does
only the missing ones. With --enter, it scores your own agent instead.
"""

import argparse
import json
import sys
import time
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

import throwdown_env as td
from benchmarks import machine
from throwdown_env.core.recipe import recipe_from_json
from throwdown_env.core.registry import resolve_game
from throwdown_env.errors import InputError, ThrowdownError

BOARDS = ("2x4", "3x4", "4x4", "6x6", "4x13")
NETWORKS = ("board", "attention", "lstm", "memoryless")
SEEDS = (0, 1, 2)
SPANS = (0, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
GAMES = 500
_JUDGING_SEED = 2000


def game_of(board: str) -> str:
    rows, columns = board.split("x")
    return f"memory-solo-no-recall:n_rows={rows},n_cols={columns}"


def seconds_for(board: str, network: str) -> int:
    """The general networks get most, where they have a chance."""
    return {"board": 20, "memoryless": 10}.get(network, 120 if n_pairs(board) <= 8 else 30)


def n_pairs(board: str) -> int:
    return resolve_game(game_of(board)).n_actions // 2


@cache
def anchors(board: str) -> tuple[float, float]:
    """The returns of random and of perfect play. Random play takes as many turns as the square of the pairs."""
    pairs = n_pairs(board)
    return 2 * pairs - pairs**2, td.solve(game_of(board)).value


def score(board: str, agent: Any, games: int = GAMES, seed: int = 0, may_recall: bool = False) -> dict[str, float]:
    """From the regret, which has the mean of the optimum minus the return, and hardly any luck."""
    result = td.analyze(game_of(board), agent, games=games, seed=_JUDGING_SEED + seed)
    if result.larger_views and not may_recall:
        raise InputError(f"{result.agent} asks for a larger view than the no-recall one, so it cannot enter")
    assert result.mean_turns is not None
    floor, top = anchors(board)
    figures = {
        "score": 1 - result.regret / (top - floor),
        "within": (result.ci95[1] - result.regret) / (top - floor),
        "regret": result.regret,
        "regret_per_pair": result.regret / n_pairs(board),
        "turns": result.mean_turns + result.mean_return - (top - result.regret),  # the same estimate, in turns
        "stalled": result.stalled,
    }
    return {name: float(f"{figure:.5g}") for name, figure in figures.items()}


def run(board: str, network: str, seed: int, seconds: float, games: int, saved: dict[str, Any]) -> dict[str, Any]:
    from throwdown_env.training.config import make_config
    from throwdown_env.training.loop import make_learner
    from throwdown_env.training.run_folder import Checkpoint

    plan = make_config(resolve_game(game_of(board)), seed=seed, network=network)
    method = {"seconds": seconds, "games": games}
    if method.items() <= saved.items() and recipe_from_json(saved["recipe"]) == plan.recipe:
        return saved
    learner, budget = make_learner(plan), Checkpoint(time_limit=seconds)
    budget.steps += learner.improve(0)  # Compiles the kernels.
    start = time.process_time()
    while budget.progress < 1:
        budget.steps += learner.improve(budget.progress)
        budget.seconds = time.process_time() - start
    return (
        score(board, learner.policy(), games, seed) | {"steps": budget.steps, "recipe": plan.recipe.as_json()} | method
    )


def _short(value: float) -> str:
    return f"{float(f'{value:.3g}' if value >= 1 else f'{value:.2g}'):f}".rstrip("0").rstrip(".")


def table(runs: dict[str, Any]) -> str:
    """Each network's regret for each pair, beside that of random play, as Markdown."""
    lines = [f"| board | optimum, turns | random | {' | '.join(f'`{name}`' for name in NETWORKS)} |"]
    lines.append("| --- " * (3 + len(NETWORKS)) + "|")
    for board, by_network in runs.items():
        floor, top = anchors(board)
        row = [board.replace("x", " × "), f"{2 * n_pairs(board) - top:.3f}", _short((top - floor) / n_pairs(board))]
        for network in NETWORKS:
            regrets = [each["regret_per_pair"] for each in by_network.get(network, {}).values()]
            row.append("{} ({} to {})".format(*(_short(of(regrets)) for of in (mean, min, max))) if regrets else "")
        lines.append(f"| {' | '.join(row)} |")
    return "\n".join(lines)


def enter(agent: str, boards: list[str]) -> None:
    for board in boards:
        figures = score(board, agent.replace("{board}", board))
        print(
            "{:>4}: score {score:.3f} ± {within:.3f}, {turns:.2f} turns, regret {regret_per_pair:.3g} a pair".format(
                board, **figures
            )
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--enter", metavar="AGENT", help="your own agent; {board} in it stands for 4x4 and so on")
    parser.add_argument("--boards", nargs="+", choices=BOARDS, default=BOARDS)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--out", type=Path, default=machine.RESULTS / "ladder.json", help="delete it to start anew")
    parser.add_argument("--check", action="store_true", help="run the smallest board for a few steps, and keep nothing")
    args = parser.parse_args()
    if args.enter:
        enter(args.enter, args.boards)
        return
    machine.use_cores(1)
    if args.check:
        print(table({"2x4": {network: {"0": run("2x4", network, 0, 0.01, 10, {})} for network in NETWORKS}}))
        return
    results = json.loads(args.out.read_text()) if args.out.exists() else {"runs": {}}
    results["machine"] = machine.describe("torch", "sb3-contrib")
    for board in args.boards:
        for network in args.networks:
            runs = results["runs"].setdefault(board, {}).setdefault(network, {})
            for seed in SEEDS:
                runs[str(seed)] = run(board, network, seed, seconds_for(board, network), GAMES, runs.get(str(seed), {}))
                print(board, network, seed, runs[str(seed)]["regret_per_pair"], flush=True)
                machine.save(args.out, results)
    results["forgetful"] = {
        board: {span: score(board, f"forgetful:span={span}", may_recall=True) for span in SPANS}
        for board in results["runs"]
    }
    machine.save(args.out, results)
    print(table(results["runs"]))
    from benchmarks.chart import draw_ladder

    draw_ladder(results, args.out.with_suffix(".png"))


if __name__ == "__main__":
    try:
        main()
    except ThrowdownError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
