"""A lower bound where the pairing game is too large to search."""

import pytest

import throwdown_env as td
from throwdown_env.games.pairing.solvers import best_response


def test_it_is_offered_and_is_a_lower_bound_that_beats_the_pickers(monkeypatch):
    with pytest.raises(ValueError, match="--estimate"):
        td.exploit("pairing-large", "thrifty")
    game = "pairing-hidden:n_pieces=4,deck_size=6"
    exact = td.exploit(game, "thrifty", estimate=True)
    monkeypatch.setattr(best_response, "MAX_POSITIONS", 1)
    found = td.exploit(game, "thrifty", estimate=True, games=10_000)
    assert (exact.exact, found.exact, found.is_lower_bound, found.games) == (True, False, True, 10_000)
    assert 0.6 * exact.exploitability < found.ci95[0] < exact.exploitability
