"""The pairing game's action values, against searches through the real environment."""

import pickle
from collections import defaultdict

import numpy as np
import pytest

import throwdown_env as td
from tests.playing import legal, random_actions
from tests.solvers import pairing_search
from throwdown_env.core.engine.batch_state import BatchState
from throwdown_env.core.game import MOVER
from throwdown_env.core.kernels.loops import observation_of
from throwdown_env.core.registry import resolve_game, solver_of
from throwdown_env.core.solving import regrets
from throwdown_env.games.reveals import HANDS


def oracle_of(game):
    return solver_of(resolve_game(game)).oracle()


def at(node, values):
    found = values(node.state[None], node.mask[None])[0]
    assert found.dtype == np.float64
    assert (np.isnan(found) == (node.mask == 0)).all()
    return found[list(node.children)]


def random_positions(game, n_games):
    """The rows and masks of random games: a step of each at a time, down to their ends."""
    batch, rng, steps = BatchState(resolve_game(game), n_games), np.random.default_rng(0), []
    batch.seed(0)
    batch.deal(batch.all_games)
    while True:
        steps.append((batch.states.copy(), batch.masks.copy()))
        if batch.over.all():
            return [np.concatenate(each) for each in zip(*steps, strict=True)]
        batch.move(batch.all_games, random_actions(batch.masks, rng), np.zeros((n_games, 2)))


@pytest.mark.parametrize(
    "game",
    [
        "pairing:n_pieces=1,deck_size=3",
        "pairing:n_pieces=2,deck_size=3,shuffle=true",
        "pairing:n_pieces=3,deck_size=4,reward=margin",
        "pairing:hands=2 2 1 4/3 1 2 2",
        "pairing-hidden:hands=3 1 3/2 4 2,reward=margin",
    ],
)
def test_every_move_with_known_hands(game):
    oracle, settings, found = oracle_of(game), resolve_game(game), set()

    def final_margin(node):
        if node.is_over:
            assert np.isnan(oracle.values(node.state[None], node.mask[None])).all()
            return -np.diff(node.state[settings.points_columns].astype(int))[0]
        sign = 1 - 2 * node.seat
        margins = sign * np.array([final_margin(child) for child in node.children.values()])
        to_come = margins - sign * node.payoff if settings.reward == "margin" else np.sign(margins)
        assert (at(node, oracle.values) == to_come).all()
        assert (regrets(at(node, oracle.hint_values), oracle.tolerance) == margins.max() - margins).all()
        found.update(to_come)
        return sign * margins.max()

    for root in pairing_search.roots(game):
        final_margin(root)
    assert len(found) > 2


@pytest.mark.parametrize(
    "sizes",
    [
        "n_pieces=1,deck_size=4",
        "n_pieces=2,deck_size=4,shuffle=true",
        "n_pieces=3,deck_size=5",
        "n_pieces=3,deck_size=5,reward=margin",
    ],
)
def test_every_move_with_hidden_hands_against_perfect_play(sizes):
    game = f"pairing-hidden:{sizes}"
    oracle, perfect, found = oracle_of(game), td.make_agent("optimal", game), set()

    def value(seat, lines):
        sign, total, lookalikes = 1 - 2 * seat, 0, defaultdict(list)
        while lines:
            node, chance = line = lines.pop()
            if node.is_over:
                total += chance * node.payoff * sign
            elif node.seat == seat:
                lookalikes[node.knowledge].append(line)
            else:
                weights = perfect.probabilities(node.seen[True], node.mask)
                lines += [(node.children[action], chance * weights[action]) for action in legal(weights)]
        for group in lookalikes.values():
            first, mass = group[0][0], sum(chance for _, chance in group)
            exact = np.array([value(seat, [(node.children[each], p) for node, p in group]) for each in first.children])
            assert at(first, oracle.values) == pytest.approx(exact / mass - sign * first.payoff, abs=1e-4)
            found.update((exact / mass).round(2))
            total += exact.max()
        return total

    for seat in range(2):
        value(seat, [(root, 1.0) for root in pairing_search.roots(game)])
    assert len(found) > 3


