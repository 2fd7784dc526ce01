"""Tables and policies to test on, and searches that share no code with the solvers."""

from functools import cache
from itertools import combinations

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import linprog

import throwdown_env as td
from tests.playing import random_actions


def game_of(table):
    return "sealed:matrix=" + "/".join(" ".join(map(repr, row)) for row in np.array(table, float).tolist())


@st.composite
def tables(draw, largest):
    """Few values make ties."""
    n = draw(st.integers(3, largest))
    chance = draw(st.sampled_from([st.sampled_from([0, 0.5, 1]), st.integers(0, 1000).map(lambda each: each / 1000)]))
    return [[draw(chance) for _ in range(n)] for _ in range(n)]


def start_of(game, n_games=1):
    return td.make_batch(game, n_games, seed=0).get_state()


def after(states, *actions):
    for action in actions:
        states, _ = states.step([action] * len(states))
    return states


def random_states(game, n_games):
    """Yield each step of some random games."""
    states = start_of(game, n_games)
    generator = np.random.default_rng(0)
    while not states.terminated.all():
        yield states
        states, _ = states.step(random_actions(states.action_mask, generator))


class Quirky:
    """A policy on which every entry of the observation has an effect. A high `sharpness` makes it deterministic."""

    def __init__(self, seed, sharpness=2):
        self.seed = seed
        self.sharpness = sharpness

    def probabilities(self, observations, masks):
        weights = np.random.default_rng(self.seed).normal(size=(observations.shape[1], masks.shape[1]))
        logits = np.where(masks, self.sharpness * np.sin(observations @ weights), -np.inf)
        unscaled = np.exp(logits - logits.max(1, keepdims=True))
        return unscaled / unscaled.sum(1, keepdims=True)


def lp_value(game):
    """The row player's value, by SciPy."""
    game = np.array(game, float)
    if game.min(1).max() == game.max(0).min():
        return game.min(1).max()
    n_rows, n_columns = game.shape
    found = linprog(
        [0] * n_rows + [-1],
        A_ub=np.hstack([-game.T, np.ones((n_columns, 1))]),
        b_ub=np.zeros(n_columns),
        A_eq=[[1] * n_rows + [0]],
        b_eq=[1],
        bounds=[(0, 1)] * n_rows + [(None, None)],
    )
    return -found.fun


def plain_value(table):
    """Backward induction as the rules read, with a linear program for each matrix game."""
    margin = 2 * np.array(table, float) - 1
    solved = cache(lp_value)

    def game_value(payoff, rows, columns):
        return solved(tuple(tuple(round(payoff(row, column), 12) for column in columns) for row in rows))

    @cache
    def round_value(own, others):
        def after_defenders(defender, other_defender):
            def after_attackers(pair, other_pair):
                def after_meetings(other_met, met):
                    paid = margin[defender, other_met] + margin[met, other_defender]
                    rest = own - {defender, met}
                    other_rest = others - {other_defender, other_met}
                    if len(own) > 4:
                        return paid + round_value(rest, other_rest)
                    refused = rest.intersection(pair), other_rest.intersection(other_pair)
                    left_out = rest.difference(pair), other_rest.difference(other_pair)
                    return paid + sum(margin[list(rows), list(columns)].sum() for rows, columns in (refused, left_out))

                return game_value(after_meetings, other_pair, pair)

            pairs = list(combinations(own - {defender}, 2))
            return game_value(after_attackers, pairs, list(combinations(others - {other_defender}, 2)))

        return game_value(after_defenders, own, others)

    everyone = frozenset(range(len(table)))
    return round_value(everyone, everyone)


def _expanded(states, totals, seat):
    parents, actions = states.action_mask.nonzero()
    children, rewards = states[parents].step(actions)
    return parents, actions, children, totals[parents] + rewards[:, seat]


def searched_response(game, members, weights, seat):
    """What a seat with perfect recall wins from a draw of one member, over every history of the real environment."""
    agents = [td.make_agent(member, game) for member in members]
    states = start_of(game)
    reach = np.array([weights]) / sum(weights)
    totals = np.zeros(1)
    sequences = np.zeros(1, int)  # for each history: the seat's last decision, with all that it had observed
    decisions = []
    while not states.terminated[0]:
        seen = states.observe()
        known = np.column_stack([sequences, np.packbits(states.observe(seat)["observation"] == 1, axis=1)])
        _, firsts, information_states = np.unique(known, axis=0, return_index=True, return_inverse=True)
        mover = states.player[0]
        parents, actions, states, totals = _expanded(states, totals, seat)
        reach = reach[parents]
        if mover == seat:
            n_actions = seen["action_mask"].shape[1]
            decisions.append((sequences[firsts], seen["action_mask"][firsts]))
            sequences = information_states.ravel()[parents] * n_actions + actions
        else:
            reach = reach * np.stack([agent.probabilities(*seen.values())[parents, actions] for agent in agents], 1)
            sequences = sequences[parents]
    values = totals * reach.sum(1)
    for earlier_sequences, masks in reversed(decisions):
        by_action = np.bincount(sequences, values, masks.size).reshape(masks.shape)
        values = np.where(masks, by_action, -np.inf).max(1)
        sequences = earlier_sequences
    return values.sum()


def exact_return(states, policy, opponent, seat):
    """The seat's expected return from one state on. Its `policy` may have a hidden state, and the opponent none."""
    reach = np.ones(1)
    totals = np.zeros(1)
    hidden_state = policy.initial_state(1) if hasattr(policy, "step") else ()
    while not states.terminated[0]:
        seen = states.observe().values()
        if states.player[0] != seat:
            probabilities = opponent.probabilities(*seen)
        elif hidden_state:
            probabilities, hidden_state = policy.step(*seen, hidden_state)
        else:
            probabilities = policy.probabilities(*seen)
        parents, actions = probabilities.nonzero()
        states, rewards = states[parents].step(actions)
        totals = totals[parents] + rewards[:, seat]
        reach = reach[parents] * probabilities[parents, actions]
        hidden_state = tuple(part[parents] for part in hidden_state)
    return reach @ totals
