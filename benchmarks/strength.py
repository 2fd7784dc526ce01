"""Time to each training target, on one core, from scratch, with the recipes of `throwdown train`.

Times are processor seconds. Each finished run is saved at once, and a later call does only the missing ones.
"""

import argparse
import json
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from filelock import FileLock

import throwdown_env as td
from benchmarks import machine
from throwdown_env.agents.agent_file import save_agent_file
from throwdown_env.core.recipe import recipe_from_json
from throwdown_env.core.registry import resolve_game
from throwdown_env.training.config import Config, make_config
from throwdown_env.training.loop import make_learner
from throwdown_env.training.run_folder import Checkpoint

SEEDS = (0, 1, 2)
_STOPPING_SEED, _JUDGING_SEED = 1000, 2000


@dataclass(frozen=True)
class Task:
    game: str
    opponent: str | None  # that it is measured against
    self_play: bool
    measure: str  # "return", "turns", "regret" or "exploitability"
    target: float  # for a return with `within`, the distance from the optimum
    checks_from: float  # the share of the budget before which no check is made
    n_checks: int
    games: int
    within: bool = False
    minutes: float = 10  # On a processor too slow for the steps, the schedules run over this time instead.
    network: str | None = None
    steps: int | None = None  # in place of the recipe's

    def config(self, seed: int) -> Config:
        opponents = [self.opponent] if self.opponent and not self.self_play else []
        return make_config(
            resolve_game(self.game), opponent=opponents, self_play=self.self_play, seed=seed, network=self.network
        )

    def judge(self, policy: Any, games: int, seed: int) -> tuple[float, float, float]:
        """The figure, the half-width of its 95% interval, and by how much it beats the target."""
        if self.measure == "exploitability":
            found = td.exploit(self.game, policy, games=games or None, seed=seed)
            return (
                found.exploitability,
                found.ci95[1] - found.exploitability if found.ci95 else 0.0,
                self.target - found.exploitability,
            )
        if self.measure == "regret":
            analysis = td.analyze(self.game, policy, games=games, seed=seed)
            return analysis.regret, analysis.ci95[1] - analysis.regret, self.target - analysis.regret
        result = td.evaluate(self.game, policy, self.opponent, games=games, seed=seed)
        reach = result.ci95[1] - result.mean_return
        if result.mean_turns is not None:
            return result.mean_turns, reach, self.target - result.mean_turns
        goal = (result.optimum or 0) - self.target if self.within else self.target
        return result.mean_return, reach, result.mean_return - goal


TASKS = {
    "pairing against random": Task("pairing", "random", False, "return", 0.005, 0.05, 20, 100_000, within=True),
    "pairing-hidden against max": Task("pairing-hidden", "max", False, "return", 0.01, 0.3, 8, 100_000, within=True),
    "pairing-hidden by self-play": Task("pairing-hidden", None, True, "exploitability", 0.015, 1.0, 1, 0, minutes=20),
    "pairing-open by self-play": Task("pairing-open", None, True, "exploitability", 0.02, 1.0, 1, 0),
    "memory-solo": Task("memory-solo", None, False, "turns", 12.45, 0.1, 10, 20_000),
    "memory against greedy": Task("memory", "greedy", False, "return", 1.55, 0.1, 10, 40_000),
    "memory against ppo": Task("memory", "ppo", False, "return", -0.05, 1.0, 1, 10_000),
    "memory by self-play": Task("memory", None, True, "regret", 0.05, 0.6, 3, 2000),
    "memory, equivariant": Task("memory", None, True, "regret", 0.2, 1.0, 1, 1000, minutes=20, network="equivariant"),
    "memory-solo-no-recall": Task("memory-solo-no-recall", None, False, "turns", 12.45, 0.05, 20, 10_000),
    "the same on 6 × 6": Task("memory-solo-no-recall:n_rows=6,n_cols=6", None, False, "turns", 28.818, 0.1, 10, 5000),
    "memory-no-recall against greedy": Task("memory-no-recall", "greedy", False, "return", 0.5, 0.1, 19, 10_000),
    "memory-no-recall by self-play": Task("memory-no-recall", None, True, "regret", 0.3, 1.0, 1, 1000, minutes=30),
    "matchup by self-play": Task("matchup", None, True, "exploitability", 0.15, 1.0, 1, 400, minutes=20),
    "matchup, mlp": Task(
        "matchup", None, True, "exploitability", 0.15, 1.0, 1, 400, minutes=20, network="mlp", steps=20_000_000
    ),
}


