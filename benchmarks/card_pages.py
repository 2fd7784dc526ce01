"""Write a shipped agent's card from what `cards.py` has measured."""

from benchmarks.formatting import Results, number, table, two_digits

# What each network is given by hand, and what is left for it to learn.
_BUILT_IN_AND_LEARNED = {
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
    "table": (
        "no features, but the symmetry: all rows share their weights, as do all columns. Entries are pooled by sorting "
        "and by sums, which leave out paired members",
        "all the rest, from the raw table",
    ),
    "mlp": ("nothing", "all of it, from the raw observation of this one table"),
    "board": (
        "a hidden state with a slot for each cell's card, the matching of equal cards, and the counts made from them",
        "when a slot is written or kept, which is a gate of four numbers; and which cell to turn",
    ),
}


def _against_perfect_play(agent: Results) -> list[str]:
    found = agent["analysis"]
    if found is None:
        return []
    low, high = map(two_digits, found["ci95"])
    costliest, loss = max(found["by_kind"].items(), key=lambda kind: kind[1])
    is_solo = agent["fewest_turns"] is not None
    text = (
        f"Its [regret](../docs/analysis.md), which is its loss to {'perfect play' if is_solo else '`optimal`'}, "
        f"is {two_digits(found['regret'])} a game (95% interval {low} to {high})."
    )
    if loss:
        text += f' The costliest kind of mistake, "{costliest}", makes up {loss / found["regret"]:.0%} of that.'
    return [text + (f" Perfect play takes {agent['fewest_turns']:.3f} turns on average." if is_solo else "")]


def _matches(agent: Results) -> list[str]:
    rows = [
        [
            f"`{match['opponent']}`",
            f"{number(match['mean_return'], '+.3f')} ± {match['within']:.3f}",
            "not known" if match["optimum"] is None else number(match["optimum"] - match["mean_return"]),
        ]
        for match in agent["matches"]
    ]
    note = (
        "The last column is the return of the\n"
        "[exact best response](../docs/exact.md#baselines-against-perfect-play) to that opponent, minus this\n"
        "agent's. It has the same interval, so it can lie below 0."
    )
    head = ["opponent", "mean return, with 95% interval", "short of the best possible by"]
    return [table(head, rows).strip(), note] if rows else []


def card(preset: str, results: Results) -> str:
    """Write a shipped agent's card as Markdown."""
    agent = results["agents"][preset]
    built_in, learned = _BUILT_IN_AND_LEARNED[agent["network"]]
    exact = results["exploitability"].get(preset, {}).get("ppo")
    parts = [
        f"# `ppo` for `{preset}`",
        f"The network `{agent['network']}`, with {agent['weights']:,} weights, trained by reinforcement learning for "
        f"{agent['steps']:,} steps.",
        f"- **Built in by hand:** {built_in}.\n- **Learned:** {learned}.",
        f"To train it again:\n\n```sh\n{agent['command']}\n```",
        f"Measured by `make bench-cards`, over {agent['games']:,} games a match.",
        *_against_perfect_play(agent),
    ]
    if exact is not None:
        parts.append(f"Its exact exploitability is {two_digits(exact)}.")
    elif sampled := agent.get("sampled_exploitability"):
        parts.append(
            "Its exploitability is {:.3f} (95% interval {:.3f} to {:.3f}), over {} tables.".format(
                sampled["exploitability"], *sampled["ci95"], sampled["games"] // 2
            )
        )
    elif preset.startswith("memory") and agent["analysis"] and agent["matches"]:
        parts.append("Its exact exploitability is not known. `throwdown exploit --estimate` gives a lower bound.")
    return "\n\n".join([*parts, *_matches(agent)]) + "\n"
