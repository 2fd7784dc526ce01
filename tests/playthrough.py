"""Recording a playthrough. `python -m tests.playthrough` writes the files anew."""

from pathlib import Path

import numpy as np

import throwdown_env as td
from tests.playing import is_over, legal

DATA = Path(__file__).parent / "data"
GAMES = {
    "pairing_v0": "pairing-hidden:n_pieces=3,deck_size=6,shuffle=true,history=true",
    "memory_v0": "memory:n_rows=2,n_cols=3,history=true",
    "matchup_v0": "matchup:n_pieces=3",
    "sealed_v0": "sealed",
}
SEED = 7


def written(observation):
    """The indexes of its ones, and any other entry above 0 as index=value."""
    return " ".join(f"{index}={observation[index]:g}".removesuffix("=1") for index in legal(observation))


def record(game):
    """Two games in a row."""
    env = td.make(game)
    greedy = td.make_agent("greedy", game) if game.startswith("memory") else None
    lines = [f"{game}, seed {SEED}"]
    for seed in (SEED, None):
        env.reset(seed=seed)
        lines.append("deal")
        while True:
            for agent in env.possible_agents:
                lines.append(f"  {agent} sees {written(env.observe(agent)['observation'])}")
            if is_over(env):
                break
            mover, observed = env.agent_selection, env.observe(env.agent_selection)
            # No chance in the moves, so that only the deal depends on the seed.
            weights = greedy.probabilities(*observed.values()) if greedy else observed["action_mask"]
            action = int(np.flatnonzero(weights)[-1])
            env.step(action)
            rewards = " ".join(f"{reward + 0:g}" for reward in env.rewards.values())
            lines.append(f"{mover} plays {action} of {legal(observed['action_mask'])}, rewards {rewards}")
    return "\n".join(lines) + "\n"


def path_of(name):
    return DATA / f"{name}_playthrough.txt"


if __name__ == "__main__":
    for name, game in GAMES.items():
        path_of(name).write_text(record(game))
