"""The best response to a mix of pickers, of which the responder is not told which one it plays."""

from copy import deepcopy
from itertools import combinations, product

import numpy as np
import pytest

import throwdown_env as td
from tests.reference_rules import Pairing
from throwdown_env.agents.agent import make_player
from throwdown_env.core.registry import resolve_game
from throwdown_env.games.pairing.solvers.best_response import quick_optimum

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
    assert quick_optimum(game, *players) == pytest.approx(total)
    assert total < np.mean([quick_optimum(game, player) for player in players])
