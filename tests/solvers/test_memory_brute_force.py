"""On tiny boards, the table over pairs and known singles gives what a search of all flips gives."""

import pytest

import throwdown_env as td
from tests.solvers import memory_search

BOARDS = [
    f"memory:n_rows=2,n_cols={pairs},reward={reward},stall_limit={stall_limit}"
    for pairs, stall_limit in [(1, 2), (2, 2), (2, 3), (3, 2), (3, 3), (4, 2)]
    for reward in ("margin", "win")
]


@pytest.mark.parametrize("game", BOARDS)
def test_the_value_for_two_seats(game):
    assert td.solve(game).value == pytest.approx(memory_search.value(game))


@pytest.mark.parametrize("board", BOARDS)
def test_the_value_alone(board):
    game = f"{board},n_players=1"
    assert td.solve(game).value == pytest.approx(memory_search.value(game))


@pytest.mark.parametrize("agent", ["greedy", "optimal"])
@pytest.mark.parametrize("game", BOARDS)
def test_the_best_response(game, agent):
    expected = [memory_search.value(game, agent, first_player) for first_player in range(2)]
    assert td.exploit(game, agent).best_response == pytest.approx(expected)
    if agent == "optimal":
        assert sum(expected) == pytest.approx(0, abs=1e-9)
