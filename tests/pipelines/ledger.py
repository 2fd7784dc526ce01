"""An outside record of what each seat earned, to hold a library's bookkeeping to."""

import numpy as np

import throwdown_env as td

# Dense rewards, a reward before a seat's first move, and seats that never move are all among these.
GAMES = [
    "pairing:n_pieces=3,deck_size=5",
    "pairing:n_pieces=1,deck_size=3",
    "pairing-hidden:n_pieces=3,reward=margin",
    "memory:n_rows=2,n_cols=2,n_players=3",
    "memory:n_rows=2,n_cols=3,reward=win",
]


def returns_from_points(game, points):
    """Each seat's return by the rules, from the final score alone."""
    points, n = np.asarray(points, float), len(points)
    if "reward=margin" in game or (game.startswith("memory") and "reward=win" not in game):
        return points - (points.sum() - points) / (n - 1)
    winners = points == points.max()
    return (n * winners / winners.sum() - 1) / (n - 1)


def own_return(game, final_observation):
    """The return of the seat whose last observation this is."""
    return returns_from_points(game, td.unflatten(np.asarray(final_observation), game)["points"].argmax(1))[0]


def assert_comes_back(game, policy):
    """A policy from any library goes to all three measures."""
    assert td.evaluate(game, policy, "random", games=20, optimum=False).games >= 20
    assert len(td.tournament(game, [policy, "random"], games=20).ranking) == 2
    if game.startswith("pairing"):
        assert td.exploit(game, policy).exploitability > -1e-9