def run(task: Task, seed: int, step_limit: int | None = None, keep: Path | None = None) -> dict[str, Any]:
    """Train until a check's whole interval clears the target; then judge on other deals. Checks are not timed."""
    config = task.config(seed)
    learner = make_learner(config)
    budget = Checkpoint(step_limit=step_limit or task.steps or config.recipe.steps, time_limit=60 * task.minutes)
    budget.steps += learner.improve(0)  # Compiles the kernels.
    for check in range(task.n_checks):
        until = task.checks_from + (1 - task.checks_from) * check / max(1, task.n_checks - 1)
        while budget.progress < min(until, 1):
            start = time.process_time()
            budget.steps += learner.improve(budget.progress)
            budget.seconds += time.process_time() - start
        if check + 1 < task.n_checks:
            _, reach, lead = task.judge(learner.policy(), task.games, _STOPPING_SEED + check)
            if lead >= reach:
                break
    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        name = (
            f"{task.game}-{'self-play' if task.self_play else task.opponent}-{config.recipe.network}-{seed}.safetensors"
        )
        save_agent_file(keep / name, learner.policy(), seed, budget.steps)
    games = task.games * (1 if task.measure == "exploitability" else 4)
    figure, reach, lead = task.judge(learner.policy(), games, _JUDGING_SEED + seed)
    figures = {"figure": round(figure, 4), "within": round(reach, 4), "reached": lead >= 0}
    return figures | {"seconds": round(budget.seconds, 1), "steps": budget.steps}


def _load(path: Path) -> dict[str, dict[str, Any]]:
    return json.loads(path.read_text())["runs"] if path.exists() else {}


def _print_table(runs: dict[str, dict[str, Any]]) -> None:
    print("| task | reached | seconds: median (range) | figures |\n| --- | --- | --- | --- |")
    for name in filter(runs.__contains__, TASKS):
        done = list(runs[name].values())
        times, figures = [each["seconds"] for each in done], ", ".join(f"{each['figure']:.3f}" for each in done)
        reached = f"{sum(each['reached'] for each in done)} of {len(done)}"
        print(f"| {name} | {reached} | {median(times):.0f} ({min(times):.0f} to {max(times):.0f}) | {figures} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TASKS, help="run only these tasks")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--out", type=Path, default=machine.RESULTS / "strength.json", help="delete it to start anew")
    parser.add_argument("--keep", type=Path, help="a folder for the trained agents")
    parser.add_argument("--check", action="store_true", help="run two tiny tasks for a few steps, and keep nothing")
    args = parser.parse_args()
    machine.use_cores(1)
    if args.check:
        for name in ("memory-solo", "pairing-hidden by self-play"):
            game = TASKS[name].game + (":n_pieces=2,deck_size=3" if "pairing" in name else "")
            _print_table({name: {"0": run(replace(TASKS[name], game=game, games=10), 0, step_limit=1)}})
        return
    for name in args.only or TASKS:
        for seed in args.seeds:
            recipe, saved = TASKS[name].config(seed).recipe, _load(args.out).get(name, {}).get(str(seed))
            if saved and recipe_from_json(saved["recipe"]) == recipe:
                continue
            result = run(TASKS[name], seed, keep=args.keep)
            print(name, seed, result, flush=True)
            with FileLock(Path(tempfile.gettempdir()) / "throwdown-strength.lock"):  # One call may run on each core.
                runs = _load(args.out)
                runs.setdefault(name, {})[str(seed)] = result | {"recipe": recipe.as_json()}
                machine.save(args.out, {"machine": machine.describe("torch", "sb3-contrib"), "runs": runs})
    _print_table(_load(args.out))


if __name__ == "__main__":
    main()