@pytest.mark.parametrize("reward", ["win", "margin"])
def test_the_regret_of_a_policy_is_what_it_loses_to_perfect_play(reward):
    """On a game with two rounds of hidden offers, by the chance of every line."""
    game = f"pairing-hidden:n_pieces=4,deck_size=5,reward={reward}"
    oracle, solution, by_step = oracle_of(game), td.solve(game), []

    def watch(rows, masks, chances):
        by_step.append(chances @ np.nanmean(regrets(oracle.values(rows, masks), 0), 1))

    for seat in range(2):
        by_step.clear()
        loss = (1 - 2 * seat) * solution.value - pairing_search.mean_return(game, seat, "random", "optimal", watch)
        assert loss > 0.1
        assert sum(by_step) == pytest.approx(loss, abs=solution.gap / 2 + 1e-6)


@pytest.mark.parametrize(
    "game",
    [
        "pairing-hidden:n_pieces=4,deck_size=6,shuffle=true",
        "pairing-hidden:n_pieces=1,deck_size=4",
        "pairing-hidden:hands=1 2 2 5/4 3 3 1",
    ],
)
def test_there_are_values_after_any_moves_and_they_use_no_hidden_piece(game):
    oracle, settings = pickle.loads(pickle.dumps(oracle_of(game))), resolve_game(game)
    (rows, masks), n, rng = random_positions(game, 100), settings.n_pieces, np.random.default_rng(1)
    values, others = oracle.values(rows, masks), rows.copy()
    assert ((abs(values) <= 1 + 1e-6) == masks).all()
    for row in others:
        hand = HANDS + (1 - int(row[MOVER])) * n + np.arange(n)
        row[hand] = np.where(row[hand + 2 * n], row[hand], rng.integers(settings.deck_size, size=n))
        order = rng.permutation(hand)
        row[hand], row[hand + 2 * n] = row[order], row[order + 2 * n]
    assert (others != rows).any()
    assert np.array_equal(oracle.values(others, masks), values, equal_nan=True)


@pytest.mark.parametrize("game", ["pairing-open:shuffle=true", "pairing-hidden:hands=5 2 2 4 1/3 3 3 1 5"])
def test_optimal_plays_the_lowest_piece_of_those_with_the_best_margin(game):
    settings, (rows, masks) = resolve_game(game), random_positions(game, 50)
    rows, masks = rows[masks.any(1)], masks[masks.any(1)]
    observations = np.array([observation_of(settings, row, row[MOVER]) for row in rows])
    parts = td.unflatten(observations, game)
    ranks = np.concatenate([parts["hand"], parts["offer"]], 1).argmax(2)
    is_best = regrets(oracle_of(game).hint_values(rows, masks), 0) == 0
    assert (is_best.sum(1) > 1).any()
    expected = np.where(is_best, ranks, np.inf).argmin(1)
    assert (td.make_agent("optimal", game).act(observations, masks) == expected).all()


def test_hands_that_it_was_not_solved_for_are_refused():
    env = td.make(game := "pairing:hands=1 1 2/2 3 3")
    env.reset(options={"hands": ([1, 2, 2], [2, 3, 3])})
    with pytest.raises(ValueError, match="was dealt others"):
        oracle_of(game).values(env._state[None], env.action_masks()[None])


def test_a_mistake_is_named_after_its_decision():
    rows, masks = random_positions(game := "pairing:n_pieces=3", 1)
    kinds = oracle_of(game).mistakes(rows, oracle_of(game).values(rows, masks))
    named = [
        {oracle_of(game).mistake_kinds[kind] for kind in row[mask != 0]} for row, mask in zip(kinds, masks, strict=True)
    ]
    assert named == [{"opening"}, *[{"offer"}, {"offer"}, {"pairing"}] * 2, set()]
