"""The best response to a mixture, in games large enough for lines of play to meet again."""

from copy import deepcopy
from itertools import combinations, product

import numpy as np
import pytest

import throwdown_env as td
from tests.networks import random_network
from tests.reference_rules import Pairing
from tests.solvers import pairing_search
from tests.solvers.quirky import Erratic
from throwdown_env.agents.agent import make_player, unchecked_player
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.games.pairing.solvers import hidden_search
from throwdown_env.games.pairing.solvers.engine_search import EngineSearch
from throwdown_env.games.pairing.solvers.exploited import ExploitedAgent
from throwdown_env.support.progress import listening

NAMES = ("first", "random", "max", "just_max", "thrifty")


def probabilities(name, rules, deck):
    if name == "random":
        return dict.fromkeys(rules.legal(), 1 / len(rules.legal()))
    picker, hand = (
        getattr(td, f"picker_{name}"),
        [rules.hands[rules.mover][slot] for slot in rules.legal()[: rules.n] if slot < rules.n],
    )
    if len(rules.offer) == 2:
        return {rules.n + picker([rules.value(rules.active)], list(map(rules.value, rules.offer))): 1}
    against = [rules.value(rules.active)] if rules.active else rules.hands[1] if rules.open_hands else deck
    return {rules.legal()[picker(hand, against, type="reveal")]: 1}


def best(worlds, seat, deck):
    """`worlds` are a chance, a picker and a game each, which the seat cannot tell apart."""
    rules = worlds[0][2]
    if rules.over:
        return sum(chance * np.sign(game.points[seat] - game.points[1 - seat]) for chance, _, game in worlds)
    groups = {}
    for chance, name, game in worlds:
        moves = dict.fromkeys(game.legal(), 1) if game.mover == seat else probabilities(name, game, deck)
        for action, share in moves.items():
            (child := deepcopy(game)).play(action)
            shown = action if game.mover == seat or action >= game.n else game.hands[game.mover][action]
            groups.setdefault(shown, []).append((chance * share, name, child))
    return (max if rules.mover == seat else sum)(best(group, seat, deck) for group in groups.values())


@pytest.mark.parametrize(("n", "size", "is_open"), [(3, 4, True), (3, 5, False), (4, 4, True)])
def test_it_agrees_with_a_plain_search(n, size, is_open):
    deck, total = list(range(1, size + 1)), 0
    hands = list(combinations(deck, n))
    for seat in range(2):
        deals = {}
        for pair, name in product(product(hands, hands), NAMES):
            world = 1 / len(hands) ** 2 / len(NAMES), name, Pairing(pair, is_open)
            deals.setdefault(pair if is_open else pair[seat], []).append(world)
        total += sum(best(worlds, seat, deck) for worlds in deals.values()) / 2
    game = resolve_game("pairing", n_pieces=n, deck_size=size, open_hands=is_open)
    players = [make_player(name, game) for name in NAMES]
    assert solver_of(game).quick_optimum(*players) == pytest.approx(total)
    assert total < np.mean([solver_of(game).quick_optimum(player) for player in players])
    assert td.exploit(game, td.mixture(NAMES)).exploitability == pytest.approx(total)


@pytest.mark.parametrize("has_networks", [False, True])
@pytest.mark.parametrize(
    "name",
    ["pairing:n_pieces=4,deck_size=5", "pairing:n_pieces=5,reward=margin", "pairing-hidden:n_pieces=4,deck_size=5"],
)
def test_the_fast_searches_agree_with_one_that_merges_no_lines(name, has_networks):
    members = [Erratic(salt=1), Erratic(salt=2), "max"]
    if has_networks:
        members = [random_network(name, seed=seed) for seed in range(3)]
    weights = [0.6, 0.3, 0.1]
    mixture = td.mixture(members, weights)
    game = resolve_game(name)
    target = ExploitedAgent(make_player(mixture, game))
    expected = [EngineSearch(game, target, agent_seat).value() for agent_seat in (1, 0)]
    assert td.exploit(game, mixture).best_response == pytest.approx(expected, abs=1e-6)
    responder = td.best_response(game, mixture)
    won = [pairing_search.returns(name, responder, member) for member in members]
    assert np.average(won, 0, weights) == pytest.approx(expected, abs=1e-6)


class Counted(Erratic):
    """It counts the rows that it is asked about, which it may."""

    n_rows = 0

    def probabilities(self, observations, masks):
        self.n_rows += len(masks)
        return masks / masks.sum(1, keepdims=True) / 2 + super().probabilities(observations, masks) / 2


@pytest.mark.parametrize("game", ["pairing:n_pieces=4,deck_size=5", "pairing-hidden:n_pieces=4,deck_size=6"])
def test_a_member_is_asked_no_more_than_it_would_be_alone(game, monkeypatch):
    monkeypatch.setattr("throwdown_env.agents.queried._ROWS_ALWAYS_REPEATED", -(10**9))
    monkeypatch.setattr(hidden_search, "_ENTRIES_AT_ONCE", 50_000)
    alone = Counted()
    td.exploit(game, alone)
    members = [Counted(salt=salt) for salt in range(4)]
    td.exploit(game, td.mixture(members))
    assert [member.n_rows for member in members] == [alone.n_rows] * 4


def test_weights_count_by_their_shares_and_the_cache_tells_them_apart():
    game = "pairing-hidden:n_pieces=3,deck_size=4"

    def figure(members, weights):
        return td.exploit(game, td.mixture(members, weights)).exploitability

    uneven = figure(["max", "thrifty"], [1, 3])
    assert figure(["thrifty", "max", "thrifty", "first"], [0.5, 0.25, 0.25, 0]) == pytest.approx(uneven)
    assert figure([td.mixture(["max", "thrifty"], [7, 7]), "thrifty"], [2, 2]) == pytest.approx(uneven)
    assert figure(["max", "thrifty"], [3, 1]) != pytest.approx(uneven)
    assert figure(["max", "thrifty"], [0, 2]) == td.exploit(game, "thrifty").exploitability
    assert td.evaluate(game, "first", td.mixture(["max", "thrifty"], [1, 3]), games=4).optimum == pytest.approx(uneven)


def test_the_mean_of_the_probabilities_is_another_policy():
    game = "pairing-hidden:n_pieces=3,deck_size=4"
    agents = [td.make_agent(name, game) for name in ("first", "thrifty")]

    class Mean:
        def probabilities(self, observations, masks):
            return np.mean([agent.probabilities(observations, masks) for agent in agents], 0)

    difference = td.exploit(game, Mean()).exploitability - td.exploit(game, td.mixture(agents)).exploitability
    assert abs(difference) > 0.01


@pytest.mark.parametrize("name", ["pairing-open", "pairing-hidden"])
def test_the_limit_of_size_is_that_of_one_member(name):
    game = resolve_game(name)
    assert solver_of(game).estimator(unchecked_player(td.mixture([Erratic()] * 100), game)) is None


def test_a_game_that_is_too_large_is_refused_at_once():
    with listening(lambda *_: pytest.fail("work began")), pytest.raises(ValueError, match="too large"):
        td.exploit("pairing:n_pieces=8", td.mixture([Erratic(salt=1), Erratic(salt=2)]))
