"""The strength of the shipped agents, and the exact baselines. `make bench-cards` runs this."""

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
}


def regret(preset: str, games: int) -> dict[str, Any]:
    result = td.analyze(preset, "ppo", games=games, seed=SEED)
    return {name: getattr(result, name) for name in ("regret", "ci95", "mistake_rate", "by_kind")}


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
        "sampled_exploitability": asdict(td.exploit(preset, "ppo", games=400, seed=SEED))
        if preset == "matchup"
        else None,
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


def main() -> None:
    exploited = dict.fromkeys(SOLVED_PAIRING, ("ppo", *spec_of(resolve_game("pairing")).agents))
    results = {
        "machine": machine.describe(),
        "seed": SEED,
        "values": {game: td.solve(game).value for game in (*SOLVED_PAIRING, "memory")},
        "exploitability": {
            game: {name: td.exploit(game, name).exploitability for name in names}
            for game, names in (exploited | {"memory": ("ppo", "random", "greedy")}).items()
        },
        "agents": {preset: measure(preset) for preset in FLAGS},
    }
    machine.save(machine.RESULTS / "cards.json", results)


if __name__ == "__main__":
    main()
