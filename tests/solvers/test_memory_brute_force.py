"""On tiny boards, the table over pairs and known singles gives what a search of all flips gives."""

import numpy as np
import pytest

import throwdown_env as td
from tests.solvers import memory_search
from tests.solvers.memory_agents import Moody, Patient, Sloppy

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


@pytest.mark.parametrize("agent", [Moody, Patient])
@pytest.mark.parametrize("game", [*BOARDS[:-2], "memory:n_rows=2,n_cols=3,stall_limit=5,reward=win"])
def test_the_best_response_to_a_policy_that_goes_by_the_score_and_the_stall_count(game, agent):
    expected = [memory_search.value(game, agent, first_player) for first_player in range(2)]
    assert td.exploit(game, agent).best_response == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("game", "agent", "has_hidden_state"),
    [
        ("memory:n_rows=2,n_cols=3,stall_limit=4", Patient, False),
        ("memory:n_rows=2,stall_limit=2,reward=win", Sloppy, True),
    ],
)
def test_the_playable_best_response_returns_just_what_exploit_says(game, agent, has_hidden_state):
    policy = td.best_response(game, agent)

    def own(observation, mask, is_known):
        if not has_hidden_state:
            return policy.probabilities(observation[None], mask[None])[0]
        (weights,), ((will_be_known,),) = policy.step(observation[None], mask[None], (np.array([is_known]),))
        seen = td.unflatten(observation, game)
        assert will_be_known == (not seen["face_up"].any() and seen["faces"][weights > 0].any())
        return weights

    returns = [memory_search.value(game, agent, first_player, own) for first_player in range(2)]
    assert returns == pytest.approx(td.exploit(game, agent).best_response, abs=1e-12)
