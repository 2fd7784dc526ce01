"""Small helpers for playing and comparing games."""

import numpy as np

PRESETS = [
    "pairing",
    "pairing-open",
    "pairing-hidden",
    "pairing-large",
    "memory",
    "memory-solo",
    "memory-no-recall",
    "memory-solo-no-recall",
    "memory-large",
    "matchup",
    "matchup-large",
    "sealed",
    "sealed-six",
    "sealed-eight",
]
ODD_SIZES = [
    "pairing:n_pieces=1",
    "pairing:n_pieces=2,deck_size=3,reward=margin",
    "pairing-hidden:n_pieces=6,shuffle=true,history=true",
    "pairing:hands=1.5 -2 1.5/-2 -2 7",
    "memory:n_rows=1,n_cols=2",
    "memory:n_rows=2,n_cols=2,n_players=5,reward=win",
    "memory-no-recall:n_rows=2,n_cols=5,n_players=3,history=true",
    "memory:n_rows=3,n_cols=2,stall_limit=2",
    "matchup:n_pieces=1",
    "matchup:matrix=0.6 0 1/0.25 0.7 0.5/1 0.1 0.3,first_player=1,reward=win",
    "sealed:matrix=0.6 0 1/0.25 0.7 0.5/1 0.1 0.3",
    "sealed:n_pieces=6",
]
MALFORMED_ACTIONS = [999, -1, 1.5, 1.0, True, np.True_, None, "1", 2**70]


def legal(mask):
    return np.flatnonzero(mask).tolist()


def random_actions(masks, rng):
    """A legal action for one mask, or for each of many."""
    return ((1 + rng.random(np.shape(masks))) * masks).argmax(-1)


def is_over(env):
    return all(env.terminations.values())


def random_moves(env, rng):
    """Play an AEC game to its end, stopping before each move to yield it."""
    while not is_over(env):
        action = int(random_actions(env.action_masks(), rng))
        yield action
        env.step(action)


def plain(value):
    """A copy made of lists, dicts and numbers, which `==` can compare."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.tolist()
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(each) for each in value]
    return value


def position(env):
    """All that an AEC env shows."""
    observations = [env.observe(agent) for agent in env.possible_agents]
    shown = [env.agent_selection, env.rewards, env._cumulative_rewards, env.terminations, env.infos]
    return plain([observations, *shown])


def shown_by(states):
    """All that states show."""
    view = states._game.largest_view.view_flags
    seen = [states.observe(seat, **view) for seat in range(states.points.shape[1])]
    return plain([seen, states.player, states.action_mask, states.terminated, states.points])


def assert_uniform(counts, n_outcomes):
    """Every outcome occurs, and chi-squared is within five standard deviations of its mean."""
    counts = np.array(list(counts))
    assert len(counts) == n_outcomes
    chi_squared = ((counts - counts.mean()) ** 2 / counts.mean()).sum()
    assert chi_squared < n_outcomes - 1 + 5 * np.sqrt(2 * (n_outcomes - 1))
