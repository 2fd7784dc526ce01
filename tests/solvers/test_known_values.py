"""Figures that were computed apart from this package, each to its printed digits."""

from math import log

import numpy as np
import pytest

import throwdown_env as td
from throwdown_env.core.registry import resolve_game

FIVE_OF_SIX = "pairing-hidden:deck_size=6"
BEST_RESPONSES = {
    "pairing": {"first": (1, 1), "max": (1, 1), "just_max": (1, 1), "random": (0.791667, 1), "thrifty": (0, 1)},
    "pairing-open": {
        "first": (0.915816, 0.915816),
        "max": (0.845344, 0.915816),
        "just_max": (0.768814, 0.862245),
        "random": (0.622425, 0.747074),
    },
    "pairing-hidden": {
        "first": (0.915816, 0.915816),
        "max": (0.829719, 0.915816),
        "just_max": (0.712372, 0.840880),
        "random": (0.595634, 0.730548),
        "thrifty": (0.052934, 0.502551),
    },
    FIVE_OF_SIX: {
        "first": (1, 1),
        "max": (0.944444, 1),
        "just_max": (0.861111, 0.972222),
        "random": (0.693981, 0.851157),
    },
    "memory": {"greedy": (1.584300, 1.767714)},
}


@pytest.mark.parametrize(("game", "agent"), [(game, agent) for game, row in BEST_RESPONSES.items() for agent in row])
def test_best_responses(game, agent):
    assert td.exploit(game, agent).best_response == pytest.approx(BEST_RESPONSES[game][agent], abs=5e-7)


@pytest.mark.parametrize(
    ("game", "value"), [("pairing", -1), ("pairing-open", -0.208227), ("pairing-open:reward=margin", -0.321429)]
)
def test_open_hands(game, value):
    solution = td.solve(game)
    assert solution.value == pytest.approx(value, abs=5e-7)
    assert solution.gap == 0


@pytest.mark.parametrize(
    ("game", "low", "high"), [("pairing-hidden", -0.25017, -0.25014), (FIVE_OF_SIX, -0.41668, -0.41666)]
)
def test_hidden_hands(game, low, high):
    solution = td.solve(game)
    assert solution.gap < 0.001
    assert low - solution.gap / 2 <= solution.value <= high + solution.gap / 2


@pytest.mark.parametrize("n", range(1, 10))
def test_equal_hands(n):
    assert td.solve(f"pairing:n_pieces={n},reward=margin").value == (-1 if n in (5, 7, 9) else 0)


@pytest.mark.parametrize(
    ("pairs", "margin", "turns"),
    [(1, 1, 1), (2, -2 / 3, 8 / 3), (3, -1 / 5, 13 / 3), (4, -4 / 35, 622 / 105), (8, -2512 / 75075, 558242 / 45045)],
)
def test_memory(pairs, margin, turns):
    assert td.solve(f"memory:n_rows=2,n_cols={pairs}").value == pytest.approx(margin, abs=1e-12)
    alone = td.solve(f"memory-solo:n_rows=2,n_cols={pairs}")
    assert (alone.turns, alone.value) == pytest.approx((turns, 2 * pairs - turns), abs=1e-12)


def test_memory_with_a_whole_pack():
    assert td.solve("memory:n_cols=13").value == pytest.approx(-0.0097020, abs=5e-8)
    assert td.solve("memory-solo:n_cols=13").turns == pytest.approx(41.44352, abs=5e-6)


def test_the_largest_board_nears_the_published_limit():
    """Velleman and Warrington, "What to expect in a game of memory", 2013."""
    turns = td.solve("memory-solo:n_rows=32,n_cols=32,colors=40").turns
    assert turns == pytest.approx((3 - 2 * log(2)) * 512 + 7 / 8 - 2 * log(2), abs=1e-3)


def test_memory_is_played_as_published():
    """Zwick and Paterson, "The memory game", 1993: a turn shows no, one or two unseen cards."""
    game = "memory:n_rows=2,n_cols=30"
    agent = td.make_agent("optimal", game)

    def turns_a_known_card(n, k, is_up):
        """With n pairs left and k singles known. Face f lies in the cells f and 30 + f."""
        observation = np.zeros(resolve_game(game).layout.size, np.uint8)
        parts, taken = td.unflatten(observation, game), np.arange(60) % 30 >= n
        shown = np.flatnonzero(taken | (np.arange(60) < k))
        parts["faces"][shown, shown % 30] = parts["points"][[0, 1], [30 - n, 0]] = parts["to_move"][0] = 1
        parts["taken"][:], parts["face_up"][0] = taken, is_up
        return agent.probabilities(observation, ~taken & (parts["face_up"] == 0))[:k].sum() > 0.5

    for n in range(2, 31):
        for k in range(n):
            passes = turns_a_known_card(n, k, False)
            assert passes == ((n + k) % 2 == 1 and 3 * k >= 2 * (n + 1)), (n, k)
            if not passes:
                shows_one = turns_a_known_card(n, k + 1, True)
                assert shows_one == ((k >= 1 and (n + k) % 2 == 0) or (n, k) == (6, 1)), (n, k)
