"""Measure the strength of the shipped agents, and the exact baselines. `make bench-cards` runs this."""

import argparse
import json
from dataclasses import asdict
from typing import Any

import throwdown_env as td
from benchmarks import machine
from throwdown_env.agents.agent_file import FORMAT_VERSION, shipped_file
from throwdown_env.core.registry import resolve_game, spec_of
from throwdown_env.support.files import read_tensor_file

GAMES = 50_000
SEED = 1
UNSOLVED = ("pairing-large", "memory-large")
SOLVED_PAIRING = ("pairing", "pairing-open", "pairing-hidden")
DRAWN_TABLES = ("matchup", "sealed")  # Their exploitability is that on a sample of tables.
FIXED_TABLES = ("sealed-six", "sealed-eight")
# What each was trained with, besides its seed.
FLAGS = {
    "pairing": "--self-play --steps 3000000",
    "pairing-open": "--self-play --steps 20000000",
    "pairing-hidden": "--self-play --steps 60000000",
    "pairing-large": "--self-play --steps 5000000",
    "memory": "--self-play --steps 8000000",
    "memory-solo": "--steps 600000",
    "memory-no-recall": "--self-play --steps 16000000",
    "memory-solo-no-recall": "--steps 800000",
    "memory-large": "--self-play --opponent greedy --steps 6000000",
    "matchup": "--self-play --steps 20000000",
    "matchup-large": "--self-play --steps 2000000",
    "sealed": "--self-play --steps 6000000",
    "sealed-six": "--self-play --steps 5000000",
    "sealed-eight": "--self-play --network table --steps 3000000",
}


def regret(preset: str, games: int) -> dict[str, Any]:
    result = td.analyze(preset, "ppo", games=games, seed=SEED)
    return {name: getattr(result, name) for name in ("regret", "ci95", "mistake_rate", "by_kind")}


def sampled_exploitability(preset: str) -> dict[str, Any]:
    return asdict(td.exploit(preset, "ppo", games=400, seed=SEED))


def measure(preset: str) -> dict[str, Any]:
    """What a preset's shipped agent is, and how it does against each handcrafted agent and against perfect play."""
    game = resolve_game(preset)
    manifest, tensors = read_tensor_file(shipped_file(game), "agent", FORMAT_VERSION)
    games = GAMES // 5 if "large" in preset else GAMES
    matches = td.evaluate(preset, "ppo", games=games, seed=SEED).by_opponent if game.n_seats > 1 else []
    return {
        "network": manifest["network"],
        "weights": sum(each.size for each in tensors.values()),
        "steps": manifest["steps"],
        "command": f"throwdown train {preset} {FLAGS[preset]} --seed {manifest['seed']}",
        "games": games,
        "fewest_turns": td.solve(preset).turns if game.n_seats == 1 else None,
        "analysis": None if preset in UNSOLVED else regret(preset, games),
        "sampled_exploitability": sampled_exploitability(preset) if preset in DRAWN_TABLES else None,
        "matches": [
            {
                "opponent": match.opponent,
                "mean_return": match.mean_return,
                "within": match.ci95[1] - match.mean_return,
                "optimum": match.optimum,
            }
            for match in matches
        ],
    }


def exploited_agents(preset: str) -> tuple[str, ...]:
    """Name the agents whose exact exploitability the manual shows in this preset."""
    if preset in SOLVED_PAIRING:
        return ("ppo", *spec_of(resolve_game(preset)).agents)
    if preset in FIXED_TABLES:
        return ("ppo", "random", "greedy", "maximin")
    return ("ppo", "random", "greedy") if preset == "memory" else ()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", help="measure only these, and keep the others' stored figures")
    args = parser.parse_args()
    path = machine.RESULTS / "cards.json"
    results = json.loads(path.read_text(encoding="utf-8")) | {"machine": machine.describe(), "seed": SEED}
    for preset in args.presets or FLAGS:
        results["agents"][preset] = measure(preset)
        exploited = exploited_agents(preset)
        if exploited:
            results["values"][preset] = td.solve(preset).value
            results["exploitability"][preset] = {name: td.exploit(preset, name).exploitability for name in exploited}
        machine.save(path, results)


if __name__ == "__main__":
    main()
