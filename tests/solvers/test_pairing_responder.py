"""The pairing game's best response as an agent. `test_pairing_brute_force.py` plays it on every tiny game."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

import throwdown_env as td
from tests.networks import random_network
from tests.solvers import pairing_search
from tests.solvers.pairing_search import responder_to
from tests.solvers.quirky import Brooding, Erratic
from throwdown_env.agents.agent import make_player
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.pairing.solvers import best_response, engine_search, hidden_search


@pytest.mark.parametrize(
    ("game", "agent"),
    [
        ("pairing:n_pieces=4,deck_size=6", "network"),
        ("pairing:n_pieces=4,deck_size=6,reward=margin", "network"),
        ("pairing:n_pieces=4,deck_size=6,reward=margin", "thrifty"),
        ("pairing:hands=2 1 2 3 2/2 2 4 1 1,reward=margin", "first"),
        ("pairing-hidden:n_pieces=4,deck_size=6", "network"),
        ("pairing-hidden:n_pieces=4,deck_size=6", "random"),
        ("pairing-hidden:n_pieces=4,deck_size=5,reward=margin", "erratic"),
    ],
)
def test_it_wins_what_exploit_says_over_all_lines(game, agent):
    agent = {"network": random_network(game), "erratic": Erratic()}.get(agent, agent)
    assert pairing_search.returns(game, responder_to(game, agent), agent) == pytest.approx(
        td.exploit(game, agent).best_response, abs=1e-6
    )


@pytest.mark.parametrize("agent", [Erratic(), Brooding()], ids=["erratic", "stateful"])
@pytest.mark.parametrize("game", ["pairing:n_pieces=3,deck_size=4", "pairing-hidden:n_pieces=3,deck_size=4"])
def test_working_in_small_parts_changes_nothing(game, agent, monkeypatch):
    expected = td.exploit(game, agent).best_response
    monkeypatch.setattr(engine_search, "_ROWS_AT_ONCE", 20)
    monkeypatch.setattr(hidden_search, "_ENTRIES_AT_ONCE", 20)
    assert pairing_search.returns(game, responder_to(game, agent), agent) == pytest.approx(expected)


@pytest.mark.parametrize(("game", "agent"), [("pairing-open", "thrifty"), ("pairing-hidden:deck_size=6", "random")])
def test_a_pickled_copy_wins_that_in_sampled_games(game, agent):
    result = td.evaluate(game, pickle.loads(pickle.dumps(responder_to(game, agent))), agent, games=20_000, seed=0)
    assert result.mean_return == pytest.approx(td.exploit(game, agent).exploitability, abs=4 / np.sqrt(20_000))


@pytest.mark.parametrize(
    ("game", "otherwise"), [("pairing-open", "optimal"), ("pairing-hidden:deck_size=6,shuffle=true", "thrifty")]
)
def test_after_a_move_that_its_target_never_makes_it_plays_as_another_agent(game, otherwise):
    """`max` opens with its highest piece, and `first` with its lowest here."""
    env = td.make(game)
    responder, other, first = (td.make_agent(each, game) for each in (responder_to(game, "max"), otherwise, "first"))
    for hands in ([1, 2, 4, 5, 6], [1, 3, 4, 5, 6]), ([2, 3, 4, 5, 6], [6, 1, 3, 2, 5]):
        env.reset(options={"hands": hands})
        for _ in range(12):
            seen, is_responding = env.observe(env.agent_selection, history=True), env.agent_selection == "player_1"
            action = (responder if is_responding else first).act(seen)
            assert not is_responding or action == other.act(seen)
            env.step(action)


def test_it_takes_observations_as_any_policy_does_and_refuses_other_shapes():
    responder = responder_to("pairing", "max")
    seen = td.make_batch("pairing:history=true", 3, seed=0).observe()
    observations, masks = seen["observation"].astype(np.float32), seen["action_mask"]
    assert ((responder.probabilities(observations, masks) * masks).sum(1) == 1).all()
    for bad in ((observations[:, :79], masks), (observations, masks[:2]), (observations[0], masks[0])):
        with pytest.raises(ValueError, match="best response to max was made for pairing"):
            responder.probabilities(*bad)
    with pytest.raises(ValueError, match="made for pairing"):
        td.evaluate("pairing-open", responder, "max", games=2)


NONSENSE = """
import numpy as np
import throwdown_env as td
from throwdown_env.agents.agent import make_player
from throwdown_env.core.registry import resolve_game, solver_of

rng = np.random.default_rng(0)
for name in ("pairing:n_pieces=3,deck_size=4", "pairing-hidden:n_pieces=3,deck_size=4", "pairing-hidden:hands=1 1/1 2"):
    game, batch = resolve_game(name), td.make_batch(name, 1, seed=0)
    for policy in ("optimal", solver_of(game).best_response_policy(make_player("max", game))):
        agent = td.make_agent(policy, game)
        for share in (0.02, 0.1, 0.5, 0.9) * 20:
            observations, masks = batch.observe(**agent.view).values()
            batch.step(masks.argmax(1))
            try:
                agent.act((observations != 0) ^ (rng.random(observations.shape) < share), np.ones(masks.shape))
            except ValueError as error:
                assert "dealt others" in str(error)
"""


def test_no_observation_leads_it_or_optimal_outside_a_table():
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run([sys.executable, "-c", NONSENSE], env=variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_a_best_margin_is_found_without_solving_the_game(monkeypatch):
    game = resolve_game("pairing:n_pieces=3,deck_size=4,reward=margin")
    response = best_response.BestResponse(game, make_player("thrifty", game))
    monkeypatch.setattr(best_response, "OptimalOpen", lambda game: pytest.fail("it was solved"))
    assert response.returns().shape == (2,)
