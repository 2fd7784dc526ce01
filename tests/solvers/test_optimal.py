"""The `optimal` agent, on games past the brute-force searches."""

import numpy as np
import pytest

import throwdown_env as td


class Disguised:
    """`optimal` as a user's policy, so that the search takes nothing about it on trust."""

    def __init__(self, game):
        agent = td.make_agent("optimal", game)
        self.view, self.probabilities = agent.view, agent.probabilities


@pytest.mark.parametrize(
    "game",
    [
        "pairing",
        "pairing:n_pieces=4,deck_size=6,reward=margin",
        "pairing:n_pieces=3,deck_size=5,shuffle=true",
        "pairing:hands=5 2 2 4 1/3 3 3 1 5,reward=margin",
        "pairing-hidden:n_pieces=4,deck_size=4",
        "pairing-hidden:n_pieces=4,deck_size=6",
        "pairing-hidden:n_pieces=4,deck_size=6,reward=margin",
        "pairing-hidden:n_pieces=3,deck_size=5,shuffle=true",
    ],
)
def test_it_cannot_be_exploited(game):
    result, value = td.exploit(game, Disguised), td.solve(game).value
    assert -1e-9 < result.exploitability < 0.001
    assert result.best_response == pytest.approx((value, -value), abs=0.001)
    assert td.exploit(game, "optimal").best_response == pytest.approx(result.best_response)


@pytest.mark.parametrize(
    "game",
    ["memory:stall_limit=5", "memory:reward=win,stall_limit=2", "memory:n_rows=4,n_cols=5,reward=win,stall_limit=4"],
)
def test_it_cannot_be_exploited_in_memory(game):
    value = td.solve(game).value
    assert td.exploit(game, "optimal").best_response == pytest.approx((value, -value))
    assert td.exploit(game, Disguised).best_response == pytest.approx((value, -value))


@pytest.mark.parametrize(
    "game",
    [
        "pairing-open",
        "pairing-hidden:n_pieces=4,deck_size=6,shuffle=true",
        "memory:n_rows=2,n_cols=3,first_player=0",
        "memory:n_rows=2,n_cols=5,first_player=0,reward=win,stall_limit=2",
        "memory-no-recall:first_player=0,stall_limit=3",
        "memory-solo",
    ],
)
def test_simulated_play_gives_the_value(game):
    batch, agent = td.make_batch(game, 10_000, seed=0), td.make_agent("optimal", game, seed=0)
    returns, running = np.zeros(10_000), np.ones(10_000, bool)
    while running.any():
        rewards, done = batch.step(agent.act(batch.observe(**agent.view)))
        returns += rewards[:, 0] * running
        running &= ~done
    assert returns.mean() == pytest.approx(td.solve(game).value, abs=4 * returns.std() / 100)


def test_hands_that_it_was_not_solved_for_are_refused():
    game = "pairing:hands=1 1 2/2 3 3"
    env = td.make(game)
    env.reset(options={"hands": ([3, 3, 3], [1, 1, 1])})
    with pytest.raises(ValueError, match="was dealt others"):
        td.make_agent("optimal", game).act(env.observe("player_0"))
