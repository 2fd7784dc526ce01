"""Measure the shipped agents, write their cards in agents/, and print the table of exploitabilities."""

from pathlib import Path

import throwdown_env as td
from throwdown_env.agents.agent_file import FORMAT_VERSION
from throwdown_env.agents.names import handcrafted_names
from throwdown_env.agents.shipped import WEIGHTS
from throwdown_env.core.registry import resolve_game
from throwdown_env.support.files import write_atomically
from throwdown_env.support.tensor_file import read_tensor_file

CARDS = Path(__file__).parents[1] / "agents"
GAMES = 100_000
SOLVED_PAIRING = ("pairing", "pairing-open", "pairing-hidden")
# What each was trained with, besides its seed.
FLAGS = {
    "pairing": "--self-play --steps 3000000",
    "pairing-open": "--self-play --steps 6000000",
    "pairing-hidden": "--self-play --steps 34000000",
    "pairing-large": "--self-play --steps 5000000",
    "memory": "--self-play --steps 8000000",
    "memory-solo": "--steps 600000",
    "memory-no-recall": "--opponent greedy --steps 16000000",
    "memory-solo-no-recall": "--steps 800000",
    "memory-large": "--self-play --opponent greedy --steps 6000000",
}
# What each network is given by hand, and what is left for it to learn.
BUILT_IN_AND_LEARNED = {
    "ranks": (
        "the features, which sort the hand and compare each piece with the opponent's and with those on the table; "
        "and the rule that an offer goes lower piece first",
        "which pieces to reveal and which pairing to choose, from those features",
    ),
    "cells": (
        "finding the pairs. `greedy`'s own code sorts the cells into four kinds (unseen, a known single, one of a "
        "known pair, the match of the card that is up), and the features count them",
        "which kind to turn, from those counts. Alone, a fixed order of the kinds is already perfect play",
    ),
    "board": (
        "a hidden state with a slot for each cell's card, the matching of equal cards, and the counts made from them",
        "when a slot is written or kept, which is a gate of four numbers; and which cell to turn",
    ),
}
ONLY_A_BOUND = "Its exploitability is not known. What `optimal` wins from it is only a lower bound."


def card(preset: str, exploitability: float | None) -> str:
    """Measure a shipped agent, and describe it.

    Args:
        preset: The preset that the agent was trained for.
        exploitability: Its exact exploitability, or None where that is not known.

    Returns:
        The card, as Markdown.
    """
    game = resolve_game(preset)
    manifest, tensors = read_tensor_file(WEIGHTS / f"{preset}.safetensors", "agent", FORMAT_VERSION)
    opponents = handcrafted_names(game) * (game.n_seats > 1) + ["optimal"] * (
        preset in (*SOLVED_PAIRING, "memory", "memory-no-recall")
    )
    games = GAMES // 5 if "large" in preset else GAMES
    result = td.evaluate(preset, "ppo", opponents, games=games, seed=1)
    built_in, learned = BUILT_IN_AND_LEARNED[manifest["network"]]
    lines = [
        f"# `ppo` for `{preset}`",
        "",
        f"A `{manifest['network']}` network of {sum(each.size for each in tensors.values()):,} weights, trained by "
        f"reinforcement for {manifest['steps']:,} steps.",
        "",
        f"- **Built in by hand:** {built_in}.",
        f"- **Learned:** {learned}.",
        "",
        "To train it again:",
        "",
        f"```sh\nthrowdown train {preset} {FLAGS[preset]} --seed {manifest['seed']}\n```",
        "",
        f"Measured by `python -m benchmarks.cards`, over {games:,} games a match:",
        "",
        "| opponent | mean return, with 95% interval | best possible |",
        "| --- | --- | --- |",
    ]
    for match in result.by_opponent:
        best = "not known" if match.optimum is None else f"{round(match.optimum, 3) + 0:+.3f}"
        figure = f"{match.mean_return:+.3f} ± {match.ci95[1] - match.mean_return:.3f}"
        lines.append(f"| {f'`{match.opponent}`' if match.opponent else 'none'} | {figure} | {best} |")
    if exploitability is not None:
        lines += ["", f"Its exact exploitability is {exploitability:.4f}."]
    elif "optimal" in opponents:
        lines += ["", ONLY_A_BOUND]
    if result.mean_turns is not None:
        lines += ["", f"It takes {result.mean_turns:.3f} turns; the fewest possible are {td.solve(preset).turns:.3f}."]
    return "\n".join(lines) + "\n"


def main() -> None:
    names = ["ppo", *handcrafted_names(resolve_game("pairing"))]
    exact = {game: {name: td.exploit(game, name).exploitability for name in names} for game in SOLVED_PAIRING}
    for preset in FLAGS:
        write_atomically(CARDS / f"{preset}.md", card(preset, exact.get(preset, {}).get("ppo")))
    for name in names:
        print(f"| `{name}` |", " | ".join(f"{exact[game][name]:.3f}" for game in SOLVED_PAIRING), "|")
    print(f"| `greedy` on memory | {td.exploit('memory', 'greedy').exploitability:.3f} |")
    print({game: round(td.solve(game).value, 4) for game in (*SOLVED_PAIRING, "memory", "memory-solo")})


if __name__ == "__main__":
    main()
