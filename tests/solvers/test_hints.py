"""The costs that `play --hints` shows, against searches through the real environment."""

from collections import defaultdict

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import legal, random_moves
from tests.solvers import pairing_search
from throwdown_env.core.registry import resolve_game
from throwdown_env.core.solving import regrets


def oracle_of(game):
    return resolve_game(game).part("oracle")(resolve_game(game))


def costs(oracle, state, mask):
    return regrets(oracle.hint_values(state[None], mask[None])[0], oracle.tolerance)


@pytest.mark.parametrize(
    "game", ["pairing:n_pieces=3,deck_size=4,reward=margin", "pairing:hands=2 2 1 4/3 1 2 2,reward=margin"]
)
def test_every_move_with_open_hands(game):
    oracle, found_costs = oracle_of(game), set()

    def value(node):
        if node.is_over:
            return node.payoff
        sign = 1 - 2 * node.seat
        exact = np.array([sign * value(child) for child in node.children.values()])
        found = costs(oracle, node.state, node.mask)[list(node.children)]
        assert (found == exact.max() - exact).all()
        found_costs.update(found)
        return sign * exact.max()

    for root in pairing_search.roots(game):
        value(root)
    assert len(found_costs) > 1


@pytest.mark.parametrize("seat", [0, 1])
@pytest.mark.parametrize("reward", ["win", "margin"])
def test_every_move_with_hidden_hands_against_perfect_play(reward, seat):
    game = f"pairing-hidden:n_pieces=3,deck_size=5,reward={reward}"
    oracle, perfect, largest = oracle_of(game), td.make_agent("optimal", game), []

    def value(lines):
        total, lookalikes = 0, defaultdict(list)
        while lines:
            node, chance = line = lines.pop()
            if node.is_over:
                total += chance * node.payoff * (1 - 2 * seat)
            elif node.seat == seat:
                lookalikes[node.knowledge].append(line)
            else:
                weights = perfect.probabilities(node.seen[True], node.mask)
                lines += [(node.children[action], chance * weights[action]) for action in legal(weights)]
        for group in lookalikes.values():
            first, mass = group[0][0], sum(chance for _, chance in group)
            exact = np.array([value([(node.children[each], p) for node, p in group]) for each in first.children])
            found = costs(oracle, first.state, first.mask)[list(first.children)]
            assert found == pytest.approx((exact.max() - exact) / mass, abs=0.006)
            largest.append(found.max())
            total += exact.max()
        return total

    value([(root, 1.0) for root in pairing_search.roots(game)])
    assert max(largest) > 0.3


def test_there_is_a_hint_after_any_move_at_all():
    game = "pairing-hidden:n_pieces=4,deck_size=6,shuffle=true"
    oracle, env, rng = oracle_of(game), td.make(game), np.random.default_rng(0)
    for seed in range(20):
        env.reset(seed=seed)
        for _ in random_moves(env, rng):
            seen = env.observe(env.agent_selection, history=True)
            found = costs(oracle, env._state, seen["action_mask"])
            assert (np.isfinite(found) == seen["action_mask"]).all()
            assert (np.nanmin(found), found[legal(seen["action_mask"])].max() <= 2 + 1e-6) == (0, True)
