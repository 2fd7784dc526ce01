"""On tiny pairing games, every shortcut of the solvers gives what a plain search gives."""

import numpy as np
import pytest

import throwdown_env as td
from tests.networks import random_network
from tests.own_agents import picker_last
from tests.solvers import pairing_search
from tests.solvers.quirky import Brooding, Erratic
from throwdown_env.agents.agent import make_player
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.pairing.game import Pairing
from throwdown_env.games.pairing.solvers import engine_search, hidden_answers, hidden_search
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent
from throwdown_env.games.reveals import mixture_graph

GAMES = [
    "pairing:n_pieces=1",
    "pairing:n_pieces=1,deck_size=3",
    "pairing-hidden:n_pieces=1,deck_size=3",
    "pairing:n_pieces=2,deck_size=4,reward=margin",
    "pairing-hidden:n_pieces=2,deck_size=4",
    "pairing:n_pieces=2,deck_size=3,shuffle=true",
    "pairing-hidden:n_pieces=2,deck_size=3,shuffle=true,reward=margin",
    "pairing:n_pieces=3,deck_size=4",
    "pairing:n_pieces=3,shuffle=true,reward=margin",
    "pairing-hidden:n_pieces=3,deck_size=4",
    "pairing-hidden:n_pieces=3,deck_size=4,reward=margin,history=true",
    "pairing:hands=2 1 2/2 3 1,reward=margin",
    "pairing-hidden:hands=1.5 -2 1.5/-2 7 -2",
    "pairing:hands=3 1 3 2/2 2 4 1,reward=margin",
]
AGENTS = {
    **{name: lambda game, name=name: name for name in ("first", "random", "max", "just_max", "thrifty")},
    "own picker": lambda game: picker_last,
    "erratic": lambda game: Erratic(),
    "erratic with history": lambda game: Erratic(history=True),
    "stateful": lambda game: Brooding(),
    "network": random_network,
}
POPULATIONS = {
    "networks": lambda game: [random_network(game, seed=seed) for seed in range(3)],
    "erratic": lambda game: [Erratic(salt=1), "first", Erratic(salt=2)],
    "with history": lambda game: [Erratic(history=True), picker_last, "random"],
}


@pytest.fixture(scope="module", params=GAMES)
def game(request):
    """Of module scope, so that one game's tests run together and its tree is grown once."""
    return request.param


def test_the_value(game):
    solution = td.solve(game)
    assert solution.gap < 0.001
    assert solution.value == pytest.approx(pairing_search.value(game), abs=solution.gap / 2 + 1e-7)


@pytest.mark.parametrize("name", AGENTS)
def test_the_best_response(game, name):
    agent = AGENTS[name](game)
    expected = pairing_search.best_response(game, agent)
    result = td.exploit(game, agent)
    assert result.best_response == pytest.approx(expected, abs=1e-6)
    assert result.exploitability == pytest.approx(sum(expected) / 2, abs=1e-6)
    responder = pairing_search.responder_to(game, agent)
    assert pairing_search.returns(game, responder, agent) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", POPULATIONS)
def test_the_best_response_to_a_mixture(game, name):
    members = POPULATIONS[name](game)
    shares = [0.5, 0.2, 0.3]
    mixture = td.mixture(members, [5, 2, 3])
    expected = pairing_search.best_response(game, *members, shares=shares)
    result = td.exploit(game, mixture)
    assert result.exact
    assert result.best_response == pytest.approx(expected, abs=1e-6)
    responder = td.best_response(game, mixture)
    won = [pairing_search.returns(game, responder, member) for member in members]
    assert np.average(won, 0, shares) == pytest.approx(expected, abs=1e-6)


def test_no_reply_beats_optimal(game):
    first, second = pairing_search.best_response(game, "optimal")
    assert -1e-9 < (first + second) / 2 < 0.001
    assert td.exploit(game, "optimal").best_response == pytest.approx((first, second), abs=1e-6)


@pytest.mark.parametrize("settings", ["open_hands=true", "open_hands=false,reward=margin"])
def test_rules_and_solvers_read_one_table_of_outcomes(settings, monkeypatch, tmp_path):
    """In this one no piece is best, and the seats differ."""
    table = np.array([[0, 1, -1, 1], [-1, -1, 1, 0], [1, -1, 1, -1], [-1, 1, 1, -1]])
    monkeypatch.setattr(Pairing, "outcome_table", lambda game: table)
    monkeypatch.setenv("THROWDOWN_CACHE", str(tmp_path))
    game = f"pairing-large:n_pieces=3,deck_size=4,{settings}"  # A name that no cached tree of the search has.
    env = td.make(game)
    env.reset(options={"hands": ([1, 2, 3], [2, 3, 4])})
    for action in (0, 0, 1, 3):
        env.step(action)
    assert [info["points"] for info in env.infos.values()] == [1, 0]  # 1 beats 2.
    solution = td.solve(game)
    assert solution.value == pytest.approx(pairing_search.value(game), abs=solution.gap / 2 + 1e-7)
    for agent in ("random", "thrifty", "optimal", Erratic()):
        assert td.exploit(game, agent).best_response == pytest.approx(
            pairing_search.best_response(game, agent), abs=1e-6
        )
    assert td.exploit(game, "optimal").exploitability < 0.001


def _search(kind, game, name, seat):
    game = resolve_game(game)
    return kind(game, ExploitedAgent(make_player(AGENTS[name](game), game)), seat).value()


@pytest.mark.parametrize("name", [name for name in AGENTS if name != "stateful"])
@pytest.mark.parametrize("larger", ["pairing-hidden:n_pieces=3,deck_size=6", "pairing-hidden:n_pieces=4,deck_size=5"])
def test_both_searches_agree_on_larger_games(larger, name):
    for seat in range(2):
        expected = _search(engine_search.EngineSearch, larger, name, seat)
        assert _search(hidden_search.HiddenSearch, larger, name, seat) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("reward", ["win", "margin"])
def test_a_network_ignores_what_it_says_that_it_does(reward):
    """Four pieces are the fewest at which equal leads come from different points."""
    network = random_network(game := f"pairing:n_pieces=4,deck_size=6,reward={reward}")
    plain = random_network(game)
    plain.ignores_order = plain.ignores_spent = False
    assert td.exploit(game, network).best_response == pytest.approx(td.exploit(game, plain).best_response, abs=1e-6)


@pytest.mark.parametrize("name", ["erratic", "stateful", "mixture"])
@pytest.mark.parametrize("whole", ["pairing:n_pieces=3,deck_size=4", "pairing-hidden:n_pieces=3,deck_size=4"])
def test_working_in_small_parts_changes_nothing(whole, name, monkeypatch):
    agent = td.mixture(POPULATIONS["erratic"](whole), [1, 2, 4]) if name == "mixture" else AGENTS[name](whole)
    expected = td.exploit(whole, agent).best_response
    monkeypatch.setattr(engine_search, "_ROWS_AT_ONCE", 20)
    monkeypatch.setattr(engine_search, "_QUESTIONS_AT_ONCE", 7)
    monkeypatch.setattr(hidden_search, "_ENTRIES_AT_ONCE", 20)
    monkeypatch.setattr(mixture_graph, "_ENTRIES_AT_ONCE", 20)
    monkeypatch.setattr(hidden_answers, "_QUESTIONS_AT_ONCE", 7)
    assert td.exploit(whole, agent).best_response == pytest.approx(expected)
